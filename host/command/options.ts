// The flags that several commands share, and the quantities that flags take.

import { isatty } from "node:tty";
import { type Command, InvalidArgumentError, Option } from "commander";
import { NS_A_MS, NS_IN } from "../model/time.js";
import { tuneV8 } from "../system/v8-flags.js";
import { METHODS, ON_FULL_CHOICES } from "../tracer/options.js";
import { STDERR } from "./streams.js";

const SIZE_PREFIXES = ["", "k", "m", "g", "t"];

/** In milliseconds. A bare number is seconds. */
export function parseDuration(text: string): number {
  const [, number, unit = "s"] = /^\s*(\d+\.?\d*|\.\d+)\s*(us|ms|s|min|m|h)?\s*$/.exec(text) ?? [];
  if (number === undefined) throw new InvalidArgumentError("Write a time such as 500ms, 5s, 2m or 1h.");
  return Number(number) * (NS_IN[unit as keyof typeof NS_IN] / NS_A_MS);
}

/** In bytes. K, M, G and T are powers of 1024. */
export function parseSize(text: string): number {
  const [, number, prefix = ""] = /^\s*(\d+\.?\d*)\s*([kmgt]?)(?:i?b)?\s*$/.exec(text.toLowerCase()) ?? [];
  if (number === undefined) throw new InvalidArgumentError("Write a size such as 4096, 512K, 64M or 1G.");
  return Math.floor(Number(number) * 1024 ** SIZE_PREFIXES.indexOf(prefix));
}

/** As a fraction. */
function parsePercentage(text: string): number {
  const [, number] = /^\s*(\d+\.?\d*|\.\d+)\s*%\s*$/.exec(text) ?? [];
  if (number === undefined) throw new InvalidArgumentError("Write a percentage such as 5% or 0.5%.");
  return Number(number) / 100;
}

export function parseCount(text: string): number {
  if (!/^\s*\d+\s*$/.test(text)) throw new InvalidArgumentError("Write a whole number, 0 or more.");
  return Number(text);
}

const MAX_PORT = 65_535;

export function parsePort(text: string): number {
  if (/^\s*\d+\s*$/.test(text) && Number(text) <= MAX_PORT) return Number(text);
  throw new InvalidArgumentError(`Write a number from 0 to ${MAX_PORT}.`);
}

export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

/** Commander hands over the arguments, then the flags, and last the command. */
type Action = (...parameters: never[]) => Promise<void>;

export function lazily(load: () => Promise<{ run: Action }>): (...parameters: unknown[]) => Promise<void> {
  return async (...parameters) => {
    const prepare = async (): Promise<() => Promise<void>> => {
      const { run } = await load();
      tuneV8();
      return () => run(...(parameters as never[]));
    };
    const command = parameters.at(-1) as Command;
    if (command.getOptionValue("ssh")) await (await import("./ssh.js")).runOverSsh(command, prepare);
    else await (await prepare())();
  };
}

export function withDebugDirectories(command: Command): Command {
  return command.option("--debug-dir <dir>", "look for debug files here too, or take this one; repeatable", repeated);
}

export function withPrinters(command: Command): Command {
  return command.option("--printers <file>", "show and compare types as this file says; repeatable", repeated);
}

export function withTypes(command: Command): Command {
  return command.option("--types <file>", "take types from a C header, or a file with DWARF; repeatable", repeated);
}

/** The flags that `Masking` describes. */
export function withMasking(command: Command): Command {
  return command
    .option("--redact <glob>", "mask the variables, members and keys of this name; repeatable", repeated)
    .option(...FLAG.reveal);
}

/** The flags that `ReaderFlags` describes. */
export function withReaderOptions(command: Command): Command {
  return withDebugDirectories(command)
    .option("--source-dir <dir>", "look for source files here too; repeatable", repeated)
    .option("--program <file>", "the program that was traced, for a file that GDB's tsave wrote");
}

