// Packs records into chunks of snapshots, through native/host/pack.c.

import { CURSOR, INTERVAL, NATIVE, PACKER, PROBE_SHAPE, QUEUED, RECORD } from "../generated/layout.js";
import { MAX_SNAPSHOT_BYTES, type RecordLayout, WORD } from "../model/record-layout.js";
import { hostLibrary } from "../system/host-library.js";
import { lazilyZeroed } from "../system/zeroed.js";
import { SUMMARY_SIZE, writeSummary } from "./chunk.js";
import type { ProbeCounts } from "./tally.js";

/** The records of one thread from `position` to `end`, in bytes. */
interface Cursor {
  readonly position: number;
  readonly end: number;
  readonly pid: number;
  readonly tid: number;
}

export interface Records {
  readonly source: Buffer;
  /** As `cursorTable` makes it. Packing moves their positions on. */
  readonly cursors: Buffer;
  /** Readings of both clocks, between which times are interpolated. Records stamped after `to` are left. */
  readonly from: { readonly ticks: bigint; readonly nanoseconds: number };
  readonly to: Records["from"];
  /** Called after each full chunk, since packing them all may take long. */
  onProgress?(): void;
  /** Called with whole records, among which is a URL, before any of them is packed. It may change their bodies. */
  onUrl?(bytes: Buffer): void;
}

export interface ProbeShape extends RecordLayout {
  /** The offset in its body from which there may be addresses in code, which need names. */
  readonly placesFrom?: number | undefined;
  /** Every word from there on is a return address. */
  readonly areAllCallers?: boolean;
  /** Narrows those words to one stack's: the offsets of its status, and of those of the fields before it in the tail. */
  readonly stack?: { readonly status: number; readonly earlier: readonly number[] };
}

export interface PackingEvents {
  /** Must call `take`, to make room. */
  onFull(): void;
  /** Needed where a probe has `placesFrom`. */
  onNewStack?(probe: number, body: Buffer): void;
}

export interface PackedSnapshots {
  readonly payload: Buffer;
  /** Only of the probes that have snapshots in the chunk. */
  readonly counts: ProbeCounts;
  /** What its records took in the shared buffer. */
  readonly recordBytes: number;
}

export const CHUNK_SIZE = 256 * 1024;
const BYTE_BITS = 8;
/** A `stack` of a shape can name no status from this offset on. */
export const STATUS_OFFSET_LIMIT = WORD * WORD * BYTE_BITS;
/** A word takes its bytes, a code, and less than a byte of a mask. */
const MAX_PACKED_RECORD = 64 + (MAX_SNAPSHOT_BYTES / WORD) * (WORD + 2);
const MOST_SPARE_PAYLOADS = 64;

const queueCursors = hostLibrary.func("void queue_cursors(void *packer, void *source, void *cursors, void *heap)");
const hasAvx2 = hostLibrary.func("bool has_avx2()");
const packerNamed = (name: string): ((...buffers: Buffer[]) => unknown) =>
  hostLibrary.func(`int ${name}(void *packer, void *source, void *heap, void *shapes, void *chunk)`);

/** Those that this processor can run, the fastest first. They write the same bytes. */
export const PACKERS = [...(hasAvx2() ? ["pack_records_avx2"] : []), "pack_records"].map(packerNamed);

/** The table has memory of its own, which does not move while pack.c points into it. */
export function cursorTable(cursors: readonly Cursor[]): Buffer {
  const table = Buffer.from(new ArrayBuffer(cursors.length * CURSOR.size));
  cursors.forEach((cursor, index) => {
    for (const name of ["position", "end", "pid", "tid"] as const) {
      table.writeUInt32LE(cursor[name] >>> 0, index * CURSOR.size + CURSOR[name]);
    }
  });
  return table;
}

/** Those that are still to be packed, of the cursor that is at `at` in `table`. */
export const recordsOf = (source: Buffer, table: Buffer, at: number): Buffer =>
  source.subarray(table.readUInt32LE(at + CURSOR.position), table.readUInt32LE(at + CURSOR.end));

