// The code of an entry of a split unit. Its addresses are in the skeleton's file, and libdw does not know the skeleton.

import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import type { Span } from "../span.js";
import { AT, LLE } from "./constants.js";
import type { Die } from "./die.js";
import { type Bounds, offsetOfIndexed, readBounds, readOldBounds } from "./list-entries.js";
import type { Unit } from "./unit.js";

/** By their DW_RLE numbers, the kinds of entry in a location list that mean the same. */
// prettier-ignore
const KINDS = [
  LLE.endOfList, LLE.baseAddressx, LLE.startxEndx, LLE.startxLength, LLE.offsetPair, LLE.baseAddress, LLE.startEnd,
  LLE.startLength,
];

function listOf({ version, linked, offsetSize, sections }: Unit, value: number, isIndex: boolean): ByteReader {
  if (version < 5)
    return linked.sections().reader(".debug_ranges", (linked.root.number(AT.gnuRangesBase) ?? 0) + value);
  const own = sections().reader(".debug_rnglists");
  // Before version 11, gcc left the lists with the skeleton.
  const [lists, base] = own.atEnd
    ? [linked.sections().reader(".debug_rnglists"), linked.root.number(AT.rnglistsBase)]
    : [own, undefined];
  return lists.at(isIndex ? offsetOfIndexed(lists, base, value, offsetSize) : value);
}

function nextBounds(list: ByteReader, base: number, unit: Unit): Bounds {
  if (unit.version < 5) return readOldBounds(list, base);
  const kind = KINDS[list.u8()];
  if (kind === undefined) throw damaged(list.path, "a range list has an unknown kind of entry");
  return readBounds(list, kind, base, unit);
}

export function readSplitRanges(die: Die): Span[] {
  const start = die.address(AT.lowPc, "own");
  if (start !== undefined && die.has(AT.highPc, "own")) {
    const high = die.attribute(AT.highPc, "own");
    return [{ start, end: high?.kind === "constant" ? start + Number(high.value) : die.address(AT.highPc, "own")! }];
  }
  const found = die.attribute(AT.ranges, "own");
  if (found?.kind !== "offset" && found?.kind !== "index") return [];
  const list = listOf(die.unit, found.value, found.kind === "index");
  const ranges: Span[] = [];
  for (let base = die.unit.baseAddress(); ;) {
    const bounds = nextBounds(list, base, die.unit);
    if (bounds === "end") return ranges;
    if ("base" in bounds) base = bounds.base;
    else ranges.push({ start: bounds[0], end: bounds[1] });
  }
}
