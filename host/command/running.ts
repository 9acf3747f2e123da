// What the commands that trace a process share: starting a session from the flags, announcing it, and seeing it out.

import { resolve } from "node:path";
import type { Writable } from "node:stream";
import { isatty } from "node:tty";
import { usage } from "../model/error.js";
import { count } from "../model/words.js";
import { attach, launch, type StartOptions } from "../start.js";
import { makeHelpersPatient } from "../system/scheduling.js";
import type { TraceInfo } from "../trace/info.js";
import type { TraceOptions } from "../tracer/options.js";
import type { LaunchedSession, Session } from "../tracer/session.js";
import { type Background, enterBackground, startInBackground } from "./background.js";
import { serveCtl } from "./control.js";
import { handleSignals } from "./ending-signals.js";
import { report } from "./failure.js";
import { handedOn, leaveStreamsToProgram, rawArguments } from "./inheritance.js";
import { remoteHost } from "./machine.js";
import { withProgressLine } from "./progress-line.js";
import { describeSites, processesText, summarize } from "./run-words.js";
import { openStdout, say, STDOUT, warn } from "./streams.js";
import { namedProcesses } from "./targets.js";

export interface RunFlags extends Omit<TraceOptions, "tracepoints" | "output" | "debugDirectories"> {
  readonly tracepoint?: readonly string[];
  /** GDB command files. */
  readonly command?: readonly string[];
  readonly process?: readonly string[];
  readonly debugDir?: readonly string[];
  readonly output?: string;
  readonly kill?: boolean;
  readonly background?: boolean;
  /** The URL of a collector. */
  readonly otlp?: string;
}

export interface RunRequest {
  readonly command: readonly string[];
  readonly flags: RunFlags;
  readonly output: string | Writable | undefined;
  /** Stdout carries JSON or a trace, so a launched program's goes to stderr. */
  readonly ownsStdout: boolean;
  /** What a command adds to the flags. */
  readonly options?: Partial<StartOptions>;
  /** Runs for as long as the session gives snapshots. */
  readonly consume?: (session: Session) => Promise<void>;
  /** In place of the tracepoints and their sites, in the line that says that the run is armed. */
  readonly subject?: (usual: string) => string;
  /** In place of the usual account of the run. */
  readonly summarize?: (info: TraceInfo) => void;
}

/** A flag wins over a setting in a command file. */
async function optionsOf({ flags, output, options: added }: RunRequest): Promise<StartOptions> {
  const { tracepoint = [], command: paths, debugDir } = flags;
  const options = { ...flags, tracepoints: tracepoint, debugDirectories: debugDir, output, ...added };
  if (!paths) return options;
  const { loadCommandFiles } = await import("./gdb-files/command-file.js");
  const { specs, stateVariables, options: settings, warnings } = loadCommandFiles(paths);
  warnings.forEach(warn);
  return { ...settings, specs, stateVariables, ...options };
}

/** The library's two ways to start, or their like for the host of --ssh. */
async function starters(): Promise<{
  attach(processes: readonly string[], options: StartOptions): Promise<Session>;
  launch: typeof launch;
}> {
  const host = remoteHost();
  if (!host) return { attach, launch };
  const { attachOn, launchOn } = await import("../remote/session.js");
  return { attach: attachOn.bind(undefined, host), launch: launchOn.bind(undefined, host) };
}

async function start(request: RunRequest, background: Background | undefined): Promise<Session | LaunchedSession> {
  const { command, flags, ownsStdout } = request;
  const targets = namedProcesses(command, flags);
  const starter = await starters();
  if (targets.length === 0) {
    const inherited = handedOn(background?.streams, background?.descriptors);
    const words = rawArguments(command, background?.caller);
    const options = { ...(await optionsOf(request)), ...inherited };
    return withProgressLine(() => starter.launch(words, { ...options, stdout: ownsStdout ? "stderr" : "stdout" }));
  }
  const options = await optionsOf(request);
  return withProgressLine(() => starter.attach(targets, options));
}

function announce({ host, pids, sites, warnings }: Session, subject: RunRequest["subject"]): void {
  warnings.forEach(warn);
  const usual = `${count(sites.length, "tracepoint")} at ${describeSites(sites.flat())}`;
  say(`tracing ${processesText(pids, host)}: ${subject?.(usual) ?? usual}`);
}

export async function runSession(given: RunRequest): Promise<void> {
  const { otlp } = given.flags;
  const request = otlp === undefined ? given : (await import("./otlp/live.js")).sendingTo(otlp, given);
  const { command, flags, ownsStdout, consume } = request;
  if (command.length > 0) leaveStreamsToProgram();
  const background = flags.background ? enterBackground() : undefined;
  if (flags.background && !background) {
    process.exitCode = await startInBackground(ownsStdout || given.consume !== undefined, command.length > 0);
    return;
  }
  const starting = start(request, background);
  handleSignals(starting);
  const session = await starting;
  const output = typeof request.output === "string" ? request.output : undefined;
  const steerable = { session, output: output && resolve(output), takesMore: !request.options };
  try {
    // This takes no turn of the event loop, so the run has not begun to record when `consume` asks for its snapshots.
    await serveCtl(steerable).catch((error: Error) => warn(`ctl cannot reach this run: ${error.message}`));
    makeHelpersPatient();
    announce(session, request.subject);
    background?.detach();
    const announced = session.warnings.length;
    await consume?.(session);
    const info = await (consume ? session.stop() : session.finished);
    session.warnings.slice(announced).forEach(warn);
    if (request.summarize) request.summarize(info);
    else summarize(info, { output, onFull: flags.onFull });
  } catch (error) {
    await session.stop().catch(() => undefined);
    // A launched program is still waited for, so the failure is told now.
    process.exitCode = report(error);
  }
  if ("exitStatus" in session) {
    // With a connection that is lost, the failure has been told already.
    const status = await session.exitStatus().catch((error: unknown) => process.exitCode ?? report(error));
    process.exitCode ||= status;
  }
}

/** What `-o` means. */
export function traceDestination(output: string | undefined): string | Writable | undefined {
  if (output !== "-") return output;
  if (!isatty(STDOUT)) return openStdout();
  throw usage("a trace is binary, and stdout is a terminal", "redirect it, or use `tracepin trace`");
}

/** The command `record`. */
export async function run(command: readonly string[], flags: RunFlags): Promise<void> {
  await runSession({ command, flags, output: traceDestination(flags.output), ownsStdout: flags.output === "-" });
}
