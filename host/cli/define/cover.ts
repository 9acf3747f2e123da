import type { Command } from "commander";

export function defineCoverCommand(tracepin: Command): void {
  void tracepin;
}
