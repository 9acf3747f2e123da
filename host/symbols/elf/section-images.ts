// ELF files in memory that hold nothing but sections. libdw reads only what libelf has opened.

import { roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { libc, SystemError } from "../../system/libc.js";
import { free, NULL, type Pointer, viewOf } from "../native.js";
import { EM_X86_64, HEADER, IDENTITY } from "./elf-file.js";
import { EV_CURRENT, libelf, SHDR, SHT } from "./libelf.js";

/** By name. A section is its pieces, one after another. */
export type Sections = ReadonlyMap<string, readonly Buffer[]>;

const calloc = libc.func("uintptr_t calloc(size_t, size_t)");
const NAMES = ".shstrtab";

interface Placed {
  readonly name: string;
  readonly pieces: readonly Buffer[];
  readonly start: number;
  readonly size: number;
}

/** `image` begins at `base` of the block in which the sections were placed. The first section holds the names. */
function writeHeaders(image: Buffer, base: number, sections: readonly Placed[]): void {
  IDENTITY.copy(image);
  image.writeUInt8(EV_CURRENT, IDENTITY.length);
  image.writeUInt16LE(EM_X86_64, HEADER.machine);
  image.writeBigUInt64LE(BigInt(HEADER.size), HEADER.sectionTable);
  image.writeUInt16LE(SHDR.size, HEADER.sectionHeaderSize);
  image.writeUInt16LE(sections.length + 1, HEADER.sectionCount);
  image.writeUInt16LE(1, HEADER.namesSection);
  let nameOffset = 1;
  for (const [index, { name, start, size }] of sections.entries()) {
    // The null section comes first.
    const header = image.subarray(HEADER.size + (index + 1) * SHDR.size);
    header.writeUInt32LE(nameOffset, SHDR.name);
    header.writeUInt32LE(name === NAMES ? SHT.strtab : SHT.progbits, SHDR.type);
    header.writeBigUInt64LE(BigInt(start - base), SHDR.offset);
    header.writeBigUInt64LE(BigInt(size), SHDR.contentSize);
    nameOffset += name.length + 1;
  }
}

/** Several images in one block of memory, which ends with the sections that all of them have. */
export class SectionImages {
  /** An `Elf` for each. */
  readonly handles: readonly Pointer[];
  readonly #block: Pointer;

  constructor(own: readonly Sections[], shared: Sections) {
    let end = 0;
    const take = (size: number): number => (end += roundUp(size, WORD)) - roundUp(size, WORD);
    const place = ([name, pieces]: readonly [string, readonly Buffer[]]): Placed => {
      const size = pieces.reduce((sum, { length }) => sum + length, 0);
      return { name, pieces, size, start: take(size) };
    };
    const images = own.map((sections) => {
      const names = ["", NAMES, ...sections.keys(), ...shared.keys()];
      const base = take(HEADER.size + names.length * SHDR.size);
      return { base, sections: [place([NAMES, [Buffer.from(`${names.join("\0")}\0`)]]), ...[...sections].map(place)] };
    });
    const common = [...shared].map(place);
    this.#block = calloc(end + 1, 1) as Pointer;
    if (this.#block === NULL) throw new SystemError("calloc");
    const block = viewOf(this.#block, end);
    for (const { pieces, start } of [...images.flatMap((it) => it.sections), ...common])
      pieces.reduce((at, piece) => at + piece.copy(block, at), start);
    this.handles = images.map(({ base, sections }) => {
      writeHeaders(block.subarray(base), base, [...sections, ...common]);
      return libelf().memory(this.#block + base, end - base);
    });
  }

  close(): void {
    for (const handle of this.handles) libelf().end(handle);
    free()(this.#block);
  }
}
