// The process's memory, read through the kernel so that a bad pointer is only an error.

import { PAGE_SIZE } from "../../host/model/address.js";
import { HALF_RANGE } from "../../host/model/record-layout.js";
import { type Absence, NOT_COLLECTED, unreadableAt } from "../../host/trace/values/absence.js";
import { type KnownBytes, littleEndian, type Memory, NONE } from "../../host/trace/values/body.js";
import { copyMemory } from "./runtime.js";

const CACHED_PAGES = 256;
/** No program has memory here, and a number holds every address below it. */
export const END_OF_MEMORY = 2 ** 48;
export const MOST_HIGH_HALF = END_OF_MEMORY / HALF_RANGE - 1;
/** A number holds a word exactly where its high half is no further from zero than this. */
export const SAFE_HIGH_HALF = Math.floor(Number.MAX_SAFE_INTEGER / HALF_RANGE);

const cache = new ArrayBuffer(CACHED_PAGES * PAGE_SIZE);
const cachedBytes = new Uint8Array(cache);
export const cachedView = new DataView(cache);
const slots = Array.from({ length: CACHED_PAGES }, (_, slot) => cache.unwrap().add(slot * PAGE_SIZE));
const pages = new Float64Array(CACHED_PAGES).fill(NONE);

/** Whenever the memory may have changed in a way that the script should see. */
export function forgetMemory(): void {
  pages.fill(NONE);
}

/** Where `size` bytes are in `cachedView`, until the next call. NONE where they cannot be read, or lie in two pages. */
export function find(address: number, size: number): number {
  const within = address % PAGE_SIZE;
  const page = address - within;
  const slot = (page / PAGE_SIZE) & (CACHED_PAGES - 1);
  if (within + size > PAGE_SIZE) return NONE;
  if (pages[slot] !== page) {
    const isReadable = page > 0 && page < END_OF_MEMORY && copyMemory(slots[slot]!, page, PAGE_SIZE);
    pages[slot] = isReadable ? page : NONE;
    if (!isReadable) return NONE;
  }
  return slot * PAGE_SIZE + within;
}

/** Gives how many bytes it copied. Where `terminated`, a zero byte is the last. */
export function copyOut(to: Uint8Array, start: number, address: bigint, size: number, terminated: boolean): number {
  const first = Number(address);
  let done = 0;
  while (done < size) {
    const step = Math.min(size - done, PAGE_SIZE - ((first + done) % PAGE_SIZE));
    const at = find(first + done, step);
    if (at === NONE) break;
    const part = cachedBytes.subarray(at, at + step);
    const end = terminated ? part.indexOf(0) + 1 : 0;
    to.set(end > 0 ? part.subarray(0, end) : part, start + done);
    if (end > 0) return done + end;
    done += step;
  }
  return done;
}

/** A comparison asks for a text with no bound. */
const LONGEST_TEXT = 64 << 10;
const scratch = new Uint8Array(LONGEST_TEXT);

export const liveMemory: Memory = {
  word(address: bigint, size: number): bigint | Absence {
    const copied = copyOut(scratch, 0, address, size, false);
    return copied < size ? unreadableAt(address + BigInt(copied)) : littleEndian(scratch, 0, size);
  },
  text(address: bigint, size: number, terminated: boolean): KnownBytes {
    const copied = copyOut(scratch, 0, address, Math.min(size, LONGEST_TEXT), terminated);
    if (terminated && copied > 0 && scratch[copied - 1] === 0) return { bytes: scratch.slice(0, copied - 1) };
    const bytes = scratch.slice(0, copied);
    if (copied === size) return { bytes };
    return { bytes, rest: copied === LONGEST_TEXT ? NOT_COLLECTED : unreadableAt(address + BigInt(copied)) };
  },
};
