import type { RecordLayout } from "../model/record-layout.js";
import { HALVES } from "../model/record-layout.js";
import { readSummary } from "./snapshot-chunk.js";
import { bytesOfHalves, SnapshotDecoder } from "./snapshot-decoder.js";

/** The records of one chunk, unpacked, so that they can be taken in any order. Each is packed against the one before. */
export class ChunkRecords {
  readonly firstFrame: number;
  readonly probes: Int32Array;
  readonly tids: Int32Array;
  readonly #pids: Int32Array;
  readonly #times: Float64Array;
  /** Where each body starts in `#halves`, and last where they all end. */
  readonly #starts: Uint32Array;
  readonly #halves: Int32Array;

  /** Throws a RangeError where the chunk makes no sense. */
  constructor(payload: Buffer, layouts: readonly RecordLayout[]) {
    const { firstFrame, count } = readSummary(payload);
    this.firstFrame = firstFrame;
    this.probes = new Int32Array(count);
    this.tids = new Int32Array(count);
    this.#pids = new Int32Array(count);
    this.#times = new Float64Array(count);
    this.#starts = new Uint32Array(count + 1);
    // A packed word takes a byte at least.
    this.#halves = new Int32Array(HALVES * payload.length);
    const decoder = new SnapshotDecoder(payload, layouts);
    for (let index = 0; decoder.next(); index++) {
      this.probes[index] = decoder.probe;
      this.tids[index] = decoder.tid;
      this.#pids[index] = decoder.pid;
      this.#times[index] = decoder.time;
      this.#starts[index + 1] = decoder.copyBody(this.#halves, this.#starts[index]!);
    }
  }

  head(index: number): Pick<SnapshotDecoder, "frame" | "time" | "probe" | "pid" | "tid"> {
    return {
      frame: this.firstFrame + index,
      time: this.#times[index]!,
      probe: this.probes[index]!,
      pid: this.#pids[index]!,
      tid: this.tids[index]!,
    };
  }

  body(index: number): Buffer {
    return bytesOfHalves(this.#halves, this.#starts[index]!, this.#starts[index + 1]!);
  }
}
