// libdeflate, where it is installed. It does what zlib does, several times as fast.

import { crc32 } from "node:zlib";
import koffi from "koffi";
import { once } from "../model/memo.js";
import { unlessFailed } from "./errno.js";

/** zlib is done with fewer bytes before the library is loaded. */
const LEAST_CHECKED_BYTES = 256 * 1024;

export const libdeflate = once(() => unlessFailed(() => koffi.load("libdeflate.so.0")));

type Checksum = (before: number, bytes: Uint8Array, size: number) => number;

const quickCrc32 = once(
  () => libdeflate()?.func("uint32_t libdeflate_crc32(uint32_t, void *, size_t)") as Checksum | undefined,
);

/** As zlib's `crc32`. */
export function checksumOf(bytes: Uint8Array, before: number): number {
  const quick = bytes.length >= LEAST_CHECKED_BYTES ? quickCrc32() : undefined;
  return quick ? quick(before, bytes, bytes.length) : crc32(bytes, before);
}