export function reader(tracepin: Command, name: string): Command {
  return withReaderOptions(tracepin.command(name).argument("<file>", "a trace file, or - for standard input"));
}

/** For a command whose results are wrong without all of its events. */
export function waitingWhenFull(command: Command): Command {
  command.options.find(({ long }) => long === "--on-full")!.default("wait");
  return command.setOptionValueWithSource("onFull", "wait", "default");
}

/** Each command lists these where its own help has them. */
export const FLAG = {
  process: ["-p, --process <pid|name>", "a running process; repeatable", repeated],
  duration: ["--duration <time>", "end the run after this long, such as 5s", parseDuration],
  reveal: ["--reveal <glob>", "do not take this name for a secret's by its looks; repeatable", repeated],
  otlp: ["--otlp <url>", "send calls as spans, and other snapshots as logs, to this OTLP/HTTP collector"],
  agent: ["--agent", "load the TypeScript agent with Frida, and have it place the tracepoints"],
  noAgent: ["--no-agent", "work through ptrace alone (the default)"],
} as const;

const TRACEPOINT_HELP = `
A tracepoint is:  LOCATION [if CONDITION] [collect EXPR [as NAME], ...]
                  [printf "FORMAT", EXPR, ...] [limit N] [every N]
A location is:    parse   parse%return   Py*_New   libc.so.6!malloc
                  orders.c:42   parse+12   *0x401136   watch:config.level
                  syscall:openat   plt:str*   usdt:python:gc__start
                  signal:fatal   throw:*`;

/** A command that takes running processes, or a program to start. `usage` is what comes before those. */
export function withProgram(command: Command, usage = "[options]"): Command {
  return command
    .usage(`${usage} (-p PID | -p NAME | -- PROGRAM ARGS...)`)
    .argument("[program...]", "a program to start, and its arguments");
}

/** The flags of every command that runs against a process. */
export function withTarget(command: Command): Command {
  return withDebugDirectories(command)
    .option(...FLAG.process)
    .option(...FLAG.duration)
    .addOption(new Option("--method <method>", "how to patch each site").choices(METHODS).default("auto"))
    .option("--buffer-size <size>", "memory shared with the process (default: 64M)", parseSize)
    .addOption(new Option("--on-full <action>", "when the buffer is full").choices(ON_FULL_CHOICES).default("drop"))
    .option("--max-size <size>", "end the run when the trace reaches this size", parseSize)
    .option("--string-size <size>", "the most bytes of one string (default: 256)", parseSize)
    .option("--follow-forks", "trace descendants too: present and future, across exec")
    .option("--pending", "also trace libraries that are loaded later")
    .option(...FLAG.agent)
    .option(...FLAG.noAgent)
    .option("--kill", "end a launched program with the run")
    .option("--kernel-reads", "read pointers by a system call, and leave signal handling alone")
    .option("--force", "trace a process whose seccomp filter cannot be read");
}

export function withTracepoints(command: Command): Command {
  withProgram(command, "-e TRACEPOINT... [options]")
    .option("-e, --tracepoint <tracepoint>", "what to trace; repeatable", repeated)
    .option("-x, --command <file>", "take tracepoints from a GDB command file; repeatable", repeated)
    .option("--within <call>", "keep only what happens inside calls that match: 'FUNCTION if CONDITION'")
    .option(
      "--max-overhead <percent>",
      "sample hits down so that they slow no thread by more, such as 5%",
      parsePercentage,
    )
    .option("--agent-script <file>", "run this TypeScript in the process; -e is then optional")
    .addOption(
      new Option("--agent-reload", "reload the script when it is saved").default(isatty(STDERR), "on a terminal"),
    )
    .option("--no-agent-reload", "keep the script as it was at the start")
    .option("--circular", "keep only the newest snapshots: --max-size or else --buffer-size of them")
    .option("--background", "return once the tracepoints are armed, and leave the run to `ctl`");
  return withMasking(withPrinters(withTypes(withTarget(command)))).addHelpText("after", TRACEPOINT_HELP);
}
