// The names and flags of every command. Each loads its own code only when it runs.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command, Option } from "commander";
import { PACKAGE_ROOT } from "../system/built-files.js";
import { METHODS, ON_FULL_CHOICES } from "../target/options.js";
import { parseCount, parseDuration, parseSize, repeated } from "./quantities.js";
import { say } from "./streams.js";

/** Commander hands over the arguments, then the flags. */
type Action = (...parameters: never[]) => Promise<void>;

function lazily(load: () => Promise<{ run: Action }>): (...parameters: unknown[]) => Promise<void> {
  return async (...parameters) => (await load()).run(...(parameters as never[]));
}

const TRACEPOINT_HELP = `
A tracepoint is:  LOCATION [if CONDITION] [collect EXPR, ...] [limit N] [every N]
A location is:    parse   Py*_New   libc.so.6!malloc   orders.c:42   parse+12   *0x401136
`;

function withDebugDirectories(command: Command): Command {
  return command.option("--debug-dir <dir>", "look for debug files here too; repeatable", repeated);
}

function withTarget(command: Command, example: string): Command {
  return withDebugDirectories(command)
    .usage("-e TRACEPOINT... [options] (-p PID | -p NAME | -- PROGRAM ARGS...)")
    .argument("[program...]", "a program to start, and its arguments")
    .option("-e, --tracepoint <tracepoint>", "what to trace; repeatable", repeated)
    .option("-p, --process <pid|name>", "a running process", repeated)
    .option("--duration <time>", "end the run after this long, such as 5s", parseDuration)
    .addOption(new Option("--method <method>", "how to patch each site").choices(METHODS).default("auto"))
    .option("--buffer-size <size>", "memory shared with the process (default: 64M)", parseSize)
    .addOption(new Option("--on-full <action>", "when the buffer is full").choices(ON_FULL_CHOICES).default("drop"))
    .option("--max-size <size>", "end the run when the trace reaches this size", parseSize)
    .option("--string-size <size>", "the most bytes of one string (default: 256)", parseSize)
    .option("--follow-forks", "trace descendants too: present and future, across exec")
    .option("--pending", "also trace libraries that are loaded later")
    .option("--no-agent", "work through ptrace alone, without Frida")
    .option("--kill", "end a launched program with the run")
    .option("--kernel-reads", "read pointers by a system call, and leave signal handling alone")
    .option("--force", "trace a process that has a seccomp filter")
    .addHelpText("after", `${TRACEPOINT_HELP}\nExample:\n  ${example}`);
}

function withSubject(command: Command): Command {
  return withDebugDirectories(command)
    .option("-p, --process <pid|name>", "a running process and its libraries, in place of a program's file")
    .option("--json", "print one JSON object a line");
}

function defineRunCommands(tracepin: Command): void {
  withTarget(tracepin.command("record"), "tracepin record -p 812 --duration 2s -e 'parse collect order->id'")
    .description("collect snapshots into a trace file")
    .option("-o, --output <file>", "the trace file, or - for stdout", "trace.tpin")
    .action(lazily(() => import("./record.js")));
  withTarget(tracepin.command("trace"), "tracepin trace -e 'libc.so.6!write collect fd' -- ls")
    .description("print each snapshot as it arrives")
    .option("-o, --output <file>", "write a trace file too")
    .option("--json", "print one JSON object a line")
    .action(lazily(() => import("./trace.js")));
}

function defineProgramCommands(tracepin: Command): void {
  withSubject(tracepin.command("list"))
    .description("show the functions that can be traced")
    .usage("(PROGRAM | -p PID) [PATTERN] [options]")
    .argument("[operands...]")
    .action(lazily(() => import("./list.js")));
  withSubject(tracepin.command("scope"))
    .description("show a location's sites, how each would be patched, and what is readable there")
    .usage("(PROGRAM | -p PID) LOCATION [options]")
    .argument("[operands...]")
    .action(lazily(() => import("./scope.js")));
}

function defineReaders(tracepin: Command): void {
  const reader = (name: string): Command => tracepin.command(name).argument("<file>", "a trace file");
  reader("info")
    .description("show what was traced and how, with counts, losses and why the run ended")
    .option("--json", "print one JSON object")
    .action(lazily(() => import("./info.js")));
  reader("dump")
    .description("print the snapshots in time order")
    .option("--json", "print one JSON object a line")
    .option("--where <expression>", "only those for which this holds")
    .option("--from <frame>", "start at this frame", parseCount)
    .option("--count <n>", "print no more than this many", parseCount)
    .action(lazily(() => import("./dump.js")));
  reader("replay")
    .description("step through the snapshots with GDB's tfind, tdump and print")
    .option("--ex <command>", "run this command first; repeatable", repeated)
    .option("--batch", "exit after the --ex commands")
    .action(lazily(() => import("./replay.js")));
}

export function defineCommands(): Command {
  const { version } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8")) as { version: string };
  const tracepin = new Command("tracepin")
    .description("Tracepoints for running programs: any line, real variables, nanoseconds a hit.")
    .version(version)
    .exitOverride()
    .configureOutput({
      outputError: (text) => {
        const [message, ...rest] = text.trim().split("\n");
        say(message!.replace(/^error:/, "tracepin:"), [...rest, "add --help to see the usage"]);
      },
    });
  defineRunCommands(tracepin);
  defineProgramCommands(tracepin);
  defineReaders(tracepin);
  tracepin
    .command("doctor")
    .description("check this machine, and say how to mend what is missing")
    .action(lazily(() => import("./doctor.js")));
  return tracepin;
}
