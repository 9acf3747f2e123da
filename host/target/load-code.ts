// Turns one module's plan into trampolines and tables in the process's memory. Nothing leads to them yet.

import { type LiveAddress, PAGE_SIZE, roundUp, toLive } from "../model/address.js";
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
import type { Runtime } from "./runtime.js";
import type { ModulePlan } from "./site-planner.js";

export interface Loading {
  readonly runtime: Runtime;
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

export function loadPart(plan: ModulePlan, loading: Loading): Part {
  const { module } = plan;
  const { runtime, blueprint, surroundings } = loading;
  const { tracee } = runtime;
  const callTables = mapCallTables(runtime, blueprint);
  const hooks = hooksOf(plan, loading);
  const liftable = surroundings.paceOf && findLiftable(plan, hooks);
  const trampolines = new Trampolines(plan.code, module.bias, plan.plan, hooks);
  const eventProbes = plan === blueprint.modules[0] ? eventProbesOf(plan, loading) : [];
  const rover = eventProbes[0] && trampolines.append((code) => emitRover(code, surroundings, "cause", eventProbes));

  const size = roundUp(trampolines.size, PAGE_SIZE);
  const places = placesNear(tracee.mappings(), module.range, size);
  if (places.length === 0) throw errors.noRoomNear(module.name);
  const code = runtime.map("code", size, places);
  const { start } = code;
  const linked = trampolines.link(start);
  tracee.memory.write(start, linked.code);

  const { probes } = blueprint;
  const watchesFatal = probes.some(({ site }) => site.kind === "signal");
  const tables = loadTables(runtime, {
    code,
    linked,
    bias: module.bias,
    semaphores: semaphoresOf(plan, loading),
    events: rover && { rover: addressOf(rover, start), watched: watchedBy(probes), watchesFatal },
  });
  const { movesIn, exits } = linked;
  return { moduleKey: keyOf(module), code, ...tables, callTables, movesIn, exits, aimedExits: new Set(), liftable };
}
