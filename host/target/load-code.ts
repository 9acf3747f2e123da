// Turns one module's plan into trampolines and tables in the process's memory. Nothing leads to them yet.

import { advance, type LiveAddress, PAGE_SIZE, roundUp, toLive } from "../model/address.js";
import { addressOf } from "../x86/assembler.js";
import type { Surroundings } from "../x86/hit-frame.js";
import { emitRover } from "../x86/rovers.js";
import { Trampolines } from "../x86/trampolines.js";
import { placesNear } from "./address-space.js";
import { type Blueprint, watchedBy } from "./blueprint.js";
import { mapCallTables } from "./call-tables.js";
import type { EntrySlots } from "./entry-slots.js";
import { errors } from "./errors.js";
import type { Part } from "./installation.js";
import { keyOf } from "./libraries.js";
import { findLiftable } from "./liftable.js";
import { eventProbesOf, hooksOf } from "./module-hooks.js";
import { loadTables } from "./part-tables.js";
import type { Resident } from "./resident.js";
import type { ModulePlan } from "./site-planner.js";

export interface Loading {
  readonly resident: Resident;
  readonly blueprint: Blueprint;
  /** The number of the blueprint's first probe. */
  readonly firstProbe: number;
  readonly surroundings: Surroundings;
  readonly slots: EntrySlots;
}

function semaphoresOf({ module }: ModulePlan, { blueprint }: Loading): LiveAddress[] {
  const addresses = blueprint.probes.flatMap(({ site }) =>
    site.module === module && site.semaphore ? [site.semaphore] : [],
  );
  return Array.from(new Set(addresses), (address) => toLive(address, module.bias));
}

export async function loadPart(plan: ModulePlan, loading: Loading): Promise<Part> {
  const { module } = plan;
  const { resident, blueprint, surroundings } = loading;
  const { tracee } = resident.runtime;
  const callTables = await mapCallTables(resident, blueprint);
  const hooks = hooksOf(plan, loading);
  const liftable = surroundings.paceOf && findLiftable(plan, hooks);
  const trampolines = new Trampolines(plan.code, module.bias, plan.plan, hooks);
  const eventProbes = plan === blueprint.modules[0] ? eventProbesOf(plan, loading) : [];
  const rover = eventProbes[0] && trampolines.append((code) => emitRover(code, surroundings, "cause", eventProbes));

  const size = roundUp(trampolines.size, PAGE_SIZE);
  const places = placesNear(tracee.mappings(), module.range, size);
  if (places.length === 0) throw errors.noRoomNear(module.name);
  const start = await resident.map("code", size, places);
  const code = { start, end: advance(start, size) };
  const linked = trampolines.link(start);
  tracee.memory.write(start, linked.code);

  const { probes } = blueprint;
  const watchesFatal = probes.some(({ site }) => site.kind === "signal");
  const tables = await loadTables(resident, {
    code,
    linked,
    isGo: module.isGo,
    semaphores: semaphoresOf(plan, loading),
    needsOrigins: probes.some(({ placed }) => !placed),
    events: rover && { rover: addressOf(rover, start), watched: watchedBy(probes), watchesFatal },
  });
  const { traps, movesIn, movesOut, exits } = linked;
  return { moduleKey: keyOf(module), code, ...tables, callTables, traps, movesIn, movesOut, exits, liftable };
}
