import { type Command, Option } from "commander";
import {
  FLAG,
  lazily,
  parsePort,
  repeated,
  waitingWhenFull,
  withPrinters,
  withTarget,
  withTypes,
} from "../../command/options.js";

/** `-n` and `-s` go into one list, since clauses run in the order that they are given. */
export type ScriptPart = { readonly text: string } | { readonly path: string };

const SCRIPT_HELP = `
A clause is:  PROBE, ... /PREDICATE/ { ACTION; ... }
A probe is:   pid$target:libc:malloc:entry   syscall::read:return   python$target:::gc-start   tick-1s   profile-97   BEGIN   END`;

export function defineScriptCommand(tracepin: Command): void {
  const parts: ScriptPart[] = [];
  const command = tracepin
    .command("script")
    .description("run a DTrace D script")
    .usage("(-n TEXT | -s FILE)... [options] [ARG...] [-p PID | -c COMMAND | -- PROGRAM ARGS...]")
    .argument("[arg...]", "the script's $1, $2 and so on")
    .option("-n, --text <text>", "a script; repeatable", (text) => parts.push({ text }))
    .option("-s, --file <file>", "a file that holds one, or - for stdin; repeatable", (path) => parts.push({ path }))
    .option("-c, --start <command>", "a program to start, and its arguments, as one word")
    .option("-l, --list", "list the probes that match, and trace nothing")
    .option("-q, --quiet", "print only what the script asks for")
    .option("-F, --flowindent", "indent entries and returns by their depth")
    .option("-Z, --zdefs", "let a probe match nothing, and look in libraries that are loaded later")
    .option("-x, --option <name[=value]>", "as #pragma D option; repeatable", repeated)
    .option("-C, --cpp", "run the C preprocessor, as any directive in the script does")
    .option("-D, --define <name[=value]>", "define a macro; repeatable", repeated)
    .option("-U, --undef <name>", "undefine one; repeatable", repeated)
    .option("-I, --incdir <dir>", "look for #include files there too; repeatable", repeated)
    .option("-e", "check the script, and touch no process")
    // DTrace's flags for what has no counterpart here.
    .addOption(new Option("-w").hideHelp())
    .addOption(new Option("-b <size>").hideHelp())
    .option("--prometheus <port>", "serve the aggregations as metrics, on this port of 127.0.0.1", parsePort)
    .option(...FLAG.reveal)
    .option("--json", "print one JSON object for each row of an aggregation");
  waitingWhenFull(withPrinters(withTypes(withTarget(command)))).addHelpText("after", SCRIPT_HELP);
  const run = lazily(() => import("./command.js"));
  command.action((operands: string[], flags: object) => run(parts, operands, flags, command));
}
