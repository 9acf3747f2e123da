import type { Command } from "commander";

export function defineScriptCommand(tracepin: Command): void {
  void tracepin;
}
