import { HALVES, type RecordLayout, WORD } from "../model/record-layout.js";
import { readSummary, SUMMARY_SIZE, VARINT_MORE, WHOLE_WORD } from "./snapshot-chunk.js";

/** One probe on one thread. */
export interface StreamName {
  readonly probe: number;
  readonly pid: number;
  readonly tid: number;
}

interface Stream extends StreamName {
  readonly layout: RecordLayout;
  halves: Int32Array;
}

const HALF_SIZE = WORD / HALVES;

/** Returns `halves`, or a copy of it with zeros added, that holds at least `length`. */
function withRoom(halves: Int32Array, length: number): Int32Array {
  if (halves.length >= length) return halves;
  const grown = new Int32Array(Math.max(length, 2 * halves.length));
  grown.set(halves);
  return grown;
}

/** A copy, from Node's pool: an ArrayBuffer of its own would cost more than decoding the record. */
export function bytesOfHalves(halves: Int32Array, start: number, end: number): Buffer {
  const bytes = Buffer.allocUnsafe((end - start) * HALF_SIZE);
  for (let half = start; half < end; half++) bytes.writeInt32LE(halves[half]!, (half - start) * HALF_SIZE);
  return bytes;
}

/** Steps through the records of one chunk. Throws a RangeError where the chunk makes no sense. */
export class SnapshotDecoder {
  /** These describe the record that `next` reached. */
  frame: number;
  time: number;
  probe = -1;
  pid = -1;
  tid = -1;

  readonly #payload: Buffer;
  readonly #layouts: readonly RecordLayout[];
  readonly #lastFrame: number;
  readonly #streams: Stream[] = [];
  #stream: Stream | undefined;
  #position = SUMMARY_SIZE;
  #bodySize = 0;

  constructor(payload: Buffer, layouts: readonly RecordLayout[]) {
    const { firstFrame, count, firstTime } = readSummary(payload);
    this.#payload = payload;
    this.#layouts = layouts;
    this.#lastFrame = firstFrame + count - 1;
    this.frame = firstFrame - 1;
    this.time = firstTime;
  }

  /** Those met so far. */
  get streams(): StreamName[] {
    return this.#streams.map(({ probe, pid, tid }) => ({ probe, pid, tid }));
  }

  next(): boolean {
    if (!this.#readHead()) return false;
    const stream = this.#stream!;
    const length = this.#bodySize / HALF_SIZE;
    stream.halves = withRoom(stream.halves, length);
    for (let half = 0; half < length; half += HALVES) this.#updateWord(stream.halves, half);
    return true;
  }

  /** As `next`, for a reader that wants no body of this chunk. */
  skim(): boolean {
    if (!this.#readHead()) return false;
    for (let size = 0; size < this.#bodySize; size += WORD) if (this.#number() === WHOLE_WORD) this.#position += WORD;
    if (this.#position > this.#payload.length) throw new RangeError("a word has no end");
    return true;
  }

  /** A copy of the current record's body. */
  body(): Buffer {
    return bytesOfHalves(this.#stream!.halves, 0, this.#bodySize / HALF_SIZE);
  }

  /** Adds the current record's body to `halves` from `start` on, without an allocation. Gives where it ends. */
  copyBody(halves: Int32Array, start: number): number {
    const own = this.#stream!.halves;
    const length = this.#bodySize / HALF_SIZE;
    for (let half = 0; half < length; half++) halves[start + half] = own[half]!;
    return start + length;
  }

  #readHead(): boolean {
    if (this.frame >= this.#lastFrame) return false;
    this.frame++;
    const head = this.#number();
    this.time += Math.floor(head / 2);
    if (head % 2 === 1) this.#stream = this.#streams[this.#number()] ?? this.#openStream();
    const stream = this.#stream;
    if (!stream) throw new RangeError("a snapshot belongs to no probe");
    this.probe = stream.probe;
    this.pid = stream.pid;
    this.tid = stream.tid;

    const { fixedSize, maxSize } = stream.layout;
    this.#bodySize = maxSize > fixedSize ? this.#number() * WORD : fixedSize;
    if (this.#bodySize < fixedSize || this.#bodySize > maxSize) throw new RangeError("a snapshot has the wrong size");
    return true;
  }

  #openStream(): Stream {
    const probe = this.#number();
    const layout = this.#layouts[probe];
    if (!layout) throw new RangeError("a snapshot belongs to an unknown probe");
    const stream = { probe, pid: this.#number(), tid: this.#number(), layout, halves: new Int32Array(0) };
    this.#streams.push(stream);
    return stream;
  }

  #updateWord(halves: Int32Array, half: number): void {
    const code = this.#number();
    if (code === WHOLE_WORD) {
      halves[half] = this.#payload.readInt32LE(this.#position);
      halves[half + 1] = this.#payload.readInt32LE(this.#position + HALF_SIZE);
      this.#position += WORD;
      return;
    }
    const zigzag = code >>> 1;
    const difference = (zigzag >>> 1) ^ -(zigzag & 1);
    const low = (halves[half]! >>> 0) + difference;
    halves[half] = low;
    halves[half + 1]! += Math.floor(low / 2 ** 32);
  }

  #number(): number {
    let value = 0;
    for (let scale = 1; scale <= Number.MAX_SAFE_INTEGER; scale *= VARINT_MORE) {
      const byte = this.#payload[this.#position++];
      if (byte === undefined) break;
      value += (byte & ~VARINT_MORE) * scale;
      if (byte < VARINT_MORE) return value;
    }
    throw new RangeError("a number has no end");
  }
}
