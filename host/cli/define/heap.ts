import type { Command } from "commander";

export function defineHeapCommand(tracepin: Command): void {
  void tracepin;
}
