// `--background`: the command starts itself again in a session of its own, and passes on what that says until its
// tracepoints are armed. From then on the run holds no pipe of the caller's, so nobody waits for it by mistake.

import { spawn, type StdioOptions } from "node:child_process";
import { once } from "node:events";
import { closeSync, fstatSync, openSync, writeSync } from "node:fs";
import { constants, devNull } from "node:os";
import { isatty } from "node:tty";
import { usage } from "../model/error.js";
import { libc } from "../system/libc.js";
import { statusAfterSignal } from "../system/signals.js";
import type { LaunchOptions } from "../tracer/options.js";
import { inheritedDescriptors, RECORD_VARIABLE } from "./inheritance.js";
import { openRecord, setCloseOnExec } from "./restart.js";
import { STDERR, STDIN, STDOUT, warn } from "./streams.js";

/** Holds the first of five descriptors: a launched program's standard streams, and the run's stdin and stdout. */
const HANDOVER = "TRACEPIN_BACKGROUND";
/** The last byte of the run's messages, where it has been armed. */
const ARMED = 0;
const dup2 = libc.func("int dup2(int from, int to)");

/** What the run in the background has from the command that started it. */
export interface Background extends Pick<LaunchOptions, "streams" | "descriptors"> {
  /** The process that was given the command line. It waits until the run is armed. */
  readonly caller: number;
  /** Tells the caller that the run is armed, so that it exits, and closes the caller's descriptors. */
  detach(): void;
}

function isPipe(descriptor: number): boolean {
  const status = fstatSync(descriptor);
  return status.isFIFO() || status.isSocket();
}

/** Until `enterBackground`. */
export const isInBackground = (): boolean => Boolean(Number(process.env[HANDOVER]));

/** Undefined in the process that the caller started. */
export function enterBackground(): Background | undefined {
  const first = Number(process.env[HANDOVER]);
  if (!first) return undefined;
  delete process.env.TRACEPIN_BACKGROUND;
  const streams = [first, first + 1, first + 2] as const;
  for (const stream of [STDIN, STDOUT]) {
    dup2(first + streams.length + stream, stream);
    closeSync(first + streams.length + stream);
  }
  const inherited = inheritedDescriptors();
  // Node marks only the low descriptors close-on-exec.
  for (const descriptor of [...inherited, ...streams]) setCloseOnExec(descriptor, true);
  const detach = (): void => {
    const nowhere = openSync(devNull, "r+");
    writeSync(STDERR, Buffer.of(ARMED));
    dup2(nowhere, STDIN);
    dup2(fstatSync(streams[STDERR]!).isFile() ? streams[STDERR]! : nowhere, STDERR);
    for (const descriptor of [...inherited, ...streams, nowhere]) closeSync(descriptor);
  };
  return { streams, descriptors: inherited.filter((descriptor) => !isPipe(descriptor)), caller: process.ppid, detach };
}

/**
 * The run takes its own stdin and stdout once it has started, since `spawn` would clear their O_NONBLOCK. It keeps no
 * terminal. The caller's other descriptors keep their numbers, for paths such as /dev/fd/63.
 */
function descriptorsForRun(nowhere: number): { stdio: StdioOptions; first: number; record: number } {
  const inherited = inheritedDescriptors();
  const first = Math.max(STDERR, ...inherited) + 1;
  const unless = (isUnfit: boolean, descriptor: number): number => (isUnfit ? nowhere : descriptor);
  const stdio: StdioOptions = [
    "ignore",
    "ignore",
    "pipe",
    ...Array.from({ length: first - STDERR - 1 }, (_, index) => inherited.find((it) => it === STDERR + 1 + index)),
    unless(isatty(STDIN) || isPipe(STDIN), STDIN),
    unless(isPipe(STDOUT), STDOUT),
    unless(isPipe(STDERR), STDERR),
    unless(isatty(STDIN), STDIN),
    unless(isatty(STDOUT) || isPipe(STDOUT), STDOUT),
    openRecord(),
  ];
  return { stdio, first, record: stdio.length - 1 };
}

/** Gives the exit status. `printsData` says that the run itself writes to stdout. */
export async function startInBackground(printsData: boolean, launches: boolean): Promise<number> {
  if (printsData && (isatty(STDOUT) || isPipe(STDOUT))) {
    throw usage(
      "a run in the background cannot write to a terminal or a pipe",
      "redirect stdout to a file, or use `tracepin record -o FILE`",
    );
  }
  const { stdio, first, record } = descriptorsForRun(openSync(devNull, "r+"));
  const env = { ...process.env, [HANDOVER]: String(first), [RECORD_VARIABLE]: String(record) };
  const words = [...process.execArgv, ...process.argv.slice(1)];
  const child = spawn(process.execPath, words, { stdio, env, detached: true });
  const exited = once(child, "exit") as Promise<[number | null, NodeJS.Signals]>;
  let interruption: NodeJS.Signals | undefined;
  for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => child.kill((interruption = signal)));

  let isArmed = false;
  for await (const bytes of child.stderr as AsyncIterable<Buffer>) {
    isArmed = bytes.at(-1) === ARMED;
    writeSync(STDERR, bytes.subarray(0, bytes.length - Number(isArmed)));
  }
  if (isArmed && !interruption) {
    if (launches && (isPipe(STDOUT) || isPipe(STDERR)))
      warn("what the program writes to a pipe is discarded under --background; redirect it to a file");
    child.unref();
    return 0;
  }
  const [status, signal] = await exited;
  return interruption || status === null ? statusAfterSignal(constants.signals[interruption ?? signal]) : status;
}
