// What location lists and range lists have in common.

import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import { LLE } from "./constants.js";
import type { Unit } from "./unit.js";

/** What a list says of one stretch of code, or the base for later ones, or nothing more. */
export type Bounds = [start: number, end: number] | { base: number } | "end";

const BASE_SELECTOR = 2 ** 64;
/** A table of lists opens with a length, then a version, two sizes and a count. */
const HEADER_AFTER_LENGTH = 8;

export function readOldBounds(reader: ByteReader, base: number): Bounds {
  const [start, end] = [reader.u64(), reader.u64()];
  if (start === 0 && end === 0) return "end";
  return start === BASE_SELECTOR ? { base: end } : [base + start, base + end];
}

const indexed = (reader: ByteReader, unit: Unit): number => unit.indexedAddress(reader.uleb());
const sized = (start: number, size: number): Bounds => [start, start + size];

/** `kind` is a DW_LLE number. */
export function readBounds(reader: ByteReader, kind: number, base: number, unit: Unit): Bounds {
  switch (kind) {
    case LLE.endOfList:
      return "end";
    case LLE.baseAddressx:
      return { base: indexed(reader, unit) };
    case LLE.baseAddress:
      return { base: reader.u64() };
    case LLE.startxEndx:
      return [indexed(reader, unit), indexed(reader, unit)];
    case LLE.startxLength:
      // GNU's split DWARF 4 has the same kinds of entry, with a fixed length.
      return sized(indexed(reader, unit), unit.version < 5 ? reader.u32() : reader.uleb());
    case LLE.offsetPair:
      return [base + reader.uleb(), base + reader.uleb()];
    case LLE.startEnd:
      return [reader.u64(), reader.u64()];
    case LLE.startLength:
      return sized(reader.u64(), reader.uleb());
    case LLE.defaultLocation:
      return [0, Infinity];
    default:
      throw damaged(reader.path, "a location list has an unknown kind of entry");
  }
}

export function headerSize(lists: ByteReader): number {
  return lists.at(0).record().body.position + HEADER_AFTER_LENGTH;
}

/** Where the list with this index is. A split unit states no `base`, and its table is the section's first. */
export function offsetOfIndexed(
  lists: ByteReader,
  base: number | undefined,
  index: number,
  offsetSize: number,
): number {
  const table = base ?? headerSize(lists);
  return table + lists.at(table + index * offsetSize).unsigned(offsetSize);
}
