import type { Command } from "commander";
import { repeated } from "../quantities.js";
import { lazily, reader } from "./common.js";

export function defineReplayCommands(tracepin: Command): void {
  reader(tracepin, "replay")
    .description("step through the snapshots with GDB's tfind, tdump and print")
    .option("--ex <command>", "run this command first; repeatable", repeated)
    .option("--batch", "exit after the --ex commands")
    .action(lazily(() => import("../replay.js")));
}
