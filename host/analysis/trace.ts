import type { RawSnapshot } from "../model/raw-snapshot.js";
import type { TraceInfo } from "../trace/info.js";
import { TraceFile } from "../trace/trace-file.js";
import { frameFilter } from "../trace/values/recorded-scope.js";
import { type Snapshot, snapshotOf } from "../trace/values/snapshot.js";

export interface SnapshotSelection {
  /** The number of the first frame to look at. */
  readonly from?: number | undefined;
  /** The most snapshots to give. */
  readonly count?: number | undefined;
  /** An expression over what was collected. */
  readonly where?: string | undefined;
}

/** An open trace file. It needs neither the program nor the machine that it came from. */
export interface Trace {
  /** The first call reads the whole file, to find any damage. */
  info(): TraceInfo;
  /** In time order, read from the file as they are asked for. */
  snapshots(selection?: SnapshotSelection): Iterable<Snapshot>;
  /** What has been found cut or damaged so far, in words. Empty for a whole trace. */
  damage(): string[];
  close(): void;
}

export function* selectFrames(
  file: TraceFile,
  { from, count = Infinity, where }: SnapshotSelection,
): Generator<RawSnapshot> {
  const matches = where === undefined ? undefined : frameFilter(where, file.probes);
  if (count <= 0) return;
  for (const frame of file.frames(from)) {
    if (matches && !matches(frame)) continue;
    yield frame;
    if (--count <= 0) return;
  }
}

export function openTrace(path: string): Trace {
  const file = TraceFile.open(path);
  return {
    info() {
      file.check();
      return file.info();
    },
    *snapshots(selection = {}) {
      for (const frame of selectFrames(file, selection)) yield snapshotOf(frame);
    },
    damage: () => file.damage,
    close: () => file.close(),
  };
}
