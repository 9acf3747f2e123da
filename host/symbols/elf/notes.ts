// ELF notes, and those that <sys/sdt.h> leaves for each USDT probe.

import { roundUp } from "../../model/address.js";
import { ByteReader } from "../byte-reader.js";
import type { ElfFile } from "./elf-file.js";

const HEADER_SIZE = 12;
const ALIGNMENT = 4;

export interface ElfNote {
  readonly owner: string;
  readonly type: number;
  readonly body: ByteReader;
}

export function* readNotes(notes: ByteReader): Generator<ElfNote> {
  while (notes.position + HEADER_SIZE <= notes.bytes.length) {
    const [ownerSize, size, type] = [notes.u32(), notes.u32(), notes.u32()];
    const owner = notes.take(roundUp(ownerSize, ALIGNMENT)).toString("latin1").replace(/\0+$/, "");
    const start = notes.position;
    yield { owner, type, body: new ByteReader(notes.bytes.subarray(start, start + size), notes.path) };
    notes.position = start + roundUp(size, ALIGNMENT);
  }
}

const NT_STAPSDT = 3;

export interface UsdtNote {
  readonly provider: string;
  readonly name: string;
  readonly address: number;
  readonly semaphore: number | undefined;
  /** As the assembler was given them, such as `-4@%edi 8@16(%rbp)`. */
  readonly operands: string;
}

export function readUsdtNotes(file: ElfFile): UsdtNote[] {
  const section = file.section(".note.stapsdt");
  const base = file.section(".stapsdt.base")?.start;
  const notes = section ? [...readNotes(file.contents(section))] : [];
  return notes
    .filter(({ owner, type }) => owner === "stapsdt" && type === NT_STAPSDT)
    .flatMap(({ body }) => {
      const [address, linkedBase, semaphore] = [body.u64(), body.u64(), body.u64()];
      const [provider, name, operands] = [body.string(), body.string(), body.string()];
      // Prelinking moves the sections, and leaves the notes as they were.
      const shift = (base ?? linkedBase) - linkedBase;
      // The note of a function that the linker dropped may remain, with no address.
      if (!file.isCode(address + shift)) return [];
      return [
        { provider, name, address: address + shift, semaphore: semaphore ? semaphore + shift : undefined, operands },
      ];
    });
}
