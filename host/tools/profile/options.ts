import { type Command, InvalidArgumentError, Option } from "commander";
import { lazily, parseCount, parseDuration, parseSize, withTracepoints } from "../../command/options.js";

export function defineProfileCommand(tracepin: Command): void {
  const period = new Option("-c, --period <n>", "one sample in this many events");
  const command = tracepin
    .command("profile")
    .description("sample stacks, and record where threads wait; `report` reads the trace")
    .option("-o, --output <file>", "the trace file, or - for stdout (default: trace.tpin, and none with --top)")
    .option("--event <name>", "sample by this counter, such as page-faults or cycles (default: cpu-clock)")
    .option("-F, --frequency <n>", "samples a second of each running thread (default: 999)", parseCount)
    .addOption(period.argParser(parseCount).conflicts("frequency"))
    .option("--stack-size <size>", "how much stack a sample copies, up to 64K (default: 32K)", parseSize)
    .option("--no-waits", "leave out the time that threads spend off the CPU")
    .option("--goroutines", "record where Go's goroutines wait too, by a tracepoint in its scheduler")
    .option("--top", "show the busiest functions as it goes")
    .option("--interval <time>", "how often --top is drawn (default: 1s)", parseDuration)
    .option("--json", "with --top, print one JSON object a function and interval");
  withTracepoints(command)
    .usage("[options] (-p PID | -p NAME | -- PROGRAM ARGS...)")
    .action(lazily(() => import("./command.js")));
}

function parsePercent(text: string): number {
  const [, number] = /^\s*(\d+\.?\d*|\.\d+)\s*%?\s*$/.exec(text) ?? [];
  if (number === undefined) throw new InvalidArgumentError("Write a percentage, such as 0.1.");
  return Number(number);
}

/** The flags of `report` that `ProfileFlags` adds. */
export function withProfileReportOptions(command: Command): Command {
  const views = ["tree", "callers", "lines", "waits", "threads"];
  const view = (name: string, description: string): Option =>
    new Option(`--${name}`, `of a profile: ${description}`).conflicts(views.filter((other) => other !== name));
  return command
    .addOption(view("lines", "shares by source line"))
    .addOption(view("waits", "where each thread waited, with whole stacks"))
    .addOption(view("threads", "each thread's samples and time off the CPU"))
    .option("--calls", "of a profile with tracepoints: only their calls, as for any other trace")
    .option("--tid <id>", "of a profile: only this thread", parseCount)
    .addOption(new Option("--sort <share>", "of a profile: the share to sort by").choices(["children", "self"]))
    .option("--min-percent <n>", "of a profile: leave out what has less (default: 0.5, and 0 in JSON)", parsePercent);
}
