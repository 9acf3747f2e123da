import { type BigIntStats, closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import { crc32 } from "node:zlib";
import { once } from "../../model/memo.js";
import { hasExactTime, identityOf } from "../../system/cache.js";
import { duplicate } from "../../system/libc.js";
import { ByteReader } from "../byte-reader.js";
import { cannotOpen, damaged, ifReadable, notElf } from "../errors.js";
import { NULL, type Pointer } from "../native.js";
import { covers, type Span } from "../span.js";
import { Inflations } from "./inflate.js";
import { ELF_C_READ_MMAP, libelf, type ProgramHeader, readSections, type Section, SHT } from "./libelf.js";
import { readNotes } from "./notes.js";

const CHECKED_AT_ONCE = 1 << 20;
const ET_EXEC = 2;
export const PT = { load: 1, dynamic: 2, interp: 3, note: 4, tls: 7, ehFrame: 0x6474e550 } as const;
const PF_X = 1;
const NT_GNU_ABI_TAG = 1;
const NT_GNU_BUILD_ID = 3;

/** Elf64_Ehdr: its size, and the offsets of its fields. */
// prettier-ignore
export const HEADER = {
  size: 64, type: 16, machine: 18, sectionTable: 40, sectionHeaderSize: 58, sectionCount: 60, namesSection: 62,
} as const;
/** The magic number, 64 bits, little-endian. */
export const IDENTITY = Buffer.from("\x7fELF\x02\x01", "latin1");
export const EM_X86_64 = 62;

export interface FileSegment {
  readonly type: number;
  readonly start: number;
  /** The end of the segment's part that the file holds. */
  readonly end: number;
  readonly offset: number;
  readonly memorySize: number;
  readonly alignment: number;
  readonly executable: boolean;
}

/** An open x86-64 ELF file. All bytes that it gives are copies, and outlive it. */
export class ElfFile {
  readonly segments: readonly FileSegment[];
  readonly loads: readonly FileSegment[];
  readonly size: number;
  readonly inflations: Inflations = new Inflations(this);
  readonly #status: BigIntStats;
  #identity: string | undefined;
  #handle: Pointer;

  /** `path` is what messages call the file, and `openAs` where it is to be found. */
  static open(path: string, openAs = path): ElfFile {
    let descriptor: number;
    try {
      // Opening a named pipe must not wait for a writer.
      descriptor = openSync(openAs, constants.O_RDONLY | constants.O_NONBLOCK);
    } catch (error) {
      throw cannotOpen(path, error);
    }
    return new ElfFile(path, descriptor);
  }

  /** Refuses an object file, and a file whose program headers make no sense. */
  static openLoadable(path: string): ElfFile {
    const file = ElfFile.open(path);
    const isSound = (load: FileSegment): boolean => Number.isSafeInteger(load.end + load.memorySize);
    if (file.loads.length > 0 && file.loads.every(isSound)) return file;
    file.close();
    throw notElf(path);
  }

  /** Owns `descriptor`, even where it fails. */
  constructor(
    readonly path: string,
    readonly descriptor: number,
  ) {
    const status = fstatSync(descriptor, { bigint: true });
    this.size = status.isFile() ? Number(status.size) : 0;
    this.#status = status;
    this.#handle = this.#isForThisMachine() ? libelf().begin(descriptor, ELF_C_READ_MMAP, NULL) : NULL;
    if (this.#handle === NULL) {
      closeSync(descriptor);
      throw notElf(path);
    }
    this.segments = readSegments(this.#handle);
    this.loads = this.segments.filter((it) => it.type === PT.load);
  }

  /** The same file, whatever has become of its name, with nothing read yet. */
  reopened(): ElfFile {
    return new ElfFile(this.path, duplicate(this.descriptor));
  }

  /** The file and its version, for keys of the cache. */
  get identity(): string {
    return (this.#identity ??= `${identityOf(this.#status)} ${this.#contentsMark()}`);
  }

  set identity(identity: string) {
    this.#identity = identity;
  }

  /** Names something that depends on this file alone. */
  cacheKey(subject: string): string[] {
    return [subject, this.identity, ifReadable(this.buildId) ?? ""];
  }

  get handle(): Pointer {
    this.assertOpen();
    return this.#handle;
  }

  assertOpen(): void {
    if (this.#handle === NULL) throw new Error(`${this.path} was read after it was closed`);
  }

  readonly sections = once(() => readSections(this.handle));

  /** Only a section whose contents are in this file. */
  section(name: string): Section | undefined {
    return this.sections().find((it) => it.name === name && it.type !== SHT.nobits);
  }

  get sectionTableOffset(): number {
    return Number(this.#readBytes(0, HEADER.size).readBigUInt64LE(HEADER.sectionTable));
  }

  get debugSections(): Section[] {
    this.assertOpen();
    return this.sections().filter((it) => it.name.startsWith(".debug_"));
  }

  /** ET_EXEC: the file is no PIE or library, and is loaded at the addresses that it states. */
  get isFixed(): boolean {
    return this.read(HEADER.type, 2).u16() === ET_EXEC;
  }

  segment(type: number): FileSegment | undefined {
    return this.segments.find((it) => it.type === type);
  }

  read(offset: number, size: number): ByteReader {
    this.assertOpen();
    if (!(size >= 0 && offset + size <= this.size)) throw damaged(this.path, "it is shorter than its headers say");
    return new ByteReader(this.#readBytes(offset, size), this.path);
  }

  contents(part: Section | FileSegment): ByteReader {
    return this.read(part.offset, "size" in part ? part.size : part.end - part.start);
  }

  /** What is loaded at `address`: `size` bytes, or fewer where the segment ends first. */
  readAt(address: number, size = Infinity): ByteReader {
    const load = this.loads.find((it) => covers(it, address));
    if (!load) throw damaged(this.path, "a table lies outside every segment");
    return this.read(load.offset + address - load.start, Math.min(size, load.end - address));
  }

  /** Sections are the better witness: an executable segment may hold headers and constants too. Largest first. */
  readonly codeSpans = once(() => {
    const sections = this.sections().filter((it) => it.executable);
    const spans: readonly Span[] = sections.length > 0 ? sections : this.loads.filter((it) => it.executable);
    return spans.toSorted((a, b) => b.end - b.start - (a.end - a.start));
  });

  isCode(address: number): boolean {
    return this.codeSpans().some(({ start, end }) => start <= address && address < end);
  }

  /** Whether the address is in a procedure linkage table. */
  isStub(address: number): boolean {
    return this.sections().some((it) => /^\.i?plt/.test(it.name) && covers(it, address));
  }

  readonly buildId = once((): string | undefined => {
    const sections = this.sections().filter((it) => it.type === SHT.note && it.name.includes("build"));
    const notes = sections.length > 0 ? sections : this.segments.filter((it) => it.type === PT.note);
    return notes.map((it) => findBuildId(this.contents(it))).find((id) => id !== undefined);
  });

  /** glibc's start-up files leave this note in a program. */
  get hasAbiTag(): boolean {
    const notes = this.segments.filter((it) => it.type === PT.note).flatMap((it) => [...readNotes(this.contents(it))]);
    return notes.some(({ owner, type }) => type === NT_GNU_ABI_TAG && owner === "GNU");
  }

  close(): void {
    if (this.#handle === NULL) return;
    this.inflations.close();
    libelf().end(this.#handle);
    this.#handle = NULL;
    closeSync(this.descriptor);
  }

  /** Tells two versions apart where their times may not. */
  #contentsMark(): string {
    if (hasExactTime(this.#status)) return "";
    this.assertOpen();
    return ifReadable(this.buildId) ?? String(this.#checksum());
  }

  #checksum(): number {
    let checksum = 0;
    for (let offset = 0; offset < this.size; offset += CHECKED_AT_ONCE)
      checksum = crc32(this.#readBytes(offset, CHECKED_AT_ONCE), checksum);
    return checksum;
  }

  #readBytes(offset: number, size: number): Buffer {
    const bytes = Buffer.allocUnsafe(size);
    return bytes.subarray(0, readSync(this.descriptor, bytes, 0, size, offset));
  }

  #isForThisMachine(): boolean {
    if (this.size < HEADER.size) return false;
    const header = this.#readBytes(0, HEADER.size);
    return header.indexOf(IDENTITY) === 0 && header.readUInt16LE(HEADER.machine) === EM_X86_64;
  }
}

function readSegments(elf: Pointer): FileSegment[] {
  const count: [number] = [0];
  if (libelf().programHeaderCount(elf, count) !== 0) return [];
  const segments: FileSegment[] = [];
  for (let index = 0; index < count[0]; index++) {
    const header = {} as ProgramHeader;
    if (libelf().programHeader(elf, index, header) === NULL) break;
    segments.push({
      type: header.type,
      start: Number(header.address),
      end: Number(header.address) + Number(header.fileSize),
      offset: Number(header.offset),
      memorySize: Number(header.memorySize),
      alignment: Math.max(1, Number(header.alignment)),
      executable: (header.flags & PF_X) !== 0,
    });
  }
  return segments;
}

function findBuildId(notes: ByteReader): string | undefined {
  for (const { owner, type, body } of readNotes(notes)) {
    if (type === NT_GNU_BUILD_ID && owner === "GNU") return body.bytes.toString("hex");
  }
  return undefined;
}
