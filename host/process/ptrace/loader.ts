// A dynamic loader that is run as a command, as in `ld.so ./program`, maps the program without the kernel.

import { closeSync, openSync, readSync } from "node:fs";
import { WORD } from "../../model/record-layout.js";

/** The offsets of fields in Elf64_Ehdr and in Elf64_Phdr, and the sizes of the two. */
export const HEADER = { type: 16, entry: 24, segmentTable: 32, segmentCount: 56, size: 64 } as const;
const SEGMENT = { type: 0, offset: 8, fileSize: 32, size: 56 } as const;
export const ET_DYN = 3;
const PT_DYNAMIC = 2;
const DT = { debug: 21n, flags1: 0x6ffffffbn } as const;
const DF_1_PIE = 0x8000000n;
const LONGEST_DYNAMIC_SECTION = 4096n;

function isSharedLibrary(read: (offset: bigint, size: number) => Buffer): boolean {
  const header = read(0n, HEADER.size);
  if (header.readUInt16LE(HEADER.type) !== ET_DYN) return false;
  const table = header.readBigUInt64LE(HEADER.segmentTable);
  const dynamic = Array.from({ length: header.readUInt16LE(HEADER.segmentCount) }, (_, index) =>
    read(table + BigInt(index * SEGMENT.size), SEGMENT.size),
  ).find((segment) => segment.readUInt32LE(SEGMENT.type) === PT_DYNAMIC);
  const size = dynamic?.readBigUInt64LE(SEGMENT.fileSize) ?? 0n;
  if (!dynamic || size > LONGEST_DYNAMIC_SECTION) return false;
  const entries = read(dynamic.readBigUInt64LE(SEGMENT.offset), Number(size));
  for (let at = 0; at + 2 * WORD <= entries.length; at += 2 * WORD) {
    const [tag, value] = [entries.readBigUInt64LE(at), entries.readBigUInt64LE(at + WORD)];
    if (tag === DT.debug || (tag === DT.flags1 && value & DF_1_PIE)) return false;
  }
  return true;
}

/** The options of glibc's and musl's loaders that take the next word. */
const OPTION_WITH_VALUE = /^--(library-path|preload|argv0|audit|inhibit-rpath|glibc-hwcaps-(prepend|mask))$/;

/** The program that a command would run, if it were a loader's. */
export function programOfLoader(command: readonly string[]): string | undefined {
  return command.find(
    (word, index) => index > 0 && !word.startsWith("--") && !OPTION_WITH_VALUE.test(command[index - 1]!),
  );
}

/** For a process without an interpreter. A loader is linked as a library, and a static program is not. */
export function runsLoader(pid: number): boolean {
  const descriptor = openSync(`/proc/${pid}/exe`, "r");
  try {
    return isSharedLibrary((offset, size) => {
      const bytes = Buffer.alloc(size);
      readSync(descriptor, bytes, 0, size, offset);
      return bytes;
    });
  } finally {
    closeSync(descriptor);
  }
}
