// Turns one module's plan into trampolines and tables in the process's memory. Nothing leads to them yet.

import { NATIVE, PART, PATCH, ROUTE } from "../generated/layout.js";
import { advance, type LiveAddress, PAGE_SIZE, roundUp, toLive } from "../model/address.js";
import { WORD } from "../model/record-layout.js";
import { PROT } from "../system/libc.js";
import type { Mapping } from "../system/maps.js";
import type { Surroundings } from "../x86/hit-frame.js";
import { type LinkedTrampolines, type Patch, Trampolines } from "../x86/trampolines.js";
import { placesNear } from "./address-space.js";
import type { Blueprint } from "./blueprint.js";
import { mapCallTables } from "./call-tables.js";
import type { EntrySlots } from "./entry-slots.js";
import { errors } from "./errors.js";
import type { Part } from "./installation.js";
import { keyOf } from "./libraries.js";
import { hooksOf } from "./module-hooks.js";
import { mappingAt } from "./ptrace/signal-frames.js";
import type { Resident } from "./resident.js";
import type { ModulePlan } from "./site-planner.js";
import { packStruct, packWord } from "./struct.js";

export interface Loading {
  readonly resident: Resident;
  readonly blueprint: Blueprint;
  /** The number of the blueprint's first probe. */
  readonly firstProbe: number;
  readonly surroundings: Surroundings;
  readonly slots: EntrySlots;
}

const RESUMABLE = 1n << BigInt(NATIVE.RESUMABLE_BIT);

function semaphoresOf({ module }: ModulePlan, { blueprint }: Loading): LiveAddress[] {
  const addresses = blueprint.probes.flatMap(({ site }) =>
    site.module === module && site.semaphore ? [site.semaphore] : [],
  );
  return Array.from(new Set(addresses), (address) => toLive(address, module.bias));
}

function journalEntry({ address, original, replacement, leans }: Patch, mappings: readonly Mapping[]): Buffer {
  const first = mappingAt(mappings, address);
  const last = mappingAt(mappings, advance(address, replacement.length - 1));
  if (!first?.executable || !last?.executable) throw errors.codeChanged();
  return packStruct(PATCH, {
    address,
    mapping_start: first.start,
    mapping_size: last.end - first.start,
    protection: Uint8Array.of(PROT.EXEC | (first.readable ? PROT.READ : 0) | (first.writable ? PROT.WRITE : 0)),
    flags: Uint8Array.of(leans ? NATIVE.PATCH_LEANS : 0),
    length: Uint8Array.of(replacement.length),
    original,
    replacement,
  });
}

function routeTable(routes: { from: bigint; to: bigint }[]): Buffer {
  return Buffer.concat(routes.sort((a, b) => Number(a.from - b.from)).map((route) => packStruct(ROUTE, route)));
}

async function loadTables(
  resident: Resident,
  linked: LinkedTrampolines,
  isGo: boolean,
  semaphores: readonly LiveAddress[],
): Promise<Part["tables"]> {
  const { tracee } = resident.runtime;
  const mappings = tracee.mappings();
  const patches = linked.patches.toSorted((a, b) => Number(a.address - b.address));
  const journal = Buffer.concat(patches.map((patch) => journalEntry(patch, mappings)));
  const traps = routeTable(Array.from(linked.traps, ([from, to]) => ({ from, to })));
  // Go answers a fault with a panic, and never comes back to the instruction.
  const faults = routeTable(
    linked.faults.map(({ from, to, isFirst }) => ({ from, to: isFirst || isGo ? to | RESUMABLE : to })),
  );

  const routesEnd = PART.size + journal.length + traps.length + faults.length;
  const size = roundUp(routesEnd + semaphores.length * WORD, PAGE_SIZE);
  const start = await resident.map("data", size);
  const part = packStruct(PART, {
    journal: advance(start, PART.size),
    journal_length: BigInt(patches.length),
    traps: advance(start, PART.size + journal.length),
    trap_count: BigInt(linked.traps.size),
    faults: advance(start, PART.size + journal.length + traps.length),
    fault_count: BigInt(linked.faults.length),
    semaphores: advance(start, routesEnd),
    semaphore_count: BigInt(semaphores.length),
  });
  tracee.memory.write(start, Buffer.concat([part, journal, traps, faults, ...semaphores.map(packWord)]));
  return { start, end: advance(start, size) };
}

export async function loadPart(plan: ModulePlan, loading: Loading): Promise<Part> {
  const { module } = plan;
  const { resident } = loading;
  const { tracee } = resident.runtime;
  const callTables = await mapCallTables(resident, loading.blueprint);
  const trampolines = new Trampolines(plan.code, module.bias, plan.plan, hooksOf(plan, loading));
  const size = roundUp(trampolines.size, PAGE_SIZE);
  const places = placesNear(tracee.mappings(), module.range, size);
  if (places.length === 0) throw errors.noRoomNear(module.name);
  const start = await resident.map("code", size, places);
  const linked = trampolines.link(start);
  tracee.memory.write(start, linked.code);
  const tables = await loadTables(resident, linked, module.isGo, semaphoresOf(plan, loading));
  const { traps, movesIn, movesOut, exits } = linked;
  return {
    moduleKey: keyOf(module),
    code: { start, end: advance(start, size) },
    tables,
    callTables,
    traps,
    movesIn,
    movesOut,
    exits,
  };
}
