// The kernel's records, as what happened to a thread.

import { liveAddress, type LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import {
  HEADER_AT,
  LOST_AT,
  MISC,
  readWord,
  RECORD_TYPE,
  SAMPLE,
  SAMPLE_AT,
  TASK_AT,
  timesSince,
  TRAILER_AT,
} from "../../system/perf/records.js";

/** `time` is nanoseconds since the decoder's `origin`. */
export type ThreadRecord = { readonly tid: number; readonly time: number } & (
  | { readonly kind: "resumed" | "preempted" | "blocked"; readonly cpu: number }
  | { readonly kind: "forked" | "executed" | "ended" }
  /** `source` is the event's index among those that are sampled. `address` is that of a fault. */
  | { readonly kind: "sample"; readonly source: number; readonly weight: number; readonly address: LiveAddress }
);

const SAMPLE_ADDRESS = 1 << 3;
const SAMPLE_CPU = 1 << 7;

/** The processor's number is the last word of each record. */
export const SCHEDULING_FIELDS = SAMPLE.tid | SAMPLE.time | SAMPLE_CPU;
export const SAMPLE_FIELDS = SAMPLE.ip | SAMPLE.tid | SAMPLE.time | SAMPLE_ADDRESS | SAMPLE.period;
const REST_AT = { address: SAMPLE_AT.rest, period: SAMPLE_AT.rest + WORD } as const;

const typeOf = (bytes: Buffer, start: number): number => bytes.readUInt32LE(start + HEADER_AT.type);

/** How many records the one at `start` stands for, that the kernel had no room for. */
export function lossIn(bytes: Buffer, start: number): number {
  return typeOf(bytes, start) === RECORD_TYPE.lost ? readWord(bytes, start + LOST_AT.count) : 0;
}

/** Each method gives undefined for a record that is of no interest. */
export class ThreadRecordDecoder {
  readonly #timeAt: ReturnType<typeof timesSince>;

  constructor(origin: bigint) {
    this.#timeAt = timesSince(origin);
  }

  sample(bytes: Buffer, start: number, source: number): ThreadRecord | undefined {
    if (typeOf(bytes, start) !== RECORD_TYPE.sample) return undefined;
    return {
      kind: "sample",
      tid: bytes.readUInt32LE(start + SAMPLE_AT.tid),
      time: this.#timeAt(bytes, start + SAMPLE_AT.time),
      source,
      weight: readWord(bytes, start + REST_AT.period),
      address: liveAddress(bytes.readBigUInt64LE(start + REST_AT.address)),
    };
  }

  scheduling(bytes: Buffer, start: number, end: number): ThreadRecord | undefined {
    const [misc, cpuAt] = [bytes.readUInt16LE(start + HEADER_AT.misc), end - WORD];
    const [tid, time] = [bytes.readUInt32LE(cpuAt + TRAILER_AT.tid), this.#timeAt(bytes, cpuAt + TRAILER_AT.time)];
    switch (typeOf(bytes, start)) {
      case RECORD_TYPE.switch: {
        const leaving = misc & MISC.preempted ? "preempted" : "blocked";
        return { kind: misc & MISC.switchOut ? leaving : "resumed", tid, time, cpu: bytes.readUInt32LE(cpuAt) };
      }
      case RECORD_TYPE.fork: {
        const isThread = bytes.readUInt32LE(start + TASK_AT.pid) === bytes.readUInt32LE(start + TASK_AT.parent);
        return isThread ? undefined : { kind: "forked", tid, time };
      }
      case RECORD_TYPE.comm:
        return misc & MISC.exec ? { kind: "executed", tid, time } : undefined;
      case RECORD_TYPE.exit:
        return { kind: "ended", tid, time };
      default:
        return undefined;
    }
  }
}
