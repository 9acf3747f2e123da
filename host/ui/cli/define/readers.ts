import type { Command } from "commander";
import { lazily, reader } from "../../../command/options.js";
import { parseCount } from "../../../command/quantities.js";

export function defineReaders(tracepin: Command): void {
  reader(tracepin, "info")
    .description("show what was traced and how, with counts, losses and why the run ended")
    .option("--json", "print one JSON object")
    .action(lazily(() => import("../info.js")));
  reader(tracepin, "dump")
    .description("print the snapshots in time order")
    .option("--json", "print one JSON object a line")
    .option("--where <expression>", "only those for which this holds")
    .option("--from <frame>", "start at this frame", parseCount)
    .option("--count <n>", "print no more than this many", parseCount)
    .action(lazily(() => import("../dump.js")));
}
