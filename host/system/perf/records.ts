// The records in a ring, as <linux/perf_event.h> lays them out.

import { HALF_RANGE, WORD } from "../../model/record-layout.js";

export const RECORD_TYPE = { lost: 2, comm: 3, exit: 4, fork: 7, sample: 9, mmap2: 10, switch: 14 } as const;
export const MISC = { modeMask: 7, kernelMode: 1, exec: 1 << 13, switchOut: 1 << 13, preempted: 1 << 14 } as const;
// prettier-ignore
export const SAMPLE = {
  ip: 1, tid: 2, time: 4, address: 1 << 3, cpu: 1 << 7, period: 1 << 8, userRegisters: 1 << 12, userStack: 1 << 13,
} as const;

const HEADER_AT = { type: 0, misc: 4 } as const;
export const LOST_AT = { count: 16 } as const;
const TASK_AT = { pid: 8, tid: 16 } as const;
const COMM_AT = { tid: 12, name: 16 } as const;
const MMAP_AT = { address: 16, length: 24, offset: 32, inode: 48, path: 72 } as const;
/** With `ip`, `tid` and `time`. What else was asked for follows from `rest`. */
export const SAMPLE_AT = { ip: 8, pid: 16, tid: 20, time: 24, rest: 32 } as const;
/** From the end of any other record, with `tid`, `time` and the flag `sample_id_all`. */
const TRAILER_AT = { pid: -16, tid: -12, time: -8 } as const;

/** Exact for any address in user space. */
export function readWord(bytes: Buffer, at: number): number {
  return bytes.readUInt32LE(at) + bytes.readUInt32LE(at + WORD / 2) * HALF_RANGE;
}

/** Executable memory of a process. */
export interface CodeMapping {
  readonly start: number;
  readonly end: number;
  readonly offset: number;
  /** Zero where it is no file's. */
  readonly inode: bigint;
  readonly path: string;
}

/** What a record that is no sample tells of a thread. After `gap`, records of its ring may be missing. */
export type ThreadChange = { readonly time: number; readonly pid: number; readonly tid: number } & (
  | { readonly kind: "resumed" | "preempted" | "blocked"; readonly cpu: number }
  | { readonly kind: "forked" | "cloned"; readonly childPid: number; readonly childTid: number }
  | { readonly kind: "named" | "executed"; readonly name: string }
  | { readonly kind: "mapped"; readonly mapping: CodeMapping }
  | { readonly kind: "ended" | "gap" }
);

/** Stands for each record in turn. A negative offset counts from the record's end. */
export class PerfRecord {
  bytes: Buffer = Buffer.alloc(0);
  start = 0;
  end = 0;
  readonly #epoch: { high: number; low: number };

  /** Times count from `epoch`. They would not fit a number on a machine that has been up for long. */
  constructor(epoch: bigint) {
    this.#epoch = { high: Number(epoch / BigInt(HALF_RANGE)), low: Number(epoch % BigInt(HALF_RANGE)) };
  }

  get type(): number {
    return this.half(HEADER_AT.type);
  }

  get misc(): number {
    return this.bytes.readUInt16LE(this.start + HEADER_AT.misc);
  }

  half(at: number): number {
    return this.bytes.readUInt32LE((at < 0 ? this.end : this.start) + at);
  }

  word(at: number): number {
    return readWord(this.bytes, this.start + at);
  }

  exactWord(at: number): bigint {
    return this.bytes.readBigUInt64LE(this.start + at);
  }

  time(at: number): number {
    return (this.half(at + WORD / 2) - this.#epoch.high) * HALF_RANGE + this.half(at) - this.#epoch.low;
  }

  from(at: number): Buffer {
    return this.bytes.subarray(this.start + at, this.end);
  }

  /** With `hasCpu`, the event samples the processor's number, which is then each record's last word. */
  change(hasCpu: boolean): ThreadChange | undefined {
    const { type, misc } = this;
    const end = hasCpu ? -WORD : 0;
    const time = this.time(end + TRAILER_AT.time);
    const [pid, tid] = [this.half(end + TRAILER_AT.pid), this.half(end + TRAILER_AT.tid)];
    switch (type) {
      case RECORD_TYPE.switch: {
        const leaving = misc & MISC.preempted ? "preempted" : "blocked";
        return { kind: misc & MISC.switchOut ? leaving : "resumed", time, pid, tid, cpu: hasCpu ? this.half(end) : 0 };
      }
      case RECORD_TYPE.fork: {
        const [childPid, childTid] = [this.half(TASK_AT.pid), this.half(TASK_AT.tid)];
        return { kind: childPid === pid ? "cloned" : "forked", time, pid, tid, childPid, childTid };
      }
      case RECORD_TYPE.comm: {
        const kind = misc & MISC.exec ? "executed" : "named";
        return { kind, time, pid, tid: this.half(COMM_AT.tid), name: this.#text(COMM_AT.name) };
      }
      case RECORD_TYPE.mmap2: {
        const [start, offset] = [this.word(MMAP_AT.address), this.word(MMAP_AT.offset)];
        const file = {
          inode: this.exactWord(MMAP_AT.inode),
          path: this.#text(MMAP_AT.path).replace(/ \(deleted\)$/, ""),
        };
        const mapping = { start, end: start + this.word(MMAP_AT.length), offset, ...file };
        return { kind: "mapped", time, pid, tid, mapping };
      }
      case RECORD_TYPE.exit:
        return { kind: "ended", time, pid: this.half(TASK_AT.pid), tid: this.half(TASK_AT.tid) };
      default:
        return type === RECORD_TYPE.lost ? { kind: "gap", time, pid, tid } : undefined;
    }
  }

  #text(at: number): string {
    return this.bytes.toString("utf8", this.start + at, this.bytes.indexOf(0, this.start + at));
  }
}
