// .eh_frame and the language-specific data that it points to, as the Linux Standard Base lays them out.

import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import { byStart, type Span } from "../span.js";
import { type ElfFile, PT } from "./elf-file.js";

// prettier-ignore
const DW_EH_PE = {
  absptr: 0x00, uleb128: 0x01, udata2: 0x02, udata4: 0x03, udata8: 0x04,
  sleb128: 0x09, sdata2: 0x0a, sdata4: 0x0b, sdata8: 0x0c, pcrel: 0x10, omit: 0xff,
} as const;
const FORMAT_MASK = 0x0f;
const BASE_MASK = 0x70;
const CIE_ID = 0;

export interface UnwoundFunction extends Span {
  /** The address of its language-specific data, or zero. */
  readonly exceptionTable: number;
  /** The address of its frame description entry. */
  readonly description: number;
}

/** What a common information entry says about the entries that refer to it. */
interface Encodings {
  address: number;
  exceptionTable: number;
}

function readNumber(reader: ByteReader, encoding: number): number {
  switch (encoding & FORMAT_MASK) {
    case DW_EH_PE.uleb128:
      return reader.uleb();
    case DW_EH_PE.sleb128:
      return reader.sleb();
    case DW_EH_PE.udata2:
      return reader.u16();
    case DW_EH_PE.sdata2:
      return reader.signed(2);
    case DW_EH_PE.udata4:
      return reader.u32();
    case DW_EH_PE.sdata4:
      return reader.u32() | 0;
    case DW_EH_PE.absptr:
    case DW_EH_PE.udata8:
    case DW_EH_PE.sdata8:
      return reader.signed(8);
    default:
      throw damaged(reader.path, "its unwind data has an unknown pointer encoding");
  }
}

/** `base` is the address of the reader's first byte. Zero stays zero in every encoding. */
function readPointer(reader: ByteReader, encoding: number, base: number): number {
  if (encoding === DW_EH_PE.omit) return 0;
  const here = base + reader.position;
  const value = readNumber(reader, encoding);
  return value !== 0 && (encoding & BASE_MASK) === DW_EH_PE.pcrel ? here + value : value;
}

function readEncodings(frames: ByteReader): Encodings {
  const { body } = frames.record();
  const [, version, augmentation] = [body.u32(), body.u8(), body.string()];
  const encodings: Encodings = { address: DW_EH_PE.absptr, exceptionTable: DW_EH_PE.omit };
  if (!augmentation.startsWith("z")) return encodings;
  // The code and data alignments, the return address column, and the length of what follows.
  void [body.uleb(), body.sleb(), version === 1 ? body.u8() : body.uleb(), body.uleb()];
  for (const letter of augmentation) {
    if (letter === "R") encodings.address = body.u8();
    else if (letter === "L") encodings.exceptionTable = body.u8();
    else if (letter === "P") readNumber(body, body.u8());
  }
  return encodings;
}

function locateFrames(file: ElfFile): { frames: ByteReader; base: number } | undefined {
  const section = file.section(".eh_frame");
  if (section) return { frames: file.contents(section), base: section.start };
  const index = file.segment(PT.ehFrame);
  if (!index) return undefined;
  const header = file.contents(index);
  const [, encoding] = [header.u8(), header.u8(), header.u8(), header.u8()];
  const base = readPointer(header, encoding, index.start);
  return { frames: file.readAt(base), base };
}

/** Sorted by address. */
export function readUnwoundFunctions(file: ElfFile): UnwoundFunction[] {
  const located = locateFrames(file);
  if (!located) return [];
  const { frames, base } = located;
  const common = new Map<number, Encodings>();
  const functions: UnwoundFunction[] = [];
  for (let next = 0; !frames.atEnd; frames.position = next) {
    const description = base + frames.position;
    next = frames.recordEnd();
    const here = frames.position;
    if (here === next) break;
    const distance = frames.u32();
    if (distance === CIE_ID) continue;
    const shared = here - distance;
    if (!common.has(shared)) common.set(shared, readEncodings(frames.at(shared)));
    const encodings = common.get(shared)!;
    const start = readPointer(frames, encodings.address, base);
    const end = start + readNumber(frames, encodings.address);
    const hasTable = encodings.exceptionTable !== DW_EH_PE.omit && frames.uleb() > 0;
    const exceptionTable = hasTable ? readPointer(frames, encodings.exceptionTable, base) : 0;
    if (frames.position > next) throw damaged(file.path, "an entry of its unwind data is cut short");
    if (end > start && file.isCode(start)) functions.push({ start, end, exceptionTable, description });
  }
  return functions.sort(byStart);
}

/** A header holds three encodings, a pointer and two LEB128 numbers. */
const LONGEST_TABLE_HEADER = 64;

export function readLandingPads(file: ElfFile, { start, exceptionTable }: UnwoundFunction): number[] {
  if (exceptionTable === 0) return [];
  const header = file.readAt(exceptionTable, LONGEST_TABLE_HEADER);
  const padBase = readPointer(header, header.u8(), exceptionTable) || start;
  const hasTypeTable = header.u8() !== DW_EH_PE.omit;
  if (hasTypeTable) header.uleb();
  const [encoding, size] = [header.u8(), header.uleb()];
  if (size === 0) return [];
  const calls = file.readAt(exceptionTable + header.position, size);
  const field = (): number => readNumber(calls, encoding);
  const pads: number[] = [];
  while (!calls.atEnd) {
    // A call's start and length, its landing pad, and its action.
    const [, , pad] = [field(), field(), field(), calls.uleb()];
    if (pad !== 0) pads.push(padBase + pad);
  }
  return pads;
}
