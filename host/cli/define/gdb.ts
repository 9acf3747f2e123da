import type { Command } from "commander";

export function defineGdbCommands(tracepin: Command): void {
  void tracepin;
}
