// What `record` and `trace` share: starting a session from the flags, announcing it, and seeing it out.

import type { Writable } from "node:stream";
import { TracepinError } from "../model/error.js";
import { count } from "../model/words.js";
import { errors } from "../target/errors.js";
import type { TraceOptions } from "../target/options.js";
import { attach, launch, type LaunchedSession, type Session } from "../target/session.js";
import type { TraceInfo } from "../trace/info.js";
import { report } from "./failure.js";
import { inheritedDescriptors, rawArguments } from "./inheritance.js";
import { countMissing, STOP_WORDS } from "./stop-words.js";
import { say, warn } from "./streams.js";

export interface RunFlags extends Omit<TraceOptions, "tracepoints" | "output" | "debugDirectories"> {
  readonly tracepoint?: readonly string[];
  /** GDB command files. */
  readonly command?: readonly string[];
  readonly process?: readonly string[];
  readonly debugDir?: readonly string[];
  readonly output?: string;
  readonly kill?: boolean;
}

export interface RunRequest {
  readonly command: readonly string[];
  readonly flags: RunFlags;
  readonly output: string | Writable | undefined;
  /** Stdout carries JSON or a trace, so a launched program's goes to stderr. */
  readonly ownsStdout: boolean;
  /** What a command adds to the flags. */
  readonly options?: Partial<TraceOptions>;
  /** Runs for as long as the session gives snapshots. */
  readonly consume?: (session: Session) => Promise<void>;
  /** In place of the usual account of the run. */
  readonly summarize?: (info: TraceInfo) => void;
}

const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

function usage(message: string, ...hints: string[]): TracepinError {
  return new TracepinError("usage", message, hints);
}

/** A flag wins over a setting in a command file. */
async function optionsOf({ flags, output, options: added }: RunRequest): Promise<TraceOptions> {
  const { tracepoint = [], command: paths, debugDir } = flags;
  const options = { ...flags, tracepoints: tracepoint, debugDirectories: debugDir, output, ...added };
  if (!paths) return options;
  const { loadCommandFiles } = await import("../gdb/command-file.js");
  const { specs, stateVariables, options: settings, warnings } = loadCommandFiles(paths);
  warnings.forEach(warn);
  return { ...settings, specs, stateVariables, ...options };
}

async function start(request: RunRequest): Promise<Session | LaunchedSession> {
  const { command, flags, ownsStdout } = request;
  const { process: targets = [] } = flags;
  if (targets.length === 0) {
    if (command.length === 0) throw errors.noTarget();
    const inherited = { stdout: ownsStdout ? "stderr" : "stdout", descriptors: inheritedDescriptors() } as const;
    return launch(rawArguments(command), { ...(await optionsOf(request)), ...inherited });
  }
  if (command.length > 0) {
    throw usage(`both -p and a program (\`${command[0]}\`) were given`, "a tracepoint with spaces in it needs quotes");
  }
  if (flags.kill) throw usage("--kill ends only a program that tracepin has started, and -p names a running one");
  return attach(targets, await optionsOf(request));
}

function announce({ pids, sites, warnings }: Session): void {
  warnings.forEach(warn);
  const all = sites.flat();
  const traps = all.filter((site) => site.method === "trap").length;
  const methods = `${count(all.length - traps, "jump")}, ${count(traps, "trap")}`;
  const processes = `${pids.length > 1 ? "processes" : "process"} ${pids.join(", ")}`;
  say(`tracing ${processes}: ${count(sites.length, "tracepoint")} at ${count(all.length, "site")} (${methods})`);
}

function summarize({ frames, lost, overwritten, stop, tracepoints }: TraceInfo, { output, flags }: RunRequest): void {
  const where = typeof output === "string" ? ` in ${output}` : "";
  const mends = [flags.onFull !== "wait" && "--on-full wait loses none", "a larger --buffer-size takes longer bursts"];
  say(
    `recorded ${count(frames, "snapshot")}${where}, ${countMissing({ lost, overwritten })}: ${STOP_WORDS[stop]}`,
    lost > 0 ? [`the buffer was full: ${mends.filter(Boolean).join(", and ")}`] : [],
  );
  for (const { number, undecided } of tracepoints.filter((tracepoint) => tracepoint.undecided > 0)) {
    warn(`the condition of tracepoint ${number} could not be evaluated ${count(undecided, "time")}`);
  }
}

/** The first signal ends the run. What a later one does depends on whether there is a program to wait for. */
function handleSignals(starting: Promise<Session | LaunchedSession>): void {
  let isEnding = false;
  const onSignal = async (signal: NodeJS.Signals): Promise<void> => {
    const wasEnding = isEnding;
    isEnding = true;
    const session = await starting;
    await session.stop();
    if (!wasEnding) return;
    // Ctrl-C reaches a launched program from the terminal.
    if ("exitStatus" in session) return void (signal !== "SIGINT" && process.kill(session.pid, signal));
    // Exiting would wait for a write that a stalled reader is holding up.
    process.removeAllListeners(signal).kill(process.pid, signal);
  };
  for (const signal of ENDING_SIGNALS) process.on(signal, () => void onSignal(signal).catch(() => undefined));
  void starting
    .then((session) => session.finished)
    .then(
      () => (isEnding = true),
      () => (isEnding = true),
    );
}

export async function runSession(request: RunRequest): Promise<void> {
  const starting = start(request);
  handleSignals(starting);
  const session = await starting;
  announce(session);
  const announced = session.warnings.length;
  try {
    await request.consume?.(session);
    const info = await (request.consume ? session.stop() : session.finished);
    session.warnings.slice(announced).forEach(warn);
    (request.summarize ?? summarize)(info, request);
  } catch (error) {
    await session.stop().catch(() => undefined);
    // A launched program is still waited for, so the failure is told now.
    process.exitCode = report(error);
  }
  if ("exitStatus" in session) {
    const status = await session.exitStatus();
    process.exitCode ||= status;
  }
}