export class SnapshotEncoder {
  readonly #packer = lazilyZeroed(PACKER.size);
  readonly #chunk: Buffer;
  #shapes = Buffer.alloc(0);
  #heap = Buffer.alloc(0);
  readonly #spares: ArrayBufferLike[] = [];

  constructor(
    chunkSize: number,
    private readonly packRecords = PACKERS[0]!,
  ) {
    this.#chunk = Buffer.allocUnsafe(chunkSize + MAX_PACKED_RECORD);
    this.#packer.writeUInt32LE(chunkSize, PACKER.chunk_size);
  }

  get isEmpty(): boolean {
    return this.#packer.readUInt32LE(PACKER.chunk_bytes) === 0;
  }

  /** Of the last record packed. */
  get lastTime(): number {
    return Number(this.#packer.readBigUInt64LE(PACKER.last_time));
  }

  set lastTime(time: number) {
    this.#packer.writeBigUInt64LE(BigInt(time), PACKER.last_time);
  }

  addProbes(probes: readonly ProbeShape[]): void {
    const added = Buffer.alloc(probes.length * PROBE_SHAPE.size);
    probes.forEach(({ fixedSize, maxSize, placesFrom, areAllCallers = false, stack }, index) => {
      const at = index * PROBE_SHAPE.size;
      added.writeUInt32LE(fixedSize, at + PROBE_SHAPE.fixed_size);
      added.writeUInt32LE(maxSize, at + PROBE_SHAPE.max_size);
      added.writeUInt32LE(
        placesFrom === undefined ? NATIVE.NO_PLACES : placesFrom / WORD,
        at + PROBE_SHAPE.places_from,
      );
      added.writeUInt32LE(Number(areAllCallers), at + PROBE_SHAPE.are_all_callers);
      added.writeUInt32LE(stack ? stack.status / WORD : NATIVE.NO_PLACES, at + PROBE_SHAPE.stack_status);
      for (const status of stack?.earlier ?? []) {
        const bit = status / WORD;
        added[at + PROBE_SHAPE.earlier_statuses + Math.floor(bit / BYTE_BITS)]! |= 1 << (bit % BYTE_BITS);
      }
    });
    this.#shapes = Buffer.concat([this.#shapes, added]);
    this.#packer.writeUInt32LE(this.#shapes.length / PROBE_SHAPE.size, PACKER.probe_count);
  }

  /** False if packing stopped at a corrupt record. */
  add(records: Records, events: PackingEvents): boolean {
    const { source, cursors } = records;
    const count = cursors.length / CURSOR.size;
    if (this.#heap.length < count * QUEUED.size) this.#heap = Buffer.allocUnsafeSlow(count * QUEUED.size);
    const heap = this.#heap;
    this.#setInterval(records);
    this.#packer.writeUInt32LE(count, PACKER.cursor_count);
    this.#packer.writeUInt32LE(Number(records.onUrl !== undefined), PACKER.stops_at_urls);
    queueCursors(this.#packer, source, cursors, heap);
    for (;;) {
      const result = this.packRecords(this.#packer, source, heap, this.#shapes, this.#chunk) as number;
      if (result === NATIVE.CHUNK_FULL) {
        records.onProgress?.();
        events.onFull();
      } else if (result === NATIVE.NEW_STACK) {
        this.#showLastRecord(source, events);
      } else if (result === NATIVE.FOUND_URL) {
        records.onUrl?.(recordsOf(source, this.#packer, PACKER.stopped_at));
      } else {
        return result === NATIVE.PACKED_ALL;
      }
    }
  }

  /** Ends the chunk, and starts an empty one. */
  take(firstFrame: number): PackedSnapshots {
    const counts = new Map<number, number>();
    for (let at: number = PROBE_SHAPE.count; at < this.#shapes.length; at += PROBE_SHAPE.size) {
      const count = this.#shapes.readUInt32LE(at);
      if (count === 0) continue;
      counts.set(Math.floor(at / PROBE_SHAPE.size), count);
      this.#shapes.writeUInt32LE(0, at);
    }
    const size = SUMMARY_SIZE + this.#packer.readUInt32LE(PACKER.chunk_bytes);
    const spare = this.#spares.pop();
    const payload = spare && spare.byteLength >= size ? Buffer.from(spare, 0, size) : Buffer.allocUnsafeSlow(size);
    this.#chunk.copy(payload, SUMMARY_SIZE);
    const count = [...counts.values()].reduce((sum, each) => sum + each, 0);
    const firstTime = Number(this.#packer.readBigUInt64LE(PACKER.first_time));
    writeSummary(payload, { firstFrame, count, firstTime, lastTime: this.lastTime });
    this.#packer.writeUInt32LE(0, PACKER.chunk_bytes);
    return { payload, counts, recordBytes: this.#packer.readUInt32LE(PACKER.record_bytes) };
  }

  /** Takes back a payload of its own. With a new one for each chunk, V8 would be collecting garbage all the time. */
  reuse(payload: Buffer): void {
    if (this.#spares.length < MOST_SPARE_PAYLOADS) this.#spares.push(payload.buffer);
  }

  #setInterval({ from, to }: Records): void {
    const interval = this.#packer.subarray(PACKER.interval);
    interval.writeBigUInt64LE(from.ticks, INTERVAL.from_ticks);
    interval.writeBigUInt64LE(BigInt(from.nanoseconds), INTERVAL.from_time);
    interval.writeBigUInt64LE(to.ticks, INTERVAL.to_ticks);
    interval.writeBigUInt64LE(BigInt(to.nanoseconds), INTERVAL.to_time);
  }

  #showLastRecord(source: Buffer, events: PackingEvents): void {
    const record = source.subarray(this.#packer.readUInt32LE(PACKER.last_record));
    events.onNewStack?.(
      record.readUInt32LE(RECORD.probe),
      record.subarray(RECORD.size, record.readUInt32LE(RECORD.length)),
    );
  }
}

/** A snapshot on its way into a chunk from elsewhere than the shared buffer, as from another chunk. */
export interface UnpackedRecord {
  readonly probe: number;
  readonly pid: number;
  readonly tid: number;
  readonly time: number;
  readonly body: Buffer;
}

/** Between these clock readings, a tick is a nanosecond. */
const FROM = { ticks: 0n, nanoseconds: 0 };
const TO = { ticks: BigInt(Number.MAX_SAFE_INTEGER), nanoseconds: Number.MAX_SAFE_INTEGER };

/** More than any thread's id. */
const TID_LIMIT = 2 ** 24;

export const threadKey = (pid: number, tid: number): number => pid * TID_LIMIT + tid;

export function recordSize({ body }: UnpackedRecord): number {
  return RECORD.size + body.length;
}

/** Lays the records out as the shared buffer does, a block for each thread. */
export function asRecords(records: readonly UnpackedRecord[]): Records {
  const blocks = new Map<number, { position: number; end: number; pid: number; tid: number }>();
  for (const record of records) {
    const key = threadKey(record.pid, record.tid);
    if (!blocks.has(key)) blocks.set(key, { position: 0, end: 0, pid: record.pid, tid: record.tid });
    blocks.get(key)!.end += recordSize(record);
  }
  let size = 0;
  for (const block of blocks.values()) [block.position, block.end, size] = [size, size, size + block.end];

  const source = Buffer.allocUnsafeSlow(size);
  for (const record of records) {
    const block = blocks.get(threadKey(record.pid, record.tid))!;
    source.writeUInt32LE(record.probe, block.end + RECORD.probe);
    source.writeUInt32LE(recordSize(record), block.end + RECORD.length);
    source.writeBigUInt64LE(BigInt(record.time), block.end + RECORD.ticks);
    source.set(record.body, block.end + RECORD.size);
    block.end += recordSize(record);
  }
  return { source, cursors: cursorTable([...blocks.values()]), from: FROM, to: TO };
}
