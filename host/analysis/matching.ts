// How each snapshot of a file fares under a filter. Each is tested once, when its chunk is first needed.

import type { TraceFile } from "../trace/trace-file.js";
import { machineOver } from "../trace/values/machine.js";
import type { PartialFilter } from "../trace/values/partial-condition.js";
import { filterOf, type SnapshotFilter } from "../trace/values/recorded-scope.js";
import { CallFilter, GRADE, type Grade, hasCallNumber } from "./call-filter.js";
import type { Call } from "./call.js";
import { Columns } from "./columns.js";

/** How many snapshots may be evaluated between the yields of long work. */
export const FRAMES_A_STEP = 256;
const GRADE_BITS = 2;
const GRADES_A_BYTE = 4;
const GRADE_MASK = (1 << GRADE_BITS) - 1;

/** Yields often, so that other work can go on meanwhile. */
export type Steps<T> = Generator<undefined, T, void>;

/** Of the snapshots of one chunk. */
class Grades {
  chosenCount = 0;
  best: Grade = GRADE.failing;
  readonly #bits: Uint8Array;

  constructor(
    readonly firstFrame: number,
    readonly count: number,
  ) {
    this.#bits = new Uint8Array(Math.ceil(count / GRADES_A_BYTE));
  }

  holds(frame: number): boolean {
    return frame >= this.firstFrame && frame < this.firstFrame + this.count;
  }

  /** Once for a frame. */
  set(frame: number, grade: Grade): void {
    const row = frame - this.firstFrame;
    this.#bits[Math.floor(row / GRADES_A_BYTE)]! |= grade << (GRADE_BITS * (row % GRADES_A_BYTE));
    if (grade === GRADE.chosen) this.chosenCount++;
    if (grade > this.best) this.best = grade;
  }

  get(frame: number): number {
    const row = frame - this.firstFrame;
    return (this.#bits[Math.floor(row / GRADES_A_BYTE)]! >> (GRADE_BITS * (row % GRADES_A_BYTE))) & GRADE_MASK;
  }
}

export class Matching {
  readonly #filter: SnapshotFilter | undefined;
  /** Where the trace has calls. Its chunks are then searched in order. */
  readonly #calls: CallFilter | undefined;
  /** By probe. */
  readonly #mayPass: readonly boolean[];
  readonly #columns: Columns;
  /** By chunk. Whoever waits for a search moves it on. */
  readonly #searches: Steps<void>[] = [];
  readonly #grades: Grades[] = [];
  #chunksInOrder = 0;
  #recent = new Grades(0, 0);
  #decided = new Grades(0, 0);

  /** Without a filter, all pass. */
  constructor(
    private readonly file: TraceFile,
    filter: PartialFilter | undefined,
  ) {
    this.#filter = filter && filterOf(filter.expression, file.probes, filter.names);
    if (filter && file.probes.some(hasCallNumber)) {
      this.#calls = new CallFilter(filter, { keepsSnapshots: false }, ({ frame }, grade) =>
        this.#gradesAt(frame)!.set(frame, grade),
      );
    }
    this.#mayPass = file.probes.map((probe) => this.#filter?.probe(probe) ?? true);
    this.#columns = new Columns(file);
  }

  get isFiltered(): boolean {
    return this.#filter !== undefined;
  }

  /** How many snapshots of the chunk are chosen. */
  *countIn(chunk: number): Steps<number> {
    if (!this.#filter) return this.file.isDamaged(chunk) ? 0 : this.file.chunks[chunk]!.count;
    return (yield* this.#settle(chunk, GRADE.chosen)).chosenCount;
  }

  *hasAnyIn(chunk: number, least: Grade): Steps<boolean> {
    return !this.#filter || (yield* this.#settle(chunk, least)).best >= least;
  }

  /** For a frame of a chunk that has been asked about, for that grade. */
  has(frame: number, least: Grade = GRADE.chosen): boolean {
    return !this.#filter || (this.#gradesAt(frame)?.get(frame) ?? GRADE.failing) >= least;
  }

  /** For a call of which the chunks of both ends have been asked about. */
  hasCall({ entryFrame, returnFrame }: Call<unknown>): boolean {
    return this.has(returnFrame, GRADE.inPassingCall) || this.has(entryFrame, GRADE.inPassingCall);
  }

  /** Whether a frame is chosen, or else the search that tells. Frames of one chunk in a row need only one search. */
  decide(frame: number): boolean | Steps<boolean> {
    return this.#decided.holds(frame) ? this.#decided.get(frame) === GRADE.chosen : this.#searchFor(frame);
  }

  *#searchFor(frame: number): Steps<boolean> {
    this.#decided = yield* this.#settle(this.file.chunkAt(frame), GRADE.chosen);
    return this.#decided.get(frame) === GRADE.chosen;
  }

  #gradesAt(frame: number): Grades | undefined {
    if (this.#recent.holds(frame)) return this.#recent;
    const grades = this.#grades[this.file.chunkAt(frame)];
    return grades?.holds(frame) ? (this.#recent = grades) : undefined;
  }

  /** Searches as far as it takes to know which snapshots of the chunk have this grade. */
  *#settle(chunk: number, grade: Grade): Steps<Grades> {
    const { firstFrame, count } = this.file.chunks[chunk]!;
    if (!this.#calls) yield* this.#awaitSearch(chunk);
    while (this.#calls && (this.#chunksInOrder <= chunk || this.#calls.mayYetGrade(firstFrame + count, grade))) {
      const next = this.#chunksInOrder;
      yield* this.#awaitSearch(next);
      this.#chunksInOrder = Math.max(this.#chunksInOrder, next + 1);
    }
    return this.#grades[chunk]!;
  }

  *#awaitSearch(chunk: number): Steps<void> {
    for (const search = (this.#searches[chunk] ??= this.#search(chunk)); !search.next().done;) yield;
  }

  *#search(chunk: number): Steps<void> {
    const { chunks } = this.file;
    const { firstFrame, count } = chunks[chunk]!;
    const grades = (this.#grades[chunk] = new Grades(firstFrame, count));
    const [machine, calls] = [machineOver(this.#columns), this.#calls];
    // While this waits, the search of another chunk may use the columns.
    for (let row = 0; row < this.#columns.load(chunk).count; row++) {
      const passes = calls
        ? calls.take(machine.moveTo(row))
        : this.#mayPass[this.#columns.probe[row]!] && this.#filter!.frame(machine.moveTo(row));
      if (passes) grades.set(firstFrame + row, GRADE.chosen);
      if (row % FRAMES_A_STEP === 0) yield;
    }
    if (chunk === chunks.length - 1) calls?.finish();
  }
}
