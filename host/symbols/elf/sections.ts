import { NULL, type Pointer, viewOf } from "../native.js";
import { libelf, type SectionHeader, SHF_COMPRESSED } from "./libelf.js";

export const SHT = { symtab: 2, note: 7, nobits: 8, dynsym: 11 } as const;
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
