import type { Command } from "commander";
import { tuneV8 } from "../system/v8-flags.js";
import { repeated } from "./quantities.js";

/** Commander hands over the arguments, then the flags. */
type Action = (...parameters: never[]) => Promise<void>;

export function lazily(load: () => Promise<{ run: Action }>): (...parameters: unknown[]) => Promise<void> {
  return async (...parameters) => {
    const { run } = await load();
    tuneV8();
    await run(...(parameters as never[]));
  };
}

export function withDebugDirectories(command: Command): Command {
  return command.option("--debug-dir <dir>", "look for debug files here too; repeatable", repeated);
}

/** The flags that `ReaderFlags` describes. */
export function withReaderOptions(command: Command): Command {
  return command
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

export const AGENT_HELP = "load the TypeScript agent with Frida, and have it place the tracepoints";
export const NO_AGENT_HELP = "work through ptrace alone (the default)";
