// The snapshots of a trace as columns, a chunk at a time, for passes over millions of them.

import { onceEach } from "../model/memo.js";
import type { TraceFile } from "../trace/trace-file.js";
import { ChunkRows } from "../trace/unpack.js";

/** By chunk, how many rows come before it; and last, how many there are in all. */
export const firstRowsOf = onceEach(({ chunks }: TraceFile) => {
  let sum = 0;
  return [0, ...chunks.map(({ count }) => (sum += count))];
});

/** One chunk of a file at a time. */
export class Columns extends ChunkRows {
  /** The index of the chunk in `file.chunks`. */
  chunk = -1;
  #payload = Buffer.alloc(0);

  constructor(readonly file: TraceFile) {
    super(file.catalogue);
  }

  /** A damaged chunk has no rows, and the file's `damage` tells of it. */
  load(chunk: number): this {
    if (chunk === this.chunk) return this;
    this.chunk = chunk;
    const roomFor = (size: number): Buffer =>
      size <= this.#payload.length ? this.#payload : (this.#payload = Buffer.alloc(2 * size));
    this.firstRow = firstRowsOf(this.file)[chunk]!;
    this.count = this.file.readChunk(chunk, (payload) => this.unpack(payload).count, roomFor) ?? 0;
    return this;
  }
}

/** Each chunk in turn, in the same `Columns`. */
export function* eachChunk(file: TraceFile): Generator<Columns> {
  const columns = new Columns(file);
  for (let chunk = 0; chunk < file.chunks.length; chunk++) yield columns.load(chunk);
}
