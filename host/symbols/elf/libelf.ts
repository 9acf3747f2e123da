// The part of libelf.h and gelf.h that tracepin calls.

import koffi from "koffi";
import { once } from "../../model/memo.js";
import { loadLibrary, NULL, type Pointer, viewOf } from "../native.js";

export const ELF_C_READ_MMAP = 8;
export const SHF_COMPRESSED = 0x800n;
export const EV_CURRENT = 1;
/** Elf64_Shdr: its size, and the offsets of its fields. */
export const SHDR = { size: 64, name: 0, type: 4, flags: 8, offset: 24, contentSize: 32 } as const;

/** koffi gives a bigint where a number would not be exact. */
type Word = number | bigint;

export interface ProgramHeader {
  type: number;
  flags: number;
  offset: Word;
  address: Word;
  fileSize: Word;
  memorySize: Word;
  alignment: Word;
}

interface SectionHeader {
  name: number;
  type: number;
  flags: Word;
  address: Word;
  offset: Word;
  size: Word;
  link: number;
}

interface Data {
  readonly bytes: Pointer;
  readonly size: number;
}

interface Libelf {
  begin(descriptor: number, command: number, parent: Pointer): Pointer;
  memory(image: Pointer, size: number): Pointer;
  end(elf: Pointer): number;
  programHeaderCount(elf: Pointer, count: [Word]): number;
  programHeader(elf: Pointer, index: number, header: Partial<ProgramHeader>): Pointer;
  sectionNamesIndex(elf: Pointer, index: [Word]): number;
  nextSection(elf: Pointer, section: Pointer): Pointer;
  sectionHeader(section: Pointer, header: Partial<SectionHeader>): Pointer;
  string(elf: Pointer, section: Word, offset: number): string | null;
  compress(section: Pointer, type: number, flags: number): number;
  compressGnu(section: Pointer, compress: number, flags: number): number;
  data(section: Pointer): Data | undefined;
}

export const libelf = once((): Libelf => {
  const library = loadLibrary("libelf.so.1", "libelf1");
  const [u32, u64, pointer] = ["uint32_t", "uint64_t", "uintptr_t"];
  // prettier-ignore
  const programHeader = koffi.struct({
    type: u32, flags: u32, offset: u64, address: u64, physical: u64, fileSize: u64, memorySize: u64, alignment: u64,
  });
  // prettier-ignore
  const sectionHeader = koffi.struct({
    name: u32, type: u32, flags: u64, address: u64, offset: u64, size: u64, link: u32, info: u32, alignment: u64,
    entrySize: u64,
  });
  const dataStart = koffi.struct({ bytes: pointer, type: "int", version: u32, size: "size_t" });
  const getData = library.func("void *elf_getdata(uintptr_t, uintptr_t)");
  library.func("unsigned int elf_version(unsigned int)")(EV_CURRENT);
  return {
    begin: library.func("uintptr_t elf_begin(int, int, uintptr_t)"),
    memory: library.func("uintptr_t elf_memory(uintptr_t, size_t)"),
    end: library.func("int elf_end(uintptr_t)"),
    programHeaderCount: library.func("int elf_getphdrnum(uintptr_t, _Out_ size_t *)"),
    programHeader: library.func("gelf_getphdr", pointer, [pointer, "int", koffi.out(koffi.pointer(programHeader))]),
    sectionNamesIndex: library.func("int elf_getshdrstrndx(uintptr_t, _Out_ size_t *)"),
    nextSection: library.func("uintptr_t elf_nextscn(uintptr_t, uintptr_t)"),
    sectionHeader: library.func("gelf_getshdr", pointer, [pointer, koffi.out(koffi.pointer(sectionHeader))]),
    string: library.func("const char *elf_strptr(uintptr_t, size_t, size_t)"),
    compress: library.func("int elf_compress(uintptr_t, int, unsigned int)"),
    compressGnu: library.func("int elf_compress_gnu(uintptr_t, int, unsigned int)"),
    data: (section): Data | undefined => {
      const data: unknown = getData(section, 0);
      return data ? (koffi.decode(data, dataStart) as Data) : undefined;
    },
  };
});

export const SHT = { progbits: 1, symtab: 2, strtab: 3, note: 7, nobits: 8, dynsym: 11 } as const;
const SHF_EXECINSTR = 0x4n;
const DECOMPRESS = 0;
const GNU_COMPRESSED = /^\.zdebug/;

export interface Section {
  readonly handle: Pointer;
  /** A compressed `.zdebug_x` is called `.debug_x` here. */
  readonly name: string;
  readonly type: number;
  readonly start: number;
  readonly end: number;
  readonly offset: number;
  readonly size: number;
  readonly link: number;
  readonly executable: boolean;
  readonly compression: "none" | "elf" | "gnu";
}

/** In the file's order, without the null section that comes first. */
export function readSections(elf: Pointer): Section[] {
  const api = libelf();
  const names: [number] = [0];
  if (api.sectionNamesIndex(elf, names) !== 0) return [];
  const sections: Section[] = [];
  for (let handle = api.nextSection(elf, NULL); handle !== NULL; handle = api.nextSection(elf, handle)) {
    const header = {} as SectionHeader;
    if (api.sectionHeader(handle, header) === NULL) break;
    const name = api.string(elf, names[0], header.name) ?? "";
    const flags = BigInt(header.flags);
    sections.push({
      handle,
      name: name.replace(GNU_COMPRESSED, ".debug"),
      type: header.type,
      start: Number(header.address),
      end: Number(header.address) + Number(header.size),
      offset: Number(header.offset),
      size: Number(header.size),
      link: header.link,
      executable: (flags & SHF_EXECINSTR) !== 0n,
      compression: flags & SHF_COMPRESSED ? "elf" : GNU_COMPRESSED.test(name) ? "gnu" : "none",
    });
  }
  return sections;
}

/** The decompressed contents, in libelf's memory: they last only until the file is closed. */
export function borrowContents(section: Section | undefined): Buffer {
  const api = libelf();
  // These calls fail harmlessly where libdw has decompressed the section already.
  if (section?.compression === "elf") api.compress(section.handle, DECOMPRESS, 0);
  if (section?.compression === "gnu") api.compressGnu(section.handle, DECOMPRESS, 0);
  const data = section && api.data(section.handle);
  return viewOf(data?.bytes ?? NULL, data?.size ?? 0);
}
