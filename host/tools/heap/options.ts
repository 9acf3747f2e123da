import type { Command } from "commander";
import { lazily, waitingWhenFull, withProgram, withTarget } from "../../command/options.js";

const WITHOUT_EFFECT = ["--string-size", "--pending", "--agent", "--no-agent"];

export function defineHeapCommand(tracepin: Command): void {
  const heap = withProgram(withTarget(tracepin.command("heap")))
    .description("record every allocation and release, for `report` to show leaks, the peak and fragmentation")
    .option("-o, --output <file>", "the trace file, or - for stdout", "trace.tpin")
    .option("--background", "return once the allocator is watched, and leave the run to `ctl`")
    .action(lazily(() => import("./command.js")));
  for (const option of heap.options) option.hideHelp(WITHOUT_EFFECT.includes(option.long!));
  // A release that was dropped would look like a leak.
  waitingWhenFull(heap);
}
