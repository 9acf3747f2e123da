// The host's side of native/common/tables.h. It takes the rows that threads have aggregated, an arena at a time.
// The program can write to all of it, so no offset is trusted.

import { ARENA, NATIVE, ROW, TABLES, THREAD_MEMORY, WRITER } from "../../generated/layout.js";
import { PAGE_SIZE, roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { pause, pollFor } from "../../system/libc.js";

/** In bytes. */
export interface TableSizes {
  /** The memory of one thread, and the variables at its end. */
  readonly thread: number;
  readonly scalars: number;
  /** For all threads' memory, for the entries of their maps, and for each of the two arenas of aggregations. */
  readonly threads: number;
  readonly variables: number;
  readonly aggregations: number;
}

/** Enough for the `$self->` variables of tracepoints. */
export const USUAL_TABLES: TableSizes = {
  thread: THREAD_MEMORY.size,
  scalars: 0,
  threads: (1 + NATIVE.WRITER_COUNT) * THREAD_MEMORY.size,
  variables: 8 << 20,
  aggregations: 0,
};

/** The hits of one thread that had one key. `bytes` has the key at `key`, and a `struct totals` at `totals`. */
export interface Row {
  readonly pid: number;
  readonly tid: number;
  readonly bytes: Buffer;
  readonly key: number;
  readonly totals: number;
  readonly end: number;
}

/** What only the run knows of its processes. `target` numbers one that it was given. */
export interface TableOwners {
  recordedPid(target: number, innerPid: number): number;
  isAlive(target: number, innerTid: number): boolean;
}

const CELL = Int32Array.BYTES_PER_ELEMENT;
/** Long enough for any store that a thread made before the epoch changed to have been seen. */
const GRACE_MS = 0.1;
/** For a thread that has been preempted within an update. */
const PATIENCE_MS = 200;
/** Names of code and of processes are looked up as rows are taken, so rows do not wait for long. */
const LONGEST_EPOCH_MS = 1000;

export const sizeOfTables = ({ threads, variables, aggregations }: TableSizes): number =>
  TABLES.size + threads + variables + 2 * aggregations;

/** In bytes from the start of the `struct tables`. `header` is its `struct arena`. */
interface Arena {
  readonly header: number;
  readonly start: number;
  readonly size: number;
  /** How far its pages have been touched. */
  touched: number;
}

function layOutArenas({ threads, variables, aggregations }: TableSizes): Arena[] {
  const headers = [TABLES.threads, TABLES.variables, TABLES.aggregations, TABLES.aggregations + ARENA.size];
  let end: number = TABLES.size;
  return [threads, variables, aggregations, aggregations].map((size, index) => {
    end += size;
    return { header: headers[index]!, start: end - size, size, touched: 0 };
  });
}

export class Tables {
  /** It is given each row once, and must not keep the bytes. Rows wait until it is set. */
  onRow: ((row: Row) => void) | undefined;
  owners: TableOwners | undefined;
  #bytes: Buffer;
  readonly #cells: Int32Array;
  #epoch = 1;
  #epochBegan = performance.now();
  /** Set while the last epoch's rows are still to be taken: the writers that may be adding to them. */
  #stragglers: number[] | undefined;
  readonly #threads: Arena;
  readonly #variables: Arena;
  readonly #aggregations: readonly Arena[];
  #isDetached = false;

  /** `writers` are the bytes of all the writers. */
  constructor(
    memory: ArrayBuffer,
    start: number,
    sizes: TableSizes,
    private readonly writers: Buffer,
  ) {
    const bytes = (this.#bytes = Buffer.from(memory, start, sizeOfTables(sizes)));
    this.#cells = new Int32Array(memory, start, bytes.length / CELL);
    bytes.writeUInt32LE(this.#epoch, TABLES.epoch);
    bytes.writeUInt32LE(1, TABLES.births);
    bytes.writeUInt32LE(sizes.thread, TABLES.thread_size);
    bytes.writeUInt32LE(sizes.scalars, TABLES.scalars_size);
    bytes.writeUInt32LE(sizes.thread, TABLES.threads + ARENA.used);
    const arenas = layOutArenas(sizes);
    [this.#threads, this.#variables, this.#aggregations] = [arenas[0]!, arenas[1]!, arenas.slice(2)];
    for (const { header, start, size } of arenas) {
      bytes.writeUInt32LE(start - TABLES.size, header + ARENA.start);
      bytes.writeUInt32LE(size, header + ARENA.length);
    }
  }

  /** How many updates have found no room. */
  get drops(): { variables: number; aggregations: number } {
    const dropsIn = ({ header }: Arena): number => Number(this.#bytes.readBigUInt64LE(header + ARENA.drops));
    return { variables: dropsIn(this.#variables), aggregations: dropsIn(this.#arenaOf(0)) + dropsIn(this.#arenaOf(1)) };
  }

  /** At each pass of the run. It never waits. Says whether threads are filling the tables fast. */
  tend(): boolean {
    const present = this.#arenaOf(this.#epoch);
    for (const arena of [this.#threads, this.#variables, present]) this.#touchAhead(arena);
    const isFilling = 2 * this.#usedOf(present) > present.size;
    if (!this.#takeLastEpoch()) return isFilling;
    if (isFilling || performance.now() - this.#epochBegan > LONGEST_EPOCH_MS) this.#endEpoch();
    this.#takeLastEpoch();
    return isFilling;
  }

  /** Takes all the rows so far, unless a thread stays within an update, as in a process that has been stopped. */
  takeRows(): void {
    if (this.#isDetached || !pollFor(PATIENCE_MS, () => this.#takeLastEpoch())) return;
    this.#endEpoch();
    pollFor(PATIENCE_MS, () => this.#takeLastEpoch());
  }

  /** When hits have ceased, and before the buffer is unmapped. */
  detach(): void {
    for (const epoch of [this.#epoch - 1, this.#epoch]) this.#take(this.#arenaOf(epoch));
    this.#bytes = Buffer.from(this.#bytes.subarray(0, TABLES.size));
    this.#isDetached = true;
  }

  #arenaOf(epoch: number): Arena {
    return this.#aggregations[epoch % this.#aggregations.length]!;
  }

  #usedOf({ header, size }: Arena): number {
    return Math.min(size, Number(this.#bytes.readBigUInt64LE(header + ARENA.used)));
  }

  /** A page counts against the memory limit of whoever touches it first, and the program's may be tight. */
  #touchAhead(arena: Arena): void {
    const wanted = Math.min(arena.size, 2 * this.#usedOf(arena));
    for (; arena.touched < wanted; arena.touched += PAGE_SIZE)
      Atomics.load(this.#cells, (arena.start + arena.touched) / CELL);
  }

  #endEpoch(): void {
    this.#epochBegan = performance.now();
    if (!this.onRow || this.#usedOf(this.#arenaOf(this.#epoch)) === 0) return;
    Atomics.store(this.#cells, TABLES.epoch / CELL, ++this.#epoch);
    pause(GRACE_MS);
    this.#stragglers = [];
    for (let writer = 0; writer < this.writers.length / WRITER.size; writer++)
      if (this.#mayBeAdding(writer)) this.#stragglers.push(writer);
  }

  #mayBeAdding(writer: number): boolean {
    const memory = this.writers.readUInt32LE(writer * WRITER.size + WRITER.memory);
    const cell = (offset: number): number | undefined => this.#cells[(TABLES.size + memory + offset) / CELL];
    if (memory === 0 || !cell(THREAD_MEMORY.is_aggregating) || cell(THREAD_MEMORY.epoch) === this.#epoch) return false;
    // A thread that was killed within an update never finishes it.
    return this.owners!.isAlive(Math.floor(writer / NATIVE.WRITER_COUNT), cell(THREAD_MEMORY.tid)!);
  }

  /** Says whether none of its rows are left. */
  #takeLastEpoch(): boolean {
    if (!this.#stragglers) return true;
    this.#stragglers = this.#stragglers.filter((writer) => this.#mayBeAdding(writer));
    if (this.#stragglers.length > 0) return false;
    this.#stragglers = undefined;
    this.#take(this.#arenaOf(this.#epoch - 1));
    return true;
  }

  #take(arena: Arena): void {
    const bytes = this.#bytes;
    const { start, header } = arena;
    const end = start + this.#usedOf(arena);
    for (let row = start, next; row < end; row = next) {
      // What a thread took just before it was killed, or found too small, has no length.
      next = row + roundUp(bytes.readUInt32LE(row + ROW.length) || ROW.alignment, ROW.alignment);
      const key = row + ROW.size;
      const totals = key + bytes.readUInt32LE(row + ROW.key_words) * WORD;
      if (totals === key || totals >= next || next > end) continue;
      const target = Math.floor(bytes.readUInt32LE(row + ROW.writer) / NATIVE.WRITER_COUNT);
      const pid = this.owners!.recordedPid(target, bytes.readInt32LE(row + ROW.pid));
      this.onRow?.({ pid, tid: bytes.readUInt32LE(row + ROW.tid), bytes, key, totals, end: next });
    }
    bytes.fill(0, start, end);
    bytes.writeBigUInt64LE(0n, header + ARENA.used);
  }
}
