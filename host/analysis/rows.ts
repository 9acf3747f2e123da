import koffi from "koffi";
import { STATUS_FAILED, WORD } from "../model/record-layout.js";
import type { TraceFile } from "../trace/trace-file.js";

export const HALVES = 2;
export const HALF_RANGE = 2 ** 32;

/** Where a `word` or `result` field is in the bodies of one probe, in words. */
export interface WordSlot {
  readonly value: number;
  /** -1 for a field that cannot fail. */
  readonly status: number;
}

/** Undefined unless that field of that probe gives a word. */
export function slotOf({ catalogue }: Pick<TraceFile, "catalogue">, probe: number, field = -1): WordSlot | undefined {
  const kind = catalogue.probes[probe]?.collection.fields[field]?.kind;
  if (kind !== "word" && kind !== "result") return undefined;
  const value = catalogue.layouts[probe]!.offsets[field]! / WORD;
  return { value, status: kind === "result" ? value + 1 : -1 };
}

/** `struct rows` of native/host/rows.h. */
export const NativeRows = koffi.struct({
  ...{ count: "uint32_t", firstFrame: "double", firstRow: "uint64_t", time: "void *", probe: "void *" },
  ...{ pid: "void *", tid: "void *", call: "void *", duration: "void *", start: "void *", bytes: "void *" },
});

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
  /** The landmarks of those names, which are exact below 2^53. NaN where a row has none. */
  call = new Float64Array(0);
  duration = new Float64Array(0);
  /** The word at which each row's body starts, and then that at which the last ends. */
  start = new Uint32Array(1);
  /** The words of the bodies, each as its low half and then its high half; and the same memory as bytes. */
  halves = new Uint32Array(0);
  bytes = Buffer.alloc(0);

  /** A word of a row's body as a number, which is exact below 2^53. NaN where it has none. */
  number(row: number, slot: WordSlot | undefined): number {
    if (slot === undefined) return NaN;
    const { value, status } = slot;
    const { halves } = this;
    const start = this.start[row]!;
    if (status >= 0 && halves[HALVES * (start + status)]! & STATUS_FAILED) return NaN;
    return halves[HALVES * (start + value)]! + halves[HALVES * (start + value) + 1]! * HALF_RANGE;
  }

  /** What the columns held may be lost. Pages that are never written cost nothing, so there is room to spare. */
  resize(count: number, words: number): void {
    this.count = count;
    if (words * WORD >= this.bytes.length) {
      this.halves = new Uint32Array((2 * words + 1) * HALVES);
      this.bytes = Buffer.from(this.halves.buffer);
    }
    if (count <= this.time.length) return;
    const room = 2 * count;
    this.time = new Float64Array(room);
    this.probe = new Uint32Array(room);
    this.pid = new Uint32Array(room);
    this.tid = new Uint32Array(room);
    this.call = new Float64Array(room);
    this.duration = new Float64Array(room);
    this.start = new Uint32Array(room + 1);
  }
}
