import koffi from "koffi";
import { PAGE_SIZE, roundUp } from "../model/address.js";
import { libc } from "./libc.js";

const MADV_DONTNEED = 4;
const madvise = libc.func("int madvise(uintptr_t, size_t, int)");

/** Gives back the whole pages within a range, and says whether it could. Private memory then reads as it was first mapped. */
export function discardPages(start: number, end: number): boolean {
  const [first, last] = [roundUp(start, PAGE_SIZE), end - (end % PAGE_SIZE)];
  return first >= last || madvise(first, last - first, MADV_DONTNEED) === 0;
}

/**
 * For megabytes of which few are ever touched. `Buffer.alloc` writes to all of them where malloc has a hole of that
 * size, as it does after planning.
 */
export function lazilyZeroed(size: number): Buffer {
  const bytes = Buffer.allocUnsafeSlow(size);
  const start = Number(koffi.address(bytes));
  if (size < 2 * PAGE_SIZE || !discardPages(start, start + size)) return bytes.fill(0);
  return bytes.fill(0, 0, PAGE_SIZE).fill(0, size - PAGE_SIZE);
}
