import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import { isatty } from "node:tty";
import { handedOn, rawArguments } from "../../command/inheritance.js";
import type { RunFlags } from "../../command/running.js";
import { STDERR, STDIN } from "../../command/streams.js";
import { findProcess } from "../../process/find-process.js";
import { LaunchedProgram } from "../../process/launch.js";
import { libc } from "../../system/libc.js";
import { ENDING_SIGNALS } from "../../system/signals.js";
import { errors } from "../gdb/errors.js";
import { LiveTarget } from "../gdb/live/live-target.js";
import type { GdbTarget } from "../gdb/server/packets.js";
import { recordedTarget } from "../gdb/server/recorded-target.js";
import { Server } from "../gdb/server/server.js";
import { withTrace } from "./open-trace.js";

const PERSONALITY = { query: 0xffffffff, fixedAddresses: 0x40000 };

const personality = libc.func("int personality(unsigned long persona)");

/**
 * GDB's packets use stdin and stdout, so the program reads nothing and writes to stderr. As under GDB, its addresses
 * are the same in every run.
 */
function launchAside(command: readonly string[]): LaunchedProgram {
  const nothing = openSync(devNull, "r");
  const persona = personality(PERSONALITY.query) as number;
  try {
    personality(persona | PERSONALITY.fixedAddresses);
    return new LaunchedProgram(rawArguments(command), { ...handedOn([nothing, STDERR, STDERR]), stdout: "stderr" });
  } finally {
    personality(persona);
    closeSync(nothing);
  }
}

async function serve(target: GdbTarget): Promise<void> {
  for (const signal of ENDING_SIGNALS) process.on(signal, () => process.stdin.destroy());
  await new Server(target).serve().finally(() => process.stdin.destroy());
}

type Flags = RunFlags & { readonly trace?: string; readonly program?: string };

export async function run(command: readonly string[], flags: Flags): Promise<void> {
  const { process: processes = [], trace, program, debugDir, kill, ...options } = flags;
  const targets = processes.length + Number(command.length > 0) + Number(trace !== undefined);
  if (targets !== 1) throw errors.usage(targets === 0 ? "nothing to serve was given" : "GDB takes one target");
  if (trace === "-") throw errors.usage("standard input carries GDB's packets, so the trace must be a file");
  if (kill && command.length === 0) throw errors.usage("--kill ends only a program that tracepin has started");
  if (isatty(STDIN)) throw errors.onTerminal();
  if (trace !== undefined)
    return withTrace(trace, { program, debugDir }, (file) => serve(recordedTarget(file, program)));

  const launched = command.length > 0 ? launchAside(command) : undefined;
  try {
    const pid = launched?.pid ?? findProcess(processes[0]!);
    await serve(new LiveTarget(pid, launched, { ...options, debugDirectories: debugDir }));
    if (kill) await launched?.end();
  } catch (error) {
    launched?.discard();
    throw error;
  }
}
