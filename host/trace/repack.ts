// For where only some of a chunk's snapshots are wanted: they are made records again, and packed anew.

import { RECORD } from "../generated/layout.js";
import type { SnapshotDecoder } from "./snapshot-decoder.js";
import { cursorTable, type Records } from "./snapshot-encoder.js";

export interface UnpackedRecord {
  readonly probe: number;
  readonly pid: number;
  readonly tid: number;
  readonly time: number;
  readonly body: Buffer;
}

/** More than any thread's id. */
const TID_LIMIT = 2 ** 24;
/** Between these, a tick is a nanosecond. */
const FROM = { ticks: 0n, nanoseconds: 0 };
const TO = { ticks: BigInt(Number.MAX_SAFE_INTEGER), nanoseconds: Number.MAX_SAFE_INTEGER };

export function threadKey({ pid, tid }: Pick<UnpackedRecord, "pid" | "tid">): number {
  return pid * TID_LIMIT + tid;
}

export function unpack(decoder: SnapshotDecoder): UnpackedRecord {
  const { probe, pid, tid, time } = decoder;
  return { probe, pid, tid, time, body: decoder.body() };
}

export function recordSize({ body }: UnpackedRecord): number {
  return RECORD.size + body.length;
}

/** Lays them out as the shared buffer does, a block for each thread. */
export function asRecords(records: readonly UnpackedRecord[]): Records {
  const blocks = new Map<number, { position: number; end: number; pid: number; tid: number }>();
  for (const record of records) {
    const key = threadKey(record);
    if (!blocks.has(key)) blocks.set(key, { position: 0, end: 0, pid: record.pid, tid: record.tid });
    blocks.get(key)!.end += recordSize(record);
  }
  let size = 0;
  for (const block of blocks.values()) [block.position, block.end, size] = [size, size, size + block.end];

  const source = Buffer.allocUnsafeSlow(size);
  for (const record of records) {
    const block = blocks.get(threadKey(record))!;
    source.writeUInt32LE(record.probe, block.end + RECORD.probe);
    source.writeUInt32LE(recordSize(record), block.end + RECORD.length);
    source.writeBigUInt64LE(BigInt(record.time), block.end + RECORD.ticks);
    source.set(record.body, block.end + RECORD.size);
    block.end += recordSize(record);
  }
  return { source, cursors: cursorTable([...blocks.values()]), from: FROM, to: TO };
}
