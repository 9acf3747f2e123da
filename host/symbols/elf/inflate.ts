// libdw has libelf inflate every debug section when it opens a file, and neither takes sections that are inflated already.
// Where libdeflate is installed, native/host/inflate.c does it sooner, into room behind a private mapping of the file.
// The mapping's section headers are pointed at the results, and `elf_memory` opens it as a file that was never compressed.
// Whatever is small, unusual or damaged is left to libelf. zstd always goes this way, since libelf may not know it.
// Large results go to the cache, and the next run maps them from there.

import koffi from "koffi";
import { setTimeout as sleep } from "node:timers/promises";
import { PAGE_SIZE, roundUp } from "../../model/address.js";
import { once } from "../../model/memo.js";
import { type CacheKey, mapBytes, storeBytes } from "../../system/cache.js";
import { hostLibrary } from "../../system/host-library.js";
import { libc, MAP, PROT } from "../../system/libc.js";
import { libdeflate } from "../../system/libdeflate.js";
import { discardPages } from "../../system/zeroed.js";
import { loadLibrary, NULL, type Pointer, viewOf } from "../native.js";
import type { ElfFile } from "./elf-file.js";
import { borrowContents, libelf, type Section, SHDR, SHF_COMPRESSED } from "./libelf.js";

/** Elf64_Chdr: its size, and the offsets of its fields. */
const CHDR = { size: 24, type: 0, inflatedSize: 8 } as const;
const ELFCOMPRESS = { zlib: 1, zstd: 2 } as const;
/** No stream inflates by more. */
const GREATEST_RATIO = { zlib: 1032, zstd: 32768 } as const;
const SMALLEST_WORTH_THREADS = 64 * 1024;
/** This many bytes take some milliseconds. */
const LONG_INFLATION = 4 * 1024 * 1024;
/** Writing has usually ended long before. A slow disk is not waited for. */
const PATIENCE_FOR_WRITES_MS = 20;

const Inflater = koffi.struct({ make: "void *", inflate: "void *", free: "void *", unzstd: "void *" });
/** A range of memory, as arguments. */
const BYTES = ["uintptr_t", "size_t"];
const native = {
  map: hostLibrary.func("uintptr_t map_with_room(int, size_t, size_t)"),
  mapAt: libc.func("uintptr_t mmap(uintptr_t, size_t, int, int, int, long)"),
  unmap: libc.func("int munmap(uintptr_t, size_t)"),
  begin: hostLibrary.func("begin_inflation", "uintptr_t", [koffi.pointer(Inflater), ...BYTES, ...BYTES]),
  end: hostLibrary.func("bool end_inflation(uintptr_t)"),
};

const zlibInflater = once(() => {
  const library = libdeflate();
  if (!library) return undefined;
  const [make, inflate, free] = ["alloc_decompressor", "zlib_decompress", "free_decompressor"].map((name): unknown =>
    library.symbol(`libdeflate_${name}`),
  );
  return { library, inflater: { make, inflate, free, unzstd: null } };
});

const libzstd = once(() => {
  const library = loadLibrary("libzstd.so.1", "libzstd1");
  const unzstd: unknown = library.symbol("ZSTD_decompress");
  // koffi unloads a library that nothing refers to.
  return { library, inflater: { make: null, inflate: null, free: null, unzstd } };
});

type Format = keyof typeof ELFCOMPRESS;
const LIBRARIES = { zlib: zlibInflater, zstd: libzstd };

/** Where a section's inflated contents go in the image. */
interface Slot {
  readonly offset: number;
  readonly size: number;
  readonly format: Format;
}

/** For each closed file whose sections are still on their way to the cache. */
const unmappings = new Set<Promise<unknown>>();

/** Waits a moment for closed files to give back their memory. */
export async function imagesUnmapped(): Promise<void> {
  if (unmappings.size > 0)
    await Promise.race([Promise.all(unmappings), sleep(PATIENCE_FOR_WRITES_MS, null, { ref: false })]);
}

const isWorthCaching = ({ size }: Section): boolean => size >= SMALLEST_WORTH_THREADS;

/** The compressed debug sections of one file. */
export class Inflations {
  readonly #slots = new Map<Section, Slot>();
  readonly #jobs = new Map<Section, Pointer>();
  readonly #inflated = new Set<Section>();
  readonly #writes: Promise<void>[] = [];
  /** A section was left to libelf after all. Memory may have been short, and libdw then does without it silently. */
  hasFailed = false;
  #imageSize = 0;
  #image: Pointer | undefined;
  #elf: Pointer = NULL;

  constructor(private readonly file: ElfFile) {}

