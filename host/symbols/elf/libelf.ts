// The part of libelf.h and gelf.h that tracepin calls.

import koffi from "koffi";
import { once } from "../../model/memo.js";
import { loadLibrary, type Pointer } from "../native.js";

export const ELF_C_READ_MMAP = 8;
export const SHF_COMPRESSED = 0x800n;
const EV_CURRENT = 1;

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

export interface SectionHeader {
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
