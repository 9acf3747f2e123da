// Unpacks chunks of snapshots into columns, through native/host/unpack.c.

import koffi from "koffi";
import { NATIVE } from "../generated/layout.js";
import type { RawSnapshot } from "../model/raw-snapshot.js";
import { HALF_RANGE, HALVES, MAX_SNAPSHOT_BYTES, STATUS_FAILED, WORD } from "../model/record-layout.js";
import { hostLibrary } from "../system/host-library.js";
import type { Catalogue } from "./catalogue.js";
import { readSummary, SUMMARY_SIZE } from "./chunk.js";
import type { UnpackedRecord } from "./pack.js";

/** `struct rows` of native/host/rows.h. */
export const NativeRows = koffi.struct({
  ...{ count: "uint32_t", firstFrame: "double", firstRow: "uint64_t", time: "void *", probe: "void *" },
  ...{ pid: "void *", tid: "void *", callFrame: "void *", callNumber: "void *", duration: "void *" },
  ...{ goroutine: "void *", start: "void *", bytes: "void *" },
});

const unpackRecords = hostLibrary.func("unpack_records", "int32_t", [
  ...["void *", "uint32_t", "uint64_t", "void *", "uint32_t"],
  koffi.pointer(NativeRows),
  "void *",
  "uint32_t",
]);

const NONE = -1;
/** In a `struct body_shape` of unpack.c. */
const SHAPE_MEMBERS = 10;
/** Of streams that are not masked. */
const MOST_WORDS_A_BYTE = 2;
/** In `enum failure` of unpack.c. */
const NO_ROOM = -2;
/** In bytes. For a body this short, calling `copy` costs more than the copying. */
const MOST_COPIED_BY_LOOP = 64;

/** Where a `word` or `result` field is in the bodies of one probe, in words. */
export interface WordSlot {
  readonly value: number;
  /** -1 for a field that cannot fail. */
  readonly status: number;
}

/** Undefined unless that field of that probe gives a word. */
export function slotOf({ catalogue }: { catalogue: Catalogue }, probe: number, field = NONE): WordSlot | undefined {
  const kind = catalogue.probes[probe]?.collection.fields[field]?.kind;
  if (kind !== "word" && kind !== "result") return undefined;
  const value = catalogue.layouts[probe]!.offsets[field]! / WORD;
  return { value, status: kind === "result" ? value + 1 : NONE };
}

const knownShapes = new WeakMap<Catalogue, Int32Array>();

/** A `struct body_shape` for each probe. A catalogue gains probes while its trace is written or streamed. */
function shapesOf(catalogue: Catalogue): Int32Array {
  const { probes, layouts } = catalogue;
  const known = knownShapes.get(catalogue) ?? new Int32Array(0);
  if (known.length === probes.length * SHAPE_MEMBERS) return known;
  const shapes = new Int32Array(probes.length * SHAPE_MEMBERS);
  shapes.set(known);
  for (let probe = known.length / SHAPE_MEMBERS, at = known.length; probe < probes.length; probe++) {
    const { metadata } = probes[probe]!.collection;
    shapes[at++] = layouts[probe]!.fixedSize / WORD;
    shapes[at++] = layouts[probe]!.maxSize / WORD;
    for (const field of [metadata?.callFrame, metadata?.callNumber, metadata?.duration, metadata?.goroutine]) {
      const slot = slotOf({ catalogue }, probe, field);
      shapes[at++] = slot?.value ?? NONE;
      shapes[at++] = slot?.status ?? NONE;
    }
  }
  knownShapes.set(catalogue, shapes);
  return shapes;
}

/** Consecutive snapshots, as columns. Only the first `count` items of each mean anything. */
export class Rows {
  count = 0;
  firstFrame = 0;
  /** How many rows the trace has before these. It is less than `firstFrame` where frames are missing. */
  firstRow = 0;
  time = new Float64Array(0);
  /** Indexes the catalogue's probes. */
  probe = new Uint32Array(0);
  pid = new Uint32Array(0);
  tid = new Uint32Array(0);
  /** The metadata fields of those names, which are exact below 2^53. NaN where a row has none. */
  callFrame = new Float64Array(0);
  callNumber = new Float64Array(0);
  duration = new Float64Array(0);
  goroutine = new Float64Array(0);
  /** The word at which each row's body starts, and then that at which the last ends. */
  start = new Uint32Array(1);
  /** The bodies. */
  bytes = Buffer.alloc(0);

