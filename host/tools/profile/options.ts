import { type Command, Option } from "commander";
import { lazily } from "../../command/options.js";
import { parseCount, parseDuration, parseSize } from "../../command/quantities.js";
import { withTracepoints } from "../../command/run-options.js";

export function defineProfileCommand(tracepin: Command): void {
  const command = tracepin
    .command("profile")
    .description("sample stacks, and record where threads wait; `report` reads the trace")
    .option("-o, --output <file>", "the trace file, or - for stdout (default: trace.tpin, and none with --top)")
    .option("--event <name>", "sample by this counter, such as page-faults or cycles (default: cpu-clock)")
    .option("-F, --frequency <n>", "samples a second of each running thread (default: 999)", parseCount)
    .addOption(
      new Option("-c, --period <n>", "one sample in this many events").argParser(parseCount).conflicts("frequency"),
    )
    .option("--stack-size <size>", "how much stack a sample copies, up to 64K (default: 32K)", parseSize)
    .option("--no-waits", "leave out the time that threads spend off the CPU")
    .option("--top", "show the busiest functions as it goes")
    .option("--interval <time>", "how often --top is drawn (default: 1s)", parseDuration)
    .option("--json", "with --top, print one JSON object a function and interval");
  withTracepoints(command)
    .usage("[options] (-p PID | -p NAME | -- PROGRAM ARGS...)")
    .action(lazily(() => import("./command.js")));
}
