// A log of values in a file in memory. Another process that has the file can read it after this one is killed, and finds
// only whole entries.

import { closeSync, fstatSync, readSync, writevSync } from "node:fs";
import { deserialize, serialize } from "node:v8";
import { hasCode } from "./errno.js";
import { libc, SystemError } from "./libc.js";

const MFD_CLOEXEC = 1;
const FALLOC_FL = { KEEP_SIZE: 1, PUNCH_HOLE: 2 };
/** The file starts with the offset of its first entry, and each entry with its size. Both are doubles. */
const NUMBER_SIZE = Float64Array.BYTES_PER_ELEMENT;

const memfdCreate = libc.func("int memfd_create(str name, int flags)");
const fallocate = libc.func("int fallocate(int descriptor, int mode, long offset, long size)");

export class Journal<Entry> {
  readonly descriptor = memfdCreate("journal", MFD_CLOEXEC) as number;
  /** The offset of the next entry. */
  end = NUMBER_SIZE;
  /** A limit on the size of files applies to this one too. Past the limit, it stays as it was. */
  isFull = false;

  constructor() {
    if (this.descriptor < 0) throw new SystemError("memfd_create");
    this.#write(0, NUMBER_SIZE);
  }

  append(entry: Entry): void {
    const bytes = serialize(entry);
    this.#write(this.end, bytes.length, bytes);
    if (!this.isFull) this.end += NUMBER_SIZE + bytes.length;
  }

  /** `offset` is one that `end` has had. */
  dropBefore(offset: number): void {
    this.#write(0, offset);
    if (this.isFull) return;
    fallocate(this.descriptor, FALLOC_FL.PUNCH_HOLE | FALLOC_FL.KEEP_SIZE, NUMBER_SIZE, offset - NUMBER_SIZE);
  }

  close(): void {
    closeSync(this.descriptor);
  }

  #write(offset: number, number: number, bytes: Uint8Array = new Uint8Array()): void {
    try {
      this.isFull ||=
        writevSync(this.descriptor, [Float64Array.of(number), bytes], offset) < NUMBER_SIZE + bytes.length;
    } catch (error) {
      if (!hasCode(error, "EFBIG")) throw error;
      this.isFull = true;
    }
  }
}

/** The entries between two offsets, by default all. */
export function* readJournal<Entry>(descriptor: number, from?: number, to?: number): Generator<Entry> {
  const read = (offset: number, size: number): Buffer => {
    const bytes = Buffer.alloc(size);
    readSync(descriptor, bytes, 0, size, offset);
    return bytes;
  };
  const end = to ?? fstatSync(descriptor).size;
  for (let offset = from ?? read(0, NUMBER_SIZE).readDoubleLE(); offset + NUMBER_SIZE <= end;) {
    const size = read(offset, NUMBER_SIZE).readDoubleLE();
    offset += NUMBER_SIZE + size;
    if (offset <= end) yield deserialize(read(offset - size, size)) as Entry;
  }
}