  /** What the columns held may be lost. Pages that are never written cost nothing, so there is room to spare. */
  resize(count: number): void {
    this.count = count;
    if (count <= this.time.length) return;
    const room = 2 * count;
    this.time = new Float64Array(room);
    this.probe = new Uint32Array(room);
    this.pid = new Uint32Array(room);
    this.tid = new Uint32Array(room);
    this.callFrame = new Float64Array(room);
    this.callNumber = new Float64Array(room);
    this.duration = new Float64Array(room);
    this.goroutine = new Float64Array(room);
    this.start = new Uint32Array(room + 1);
  }
}

/** Holds one chunk at a time. Its arrays are used again for the next. */
export class ChunkRows extends Rows {
  /** The memory of `bytes`: each word as its low half and then its high half. */
  halves = new Uint32Array(0);
  view = new DataView(this.halves.buffer);
  #streamRows = new Uint32Array(0);
  #streamCount = 0;

  constructor(readonly catalogue: Catalogue) {
    super();
  }

  /** The first row of each probe on each thread. */
  get streamRows(): Uint32Array {
    return this.#streamRows.subarray(0, this.#streamCount);
  }

  /** Throws a RangeError where the chunk makes no sense. */
  unpack(payload: Buffer): this {
    const { firstFrame, count, firstTime } = readSummary(payload);
    const packed = payload.subarray(SUMMARY_SIZE);
    // Each row takes at least a byte of the chunk.
    if (count > packed.length) throw new RangeError("a chunk has too many snapshots");
    this.firstFrame = firstFrame;
    this.resize(count);
    if (count > this.#streamRows.length) this.#streamRows = new Uint32Array(this.time.length);
    const [shapes, probes] = [shapesOf(this.catalogue), this.catalogue.probes.length];
    const unpackInto = (words: number): number => {
      // A reader of words may look one past the last.
      if ((words + 1) * WORD > this.bytes.length) {
        this.halves = new Uint32Array(2 * (words + 1) * HALVES);
        this.bytes = Buffer.from(this.halves.buffer);
        this.view = new DataView(this.halves.buffer);
      }
      const room = this.bytes.length / WORD - 1;
      return unpackRecords(packed, packed.length, firstTime, shapes, probes, this, this.#streamRows, room) as number;
    };
    const unmasked = MOST_WORDS_A_BYTE * packed.length;
    this.#streamCount = unpackInto(unmasked);
    if (this.#streamCount === NO_ROOM)
      this.#streamCount = unpackInto(unmasked + NATIVE.MOST_MASKED_WORDS + MAX_SNAPSHOT_BYTES / WORD);
    if (this.#streamCount < 0) throw new RangeError("a chunk makes no sense");
    this.catalogue.redactor?.maskRows(this);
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

  /** Within one era, the same addresses have the same names. */
  era(row: number): number {
    return this.catalogue.renamings.eraAt(this.time[row]!);
  }

  /** A view, which lasts until the next chunk is unpacked. */
  body(row: number): Buffer {
    return this.bytes.subarray(this.start[row]! * WORD, this.start[row + 1]! * WORD);
  }

  record(row: number, body = this.body(row)): UnpackedRecord {
    return { probe: this.probe[row]!, pid: this.pid[row]!, tid: this.tid[row]!, time: this.time[row]!, body };
  }

  /** It costs a hundred times what a row does, and outlasts the chunk. */
  frame(row: number): RawSnapshot {
    const [start, end] = [this.start[row]! * WORD, this.start[row + 1]! * WORD];
    const { bytes } = this;
    const body = Buffer.allocUnsafe(end - start);
    if (body.length > MOST_COPIED_BY_LOOP) bytes.copy(body, 0, start, end);
    else for (let at = start; at < end; at++) body[at - start] = bytes[at]!;
    return this.catalogue.frameOf(this.firstFrame + row, this.record(row, body));
  }
}
