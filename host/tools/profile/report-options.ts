import { type Command, InvalidArgumentError, Option } from "commander";
import { parseCount } from "../../command/quantities.js";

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
