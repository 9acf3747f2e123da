import { parseTracepoint, type TracepointSpec } from "../compile/language/tracepoint.js";
import type { LiveAddress, Range } from "../model/address.js";
import type { Catalogue } from "../trace/catalogue.js";
import type { SiteInfo, TraceInfo } from "../trace/info.js";
import type { SnapshotBatch } from "../trace/live-frames.js";
import { ChunkRows } from "../trace/unpack.js";
import { machineOver } from "../trace/values/machine.js";
import { type Snapshot, snapshotAt } from "../trace/values/snapshot.js";
import type { StateVariables } from "./buffer/state-variables.js";
import type { Tables } from "./buffer/tables.js";
import { errors } from "./errors.js";
import type { Change, Run } from "./run.js";

/** A run whose tracepoints are armed. */
export interface Session {
  /** The first of `pids`. */
  readonly pid: number;
  /** The processes that were given. */
  readonly pids: readonly number[];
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
  /** @internal Where the run is on another machine: its name, as it was given. */
  readonly host?: string;
  /** @internal Some are empty: they come as `time` moves on, whether or not there are hits. */
  batches(): AsyncIterable<SnapshotBatch>;
  /** @internal It describes the probes of those frames, and grows with the run. */
  readonly catalogue: Catalogue;
  /** @internal Every snapshot until this time of the run has been given by `batches`. */
  readonly time: number;
  /** @internal The monotonic clock at the run's time 0, in nanoseconds. */
  readonly epoch: bigint;
  /** @internal */
  readonly state: StateVariables;
  /** @internal */
  readonly tables: Tables;
  /** @internal What the trace would say if it ended now. */
  status(): TraceInfo;
  /** @internal The name that the process of a probe's space had when it was armed. */
  nameOf(space: number): string | undefined;
  /** @internal The memory that the run has mapped in the processes of a probe's space. */
  memoryIn(space: number): readonly Range<LiveAddress>[];
  /** @internal Whether it is one of `pids`, or a descendant that is followed. */
  traces(pid: number): boolean;
  /** @internal Gives its number, once it is armed. If this or one of the next four rejects, the run is as it was. */
  add(tracepoint: string | TracepointSpec): Promise<number>;
  /** @internal In one change, which takes no longer than to add one, and can delete others too. */
  addAll(specs: readonly TracepointSpec[], deleted?: readonly number[]): Promise<number[]>;
  /** @internal */
  enable(number: number): Promise<void>;
  /** @internal */
  disable(number: number): Promise<void>;
  /** @internal Its snapshots stay in the trace, and its number is not used again. */
  delete(number: number): Promise<void>;
  /** @internal Writes the trace so far to a file, and goes on. */
  save(path: string): Promise<TraceInfo>;
}

export interface LaunchedSession extends Session {
  /** Waits for the run, then for the program. Gives its exit status, or 128 + the signal that killed it. */
  exitStatus(): Promise<number>;
  /** @internal Sends the program a signal, unless it has ended. */
  signal(signal: NodeJS.Signals): void;
}

/** @internal */
export async function* snapshotsIn(
  batches: AsyncIterable<SnapshotBatch>,
  catalogue: Catalogue,
  finished: Promise<unknown>,
): AsyncGenerator<Snapshot> {
  const rows = new ChunkRows(catalogue);
  const machine = machineOver(rows);
  for await (const { payload } of batches) {
    const count = payload ? rows.unpack(payload).count : 0;
    for (let row = 0; row < count; row++) yield snapshotAt(machine.moveTo(row));
  }
  await finished;
}

/** @internal */
export function sessionOf(run: Run, recorded: Promise<TraceInfo>): Session {
  const { breakpointHooks } = run.settings;
  const finished = breakpointHooks ? recorded.finally(() => breakpointHooks.finish()) : recorded;
  const { warnings, recorder, installer } = run;
  const { state, tables } = installer.buffer;
  const pids = run.processes.map(({ pid }) => pid);
  // A caller may learn of a failure from `snapshots` or `stop`, and never look at this.
  finished.catch(() => undefined);
  const changeOne = async (number: number, change: Change): Promise<void> => {
    if (run.settings.sampling && number > installer.tracepoints.specs.length) throw errors.samplesGoOn();
    await run.change(change);
  };
  const save = async (path: string): Promise<TraceInfo> => {
    if (!breakpointHooks) return run.save(path);
    if (recorder.status().stop !== "running") throw errors.runOver();
    await breakpointHooks.save(installer.buffer.tripped, path);
    return recorder.status();
  };
  const addAll = (specs: readonly TracepointSpec[], deleted: readonly number[] = []): Promise<number[]> =>
    run.change((present) => deleted.reduce((rest, it) => rest.deleting(it), present).adding(specs, state.names));
  return {
    pid: pids[0]!,
    pids,
    sites: recorder.catalogue
      .info({ frames: [], steps: [] }, 0)
      .tracepoints.slice(0, installer.tracepoints.specs.filter(({ isEmitted }) => !isEmitted).length)
      .map((tracepoint) => tracepoint.sites),
    warnings,
    finished,
    snapshots: () => snapshotsIn(recorder.batches(), recorder.catalogue, finished),
    batches: () => recorder.batches(),
    get time() {
      return recorder.liveTime;
    },
    catalogue: recorder.catalogue,
    epoch: recorder.epoch,
    state,
    tables,
    status: () => recorder.status(),
    nameOf: (space) => installer.nameOf(space),
    memoryIn: (space) => installer.memoryIn(space),
    traces: (pid) => run.traces(pid),
    add: async (given) => (await addAll([typeof given === "string" ? parseTracepoint(given) : given]))[0]!,
    addAll,
    enable: (number) => changeOne(number, (present) => present.enabling(number, true)),
    disable: (number) => changeOne(number, (present) => present.enabling(number, false)),
    delete: (number) => changeOne(number, (present) => present.deleting(number)),
    save,
    stop: () => (run.interrupt(), finished),
  };
}
