// Takes records out of the shared buffer of a circular run, through native/host/circle.c. Threads write over the oldest
// blocks whether or not those have been read, so each pass copies the records before it packs them.

import { CIRCLE, CURSOR } from "../../generated/layout.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import { WORD } from "../../model/record-layout.js";
import { hostLibrary } from "../../system/host-library.js";
import type { TraceWriter } from "../../trace/trace-writer.js";
import { errors } from "../errors.js";
import { packLayout, type TargetIds, unitsFor } from "./block-pool.js";
import type { Instant, RunClock } from "./clock.js";
import { CELL, type SharedBuffer } from "./shared-buffer.js";

const copyFromCircle = hostLibrary.func(
  "uint32_t copy_from_circle(void *buffer, void *layout, void *roots, uint32_t units, uint64_t until, void *copy, void *cursors)",
);
const rewindCircle = hostLibrary.func("void rewind_circle(void *buffer, void *layout, void *saved, uint64_t ticks)");

/** How far a drain has read. */
export interface DrainPosition {
  readonly at: Instant;
  readonly states: BigUint64Array;
  readonly gapUntil: number;
}

export class CircularDrain {
  /** The time until which records have been written over unread. */
  gapUntil = -Infinity;
  readonly #circle: number;
  readonly #layout: Buffer;
  readonly #targets: Uint32Array;
  /** Only as much of it is ever touched as the largest pass needs. */
  readonly #copy: Buffer;
  readonly #cursors: Buffer;
  #units = 1;
  #previous: Instant;

  constructor(
    private readonly buffer: SharedBuffer,
    private readonly clock: RunClock,
    private readonly writer: Pick<TraceWriter, "add">,
    targets: readonly TargetIds[],
  ) {
    const { circle, counters, blockSize, blockCount } = buffer.layout;
    this.#circle = circle!;
    this.#layout = packLayout(buffer.layout);
    this.#targets = Uint32Array.from(targets.flat());
    this.#copy = Buffer.allocUnsafeSlow(blockCount * blockSize);
    this.#cursors = Buffer.from(new ArrayBuffer(blockCount * CURSOR.size));
    this.#previous = clock.start;
    this.#setCell(CIRCLE.counters, counters);
    Atomics.compareExchange(buffer.cells, (this.#circle + CIRCLE.units) / CELL, 0, this.#units);
  }

  /** Of the last pass, in nanoseconds since the run began. */
  get time(): number {
    return this.#previous.nanoseconds;
  }

  /** How many times threads have gone round the buffer, by the present size of blocks. */
  get laps(): number {
    return (Number(this.#word(CIRCLE.hand)) * this.#units) / this.buffer.layout.blockCount;
  }

  get position(): DrainPosition {
    const first = (this.#circle + CIRCLE.states) / WORD;
    const states = this.buffer.words.slice(first, first + this.buffer.layout.blockCount);
    return { at: this.#previous, states, gapUntil: this.gapUntil };
  }

  /** The next pass takes again all that the buffer still has from there on, or else from the start of the run. */
  rewind(position: DrainPosition | undefined): void {
    const { at = this.clock.start, states = new BigUint64Array(this.buffer.layout.blockCount) } = position ?? {};
    [this.#previous, this.gapUntil] = [at, position?.gapUntil ?? -Infinity];
    rewindCircle(this.buffer.cells, this.#layout, states, at.ticks);
  }

  /** A thread that writes over records counts them by tracepoint. `first` is the number of the first of these probes. */
  addProbes(probes: readonly ProbeDescription[], first: number): void {
    const table = new Uint16Array(this.buffer.cells.buffer, this.#circle + CIRCLE.tracepoints, CIRCLE.COUNTED_PROBES);
    probes.forEach(({ kind, tracepoint }, index) => (table[first + index] = kind === "step" ? 0 : tracepoint));
  }

  /** The journal has all that has been taken. Once this has been said, a thread that may wait keeps the rest too. */
  markCommitted(): void {
    Atomics.store(this.buffer.words, (this.#circle + CIRCLE.committed_until) / WORD, this.#previous.ticks);
  }

  makeRoomFor(body: number): void {
    this.#setCell(CIRCLE.units, (this.#units = unitsFor(body, this.#units, this.buffer.layout)));
  }

  /** Says how many bytes it took. */
  pass(): number {
    const [from, to, source] = [this.#previous, this.clock.now(), this.#copy];
    const { cells } = this.buffer;
    const count = copyFromCircle(
      cells,
      this.#layout,
      this.#targets,
      this.#units,
      to.ticks,
      source,
      this.#cursors,
    ) as number;
    this.#noteGap(from, to);
    const cursors = this.#cursors.subarray(0, count * CURSOR.size);
    if (count > 0 && !this.writer.add({ source, cursors, from, to })) throw errors.bufferOverwritten();
    this.#previous = to;
    return count > 0 ? cursors.readUInt32LE(cursors.length - CURSOR.size + CURSOR.end) : 0;
  }

  /** A block that was closed before the last pass was read whole by that pass. */
  #noteGap(from: Instant, to: Instant): void {
    const ticks = this.#word(CIRCLE.overwritten_until) - from.ticks;
    const nanosecondsATick = (to.nanoseconds - from.nanoseconds) / Number(to.ticks - from.ticks);
    if (ticks > 0n) this.gapUntil = from.nanoseconds + Math.ceil(Number(ticks) * nanosecondsATick);
  }

  #word(field: number): bigint {
    return Atomics.load(this.buffer.words, (this.#circle + field) / WORD);
  }

  #setCell(field: number, value: number): void {
    Atomics.store(this.buffer.cells, (this.#circle + field) / CELL, value);
  }
}
