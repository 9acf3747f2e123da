// What the encoder and the decoder of a chunk of snapshots share. docs/trace-format.md describes the packing.

export interface ChunkSummary {
  readonly firstFrame: number;
  readonly count: number;
  readonly firstTime: number;
  readonly lastTime: number;
}

const SUMMARY_FIELDS = ["firstFrame", "count", "firstTime", "lastTime"] as const;
const SUMMARY_FIELD_SIZE = 8;
export const SUMMARY_SIZE = SUMMARY_FIELDS.length * SUMMARY_FIELD_SIZE;

export const VARINT_MORE = 0x80;

/** Stands in place of a difference too large to gain by packing. The word itself follows. */
export const WHOLE_WORD = 1;

export function writeSummary(payload: Buffer, summary: ChunkSummary): void {
  SUMMARY_FIELDS.forEach((name, index) => payload.writeBigUInt64LE(BigInt(summary[name]), index * SUMMARY_FIELD_SIZE));
}

export function readSummary(payload: Buffer): ChunkSummary {
  const field = (name: keyof ChunkSummary): number =>
    Number(payload.readBigUInt64LE(SUMMARY_FIELDS.indexOf(name) * SUMMARY_FIELD_SIZE));
  return {
    firstFrame: field("firstFrame"),
    count: field("count"),
    firstTime: field("firstTime"),
    lastTime: field("lastTime"),
  };
}
