// The snapshots of one chunk as columns, for passes over millions of them. native/host/unpack.c fills them.

import { roundUp } from "../model/address.js";
import type { Frame } from "../model/frame.js";
import { STATUS_FAILED, STATUS_LENGTH_MASK, WORD } from "../model/record-layout.js";
import { hostLibrary } from "../system/host-library.js";
import { readSummary, SUMMARY_SIZE } from "../trace/snapshot-chunk.js";
import type { TraceFile } from "../trace/trace-file.js";

const unpackRecords = hostLibrary.func(
  `bool unpack_records(void *packed, uint32_t size, uint32_t count, uint64_t time, void *sizes, uint32_t probe_count,
    void *times, void *probes, void *pids, void *tids, void *starts, void *words)`,
);

export const HALVES = 2;
export const HALF_RANGE = 2 ** 32;

/** Where a `word` or `result` field is in the bodies of one probe, in words. */
export interface WordSlot {
  readonly value: number;
  /** -1 for a field that cannot fail. */
  readonly status: number;
}

/** Holds one chunk at a time. Its arrays are used again for the next, and only their first `count` rows mean anything. */
export class Columns {
  /** The index of the chunk in `file.chunks`. */
  chunk = -1;
  firstFrame = 0;
  count = 0;
  time = new Float64Array(0);
  /** Indexes `file.probes`. */
  probe = new Uint32Array(0);
  pid = new Uint32Array(0);
  tid = new Uint32Array(0);
  /** The word at which each row's body starts, and then that at which the last ends. */
  start = new Uint32Array(1);
  /** The words of the bodies, each as its low half and then its high half. */
  halves = new Uint32Array(0);

  readonly #sizes: Uint32Array;

  constructor(readonly file: TraceFile) {
    const sizes = file.catalogue.layouts.flatMap(({ fixedSize, maxSize }) => [fixedSize / WORD, maxSize / WORD]);
    this.#sizes = Uint32Array.from(sizes);
  }

  /** A damaged chunk has no rows, and the file's `damage` tells of it. */
  load(chunk: number): this {
    if (chunk === this.chunk) return this;
    this.chunk = chunk;
    this.count = this.file.readChunk(chunk, (payload) => this.#unpack(payload)) ?? 0;
    return this;
  }

  /** A word of a row's body as a number, which is exact below 2^53. NaN where it has none. */
  number(row: number, slot: WordSlot | undefined): number {
    if (slot === undefined) return NaN;
    const { value, status } = slot;
    const { halves } = this;
    const start = this.start[row]!;
    if (status >= 0 && halves[HALVES * (start + status)]! & STATUS_FAILED) return NaN;
    return halves[HALVES * (start + value)]! + halves[HALVES * (start + value) + 1]! * HALF_RANGE;
  }

  /** A view, which lasts until the next `load`. */
  body(row: number): Buffer {
    const start = this.start[row]!;
    return Buffer.from(this.halves.buffer, start * WORD, (this.start[row + 1]! - start) * WORD);
  }

  /** The return addresses of a row's stack, as a key that tells one stack from another. */
  stackBytes(row: number): string {
    const { probes, layouts } = this.file.catalogue;
    const { offsets, fixedSize } = layouts[this.probe[row]!]!;
    const body = this.body(row);
    let tail = fixedSize;
    for (const [index, { kind }] of probes[this.probe[row]!]!.collection.fields.entries()) {
      if (kind !== "span" && kind !== "text" && kind !== "stack") continue;
      const status = body.readUInt32LE(offsets[index]! + (kind === "stack" ? 0 : WORD));
      const length = status & STATUS_FAILED ? 0 : status & STATUS_LENGTH_MASK;
      if (kind === "stack") return body.toString("latin1", tail, tail + length);
      tail += roundUp(length, WORD);
    }
    return "";
  }

  /** It costs a hundred times what a row does, and outlasts the next `load`. */
  frame(row: number): Frame {
    const head = {
      frame: this.firstFrame + row,
      time: this.time[row]!,
      probe: this.probe[row]!,
      pid: this.pid[row]!,
      tid: this.tid[row]!,
    };
    return this.file.catalogue.frameOf(head, Buffer.from(this.body(row)));
  }

  #unpack(payload: Buffer): number {
    const { firstFrame, count, firstTime } = readSummary(payload);
    const packed = payload.subarray(SUMMARY_SIZE);
    if (count > packed.length) throw new RangeError("a chunk has too many snapshots for its size");
    this.#makeRoom(packed.length);
    this.firstFrame = firstFrame;
    const source = [packed, packed.length, count, firstTime, this.#sizes, this.file.probes.length];
    const isSound = unpackRecords(...source, this.time, this.probe, this.pid, this.tid, this.start, this.halves);
    if (!isSound) throw new RangeError("a chunk makes no sense");
    return count;
  }

  /** Each row and each word takes at least a byte of the chunk. Pages that are never written cost nothing. */
  #makeRoom(bytes: number): void {
    if (bytes <= this.time.length) return;
    const room = 2 * bytes;
    this.halves = new Uint32Array(HALVES * room);
    this.probe = new Uint32Array(room);
    this.pid = new Uint32Array(room);
    this.tid = new Uint32Array(room);
    this.start = new Uint32Array(room + 1);
    this.time = new Float64Array(room);
  }
}

/** Each chunk in turn, in the same `Columns`. */
export function* eachChunk(file: TraceFile): Generator<Columns> {
  const columns = new Columns(file);
  for (let chunk = 0; chunk < file.chunks.length; chunk++) yield columns.load(chunk);
}

/** Undefined unless that field of that probe gives a word. */
export function slotOf({ catalogue }: Pick<TraceFile, "catalogue">, probe: number, field = -1): WordSlot | undefined {
  const kind = catalogue.probes[probe]?.collection.fields[field]?.kind;
  if (kind !== "word" && kind !== "result") return undefined;
  const value = catalogue.layouts[probe]!.offsets[field]! / WORD;
  return { value, status: kind === "result" ? value + 1 : -1 };
}
