// The shape of a unit's tree, from native/host/entries.c. libdw is asked about the few entries that turn out to matter.

import { availableParallelism } from "node:os";
import { hostLibrary } from "../../system/host-library.js";
import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import { NULL, type Pointer } from "../native.js";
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

/** A smaller unit is scanned sooner than a thread starts. */
const LEAST_BYTES_FOR_A_THREAD = 32 * 1024;
const MOST_THREADS = 8;
/** Few units have more of the rows that are wanted than one to this many bytes. */
const BYTES_A_ROW = 48;

const SCAN = "void *, size_t, size_t, size_t, int, int, void *, size_t, size_t, void *, size_t, void *, long";
const native = {
  scanUnit: hostLibrary.func(`long scan_unit(${SCAN})`),
  beginScan: hostLibrary.func(`uintptr_t begin_scan(${SCAN})`),
  endScan: hostLibrary.func("long end_scan(uintptr_t)"),
  skipValue: hostLibrary.func("long skip_value(void *, size_t, size_t, uint64_t, int, int)"),
  hashNames: hostLibrary.func("long hash_names(void *, uintptr_t, void *, void *, long, void *)"),
};

/** A name has the same hash with and without its template arguments. */
export const hashName = hostLibrary.func("uint32_t hash_name(const char *)") as (name: string) => number;

/** `enum wanted`. */
const WANTED = { none: 0, all: 1, "those with code": 2 } as const;

/** One of `WANTED` at each tag. */
export type TagSet = Uint8Array;

export function tagSet(tags: readonly number[], which: keyof typeof WANTED = "all"): TagSet {
  return Uint8Array.from({ length: Math.max(...tags) + 1 }, (_, tag) => WANTED[tags.includes(tag) ? which : "none"]);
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

/** The room of the latest scan. It takes megabytes, and so is not kept for long. */
let spareRows: WeakRef<Float64Array> | undefined;

interface Rows {
  readonly rows: Float64Array;
  readonly count: number;
}

/** The arguments of `scan_unit`. */
function scanOf(unit: Unit, tags: TagSet, rows: Float64Array): unknown[] {
  const { bytes, position } = unit.entries();
  const table = unit.sections().reader(".debug_abbrev", unit.abbreviationOffset);
  // prettier-ignore
  return [
    bytes, unit.offset, position, bytes.length, unit.version, unit.offsetSize,
    table.bytes, table.position, table.bytes.length, tags, tags.length, rows, rows.length / ROW.size,
  ];
}

/** They hold until the next scan. */
function readRows(unit: Unit, tags: TagSet): Rows {
  for (let rows = spareRows?.deref() ?? new Float64Array(ROW.size); ;) {
    const count = unlessDamaged(native.scanUnit(...scanOf(unit, tags, rows)), unit.entries().path);
    if (count * ROW.size <= rows.length) return { rows, count };
    spareRows = new WeakRef((rows = new Float64Array(Math.max(count * ROW.size, 2 * rows.length))));
  }
}

/** Gives the rows of each unit in turn, which hold until the next are asked for. Threads scan the units that follow. */
function* rowsOfEach(units: readonly Unit[], tags: TagSet): Generator<Rows> {
  // A job holds its arguments, so that those are not collected while its thread runs.
  const jobs = new Map<number, { thread: Pointer; rows: Float64Array; given: unknown[] }>();
  const rooms: Float64Array[] = [];
  const ahead = Math.min(MOST_THREADS, availableParallelism());
  const begin = (index: number): void => {
    const { bytes, position } = units[index]!.entries();
    if (bytes.length - position < LEAST_BYTES_FOR_A_THREAD) return;
    const [room, length] = [rooms.pop(), Math.ceil((bytes.length - position) / BYTES_A_ROW) * ROW.size];
    const rows = room && room.length >= length ? room : new Float64Array(length);
    const given = scanOf(units[index]!, tags, rows);
    const thread = native.beginScan(...given) as Pointer;
    if (thread !== NULL) jobs.set(index, { thread, rows, given });
  };
  try {
    for (let [index, next] = [0, 0]; index < units.length; index++) {
      while (jobs.size <= ahead && next < units.length) begin(next++);
      const job = jobs.get(index);
      jobs.delete(index);
      const count = job ? (native.endScan(job.thread) as number) : -1;
      // A second scan has room enough, or else reports the damage.
      yield job && count >= 0 && count * ROW.size <= job.rows.length
        ? { rows: job.rows, count }
        : readRows(units[index]!, tags);
      if (job) rooms.push(job.rows);
    }
  } finally {
    for (const { thread } of jobs.values()) native.endScan(thread);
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
  const { rows, count } = readRows(unit, tags);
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

export interface HashedNames {
  readonly unit: Unit;
  readonly hashes: Uint32Array;
  /** It holds until the next unit's are asked for. */
  readonly offsetAt: (index: number) => number;
}

/** For each unit in turn: the `hashName` of each entry that has one of the tags, and code. */
export function* hashNames(units: readonly Unit[], tags: TagSet): Generator<HashedNames> {
  let index = 0;
  for (const { rows, count } of rowsOfEach(units, tags)) {
    const [unit, hashes] = [units[index++]!, new Uint32Array(count)];
    const { bytes } = unit.entries();
    const hashed = native.hashNames(libdw().nameFinder, unit.handle, bytes, rows, count, hashes) as number;
    yield { unit, hashes: hashes.slice(0, hashed), offsetAt: (row) => rows[row * ROW.size + ROW.offset]! };
  }
}
