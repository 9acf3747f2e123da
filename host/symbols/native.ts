import koffi, { type LibraryHandle } from "koffi";
import { once } from "../model/memo.js";
import { missingLibrary } from "./errors.js";

/** A C pointer. Declared to koffi as `uintptr_t`, it arrives as a number, which is cheaper than a bigint. */
export type Pointer = number;
export const NULL: Pointer = 0;

export function loadLibrary(soname: string, debianPackage: string): LibraryHandle {
  try {
    return koffi.load(soname);
  } catch {
    throw missingLibrary(soname, debianPackage);
  }
}

/** C memory, not copied: it must not be touched once its owner has freed it. */
export function viewOf(pointer: Pointer, size: number): Buffer {
  return pointer === NULL || size === 0 ? Buffer.alloc(0) : Buffer.from(koffi.view(BigInt(pointer), size));
}

const memcpy = once(() => koffi.load(null).func("void memcpy(void *, uintptr_t, size_t)"));

/** For a few bytes, this is much cheaper than a view. */
export function copyOf(pointer: Pointer, size: number): Buffer {
  const bytes = Buffer.allocUnsafe(size);
  memcpy()(bytes, pointer, size);
  return bytes;
}

export const free = once(() => koffi.load(null).func("void free(uintptr_t)") as (pointer: Pointer) => void);