  begin(sections: readonly Section[]): void {
    const image = (this.#image ??= this.#mapImage());
    for (const section of image === NULL ? [] : sections) {
      const slot = this.#slots.get(section);
      if (!slot || this.#jobs.has(section) || this.#inflated.has(section)) continue;
      if (this.#mapFromCache(section, slot)) {
        this.#inflated.add(section);
        continue;
      }
      const stream = [image + section.offset + CHDR.size, section.size - CHDR.size];
      const { inflater } = LIBRARIES[slot.format]()!;
      const job = native.begin(inflater, ...stream, image + slot.offset, slot.size) as Pointer;
      this.#jobs.set(section, job);
    }
  }

  /** Whether waiting for the threads would leave time for other work. */
  get isLong(): boolean {
    return [...this.#jobs.keys()].some((section) => this.#slots.get(section)!.size >= LONG_INFLATION);
  }

  /** The bytes last only until the file is closed. */
  contents(section: Section | undefined): Buffer {
    if (section) this.begin([section]);
    const slot = section && this.#finish(section);
    return slot ? viewOf(this.#image! + slot.offset, slot.size) : borrowContents(section);
  }

  /** The `Elf` for libdw to open. */
  readonly elf = once((): Pointer => {
    const { file } = this;
    this.begin(file.debugSections);
    if (this.#image === NULL) return file.handle;
    for (const [index, section] of file.sections().entries()) {
      const slot = this.#finish(section);
      if (!slot) continue;
      // The null section comes first.
      const header = viewOf(this.#image! + file.sectionTableOffset + (index + 1) * SHDR.size, SHDR.size);
      header.writeBigUInt64LE(header.readBigUInt64LE(SHDR.flags) & ~SHF_COMPRESSED, SHDR.flags);
      header.writeBigUInt64LE(BigInt(slot.offset), SHDR.offset);
      header.writeBigUInt64LE(BigInt(slot.size), SHDR.contentSize);
    }
    return (this.#elf = libelf().memory(this.#image!, this.#imageSize));
  });

  close(): void {
    for (const section of this.#jobs.keys()) this.#finish(section);
    libelf().end(this.#elf);
    const unmap = (): void => void (this.#image && native.unmap(this.#image, this.#imageSize));
    if (this.#writes.length === 0) return unmap();
    const unmapping: Promise<unknown> = Promise.all(this.#writes)
      .then(unmap)
      .then(() => unmappings.delete(unmapping));
    unmappings.add(unmapping);
  }

  #keyOf({ offset }: Section): CacheKey {
    return this.file.cacheKey(`inflated section at ${offset}`);
  }

  #mapFromCache(section: Section, { offset, size }: Slot): boolean {
    const start = this.#image! + offset;
    const map = (flags: number, descriptor: number): boolean =>
      native.mapAt(start, size, PROT.READ | PROT.WRITE, MAP.PRIVATE | MAP.FIXED | flags, descriptor, 0) === start;
    const mapEntry = (descriptor: number): boolean => {
      if (map(0, descriptor)) return true;
      // The failure may have taken away the room that was there.
      map(MAP.ANONYMOUS, -1);
      return false;
    };
    return isWorthCaching(section) && mapBytes(this.#keyOf(section), size, mapEntry);
  }

  /** Gives each compressed section a slot. NULL where threads would not help, or there is no room. */
  #mapImage(): Pointer {
    const { file } = this;
    const sections = file.debugSections.filter(
      ({ compression, offset, size }) => compression === "elf" && size > CHDR.size && offset + size <= file.size,
    );
    const streams = sections.flatMap((section) => {
      const header = file.read(section.offset, CHDR.size).bytes;
      const format = (["zlib", "zstd"] as const).find((it) => ELFCOMPRESS[it] === header.readUInt32LE(CHDR.type));
      const size = Number(header.readBigUInt64LE(CHDR.inflatedSize));
      return format && size <= GREATEST_RATIO[format] * section.size ? [{ section, format, size }] : [];
    });
    const isWorthIt = streams.some(
      ({ section, format }) => format === "zstd" || section.size >= SMALLEST_WORTH_THREADS,
    );
    const ours = isWorthIt ? streams.filter(({ format }) => LIBRARIES[format]()) : [];
    if (ours.length === 0) return NULL;
    this.#imageSize = roundUp(file.size, PAGE_SIZE);
    for (const { section, format, size } of ours) {
      this.#slots.set(section, { offset: this.#imageSize, size, format });
      this.#imageSize += roundUp(size, PAGE_SIZE);
    }
    const image = native.map(file.descriptor, file.size, this.#imageSize) as Pointer;
    this.hasFailed = image === NULL;
    return image;
  }

  /** Waits for the section's thread. Undefined where the section is left to libelf. */
  #finish(section: Section): Slot | undefined {
    const job = this.#jobs.get(section);
    this.#jobs.delete(section);
    if (job && native.end(job)) this.#keep(section);
    this.hasFailed ||= this.#slots.has(section) && !this.#inflated.has(section);
    return this.#inflated.has(section) ? this.#slots.get(section) : undefined;
  }

  #keep(section: Section): void {
    const { offset, size } = this.#slots.get(section)!;
    this.#inflated.add(section);
    if (!isWorthCaching(section)) return;
    // The stream is not read again.
    discardPages(this.#image! + section.offset, this.#image! + section.offset + section.size);
    this.#writes.push(storeBytes(this.#keyOf(section), viewOf(this.#image! + offset, size)));
  }
}
