import { gzipSync } from "node:zlib";

const GZIP_TRAILER_SIZE = 8;

/** Node has `zlib.crc32` only from 20.15, but a gzip stream has always ended with the same sum, then a length. */
export function crc32(bytes: Uint8Array): number {
  const stream = gzipSync(bytes, { level: 0 });
  return stream.readUInt32LE(stream.length - GZIP_TRAILER_SIZE);
}
