// Writes the runtime's `struct part`, and the tables that it leads to.

import { NATIVE, PART, PATCH, ROUTE, WATCH } from "../generated/layout.js";
import { advance, liveAddress, type LiveAddress, PAGE_SIZE, type Range, roundUp } from "../model/address.js";
import { PROT } from "../system/libc.js";
import type { Mapping } from "../system/maps.js";
import type { ProcessMemory } from "../system/process-memory.js";
import type { LinkedTrampolines, Patch } from "../x86/trampolines.js";
import { errors } from "./errors.js";
import type { Part } from "./installation.js";
import { mappingAt } from "./ptrace/signal-frames.js";
import type { Resident } from "./resident.js";
import { packArray, packStruct, packWord } from "./struct.js";
import type { WatchedMemory } from "./watchpoints.js";

export interface PartContents {
  readonly code: Range<LiveAddress>;
  readonly linked: LinkedTrampolines;
  readonly isGo: boolean;
  readonly semaphores: readonly LiveAddress[];
  /** Some hits come as signals, which must be told where in the program they are. */
  readonly needsOrigins: boolean;
  readonly events:
    | { readonly rover: LiveAddress; readonly watched: readonly WatchedMemory[]; readonly watchesFatal: boolean }
    | undefined;
}

export const RESUMABLE = 1n << BigInt(NATIVE.RESUMABLE_BIT);
/** Where a part has the number of each one's entries, and the size of an entry. */
const READ_BACK = {
  journal: { count: PART.journal_length, size: PATCH.size },
  faults: { count: PART.fault_count, size: ROUTE.size },
};

const ascending = (a: bigint, b: bigint): number => (a < b ? -1 : Number(a > b));

function journalOf(patches: readonly Patch[], mappings: readonly Mapping[]): Buffer {
  const sorted = patches.toSorted((a, b) => ascending(a.address, b.address));
  return packArray(PATCH, sorted, ({ address, original, replacement, leans }) => {
    const first = mappingAt(mappings, address);
    const last = mappingAt(mappings, advance(address, replacement.length - 1));
    if (!first?.executable || !last?.executable) throw errors.codeChanged();
    return {
      address,
      mapping_start: first.start,
      mapping_size: last.end - first.start,
      protection: Uint8Array.of(PROT.EXEC | (first.readable ? PROT.READ : 0) | (first.writable ? PROT.WRITE : 0)),
      flags: Uint8Array.of(leans ? NATIVE.PATCH_LEANS : 0),
      length: Uint8Array.of(replacement.length),
      original,
      replacement,
    };
  });
}

/** One of a part's tables, as the process has it now. */
export function readTable(
  memory: ProcessMemory,
  { tables }: Part,
  name: keyof typeof READ_BACK,
): [start: LiveAddress, entries: Buffer] {
  const { count, size } = READ_BACK[name];
  const part = memory.read(tables.start, PART.size);
  const start = liveAddress(part.readBigUInt64LE(PART[name]));
  return [start, memory.read(start, Number(part.readBigUInt64LE(count)) * size)];
}

export function markWithdrawn(memory: ProcessMemory, part: Part, patches: ReadonlySet<LiveAddress>): void {
  const [start, journal] = readTable(memory, part, "journal");
  for (let at = 0; at < journal.length; at += PATCH.size) {
    if (!patches.has(liveAddress(journal.readBigUInt64LE(at + PATCH.address)))) continue;
    memory.write(advance(start, at + PATCH.flags), Uint8Array.of(journal[at + PATCH.flags]! | NATIVE.PATCH_WITHDRAWN));
  }
}

function routeTable(routes: { from: bigint; to: bigint }[]): Buffer {
  routes.sort((a, b) => ascending(a.from, b.from));
  return packArray(ROUTE, routes, (route) => route);
}

export async function loadTables(
  resident: Resident,
  contents: PartContents,
): Promise<Pick<Part, "tables" | "watches">> {
  const { code, linked, isGo, semaphores, needsOrigins, events } = contents;
  const { tracee } = resident.runtime;
  const mappings = tracee.mappings();
  const watched = events?.watched ?? [];
  const tables = {
    journal: journalOf(linked.patches, mappings),
    traps: routeTable(Array.from(linked.traps, ([from, to]) => ({ from, to }))),
    // Go answers a fault with a panic, and never comes back to the instruction.
    faults: routeTable(
      linked.faults.map(({ from, to, isFirst }) => ({ from, to: isFirst || isGo ? to | RESUMABLE : to })),
    ),
    origins: routeTable(needsOrigins ? linked.origins() : []),
    semaphores: Buffer.concat(semaphores.map(packWord)),
    watches: packArray(WATCH, watched, ({ tracepoint, address, size }) => {
      return { cause: BigInt(tracepoint), address, length: BigInt(size) };
    }),
  };

  const bytes = Buffer.concat(Object.values(tables));
  const size = roundUp(PART.size + bytes.length, PAGE_SIZE);
  const start = await resident.map("data", size);
  const places = {} as Record<keyof typeof tables, LiveAddress>;
  let next = advance(start, PART.size);
  for (const [name, table] of Object.entries(tables)) {
    places[name as keyof typeof tables] = next;
    next = advance(next, table.length);
  }
  const part = packStruct(PART, {
    ...places,
    journal_length: BigInt(linked.patches.length),
    trap_count: BigInt(tables.traps.length / ROUTE.size),
    fault_count: BigInt(tables.faults.length / ROUTE.size),
    origin_count: BigInt(tables.origins.length / ROUTE.size),
    semaphore_count: BigInt(semaphores.length),
    watch_count: BigInt(watched.length),
    code_start: code.start,
    code_end: code.end,
    rover: events?.rover ?? 0n,
    watches_fatal: BigInt(events?.watchesFatal ?? false),
  });
  tracee.memory.write(start, Buffer.concat([part, bytes]));
  const watches = watched.map((it, index) => ({ ...it, record: advance(places.watches, index * WATCH.size) }));
  return { tables: { start, end: advance(start, size) }, watches };
}
