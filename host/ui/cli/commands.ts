// The names and flags of every command. Each command loads its own code only when it runs.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { withGroupFlags } from "../../command/group-flags.js";
import {
  FLAG,
  lazily,
  parseCount,
  parsePort,
  reader,
  repeated,
  withDebugDirectories,
  withMasking,
  withReaderOptions,
  withTarget,
  withTracepoints,
  withTypes,
} from "../../command/options.js";
import { withSshFlags } from "../../command/ssh-flags.js";
import { say, write } from "../../command/streams.js";
import { DURATION, nanosecondsOf } from "../../model/time.js";
import { BUILT_FILES, PACKAGE_ROOT } from "../../system/built-files.js";
import { defineCoverCommand } from "../../tools/cover/options.js";
import { defineHeapCommand } from "../../tools/heap/options.js";
import { defineProfileCommand, withProfileReportOptions } from "../../tools/profile/options.js";
import { defineScriptCommand } from "../../tools/script/flags.js";
import { defineStatCommand } from "../../tools/stat/options.js";
import { FORMATS, WEIGHTS } from "../export/formats.js";
import type { StartupCommand } from "../replay/prompt.js";
import { addExamples } from "./examples.js";

function parseNanoseconds(text: string): number {
  const [, number, unit] = new RegExp(`^${DURATION.source}$`).exec(text.replace(/\s/g, "").replace(/^0$/, "0s")) ?? [];
  if (number === undefined)
    throw new InvalidArgumentError("Write a time with its unit, such as 500ns, 20us, 1.5ms or 2s.");
  return nanosecondsOf(number, unit!);
}

/** The flags that `TreeOptions` describes. */
function withTreeOptions(command: Command): Command {
  return command
    .option("--tree", "show each thread's calls in order, with arguments, results and durations")
    .option("--depth <n>", "in the tree, only this many levels", parseCount)
    .option("--min-duration <time>", "in the tree, only calls that took this long, such as 1ms", parseNanoseconds);
}

/** SQL that opens with a comment looks like an option to Commander. A space is put before it to prevent that. */
function acceptingSql(command: Command): Command {
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (words) => parseOptions(words.map((word) => word.replace(/^--(?![\w-]+=)[^\n]*\n/, " $&")));
  return command;
}

function defineRunCommands(tracepin: Command): void {
  withTracepoints(tracepin.command("record"))
    .description("collect snapshots into a trace file")
    .option("-o, --output <file>", "the trace file, or - for stdout", "trace.tpin")
    .option(...FLAG.otlp)
    .action(lazily(() => import("../../command/running.js")));
  withTreeOptions(withTracepoints(tracepin.command("trace")))
    .description("print each snapshot as it arrives")
    .option("-o, --output <file>", "write a trace file too")
    .option(...FLAG.otlp)
    .option("--json", "print one JSON object a line")
    .action(lazily(() => import("./trace.js")));
  tracepin
    .command("ctl")
    .description("steer the run that is tracing a process")
    .usage("-p PID (status | add TRACEPOINT | enable N | disable N | delete N | save FILE | stop)")
    .argument("<action>", "status, add, enable, disable, delete, save or stop")
    .argument("[operand...]", "a tracepoint, its number, or a file")
    .requiredOption("-p, --process <pid|name>", "a process that is being traced")
    .option("--json", "print the outcome as one JSON object")
    .action(lazily(() => import("./ctl.js")));
  defineScriptCommand(tracepin);
  withTarget(tracepin.command("gdbserver"))
    .description("let GDB trace a process, or browse a recording")
    .usage("[options] (-p PID | -p NAME | -- PROGRAM ARGS... | --trace FILE)")
    .argument("[program...]", "a program to start, and its arguments")
    .option("--trace <file>", "a recording to browse")
    .option("--program <file>", "with --trace: where the traced program is now")
    .action(lazily(() => import("./gdbserver.js")));
}

function withSubject(command: Command): Command {
  return withDebugDirectories(command)
    .option("-p, --process <pid|name>", "a running process and its libraries, in place of a program's file")
    .option("--json", "print one JSON object a line");
}

function defineProgramCommands(tracepin: Command): void {
  withSubject(tracepin.command("list"))
    .description("show the functions and USDT probes that can be traced; or with 'syscall:*' or 'plt:*', those calls")
    .usage("(PROGRAM | -p PID) [PATTERN] [options]")
    .argument("[operands...]")
    .action(lazily(() => import("./list.js")));
  withTypes(withSubject(tracepin.command("scope")))
    .description("show a location's sites, how each would be patched, and what is readable there")
    .usage("(PROGRAM | -p PID) LOCATION [options]")
    .argument("[operands...]")
    .action(lazily(() => import("./scope.js")));
}

