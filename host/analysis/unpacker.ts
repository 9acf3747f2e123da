// Turns a chunk into rows, through native/host/unpack.c: at once, or ahead of need on another thread.

import koffi from "koffi";
import { WORD } from "../model/record-layout.js";
import { hostLibrary } from "../system/host-library.js";
import { SUMMARY_SIZE } from "../trace/snapshot-chunk.js";
import type { TraceFile } from "../trace/trace-file.js";
import { onceEach } from "../values/once.js";
import { NativeRows, Rows, slotOf } from "./rows.js";

const NativeUnpacking = koffi.pointer(
  koffi.struct({
    ...{ packed: "void *", size: "uint32_t", firstTime: "uint64_t" },
    ...{ shapes: "void *", probeCount: "uint32_t", rows: NativeRows },
  }),
);
const unpackRecords = hostLibrary.func("unpack_records", "bool", [NativeUnpacking]);
const beginUnpacking = hostLibrary.func("begin_unpacking", "void *", [NativeUnpacking]);
const finishUnpacking = hostLibrary.func("bool finish_unpacking(void *background)");

const NONE = -1;

/** A `struct body_shape` for each probe. */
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

/** Those whose memory a thread may be using, oldest first. A pass that stops early leaves one here. */
const busy = new Set<Unpacker>();
const MOST_BUSY = 4;
process.on("exit", () => busy.forEach((unpacker) => unpacker.settle()));

export class Unpacker {
  readonly #rows = new Rows();
  /** The chunk that the rows hold, or will. */
  #chunk = NONE;
  #payload = Buffer.alloc(0);
  readonly #roomFor = (size: number): Buffer =>
    size <= this.#payload.length ? this.#payload : (this.#payload = Buffer.alloc(2 * size));
  #background: { readonly thread: unknown; readonly unpacking: object } | undefined;

  constructor(private readonly file: TraceFile) {}

  /** A damaged chunk has none. They last until the next call of either method. */
  rowsOf(chunk: number): Rows {
    this.settle();
    if (chunk === this.#chunk) return this.#rows;
    const unpack = (payload: Buffer): boolean => {
      if (!unpackRecords(this.#prepare(chunk, payload))) throw new RangeError("a chunk makes no sense");
      return true;
    };
    if (!this.file.readChunk(chunk, unpack, this.#roomFor)) this.#rows.count = 0;
    this.#chunk = chunk;
    return this.#rows;
  }

  /** Whatever goes wrong here is left for `rowsOf` to meet again. */
  begin(chunk: number): void {
    this.settle();
    if (busy.size === MOST_BUSY) [...busy][0]!.settle();
    this.#chunk = NONE;
    const begin = (payload: Buffer): void => {
      const unpacking = this.#prepare(chunk, payload);
      const thread: unknown = beginUnpacking(unpacking);
      if (!thread) return;
      this.#background = { thread, unpacking };
      this.#chunk = chunk;
      busy.add(this);
    };
    this.file.readChunk(chunk, begin, this.#roomFor);
  }

  settle(): void {
    if (this.#background && !finishUnpacking(this.#background.thread)) this.#chunk = NONE;
    this.#background = undefined;
    busy.delete(this);
  }

  #prepare(chunk: number, payload: Buffer): object {
    const { file } = this;
    const { firstFrame, count, firstTime } = file.chunks[chunk]!;
    const packed = payload.subarray(SUMMARY_SIZE);
    const rows = Object.assign(this.#rows, { firstFrame, firstRow: firstRowsOf(file)[chunk]! });
    // Each word takes at least a byte of the chunk.
    rows.resize(count, packed.length);
    return { packed, size: packed.length, firstTime, shapes: shapesOf(file), probeCount: file.probes.length, rows };
  }
}
