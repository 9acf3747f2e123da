import type { Command } from "commander";

export function defineProfileCommand(tracepin: Command): void {
  void tracepin;
}
