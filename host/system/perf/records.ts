// The records in a ring, as <linux/perf_event.h> lays them out.

import { HALF_RANGE, WORD } from "../../model/record-layout.js";

export const RECORD_TYPE = { lost: 2, comm: 3, exit: 4, fork: 7, sample: 9, mmap2: 10, switch: 14 } as const;
export const MISC = { modeMask: 7, kernelMode: 1, exec: 1 << 13, switchOut: 1 << 13, preempted: 1 << 14 } as const;
export const SAMPLE = { ip: 1, tid: 2, time: 4, period: 1 << 8, userRegisters: 1 << 12, userStack: 1 << 13 } as const;

export const HEADER_AT = { type: 0, misc: 4 } as const;
export const LOST_AT = { count: 16 } as const;
export const TASK_AT = { pid: 8, parent: 12, tid: 16, parentTid: 20 } as const;
export const COMM_AT = { tid: 12, name: 16 } as const;
export const MMAP_AT = { address: 16, length: 24, offset: 32, inode: 48, path: 72 } as const;
/** With `ip`, `tid` and `time`. What else was asked for follows from `rest`. */
export const SAMPLE_AT = { ip: 8, pid: 16, tid: 20, time: 24, rest: 32 } as const;
/** From the end of any other record, with `tid`, `time` and the flag `sample_id_all`. */
export const TRAILER_AT = { pid: -16, tid: -12, time: -8 } as const;

/** Exact for any address in user space. */
export function readWord(bytes: Buffer, at: number): number {
  return bytes.readUInt32LE(at) + bytes.readUInt32LE(at + WORD / 2) * HALF_RANGE;
}

/** Reads times as nanoseconds since `epoch`. They would not fit a number on a machine that has been up for long. */
export function timesSince(epoch: bigint): (bytes: Buffer, at: number) => number {
  const [high, low] = [Number(epoch / BigInt(HALF_RANGE)), Number(epoch % BigInt(HALF_RANGE))];
  return (bytes, at) => (bytes.readUInt32LE(at + WORD / 2) - high) * HALF_RANGE + bytes.readUInt32LE(at) - low;
}
