// Runs once for every hit, and must keep up with the program: it allocates nothing and avoids bigints.

import { MAX_SNAPSHOT_BYTES, type RecordLayout, WORD } from "../model/record-layout.js";
import {
  HALVES,
  SUMMARY_SIZE,
  VARINT_BITS,
  VARINT_MORE,
  WHOLE_WORD,
  withRoom,
  writeSummary,
} from "./snapshot-chunk.js";

export interface Origin {
  readonly pid: number;
  readonly tid: number;
}

/** The records of one probe on one thread, within one chunk. Each is stored as its difference from the last. */
interface Stream extends Origin {
  readonly index: number;
  readonly probe: number;
  readonly hasTail: boolean;
  previous: Int32Array;
  count: number;
}

/** A difference is packed when it fits in this many bits, with its sign. */
const PACKED_BITS = 29;
const SMALL_INTEGER = 2 ** 30;
const MAX_PACKED_RECORD = 64 + (MAX_SNAPSHOT_BYTES / WORD) * (WORD + 1);
const NO_STREAM: Stream = {
  index: -1,
  probe: -1,
  pid: -1,
  tid: -1,
  hasTail: false,
  previous: new Int32Array(0),
  count: 0,
};

export interface EncodedSnapshots {
  readonly payload: Buffer;
  readonly streams: readonly { readonly probe: number; readonly count: number }[];
}

export class SnapshotEncoder {
  readonly #layouts: readonly RecordLayout[];
  readonly #bytes: Buffer;
  #size = SUMMARY_SIZE;
  #streams: Stream[] = [];
  #streamsByThread = new Map<number, Map<number, Stream>>();
  #stream = NO_STREAM;
  #firstTime = 0;
  #lastTime = 0;

  /** The caller takes the chunk as soon as `size` reaches `chunkSize`. */
  constructor(layouts: readonly RecordLayout[], chunkSize: number) {
    this.#layouts = layouts;
    this.#bytes = Buffer.allocUnsafe(chunkSize + MAX_PACKED_RECORD);
  }

  get size(): number {
    return this.#size;
  }

  get isEmpty(): boolean {
    return this.#streams.length === 0;
  }

  /** The body is `length` halves of `source`, from `start`. Times are whole, and never go back. */
  add(time: number, probe: number, origin: Origin, source: Int32Array, start: number, length: number): void {
    let stream = this.#stream;
    if (stream.probe === probe && stream.tid === origin.tid && stream.pid === origin.pid)
      this.#putNumber((time - this.#lastTime) * 2);
    else stream = this.#switchStream(time, probe, origin);
    this.#lastTime = time;
    stream.count++;

    if (stream.hasTail) {
      this.#putNumber(length / HALVES);
      stream.previous = withRoom(stream.previous, length);
    }
    const previous = stream.previous;
    for (let half = 0; half < length; half += HALVES) {
      const low = source[start + half]!;
      const high = source[start + half + 1]!;
      const previousLow = previous[half]!;
      const borrow = low >>> 0 < previousLow >>> 0 ? 1 : 0;
      const differenceLow = (low - previousLow) | 0;
      const differenceHigh = (high - previous[half + 1]! - borrow) | 0;
      const sign = differenceLow >> 31;
      previous[half] = low;
      previous[half + 1] = high;
      if (differenceHigh === sign && differenceLow >> (PACKED_BITS - 1) === sign) {
        this.#putSmall(((differenceLow << 1) ^ sign) << 1);
      } else {
        this.#putWhole(low, high);
      }
    }
  }

  /** Ends the chunk, and starts an empty one. */
  take(firstFrame: number): EncodedSnapshots {
    const streams = this.#streams;
    const payload = Buffer.from(this.#bytes.subarray(0, this.#size));
    const count = streams.reduce((sum, stream) => sum + stream.count, 0);
    writeSummary(payload, { firstFrame, count, firstTime: this.#firstTime, lastTime: this.#lastTime });
    this.#size = SUMMARY_SIZE;
    this.#streams = [];
    this.#streamsByThread = new Map();
    this.#stream = NO_STREAM;
    return { payload, streams };
  }

  #switchStream(time: number, probe: number, origin: Origin): Stream {
    if (this.isEmpty) this.#firstTime = this.#lastTime = time;
    this.#putNumber((time - this.#lastTime) * 2 + 1);
    const last = this.#streamsByThread.get(origin.tid)?.get(probe);
    // A thread's id may pass to another process.
    const known = last?.pid === origin.pid ? last : undefined;
    if (known) this.#putSmall(known.index);
    return (this.#stream = known ?? this.#openStream(probe, origin));
  }

  #openStream(probe: number, { pid, tid }: Origin): Stream {
    const { fixedSize, maxSize } = this.#layouts[probe]!;
    const previous = new Int32Array((fixedSize / WORD) * HALVES);
    const stream = { index: this.#streams.length, probe, pid, tid, hasTail: maxSize > fixedSize, previous, count: 0 };
    this.#streams.push(stream);
    this.#streamsByThread.set(tid, (this.#streamsByThread.get(tid) ?? new Map<number, Stream>()).set(probe, stream));
    this.#putNumber(stream.index);
    this.#putNumber(probe);
    this.#putNumber(pid);
    this.#putNumber(tid);
    return stream;
  }

  #putNumber(value: number): void {
    while (value >= SMALL_INTEGER) {
      this.#bytes[this.#size++] = (value % VARINT_MORE) | VARINT_MORE;
      value = Math.floor(value / VARINT_MORE);
    }
    this.#putSmall(value | 0);
  }

  #putSmall(value: number): void {
    const bytes = this.#bytes;
    let size = this.#size;
    for (; value >= VARINT_MORE; value >>= VARINT_BITS) bytes[size++] = value | VARINT_MORE;
    bytes[size] = value;
    this.#size = size + 1;
  }

  #putWhole(low: number, high: number): void {
    this.#putSmall(WHOLE_WORD);
    this.#size = this.#bytes.writeInt32LE(high, this.#bytes.writeInt32LE(low, this.#size));
  }
}
