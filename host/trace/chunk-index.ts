// Finds the chunks of a trace file by stepping from header to header, which needs no index and survives a cut.

import { readSync } from "node:fs";
import { CHUNK_HEADER_SIZE, CHUNK_KINDS, type ChunkHeader, parseChunkHeader, PREAMBLE_SIZE } from "./chunk.js";
import { SUMMARY_SIZE } from "./snapshot-chunk.js";

export interface ChunkEntry {
  readonly header: ChunkHeader;
  /** Of the payload, in the file. */
  readonly offset: number;
  /** The first bytes of the payload: enough for the summary of a chunk of snapshots. */
  readonly opening: Buffer;
}

const SEARCH_WINDOW = 1 << 16;

export function readAt(
  descriptor: number,
  offset: number,
  size: number,
  bytes: Buffer = Buffer.allocUnsafe(size),
): Buffer {
  return bytes.subarray(0, readSync(descriptor, bytes, 0, size, offset));
}

const KINDS = new RegExp(CHUNK_KINDS.join("|"), "g");

/** Where the first sound header starts. */
export function findHeaderIn(bytes: Buffer): number | undefined {
  for (const { index } of bytes.toString("latin1").matchAll(KINDS)) {
    if (parseChunkHeader(bytes.subarray(index))) return index;
  }
  return undefined;
}

/** The offset of the first sound header at or after `from`, or else `fileSize`. */
function findHeader(descriptor: number, from: number, fileSize: number): number {
  for (let start = from; start < fileSize; start += SEARCH_WINDOW) {
    const found = findHeaderIn(readAt(descriptor, start, SEARCH_WINDOW + CHUNK_HEADER_SIZE));
    if (found !== undefined) return start + found;
  }
  return fileSize;
}

/** Yields each whole chunk. `onDamage` is told of each stretch between chunks that is no chunk. */
export function* scanChunks(
  descriptor: number,
  fileSize: number,
  onDamage: (offset: number) => void,
): Generator<ChunkEntry> {
  let position = PREAMBLE_SIZE;
  while (position + CHUNK_HEADER_SIZE <= fileSize) {
    const bytes = readAt(descriptor, position, CHUNK_HEADER_SIZE + SUMMARY_SIZE);
    const header = parseChunkHeader(bytes);
    if (!header) {
      onDamage(position);
      position = findHeader(descriptor, position + 1, fileSize);
      continue;
    }
    const offset = position + CHUNK_HEADER_SIZE;
    position = offset + header.length;
    if (position <= fileSize) yield { header, offset, opening: bytes.subarray(CHUNK_HEADER_SIZE) };
  }
}
