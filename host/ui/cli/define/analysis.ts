import { type Command, InvalidArgumentError, Option } from "commander";
import { DURATION, nanosecondsOf } from "../../../analysis/durations.js";
import { lazily, reader, withReaderOptions } from "../../../command/options.js";
import { parseCount, repeated } from "../../../command/quantities.js";
import { withProfileReportOptions } from "../../../tools/profile/report-options.js";
import { FORMATS, WEIGHTS } from "../../export/formats.js";

function parseNanoseconds(text: string): number {
  const [, number, unit] = new RegExp(`^${DURATION.source}$`).exec(text.replace(/\s/g, "").replace(/^0$/, "0s")) ?? [];
  if (number === undefined)
    throw new InvalidArgumentError("Write a time with its unit, such as 500ns, 20us, 1.5ms or 2s.");
  return nanosecondsOf(number, unit!);
}

/** The flags that `TreeOptions` describes. */
export function withTreeOptions(command: Command): Command {
  return command
    .option("--tree", "show each thread's calls in order, with arguments, results and durations")
    .option("--depth <n>", "in the tree, only this many levels", parseCount)
    .option("--min-duration <time>", "in the tree, only calls that took this long, such as 1ms", parseNanoseconds);
}

/** SQL that opens with a comment starts as an option does, but has more lines. A space before it sets it apart. */
function acceptingSql(command: Command): Command {
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (words) => parseOptions(words.map((word) => word.replace(/^--(?![\w-]+=)[^\n]*\n/, " $&")));
  return command;
}

export function defineAnalysisCommands(tracepin: Command): void {
  withProfileReportOptions(withTreeOptions(reader(tracepin, "report")))
    .description("show calls and times by function, or what `profile` or `heap` found; or compare two traces")
    .argument("[new]", "a second trace, to compare with the first")
    .addOption(new Option("--callers", "show who called each function").conflicts("tree"))
    .option("--json", "print one JSON object a function, or a call")
    .action(lazily(() => import("../report.js")));
  withReaderOptions(acceptingSql(tracepin.command("query")))
    .description("run SQL over one trace or many: the tables are frames, calls, tp1, tp2..., tracepoints and traces")
    .usage("[options] <file...> (<sql> | -f <sql-file>)")
    .argument("<file...>", "trace files, then the SQL")
    .option("-f, --file <sql-file>", "read the SQL from a file; its `-- expect: CONDITION` lines are checked")
    .option("--expect <condition>", "fail unless every row meets this, such as 'p99 < 2ms'; repeatable", repeated)
    .option("--json", "print one JSON object a row")
    .action(lazily(() => import("../query.js")));
  reader(tracepin, "export")
    .description("write a trace in the format of another tool, or a smaller copy of it")
    .addOption(new Option("--format <format>", "what to write").choices(FORMATS).makeOptionMandatory())
    .requiredOption("-o, --output <path>", "a file, or - for standard output; a directory for ctf and parquet")
    .option("--where <expression>", "only the snapshots for which this holds")
    .option("--from <frame>", "start at this frame", parseCount)
    .option("--count <n>", "take no more than this many snapshots", parseCount)
    .addOption(new Option("--weight <what>", "for folded and callgrind: what a stack weighs").choices(WEIGHTS))
    .option("--with-sources", "for tpin: put the source files into the copy")
    .action(lazily(() => import("../export.js")));
}
