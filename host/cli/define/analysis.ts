import type { Command } from "commander";

export function defineAnalysisCommands(tracepin: Command): void {
  void tracepin;
}