function defineReaders(tracepin: Command): void {
  reader(tracepin, "info")
    .description("show what was traced and how, with counts, losses and why the run ended")
    .option("--json", "print one JSON object")
    .action(lazily(() => import("./info.js")));
  reader(tracepin, "dump")
    .description("print the snapshots in time order")
    .option("--json", "print one JSON object a line")
    .option("--where <expression>", "only those for which this holds")
    .option("--from <frame>", "start at this frame", parseCount)
    .option("--count <n>", "print no more than this many", parseCount)
    .action(lazily(() => import("./dump.js")));
  const replay = withTypes(reader(tracepin, "replay"));
  // The two flags share one list, which keeps their order.
  const addStartup = (item: StartupCommand): void => {
    replay.setOptionValue("startup", [...((replay.getOptionValue("startup") ?? []) as StartupCommand[]), item]);
  };
  replay
    .description("step through the snapshots with GDB's tfind, tdump and print")
    .option("--ex <command>", "run this command first; repeatable", (command) => addStartup({ command }))
    .option("-x, --command <file>", "run the commands in this file first; repeatable", (file) => addStartup({ file }))
    .option("--batch", "exit after the --ex and -x commands")
    .action(lazily(() => import("../replay/prompt.js")));
  withReaderOptions(tracepin.command("dap").argument("[file]", "the trace, where the editor names none"))
    .description(
      "let an editor trace a process or step through a trace: the Debug Adapter Protocol, on standard input and output",
    )
    .action(lazily(() => import("../dap/adapter.js")));
  withProfileReportOptions(withTreeOptions(reader(tracepin, "report")))
    .description("show calls and times by function, or what `profile` or `heap` found; or compare two traces")
    .argument("[new]", "a second trace, to compare with the first")
    .addOption(new Option("--callers", "show who called each function").conflicts("tree"))
    .option("--json", "print one JSON object a function, or a call")
    .action(lazily(() => import("./report.js")));
  withReaderOptions(acceptingSql(tracepin.command("query")))
    .description("run SQL over one trace or many: the tables are frames, calls, tp1, tp2..., tracepoints and traces")
    .usage("[options] <file...> (<sql> | -f <sql-file>)")
    .argument("<file...>", "trace files, then the SQL")
    .option("-f, --file <sql-file>", "read the SQL from a file; its `-- expect: CONDITION` lines are checked")
    .option("--expect <condition>", "fail unless every row meets this, such as 'p99 < 2ms'; repeatable", repeated)
    .option("--json", "print one JSON object a row")
    .action(lazily(() => import("./query.js")));
  withMasking(reader(tracepin, "export"))
    .description("write a trace in the format of another tool, or a smaller copy of it")
    .addOption(new Option("--format <format>", "what to write").choices(FORMATS).makeOptionMandatory())
    .requiredOption("-o, --output <path>", "a file, or - for standard output; a directory for ctf and parquet")
    .option("--where <expression>", "only the snapshots for which this holds")
    .option("--from <frame>", "start at this frame", parseCount)
    .option("--count <n>", "take no more than this many snapshots", parseCount)
    .addOption(new Option("--weight <what>", "for folded, callgrind and pprof: what a stack weighs").choices(WEIGHTS))
    .option("--with-sources", "for tpin: put the source files into the copy")
    .action(lazily(() => import("./export.js")));
  reader(tracepin, "view")
    .description("show a trace in a browser, and print its URL")
    .option("--port <n>", "listen on this port of 127.0.0.1 (default: any that is free)", parsePort)
    .option("--no-open", "do not start a browser")
    .action(lazily(() => import("../view/server.js")));
}

function defineInstallationCommands(tracepin: Command): void {
  tracepin
    .command("doctor")
    .description("check this machine, and say how to mend what is missing")
    .action(lazily(() => import("./doctor.js")));
  tracepin
    .command("completion")
    .description("print the script that makes Tab complete tracepin's commands")
    .addArgument(new Argument("<shell>", "the shell that will read it").choices(["bash", "zsh", "fish"]))
    .action(async (shell) => void (await write(readFileSync(`${BUILT_FILES.completions}/tracepin.${shell}`, "utf8"))));
  tracepin.command("serve", { hidden: true }).action(lazily(() => import("./serve.js")));
  tracepin
    .command("complete", { hidden: true })
    .argument("<before>", "a command line, up to the cursor")
    .argument("[after]", "the rest of it", "")
    .action(lazily(() => import("./completion/offers.js")));
}

export function defineCommands(): Command {
  const { version } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8")) as { version: string };
  const tracepin = new Command("tracepin")
    .description("Tracepoints for running programs: any line, real variables, nanoseconds a hit.")
    .version(version)
    .exitOverride()
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .configureOutput({
      writeOut: (text) => void write(text),
      outputError: (text) => {
        const [message, ...rest] = text.trim().split("\n");
        say(message!.replace(/^error:/, "tracepin:"), [...rest, "add --help to see the usage"]);
      },
    });
  defineRunCommands(tracepin.commandsGroup("Trace a program:"));
  tracepin.commandsGroup("Measure a program:");
  for (const define of [defineStatCommand, defineProfileCommand, defineHeapCommand, defineCoverCommand])
    define(tracepin);
  defineProgramCommands(tracepin.commandsGroup("See what can be traced:"));
  defineReaders(tracepin.commandsGroup("Read a trace:"));
  defineInstallationCommands(tracepin.commandsGroup("Get started:"));
  withGroupFlags(tracepin);
  withSshFlags(tracepin);
  tracepin.helpCommand(true);
  addExamples(tracepin);
  return tracepin;
}
