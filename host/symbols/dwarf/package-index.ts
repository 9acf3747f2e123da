// The two indexes of a `.dwp` package, as in DWARF 5, section 7.3.5, and in GNU's version 2 before it.

import { groupBy } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import type { Span } from "../span.js";

const COMMON = { 1: ".debug_info", 3: ".debug_abbrev", 4: ".debug_line", 6: ".debug_str_offsets" };
/** The sections that tracepin reads, by the index's version and their DW_SECT numbers. */
const SECTIONS: Partial<Record<number, Partial<Record<number, string>>>> = {
  2: { ...COMMON, 2: ".debug_types", 5: ".debug_loc" },
  5: { ...COMMON, 5: ".debug_loclists", 8: ".debug_rnglists" },
};
const CELL_SIZE = 4;
const UNIT_SECTIONS = [".debug_info", ".debug_types"];

/** The sections that each `.dwo` file adds to. `.debug_str` is shared by all. */
export const CONTRIBUTED = [...new Set(Object.values(SECTIONS).flatMap((it) => Object.values(it!) as string[]))];

interface Row {
  /** A compilation unit's id, or a type's signature. */
  readonly id: bigint;
  readonly contributions: ReadonlyMap<string, Span>;
}

function readRows(index: ByteReader): Row[] {
  if (index.atEnd) return [];
  const names = SECTIONS[index.u32()];
  if (!names) throw damaged(index.path, "its index of units has an unknown version");
  const [columns, units, slots] = [index.u32(), index.u32(), index.u32()];
  const [ids, numbers] = [index.at(index.skip(slots * WORD)), index.at(index.skip(slots * CELL_SIZE))];
  const rowSize = columns * CELL_SIZE;
  const [heading, offsets, sizes] = [index.skip(rowSize), index.skip(units * rowSize), index.skip(units * rowSize)];
  const rows: Row[] = [];
  for (let slot = 0; slot < slots; slot++) {
    const [id, number] = [ids.big(WORD), numbers.u32()];
    // Rows count from one, and an empty slot has zero.
    if (number === 0) continue;
    const contributions = new Map<string, Span>();
    for (let column = 0; column < rowSize; column += CELL_SIZE) {
      const cell = (table: number): number => index.at(table + (number - 1) * rowSize + column).u32();
      const [name, start, size] = [names[index.at(heading + column).u32()], cell(offsets), cell(sizes)];
      if (name !== undefined && size > 0) contributions.set(name, { start, end: start + size });
    }
    rows.push({ id, contributions });
  }
  return rows;
}

/** What a package kept of one `.dwo` file. */
export interface PackageMember {
  readonly ids: readonly bigint[];
  /** The pieces of one of the package's sections that make up this member's. */
  piecesOf(section: string): Span[];
}

/** Units that came from one `.dwo` file share its abbreviations and its offsets of strings. */
export function readMembers(unitIndex: ByteReader, typeIndex: ByteReader): PackageMember[] {
  const originOf = ({ contributions }: Row): string =>
    [".debug_abbrev", ".debug_str_offsets"].map((name) => contributions.get(name)?.start).join();
  return [...groupBy([...readRows(unitIndex), ...readRows(typeIndex)], originOf).values()].map((rows) => ({
    ids: rows.map(({ id }) => id),
    piecesOf: (section): Span[] => {
      const pieces = rows.flatMap(({ contributions }) => contributions.get(section) ?? []);
      return UNIT_SECTIONS.includes(section) ? pieces : pieces.slice(0, 1);
    },
  }));
}
