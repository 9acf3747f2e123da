// The snapshots of a trace as columns, a chunk at a time, for passes over millions of them.

import { roundUp } from "../model/address.js";
import type { Frame } from "../model/frame.js";
import { STATUS_FAILED, STATUS_LENGTH_MASK, WORD } from "../model/record-layout.js";
import type { TraceFile } from "../trace/trace-file.js";
import { Rows } from "./rows.js";
import { Unpacker } from "./unpacker.js";

export { HALF_RANGE, HALVES, slotOf, type WordSlot } from "./rows.js";

/** Holds one chunk at a time. Its arrays are used again for later ones. */
export class Columns extends Rows {
  /** The index of the chunk in `file.chunks`. */
  chunk = -1;
  #current: Unpacker;
  #spare: Unpacker;

  constructor(readonly file: TraceFile) {
    super();
    this.#current = new Unpacker(file);
    this.#spare = new Unpacker(file);
  }

  /**
   * A damaged chunk has no rows, and the file's `damage` tells of it. The `next` chunk, if there is one, is unpacked on
   * another thread meanwhile.
   */
  load(chunk: number, next = -1): this {
    if (chunk === this.chunk) return this;
    [this.#current, this.#spare] = [this.#spare, this.#current];
    if (next in this.file.chunks) this.#spare.begin(next);
    return Object.assign(this, this.#current.rowsOf(chunk), { chunk });
  }

  /** A view, which lasts until the next `load`. */
  body(row: number): Buffer {
    return this.bytes.subarray(this.start[row]! * WORD, this.start[row + 1]! * WORD);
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
}

/** Each chunk in turn, in the same `Columns`. */
export function* eachChunk(file: TraceFile): Generator<Columns> {
  const columns = new Columns(file);
  for (let chunk = 0; chunk < file.chunks.length; chunk++) yield columns.load(chunk, chunk + 1);
}
