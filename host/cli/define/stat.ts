import type { Command } from "commander";

export function defineStatCommand(tracepin: Command): void {
  void tracepin;
}
