// Writes the runtime's `struct patch_set`, and the tables that it leads to.

import { CODE_MAPPING, NATIVE, PATCH_SET, PATCH, POINT, WATCH } from "../../generated/layout.js";
import { advance, liveAddress, type LiveAddress, PAGE_SIZE, type Range, roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { PROT } from "../../system/libc.js";
import { type Mapping, mappingAt } from "../../system/maps.js";
import type { ProcessMemory } from "../../system/process-memory.js";
import { packArray, packStruct, packWord } from "../../system/struct.js";
import type { LinkedTrampolines, Patch, Point } from "../../x86/index.js";
import { errors } from "../errors.js";
import type { PatchSet } from "./installation.js";
import type { Runtime } from "./runtime.js";
import type { WatchedMemory } from "./watchpoints.js";

export interface PatchSetContents {
  readonly code: Range<LiveAddress>;
  readonly linked: LinkedTrampolines;
  /** The process's. */
  readonly mappings: readonly Mapping[];
  /** The module's. */
  readonly bias: bigint;
  readonly semaphores: readonly LiveAddress[];
  readonly events:
    | { readonly signalProbe: LiveAddress; readonly watched: readonly WatchedMemory[]; readonly watchesFatal: boolean }
    | undefined;
}

const POINT_KINDS = 2 ** NATIVE.POINT_KIND_BITS;

const ascending = (a: bigint, b: bigint): number => (a < b ? -1 : Number(a > b));

export function packMapping({ start, end, readable, writable }: Mapping): Buffer {
  const protection = PROT.EXEC | (readable ? PROT.READ : 0) | (writable ? PROT.WRITE : 0);
  return packStruct(CODE_MAPPING, { start, length: end - start, protection });
}

function patchTable(patches: readonly Patch[]): Buffer {
  const sorted = patches.toSorted((a, b) => ascending(a.address, b.address));
  return packArray(PATCH, sorted, ({ address, original, replacement, depends, shortJump = address }) => ({
    address,
    to_short_jump: Number(shortJump - address) >>> 0,
    flags: Uint8Array.of(depends ? NATIVE.PATCH_DEPENDS : 0),
    length: Uint8Array.of(replacement.length),
    original,
    replacement,
  }));
}

function mappingsHolding(patches: readonly Patch[], mappings: readonly Mapping[]): Set<Mapping> {
  const found = new Set<Mapping>();
  let last: Mapping | undefined;
  for (const { address, replacement } of patches) {
    const end = advance(address, replacement.length - 1);
    if (last && address >= last.start && end < last.end) continue;
    for (const byte of [address, end]) {
      last = mappingAt(mappings, byte);
      if (!last?.executable) throw errors.codeChanged();
      found.add(last);
    }
  }
  return found;
}

/** `origin` is the start of the code, as an address in the module's file. */
function pointTable(points: readonly Point[], origin: number): Buffer {
  const table = Buffer.alloc(points.length * POINT.size);
  points.forEach(({ offset, address, kind }, index) => {
    table.writeUInt32LE(offset * POINT_KINDS + kind, index * POINT.size + POINT.code);
    table.writeInt32LE(address - origin, index * POINT.size + POINT.program);
  });
  return table;
}

function entranceTable(points: readonly Point[]): Buffer {
  const indexes = points.flatMap(({ isEntrance }, index) => (isEntrance ? index : []));
  return Buffer.from(Uint32Array.from(indexes.sort((a, b) => points[a]!.address - points[b]!.address)).buffer);
}

export function markWithdrawn(memory: ProcessMemory, { tables }: PatchSet, patches: ReadonlySet<LiveAddress>): void {
  const set = memory.read(tables.start, PATCH_SET.size);
  const start = liveAddress(set.readBigUInt64LE(PATCH_SET.patches));
  const table = memory.read(start, Number(set.readBigUInt64LE(PATCH_SET.patch_count)) * PATCH.size);
  for (let at = 0; at < table.length; at += PATCH.size) {
    if (!patches.has(liveAddress(table.readBigUInt64LE(at + PATCH.address)))) continue;
    memory.write(advance(start, at + PATCH.flags), Uint8Array.of(table[at + PATCH.flags]! | NATIVE.PATCH_WITHDRAWN));
  }
}

export function loadTables(runtime: Runtime, contents: PatchSetContents): Pick<PatchSet, "tables" | "watches"> {
  const { code, linked, bias, semaphores, events } = contents;
  const { tracee } = runtime;
  const watched = events?.watched ?? [];
  const mappings = mappingsHolding(linked.patches, contents.mappings);
  // Those whose rows are not whole words come last.
  const tables = {
    patches: patchTable(linked.patches),
    mappings: Buffer.concat(Array.from(mappings, packMapping)),
    semaphores: Buffer.concat(semaphores.map(packWord)),
    watches: packArray(WATCH, watched, ({ tracepoint, address, size }) => {
      return { cause: BigInt(tracepoint), address, length: BigInt(size) };
    }),
    points: pointTable(linked.points, Number(code.start - bias)),
    entrances: entranceTable(linked.points),
  };
  const bytes = Buffer.concat(Object.values(tables));
  const area = runtime.map("data", roundUp(PATCH_SET.size + bytes.length, PAGE_SIZE));
  const places = {} as Record<keyof typeof tables, LiveAddress>;
  let next = advance(area.start, PATCH_SET.size);
  for (const [name, table] of Object.entries(tables)) {
    places[name as keyof typeof tables] = next;
    next = advance(next, table.length);
  }
  const set = packStruct(PATCH_SET, {
    ...places,
    patch_count: BigInt(linked.patches.length),
    mapping_count: BigInt(mappings.size),
    point_count: BigInt(linked.points.length),
    entrance_count: BigInt(tables.entrances.length / Uint32Array.BYTES_PER_ELEMENT),
    semaphore_count: BigInt(tables.semaphores.length / WORD),
    watch_count: BigInt(watched.length),
    code_start: code.start,
    code_end: code.end,
    signal_probe: events?.signalProbe ?? 0n,
    watches_fatal: BigInt(events?.watchesFatal ?? false),
  });
  tracee.memory.write(area.start, Buffer.concat([set, bytes]));
  const watches = watched.map((it, index) => ({ ...it, record: advance(places.watches, index * WATCH.size) }));
  return { tables: area, watches };
}
