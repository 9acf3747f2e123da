// The framing of a trace: a preamble, then chunks. docs/trace-format.md describes it.

import { crc32 } from "node:zlib";
import { hostLibrary } from "../system/host-library.js";

export const FORMAT_VERSION = 4;
/** The first that was released. */
export const OLDEST_FORMAT_VERSION = 3;

const MAGIC = Buffer.from("TRACEPIN");
export const PREAMBLE_SIZE = MAGIC.length + 4;

export const CHUNK_KINDS = ["NOTE", "SNAP"] as const;
export type ChunkKind = (typeof CHUNK_KINDS)[number];

export interface Chunk {
  readonly kind: ChunkKind;
  readonly payload: Buffer;
  /** Called if the chunk has gone to a file, and nothing there needs the payload any more. */
  readonly onWritten?: () => void;
}

export interface ChunkHeader {
  readonly kind: string;
  readonly length: number;
  readonly checksum: number;
}

const AT = { kind: 0, length: 4, payloadChecksum: 8, headerChecksum: 12 };
export const CHUNK_HEADER_SIZE = 16;
/** A payload is read whole, so a header that claims more than this counts as damaged. */
const MAX_PAYLOAD_SIZE = 1 << 28;

const foldForCrc = hostLibrary.func("uint32_t fold_for_crc(void *message, uint32_t size, void *folded)");
/** As in native/host/crc.c. */
const FOLDED_SIZE = 64;
const folded = Buffer.alloc(FOLDED_SIZE);

export function checksumOf(payload: Buffer): number {
  const start = foldForCrc(payload, payload.length, folded) as number;
  return crc32(payload.subarray(start), start > 0 ? crc32(folded) : 0);
}

export function preamble(): Buffer {
  const bytes = Buffer.alloc(PREAMBLE_SIZE);
  bytes.writeUInt32LE(FORMAT_VERSION, MAGIC.copy(bytes));
  return bytes;
}

/** Undefined where the bytes are not the start of a trace. */
export function versionOf(bytes: Buffer): number | undefined {
  const isTrace = bytes.length >= PREAMBLE_SIZE && bytes.subarray(0, MAGIC.length).equals(MAGIC);
  return isTrace ? bytes.readUInt32LE(MAGIC.length) : undefined;
}

export function chunkHeader({ kind, payload }: Chunk): Buffer {
  const header = Buffer.alloc(CHUNK_HEADER_SIZE);
  header.write(kind, AT.kind, "latin1");
  header.writeUInt32LE(payload.length, AT.length);
  header.writeUInt32LE(checksumOf(payload), AT.payloadChecksum);
  header.writeUInt32LE(crc32(header.subarray(0, AT.headerChecksum)), AT.headerChecksum);
  return header;
}

export function frameChunk(chunk: Chunk): Buffer {
  return Buffer.concat([chunkHeader(chunk), chunk.payload]);
}

/** Undefined where the header is cut or damaged. */
export function parseChunkHeader(bytes: Buffer): ChunkHeader | undefined {
  if (bytes.length < CHUNK_HEADER_SIZE) return undefined;
  if (crc32(bytes.subarray(0, AT.headerChecksum)) !== bytes.readUInt32LE(AT.headerChecksum)) return undefined;
  if (bytes.readUInt32LE(AT.length) > MAX_PAYLOAD_SIZE) return undefined;
  return {
    kind: bytes.toString("latin1", AT.kind, AT.length),
    length: bytes.readUInt32LE(AT.length),
    checksum: bytes.readUInt32LE(AT.payloadChecksum),
  };
}

export function isIntact(header: ChunkHeader, payload: Buffer): boolean {
  return payload.length === header.length && checksumOf(payload) === header.checksum;
}

const KINDS = new RegExp(CHUNK_KINDS.join("|"), "g");

/** Where the first sound header starts. */
export function findHeaderIn(bytes: Buffer): number | undefined {
  for (const { index } of bytes.toString("latin1").matchAll(KINDS)) {
    if (parseChunkHeader(bytes.subarray(index))) return index;
  }
  return undefined;
}

/** What a chunk of snapshots starts with. */
export interface ChunkSummary {
  readonly firstFrame: number;
  readonly count: number;
  readonly firstTime: number;
  readonly lastTime: number;
}

const SUMMARY_FIELDS = ["firstFrame", "count", "firstTime", "lastTime"] as const;
const SUMMARY_FIELD_SIZE = 8;
export const SUMMARY_SIZE = SUMMARY_FIELDS.length * SUMMARY_FIELD_SIZE;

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
