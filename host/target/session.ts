import type { Frame } from "../model/frame.js";
import type { SiteInfo, TraceInfo } from "../trace/info.js";
import { type Snapshot, snapshotOf } from "../values/snapshot.js";
import { findProcess } from "./find-process.js";
import { LaunchedProgram } from "./launch.js";
import { type LaunchOptions, settle, type TraceOptions } from "./options.js";
import { parseTracepoints, Run } from "./run.js";
import type { StateVariables } from "./state-variables.js";

/** A run whose tracepoints are armed. */
export interface Session {
  readonly pid: number;
  /** The sites of each tracepoint, in the order that they were given. */
  readonly sites: readonly (readonly SiteInfo[])[];
  /** What could not be done as asked, in words. More may be added as the run goes on. */
  readonly warnings: readonly string[];
  /** Settles when the run has ended, the trace is closed and the process is as it was. */
  readonly finished: Promise<TraceInfo>;
  /**
   * The snapshots as they arrive, until the run ends; for one reader. With an `output`, they start from when this is
   * called. A reader that falls behind fills the buffer, and `onFull` says what happens then.
   */
  snapshots(): AsyncIterable<Snapshot>;
  /** Ends the run, if it has not ended. */
  stop(): Promise<TraceInfo>;
  /** @internal */
  batches(): AsyncIterable<Iterable<Frame>>;
  /** @internal */
  readonly state: StateVariables;
}

export interface LaunchedSession extends Session {
  /** Waits for the run, then for the program. Gives its exit status, or 128 + the signal that killed it. */
  exitStatus(): Promise<number>;
}

function sessionOf(run: Run, finished: Promise<TraceInfo>): Session {
  const { pid, warnings, recorder } = run;
  // A caller may learn of a failure from `snapshots` or `stop`, and never look at this.
  finished.catch(() => undefined);
  async function* snapshotsIn(batches: AsyncIterable<Iterable<Frame>>): AsyncGenerator<Snapshot> {
    for await (const batch of batches) for (const frame of batch) yield snapshotOf(frame);
    await finished;
  }
  return {
    pid,
    sites: recorder.description.tracepoints.map((tracepoint) => tracepoint.sites),
    warnings,
    finished,
    snapshots: () => snapshotsIn(recorder.batches()),
    batches: () => recorder.batches(),
    state: run.state,
    stop: () => (run.interrupt(), finished),
  };
}

/** Traces a running process, given by its id or its name. If this rejects, the process is as it was. */
export async function attach(target: number | string, options: TraceOptions): Promise<Session> {
  const settings = settle(options);
  const specs = parseTracepoints(settings);
  const run = new Run(findProcess(target), specs, settings);
  await run.arm();
  return sessionOf(run, run.record());
}

/** Starts a program on this process's streams, and traces it from its entry point. If this rejects, it never got there. */
export async function launch(command: readonly (string | Buffer)[], options: LaunchOptions): Promise<LaunchedSession> {
  const settings = settle(options);
  parseTracepoints(settings);
  const program = new LaunchedProgram(command, settings);
  return traceLaunched(program, options).catch((error: unknown) => {
    program.discard();
    throw error;
  });
}

/** @internal For a program that is still held at its entry point, as it is again if this rejects. */
export async function traceLaunched(program: LaunchedProgram, options: LaunchOptions): Promise<LaunchedSession> {
  const settings = settle(options);
  const run = new Run(program.pid, parseTracepoints(settings), settings, program.mainThread);
  await run.arm();
  const finished = run.record().finally(() => (settings.kill ? program.end() : undefined));
  const exitStatus = (): Promise<number> => finished.catch(() => undefined).then(() => program.exitStatus());
  return { ...sessionOf(run, finished), exitStatus };
}
