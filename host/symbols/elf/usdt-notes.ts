// The notes that <sys/sdt.h> leaves for each probe.

import type { ElfFile } from "./elf-file.js";
import { readNotes } from "./notes.js";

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
