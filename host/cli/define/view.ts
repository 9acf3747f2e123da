import type { Command } from "commander";

export function defineViewCommand(tracepin: Command): void {
  void tracepin;
}
