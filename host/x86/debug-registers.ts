import { WORD } from "../model/record-layout.js";

export const DEBUG_REGISTERS = 4;

export interface WatchedBytes {
  readonly address: bigint;
  readonly size: number;
}

/** A debug register takes 1, 2, 4 or 8 bytes, aligned. Tracepoints on the same memory share registers. */
export function debugRegistersFor(watched: readonly WatchedBytes[]): WatchedBytes[] {
  const pieces = new Map<string, WatchedBytes>();
  for (const { address: start, size: whole } of watched) {
    for (let done = 0, size; done < whole; done += size) {
      const address = start + BigInt(done);
      size = WORD;
      while (size > whole - done || address % BigInt(size) !== 0n) size /= 2;
      pieces.set(`${address} ${size}`, { address, size });
    }
  }
  return [...pieces.values()];
}
