// The shape of a unit's tree, from native/host/entries.c. libdw is asked about the few entries that turn out to matter.

import { hostLibrary } from "../../system/host-library.js";
import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import { libdw } from "./libdw.js";
import type { Unit } from "./unit.js";

export interface ScannedEntry {
  readonly tag: number;
  readonly offset: number;
  /** Stands for the entry's abstract origin, and is its own offset where it has none. */
  readonly origin: number;
  readonly hasCode: boolean;
  readonly isDeclaration: boolean;
}

/** `struct row`, in doubles. */
const ROW = { offset: 0, origin: 1, parent: 2, tag: 4, hasCode: 5, isDeclaration: 6, size: 8 } as const;
/** By `enum damage`. */
const DAMAGE = [
  "",
  "a record runs past the end of its section",
  "its debug information has an unknown form",
  "its debug information uses an abbreviation that it does not define",
];

const native = {
  scanUnit: hostLibrary.func(
    "long scan_unit(void *, size_t, size_t, size_t, int, int, void *, size_t, size_t, void *, size_t, void *, long)",
  ),
  skipValue: hostLibrary.func("long skip_value(void *, size_t, size_t, uint64_t, int, int)"),
  hashNames: hostLibrary.func("long hash_names(void *, uintptr_t, void *, void *, long, void *)"),
};

/** A name has the same hash with and without its template arguments. */
export const hashName = hostLibrary.func("uint32_t hash_name(const char *)") as (name: string) => number;

/** A 1 at each tag. */
export type TagSet = Uint8Array;

export function tagSet(tags: readonly number[]): TagSet {
  return Uint8Array.from({ length: Math.max(...tags) + 1 }, (_, tag) => Number(tags.includes(tag)));
}

function unlessDamaged(result: unknown, path: string): number {
  if ((result as number) < 0) throw damaged(path, DAMAGE[-(result as number)]!);
  return result as number;
}

export function skipValue(reader: ByteReader, form: number, encoding: Pick<Unit, "version" | "offsetSize">): void {
  const { bytes, position, path } = reader;
  const { version, offsetSize } = encoding;
  reader.position = unlessDamaged(native.skipValue(bytes, position, bytes.length, form, version, offsetSize), path);
}

/** V8 stores a small integer in place, but boxes the same number where it comes from a float. */
const unboxed = (number: number): number => ((number | 0) === number ? number | 0 : number);

/** The rows of the latest scan. */
let rows = new Float64Array(1024 * ROW.size);

/** Fills `rows`, and gives their number. */
function readRows(unit: Unit, { bytes, position, path }: ByteReader, tags: TagSet): number {
  const table = unit.sections().reader(".debug_abbrev", unit.abbreviationOffset);
  for (;;) {
    const capacity = rows.length / ROW.size;
    // prettier-ignore
    const count = unlessDamaged(native.scanUnit(
      bytes, unit.offset, position, bytes.length, unit.version, unit.offsetSize,
      table.bytes, table.position, table.bytes.length, tags, tags.length, rows, capacity,
    ), path);
    if (count <= capacity) return count;
    rows = new Float64Array(Math.max(count, 2 * capacity) * ROW.size);
  }
}

/**
 * Calls `visit` for each entry with one of the tags, with what it gave for the nearest such entry around it. It must
 * not begin another scan.
 */
export function scanUnit<T>(
  unit: Unit,
  tags: TagSet,
  visit: (entry: ScannedEntry, parent: T | undefined) => T | undefined,
): void {
  const count = readRows(unit, unit.entries(), tags);
  const results: (T | undefined)[] = [];
  for (let row = 0; row < count * ROW.size; row += ROW.size) {
    const parent = rows[row + ROW.parent]!;
    const entry = {
      tag: rows[row + ROW.tag]! | 0,
      offset: unboxed(rows[row + ROW.offset]!),
      origin: unboxed(rows[row + ROW.origin]!),
      hasCode: rows[row + ROW.hasCode] !== 0,
      isDeclaration: rows[row + ROW.isDeclaration] !== 0,
    };
    results.push(visit(entry, parent < 0 ? undefined : results[parent]));
  }
}

/** The `hashName` of each entry that has one of the tags, and code. `offsetAt` holds until the next scan. */
export function hashNames(unit: Unit, tags: TagSet): { hashes: Uint32Array; offsetAt: (index: number) => number } {
  const entries = unit.entries();
  const count = readRows(unit, entries, tags);
  const hashes = new Uint32Array(count);
  const hashed = native.hashNames(libdw().nameFinder, unit.handle, entries.bytes, rows, count, hashes) as number;
  return { hashes: hashes.subarray(0, hashed), offsetAt: (index) => rows[index * ROW.size + ROW.offset]! };
}
