// libdw has libelf inflate every debug section when it opens a file. Where libdeflate is installed, that is done sooner
// by native/host/inflate.c, and libelf is given the result. Whatever is small, unusual or damaged is left to libelf.

import koffi from "koffi";
import { once } from "../../model/memo.js";
import { hostLibrary } from "../../system/host-library.js";
import { NULL, type Pointer, viewOf } from "../native.js";
import { libelf } from "./libelf.js";
import type { Section } from "./sections.js";

/** Elf64_Chdr: its size, and the offsets of its fields. */
const HEADER = { size: 24, type: 0, inflatedSize: 8 } as const;
const ELFCOMPRESS_ZLIB = 1;
/** No stream inflates by more. */
const GREATEST_RATIO = 1032;
const SMALLEST_WORTH_A_THREAD = 64 * 1024;

/** This takes some milliseconds. */
const LONG_INFLATION = 4 * 1024 * 1024;

const Inflater = koffi.struct({ make: "void *", inflate: "void *", free: "void *" });
const native = {
  begin: hostLibrary.func("begin_inflation", "uintptr_t", [koffi.pointer(Inflater), "uintptr_t", "size_t", "size_t"]),
  await: hostLibrary.func("uintptr_t await_inflation(uintptr_t)"),
  free: hostLibrary.func("void free_inflation(uintptr_t)"),
};

const libdeflate = once(() => {
  try {
    const library = koffi.load("libdeflate.so.0");
    const find = (name: string): unknown => library.symbol(`libdeflate_${name}`);
    const inflater = {
      make: find("alloc_decompressor"),
      inflate: find("zlib_decompress"),
      free: find("free_decompressor"),
    };
    // koffi unloads a library that nothing refers to.
    return { library, inflater };
  } catch {
    return undefined;
  }
});

interface Inflation {
  readonly job: Pointer;
  readonly size: number;
}

function begin(section: Section): Inflation | undefined {
  const isWorthIt = section.compression === "elf" && section.size >= SMALLEST_WORTH_A_THREAD;
  const stream = isWorthIt && libdeflate() && libelf().compressedData(section.handle);
  if (!stream) return undefined;
  const header = viewOf(stream.bytes, HEADER.size);
  const size = Number(header.readBigUInt64LE(HEADER.inflatedSize));
  if (header.readUInt32LE(HEADER.type) !== ELFCOMPRESS_ZLIB || size > GREATEST_RATIO * stream.size) return undefined;
  const job = native.begin(
    libdeflate()!.inflater,
    stream.bytes + HEADER.size,
    stream.size - HEADER.size,
    size,
  ) as Pointer;
  return job === NULL ? undefined : { job, size };
}

/** Those of one file. */
export class Inflations {
  readonly #begun = new Map<Section, Inflation | undefined>();
  readonly #finished = new Set<Section>();

  begin(sections: readonly Section[]): void {
    for (const section of sections) if (!this.#begun.has(section)) this.#begun.set(section, begin(section));
  }

  /** Whether `finish` would leave time for other work. */
  get isLong(): boolean {
    return [...this.#begun].some(([section, it]) => it && it.size >= LONG_INFLATION && !this.#finished.has(section));
  }

  /** Before libelf is asked for their contents. */
  finish(sections: readonly Section[]): void {
    this.begin(sections);
    for (const section of sections) {
      const inflation = this.#begun.get(section);
      if (!inflation || this.#finished.has(section)) continue;
      this.#finished.add(section);
      const bytes = native.await(inflation.job) as Pointer;
      if (bytes !== NULL) libelf().replaceData(section.handle, { bytes, size: inflation.size });
    }
  }

  /** Before the file is closed, since the threads read its mapping. */
  close(): void {
    for (const inflation of this.#begun.values()) if (inflation) native.free(inflation.job);
    this.#begun.clear();
  }
}
