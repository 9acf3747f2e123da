import type { TraceInfo } from "../trace/info.js";
import { TraceFile } from "../trace/trace-file.js";
import { type Snapshot, snapshotAt } from "../trace/values/snapshot.js";
import { eachSelected } from "./selection.js";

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

export function openTrace(path: string): Trace {
  const file = TraceFile.open(path);
  return {
    info() {
      file.check();
      return file.info();
    },
    *snapshots(selection = {}) {
      for (const machine of eachSelected(file, selection)) yield snapshotAt(machine);
    },
    damage: () => file.damage,
    close: () => file.close(),
  };
}
