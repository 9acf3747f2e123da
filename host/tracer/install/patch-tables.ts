// Writes the runtime's `struct patch_set`, and the tables that it leads to.

import { CODE_MAPPING, NATIVE, PATCH_SET, PATCH, POINT, WATCH } from "../../generated/layout.js";
import { advance, liveAddress, type LiveAddress, PAGE_SIZE, type Range, roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { PROT } from "../../system/libc.js";
import { type Mapping, mappingAt } from "../../system/maps.js";
import type { ProcessMemory } from "../../system/process-memory.js";
import { packArray, packStruct, packWord } from "../../system/struct.js";
import { linkPatch, type PatchColumns, type Points } from "../../x86/index.js";
import { errors } from "../errors.js";
import type { PatchSet } from "./installation.js";
import type { Runtime } from "./runtime.js";
import type { WatchedMemory } from "./watchpoints.js";

export interface PatchSetContents {
  readonly code: Range<LiveAddress>;
  readonly patches: PatchColumns;
  readonly originalCode: Uint8Array;
  readonly points: Points;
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

export function packMapping({ start, end, readable, writable }: Mapping): Buffer {
  const protection = PROT.EXEC | (readable ? PROT.READ : 0) | (writable ? PROT.WRITE : 0);
  return packStruct(CODE_MAPPING, { start, length: end - start, protection });
}

/** With the mappings that the patches are in. */
function patchTable(
  { patches, originalCode, mappings, bias }: PatchSetContents,
  origin: number,
): [Buffer, Set<Mapping>] {
  const table = Buffer.alloc(patches.addresses.length * PATCH.size);
  const view = new DataView(table.buffer, table.byteOffset);
  const holders = new Set<Mapping>();
  let heldUntil = -Infinity;
  const findHolder = (address: number): void => {
    const mapping = mappingAt(mappings, liveAddress(bias + BigInt(address)));
    if (!mapping?.executable) throw errors.codeChanged();
    holders.add(mapping);
    heldUntil = Number(mapping.end - bias);
  };
  for (let index = 0; index < patches.addresses.length; index++) {
    const { address, codeOffset, replacement, depends, shortJump = address } = linkPatch(patches, index, origin);
    const at = index * PATCH.size;
    view.setBigUint64(at + PATCH.address, bias + BigInt(address), true);
    view.setInt32(at + PATCH.to_short_jump, shortJump - address, true);
    table[at + PATCH.flags] = depends ? NATIVE.PATCH_DEPENDS : 0;
    table[at + PATCH.length] = replacement.length;
    for (let byte = 0; byte < replacement.length; byte++) {
      if (address + byte >= heldUntil) findHolder(address + byte);
      table[at + PATCH.original + byte] = originalCode[codeOffset + byte]!;
      table[at + PATCH.replacement + byte] = replacement[byte]!;
    }
  }
  return [table, holders];
}

/** `origin` is the start of the code, as an address in the module's file. */
function pointTable({ offsets, addresses, kinds }: Points, origin: number): Buffer {
  const table = Buffer.alloc(offsets.length * POINT.size);
  offsets.forEach((offset, index) => {
    table.writeUInt32LE(offset * POINT_KINDS + kinds[index]!, index * POINT.size + POINT.code);
    table.writeInt32LE(addresses[index]! - origin, index * POINT.size + POINT.program);
  });
  return table;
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
  const { code, patches, points, bias, semaphores, events } = contents;
  const { tracee } = runtime;
  const watched = events?.watched ?? [];
  const origin = Number(code.start - bias);
  const [patchRows, mappings] = patchTable(contents, origin);
  // Those whose rows are not whole words come last.
  const tables = {
    patches: patchRows,
    mappings: Buffer.concat(Array.from(mappings, packMapping)),
    semaphores: Buffer.concat(semaphores.map(packWord)),
    watches: packArray(WATCH, watched, ({ tracepoint, address, size }) => {
      return { cause: BigInt(tracepoint), address, length: BigInt(size) };
    }),
    points: pointTable(points, origin),
    entrances: Buffer.from(points.entrances.buffer, points.entrances.byteOffset, points.entrances.byteLength),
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
    patch_count: BigInt(patches.addresses.length),
    mapping_count: BigInt(mappings.size),
    point_count: BigInt(points.offsets.length),
    entrance_count: BigInt(points.entrances.length),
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
