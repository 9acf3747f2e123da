// libdw has libelf inflate every debug section when it opens a file. libdeflate does that in a third of the time, so where
// it is installed it goes first, and libelf is given the result.

import koffi from "koffi";
import { PAGE_SIZE, roundUp } from "../../model/address.js";
import { libc, MAP, PROT } from "../../system/libc.js";
import { once } from "../memo.js";
import { NULL, type Pointer, viewOf } from "../native.js";
import { libelf } from "./libelf.js";
import type { Section } from "./sections.js";

/** Elf64_Chdr: its size, and the offsets of its fields. */
const HEADER = { size: 24, type: 0, inflatedSize: 8 } as const;
const ELFCOMPRESS_ZLIB = 1;
/** No stream inflates by more. */
const GREATEST_RATIO = 1032;
const SMALLEST_WORTH_IT = 16 * PAGE_SIZE;
const MADV_HUGEPAGE = 14;
const MAP_FAILED = -1;

const memory = once(() => ({
  map: libc.func("intptr_t mmap(uintptr_t, size_t, int, int, int, long)"),
  advise: libc.func("int madvise(uintptr_t, size_t, int)"),
  unmap: libc.func("int munmap(uintptr_t, size_t)"),
}));

type Inflater = (from: Pointer, size: number, to: Pointer, inflatedSize: number) => boolean;

const inflater = once((): Inflater | undefined => {
  try {
    const library = koffi.load("libdeflate.so.0");
    const state = library.func("uintptr_t libdeflate_alloc_decompressor()")() as Pointer;
    const inflate = library.func("libdeflate_zlib_decompress", "int", Array<string>(6).fill("uintptr_t"));
    return (...stream) => state !== NULL && inflate(state, ...stream, NULL) === 0;
  } catch {
    return undefined;
  }
});

/** Gives what frees the memory, once the file is closed. Whatever is unusual or damaged is left to libelf. */
export function inflateInPlace(section: Section): (() => void) | undefined {
  const stream = section.compression === "elf" ? libelf().compressedData(section.handle) : undefined;
  if (!stream || stream.size < SMALLEST_WORTH_IT) return undefined;
  const header = viewOf(stream.bytes, HEADER.size);
  const size = Number(header.readBigUInt64LE(HEADER.inflatedSize));
  const isUsual = header.readUInt32LE(HEADER.type) === ELFCOMPRESS_ZLIB && size <= GREATEST_RATIO * stream.size;
  const inflate = isUsual && inflater();
  if (!inflate) return undefined;

  const { map, advise, unmap } = memory();
  const room = roundUp(size, PAGE_SIZE);
  const bytes = map(NULL, room, PROT.READ | PROT.WRITE, MAP.PRIVATE | MAP.ANONYMOUS, -1, 0) as Pointer;
  if (bytes === MAP_FAILED) return undefined;
  // A fault for each small page would take half as long again.
  advise(bytes, room, MADV_HUGEPAGE);
  const free = (): void => void unmap(bytes, room);
  const isInflated = inflate(stream.bytes + HEADER.size, stream.size - HEADER.size, bytes, size);
  if (isInflated && libelf().replaceData(section.handle, { bytes, size })) return free;
  free();
  return undefined;
}
