// GDB's trace buffer, which the host keeps. Frames count for as many bytes as they would in gdbserver's.

import { type GdbRegister, REGISTER_BLOCK_SIZE } from "../format/registers.js";
import { decodeBlocks, encodeFrame, HEADER, type TraceFrame } from "../format/trace-frame.js";
import type { Frames } from "../server/target.js";

/** gdbserver's. */
export const DEFAULT_BUFFER_SIZE = 5 << 20;
export const MAX_BUFFER_SIZE = 1 << 30;
/** However small they are, since each costs the host more than its bytes. */
const MAX_FRAMES = 2_000_000;

interface Entry {
  readonly bytes: Buffer;
  readonly pc: bigint;
  readonly known: ReadonlySet<GdbRegister>;
}

export class FrameBuffer implements Frames {
  size = DEFAULT_BUFFER_SIZE;
  isCircular = false;
  created = 0;
  #used = 0;
  #entries: Entry[] = [];
  /** Those before it have been discarded. */
  #first = 0;

  get count(): number {
    return this.#entries.length - this.#first;
  }

  get free(): number {
    return Math.max(0, this.size - this.#used);
  }

  clear(): void {
    [this.#entries, this.#first, this.#used, this.created] = [[], 0, 0, 0];
  }

  /** Gives the frame's size without its header, or nothing where there is no room for it. */
  add(frame: TraceFrame): number | undefined {
    const bytes = encodeFrame(frame.tracepoint, frame);
    const fits = (): boolean => bytes.length <= this.free && this.count < MAX_FRAMES;
    if (bytes.length > this.size || (!this.isCircular && !fits())) return undefined;
    while (!fits()) this.#used -= this.#entries[this.#first++]!.bytes.length;
    if (this.#first > this.count) [this.#entries, this.#first] = [this.#entries.slice(this.#first), 0];
    this.#entries.push({ bytes, pc: frame.pc, known: frame.known });
    this.#used += bytes.length;
    this.created++;
    return bytes.length - HEADER.size;
  }

  at(number: number): TraceFrame | undefined {
    const entry = this.#entries[this.#first + number];
    if (!entry) return undefined;
    const { bytes, pc, known } = entry;
    const tracepoint = bytes.readUInt16LE(HEADER.tracepoint);
    return { tracepoint, pc, known, ...decodeBlocks(bytes.subarray(HEADER.size), REGISTER_BLOCK_SIZE) };
  }

  find(from: number, matches: (tracepoint: number, pc: bigint) => boolean): number | undefined {
    for (let number = from; number < this.count; number++) {
      const { bytes, pc } = this.#entries[this.#first + number]!;
      if (matches(bytes.readUInt16LE(HEADER.tracepoint), pc)) return number;
    }
    return undefined;
  }
}
