// The snapshots of a trace as columns, a chunk at a time, for passes over millions of them.

import koffi from "koffi";
import { roundUp } from "../model/address.js";
import type { Frame } from "../model/frame.js";
import { onceEach } from "../model/memo.js";
import { HALF_RANGE, HALVES, STATUS_FAILED, STATUS_LENGTH_MASK, WORD } from "../model/record-layout.js";
import { hostLibrary } from "../system/host-library.js";
import { SUMMARY_SIZE } from "../trace/snapshot-chunk.js";
import type { TraceFile } from "../trace/trace-file.js";
import { NativeRows, Rows } from "./rows.js";

const unpackRecords = hostLibrary.func("unpack_records", "bool", [
  ...["void *", "uint32_t", "uint64_t", "void *", "uint32_t"],
  koffi.pointer(NativeRows),
]);

const NONE = -1;

/** Where a `word` or `result` field is in the bodies of one probe, in words. */
export interface WordSlot {
  readonly value: number;
  /** -1 for a field that cannot fail. */
  readonly status: number;
}

/** A `struct body_shape` of native/host/unpack.c for each probe. */
const shapesOf = onceEach((file: TraceFile) => {
  const shapes = file.probes.flatMap(({ collection: { landmarks } }, probe) => {
    const { fixedSize, maxSize } = file.catalogue.layouts[probe]!;
    const slots = [landmarks?.call, landmarks?.duration].map((field) => slotOf(file, probe, field));
    return [fixedSize / WORD, maxSize / WORD, ...slots.flatMap((slot) => [slot?.value ?? NONE, slot?.status ?? NONE])];
  });
  return Uint32Array.from(shapes);
});

/** By chunk, how many rows come before it; and last, how many there are in all. */
export const firstRowsOf = onceEach(({ chunks }: TraceFile) => {
  let sum = 0;
  return [0, ...chunks.map(({ count }) => (sum += count))];
});

/** Holds one chunk at a time. Its arrays are used again for the next. */
export class Columns extends Rows {
  /** The index of the chunk in `file.chunks`. */
  chunk = NONE;
  /** The memory of `bytes`: each word as its low half and then its high half. */
  halves = new Uint32Array(0);
  #payload = Buffer.alloc(0);

  constructor(readonly file: TraceFile) {
    super();
  }

  /** A damaged chunk has no rows, and the file's `damage` tells of it. */
  load(chunk: number): this {
    if (chunk === this.chunk) return this;
    this.chunk = chunk;
    const roomFor = (size: number): Buffer =>
      size <= this.#payload.length ? this.#payload : (this.#payload = Buffer.alloc(2 * size));
    this.count = this.file.readChunk(chunk, (payload) => this.#unpack(payload), roomFor) ?? 0;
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
    return this.bytes.subarray(this.start[row]! * WORD, this.start[row + 1]! * WORD);
  }

  /** Within one era, the same addresses have the same names. */
  era(row: number): number {
    return this.file.catalogue.renamings.eraAt(this.time[row]!);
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
      if (kind === "stack") return `${this.era(row)} ${body.toString("latin1", tail, tail + length)}`;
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
    const { file, chunk } = this;
    const { firstFrame, count, firstTime } = file.chunks[chunk]!;
    const packed = payload.subarray(SUMMARY_SIZE);
    this.firstFrame = firstFrame;
    this.firstRow = firstRowsOf(file)[chunk]!;
    this.resize(count);
    // Each word takes at least a byte of the chunk, and a reader of words may look one past the last.
    if (packed.length * WORD >= this.bytes.length) {
      this.halves = new Uint32Array((2 * packed.length + 1) * HALVES);
      this.bytes = Buffer.from(this.halves.buffer);
    }
    const isSound = unpackRecords(packed, packed.length, firstTime, shapesOf(file), file.probes.length, this);
    if (!isSound) throw new RangeError("a chunk makes no sense");
    return count;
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
