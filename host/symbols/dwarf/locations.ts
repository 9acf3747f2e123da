// Location lists are read here and not by libdw, which ignores their views and gives up on a whole list at the first
// operation that it does not know.

import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import type { Span } from "../span.js";
import { AT, LLE } from "./constants.js";
import type { Die } from "./die.js";
import type { CodeView } from "./line-table.js";
import { decodeExpression, type DwarfExpression } from "./operations.js";
import type { Unit } from "./unit.js";

interface ListEntry extends Span {
  startView: number;
  endView: number;
  /** Where the entry's expression is in the section. */
  readonly offset: number;
  readonly size: number;
  decoded: DwarfExpression | undefined;
}

/** What a list says of one stretch of code, or the base for later ones, or nothing more. */
type Bounds = [start: number, end: number] | { base: number } | "end";

const BASE_SELECTOR = 2 ** 64;
/** A table of lists opens with a length, then a version, two sizes and a count. */
const HEADER_AFTER_LENGTH = 8;

function readOldBounds(reader: ByteReader, base: number): Bounds {
  const [start, end] = [reader.u64(), reader.u64()];
  if (start === 0 && end === 0) return "end";
  return start === BASE_SELECTOR ? { base: end } : [base + start, base + end];
}

const indexed = (reader: ByteReader, unit: Unit): number => unit.indexedAddress(reader.uleb());
const sized = (start: number, size: number): Bounds => [start, start + size];

function readBounds(reader: ByteReader, base: number, unit: Unit): Bounds {
  switch (reader.u8()) {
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

function listSection(unit: Unit, position: number): ByteReader {
  return unit.sections().reader(unit.version < 5 ? ".debug_loc" : ".debug_loclists", position);
}

function headerSize(unit: Unit): number {
  return listSection(unit, 0).record().body.position + HEADER_AFTER_LENGTH;
}

function offsetOfIndexed(unit: Unit, index: number): number {
  const base = unit.root.number(AT.loclistsBase, "own") ?? headerSize(unit);
  return base + listSection(unit, base + index * unit.offsetSize).unsigned(unit.offsetSize);
}

function readList(unit: Unit, offset: number): ListEntry[] {
  const reader = listSection(unit, offset);
  const entries: ListEntry[] = [];
  for (let base = unit.baseAddress(); ;) {
    const bounds = unit.version < 5 && !unit.isSplit ? readOldBounds(reader, base) : readBounds(reader, base, unit);
    if (bounds === "end") return entries;
    if ("base" in bounds) base = bounds.base;
    else {
      const size = unit.version < 5 ? reader.u16() : reader.uleb();
      const offset = reader.skip(size);
      entries.push({ start: bounds[0], end: bounds[1], startView: 0, endView: 0, offset, size, decoded: undefined });
    }
  }
}

/** gcc writes a pair of views for each entry, just before the list. In a split file, its offset may omit the header. */
function addViews(unit: Unit, entries: ListEntry[], viewsOffset: number, listOffset: number): void {
  for (const start of unit.isSplit && unit.version >= 5
    ? [viewsOffset + headerSize(unit), viewsOffset]
    : [viewsOffset]) {
    const reader = listSection(unit, start);
    const end = Math.min(listOffset, reader.bytes.length);
    const views: number[] = [];
    while (reader.position < end) views.push(reader.uleb());
    if (views.length !== 2 * entries.length) continue;
    entries.forEach((entry, index) => {
      entry.startView = views[2 * index]!;
      entry.endView = views[2 * index + 1]!;
    });
    return;
  }
}

function holdsAt(entry: ListEntry, { address, view }: CodeView): boolean {
  const begun = entry.start < address || (entry.start === address && entry.startView <= view);
  return begun && (address < entry.end || (address === entry.end && view < entry.endView));
}

/** The value of a location attribute: one expression for its whole scope, or a list of them by address. */
export class Locations {
  private constructor(
    private readonly unit: Unit,
    readonly single: DwarfExpression | undefined,
    private readonly entries: readonly ListEntry[] = [],
  ) {}

  static of(die: Die, code: number): Locations | undefined {
    const { unit } = die;
    const found = die.attribute(code, "own");
    if (found?.kind === "block") return new Locations(unit, decodeExpression(found.bytes, unit));
    if (!found || !("value" in found)) return undefined;
    const offset = found.kind === "index" ? offsetOfIndexed(unit, found.value) : Number(found.value);
    const views = code === AT.location ? die.number(AT.gnuLocviews, "own") : undefined;
    const entries = readList(unit, offset);
    if (views !== undefined) addViews(unit, entries, views, offset);
    return new Locations(unit, undefined, entries);
  }

  /** The expression of a location list's first entry. */
  get first(): DwarfExpression | undefined {
    const [entry] = this.entries;
    return entry && this.#expressionOf(entry);
  }

  get listed(): DwarfExpression[] {
    return this.entries.map((it) => this.#expressionOf(it));
  }

  changesAt(address: number): boolean {
    return this.entries.some((it) => it.start === address);
  }

  /** With `orLater`, what holds only from a later view of the same instruction is better than nothing. */
  at(point: CodeView, orLater = false): DwarfExpression | undefined {
    if (this.single) return this.single;
    const entry =
      this.entries.find((it) => holdsAt(it, point)) ??
      (orLater ? this.entries.find((it) => it.start === point.address && it.startView >= point.view) : undefined);
    return entry && this.#expressionOf(entry);
  }

  #expressionOf(entry: ListEntry): DwarfExpression {
    return (entry.decoded ??= decodeExpression(listSection(this.unit, entry.offset).take(entry.size), this.unit));
  }
}
