import { laneOf, taskAt } from "../../model/task.js";
import { hostLibrary } from "../../system/host-library.js";
import { type Machine, machineOver } from "../../trace/values/machine.js";
import { type Columns, eachChunk } from "../columns.js";
import { BATCH_ROWS } from "./column-writer.js";
import type { Source, SourceBatch } from "./source.js";

export class FrameBatch implements SourceBatch {
  readonly length: number;

  constructor(
    readonly source: Source,
    readonly columns: Columns,
    readonly rows: Uint32Array,
  ) {
    this.length = rows.length;
  }

  get time(): Float64Array {
    return this.columns.time;
  }

  tasks(): Float64Array {
    const { probe, goroutine, tid, file } = this.columns;
    const { probes } = file;
    const { rows } = this;
    const tasks = new Float64Array(rows.length);
    for (let at = 0; at < rows.length; at++) {
      const row = rows[at]!;
      tasks[at] = taskAt(probes[probe[row]!]!, laneOf(goroutine[row]!, tid[row]!));
    }
    return tasks;
  }

  /** Shows `visit` a machine at each row in turn. */
  forEach(visit: (machine: Machine) => void): void {
    const machine = machineOver(this.columns);
    for (const row of this.rows) visit(machine.moveTo(row));
  }
}

const pickRows = hostLibrary.func("uint32_t pick_rows(void *probes, uint32_t count, void *is_wanted, void *picks)");

function chooseRows(columns: Columns, isWanted: Uint8Array, { selection }: Source, room: Uint32Array): Uint32Array {
  const rows = room.subarray(0, pickRows(columns.probe, columns.count, isWanted, room) as number);
  if (!selection || selection.isWhole) return rows;
  // A selection must see every chunk, whether or not any of it is wanted.
  selection.has(columns, columns.firstFrame);
  return rows.filter((row) => selection.has(columns, columns.firstFrame + row));
}

/** The snapshots of one tracepoint, or of all. */
export function* frameBatches(sources: readonly Source[], tracepoint?: number): Generator<FrameBatch> {
  let room = new Uint32Array(0);
  for (const source of sources) {
    const isWanted = Uint8Array.from(source.file.probes, (probe) =>
      Number((tracepoint ?? probe.tracepoint) === probe.tracepoint),
    );
    for (const columns of isWanted.includes(1) ? eachChunk(source.file) : []) {
      if (room.length < columns.count) room = new Uint32Array(columns.probe.length);
      const rows = chooseRows(columns, isWanted, source, room);
      for (let first = 0; first < rows.length; first += BATCH_ROWS) {
        yield new FrameBatch(source, columns, rows.subarray(first, first + BATCH_ROWS));
      }
      source.onProgress?.(columns.chunk + 1);
    }
  }
}
