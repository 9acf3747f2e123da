// Location lists are read here and not by libdw, which ignores their views and gives up on a whole list at the first
// operation that it does not know.

import { cached, onceEach } from "../../model/memo.js";
import type { ByteReader } from "../byte-reader.js";
import type { Span } from "../span.js";
import { AT } from "./constants.js";
import type { Die } from "./die.js";
import type { CodeView } from "./line-table.js";
import { headerSize, offsetOfIndexed, readBounds, readOldBounds } from "./list-entries.js";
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

function listSection(unit: Unit, position: number): ByteReader {
  return unit.sections().reader(unit.version < 5 ? ".debug_loc" : ".debug_loclists", position);
}

function readList(unit: Unit, offset: number): ListEntry[] {
  const reader = listSection(unit, offset);
  const entries: ListEntry[] = [];
  for (let base = unit.baseAddress(); ;) {
    const bounds =
      unit.version < 5 && !unit.isSplit ? readOldBounds(reader, base) : readBounds(reader, reader.u8(), base, unit);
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
    ? [viewsOffset + headerSize(listSection(unit, 0)), viewsOffset]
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

/** In bytes. The key of a longer expression would not be a small integer. */
const LONGEST_SHARED = 3;

/** By their bytes. Nearly every variable is in a register, or at a small offset from one. */
const shortExpressionsOf = onceEach<Unit, Map<number, DwarfExpression>>(() => new Map());

function expressionAt(unit: Unit, offset: number, size: number): DwarfExpression {
  const decode = (): DwarfExpression => decodeExpression(listSection(unit, offset).take(size), unit);
  if (size > LONGEST_SHARED) return decode();
  return cached(
    shortExpressionsOf(unit),
    listSection(unit, offset).unsigned(size) * (LONGEST_SHARED + 1) + size,
    decode,
  );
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
    const offset =
      found.kind === "index"
        ? offsetOfIndexed(listSection(unit, 0), unit.root.number(AT.loclistsBase, "own"), found.value, unit.offsetSize)
        : Number(found.value);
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
    return (entry.decoded ??= expressionAt(this.unit, entry.offset, entry.size));
  }
}
