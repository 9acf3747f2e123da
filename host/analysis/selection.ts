import { parseExpression } from "../compile/language/tracepoint.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import type { TraceFile } from "../trace/trace-file.js";
import type { ChunkRows } from "../trace/unpack.js";
import { type Machine, machineOver } from "../trace/values/machine.js";
import { IN_PART, PartialFilter } from "../trace/values/partial-condition.js";
import { filterOf, frameFilter, type SnapshotFilter } from "../trace/values/recorded-scope.js";
import { callAt } from "../trace/values/snapshot.js";
import { Columns } from "./columns.js";
import { hasCallNumber } from "./call-filter.js";
import { Matching, type Steps } from "./matching.js";
import type { SnapshotSelection } from "./trace.js";

export interface WholeCallFilter extends Pick<SnapshotFilter, "probe"> {
  /** Whether the snapshot is chosen, or else the search that tells. */
  readonly frame: (machine: Machine) => boolean | Steps<boolean>;
}

/**
 * As `filterOf`, but it also chooses the entries and returns that pass only together. Joining calls takes a pass from the
 * start of the file, so that waits for the first snapshot that needs it.
 */
export function wholeCallFilterOf(file: TraceFile, filter: PartialFilter): WholeCallFilter {
  const alone = filterOf(filter.expression, file.probes, filter.names);
  if (!file.probes.some(hasCallNumber)) return alone;
  let joined: Matching | undefined;
  return {
    probe: (probe) => hasCallNumber(probe) || alone.probe(probe),
    frame(machine) {
      if (joined) return joined.decide(machine.number);
      const verdict = filter.verdictAlone(machine);
      if (verdict !== IN_PART || callAt(machine) === 0) return verdict === true;
      return (joined = new Matching(file, filter)).decide(machine.number);
    },
  };
}

function outcomeOf(steps: Steps<boolean>): boolean {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

/** Finds the rows that `--where`, `--from` and `--count` leave, in one pass over the chunks in order. */
export class RowPicker {
  readonly #from: number;
  readonly #matches: ((machine: Machine) => boolean) | undefined;
  #left: number;

  /** This one also picks the entries and returns that pass only together. */
  static over(file: TraceFile, selection: SnapshotSelection): RowPicker {
    const { where } = selection;
    if (where === undefined) return new RowPicker(file.probes, selection);
    const { frame } = wholeCallFilterOf(file, new PartialFilter(parseExpression(where)));
    return new RowPicker(file.probes, selection, (machine) => {
      const isChosen = frame(machine);
      return typeof isChosen === "boolean" ? isChosen : outcomeOf(isChosen);
    });
  }

  constructor(
    probes: readonly ProbeDescription[],
    { where, from = 0, count = Infinity }: SnapshotSelection,
    matches = where === undefined ? undefined : frameFilter(where, probes),
  ) {
    this.#matches = matches;
    this.#from = from;
    this.#left = count;
  }

  get isDone(): boolean {
    return this.#left <= 0;
  }

  /** Moves a machine that is over rows to the first one picked from `row` on. False where they have no more. */
  seek(machine: Machine, row: number): boolean {
    const { firstFrame, count } = machine.rows!;
    if (this.#left <= 0) return false;
    for (row = Math.min(Math.max(row, this.#from - firstFrame), count) | 0; row < count; row++) {
      machine.moveTo(row);
      if (!this.#matches || this.#matches(machine)) return this.hasRoomForOne();
    }
    return false;
  }

  /** Counts a snapshot towards `--count`. */
  hasRoomForOne(): boolean {
    return this.#left-- > 0;
  }

  /** The chunks of a file that may have rows to pick. */
  *chunksOf(file: TraceFile): Generator<ChunkRows> {
    const columns = new Columns(file);
    for (let chunk = file.chunkAt(this.#from); chunk < file.chunks.length && !this.isDone; chunk++)
      yield columns.load(chunk);
  }
}

/** One machine, at each chosen snapshot in turn. */
export function* eachSelected(file: TraceFile, selection: SnapshotSelection): Generator<Machine> {
  const picker = RowPicker.over(file, selection);
  for (const rows of picker.chunksOf(file)) {
    const machine = machineOver(rows);
    for (let row = 0; picker.seek(machine, row); row = machine.row + 1) yield machine;
  }
}

/** The same rows, remembered for further passes. The first pass over it must take the chunks in order. */
export class Selection {
  readonly isWhole: boolean;
  readonly #picker: RowPicker;
  /** By chunk, then by row. */
  readonly #kept: Uint8Array[] = [];

  constructor(file: TraceFile, selection: SnapshotSelection = {}) {
    const { where, from = 0, count = Infinity } = selection;
    this.#picker = RowPicker.over(file, selection);
    this.isWhole = where === undefined && from === 0 && count === Infinity;
  }

  has(columns: Columns, frame: number): boolean {
    return this.isWhole || (this.#kept[columns.chunk] ??= this.#choose(columns))[frame - columns.firstFrame] === 1;
  }

  rowsOf(columns: Columns): Uint32Array {
    const rows = new Uint32Array(columns.count);
    let count = 0;
    for (let row = 0; row < columns.count; row++) if (this.has(columns, columns.firstFrame + row)) rows[count++] = row;
    return rows.subarray(0, count);
  }

  #choose(columns: Columns): Uint8Array {
    const [kept, machine] = [new Uint8Array(columns.count), machineOver(columns)];
    for (let row = 0; this.#picker.seek(machine, row); row = machine.row + 1) kept[machine.row] = 1;
    return kept;
  }
}
