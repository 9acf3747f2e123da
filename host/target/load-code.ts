// Turns one module's plan into trampolines and tables in the process's memory. Nothing leads to them yet.

import { type LiveAddress, PAGE_SIZE, roundUp } from "../model/address.js";
import type { ModulePlan, PlannedPatch } from "../model/plan.js";
import { liveAddressIn, type LoadedPlan, placementOf } from "../model/relocation.js";
import { firstIndexWhere } from "../model/search.js";
import { addressOf } from "../x86/assembler.js";
import type { Surroundings } from "../x86/hit-frame.js";
import { emitRover } from "../x86/rovers.js";
import { Trampolines } from "../x86/trampolines.js";
import { placesNear } from "./address-space.js";
import { mapCallTables } from "./call-tables.js";
import type { EntrySlots } from "./entry-slots.js";
import { errors } from "./errors.js";
import type { Part } from "./installation.js";
import { ModuleHooks, type ProbeHook } from "./module-hooks.js";
import { loadTables } from "./part-tables.js";
import type { Runtime } from "./runtime.js";
import type { WatchedMemory } from "./watchpoints.js";

export interface Loading {
  readonly runtime: Runtime;
  readonly plan: LoadedPlan;
  /** The number of the plan's first probe. */
  readonly firstProbe: number;
  readonly surroundings: Surroundings;
  readonly slots: EntrySlots;
}

function semaphoresOf({ module }: ModulePlan, plan: LoadedPlan): LiveAddress[] {
  const addresses = plan.probes.flatMap((probe) => (probe.module === module && probe.extras?.semaphore) || []);
  return Array.from(new Set(addresses), (address) => liveAddressIn(plan, { module, address }));
}

function watchedBy(plan: LoadedPlan): WatchedMemory[] {
  return plan.probes.flatMap((probe) => {
    const size = probe.extras?.watchedSize;
    return size ? [{ tracepoint: probe.tracepoint, address: liveAddressIn(plan, probe), size }] : [];
  });
}

/** The probes that can be taken out by undoing their patches alone, with no new plan. */
function findLiftable(
  { module, patches }: ModulePlan,
  plan: LoadedPlan,
  hooks: readonly ProbeHook[],
): Part["liftable"] {
  const startOf = ({ instructions }: PlannedPatch): number => instructions[0]!.address;
  const patchOf = ({ address }: ProbeHook): PlannedPatch =>
    patches[firstIndexWhere(patches, (it) => startOf(it) > address) - 1]!;
  const pinned = new Set(hooks.filter(({ plainHits }) => !plainHits).map(patchOf));
  const liftable = new Map<number, LiveAddress>();
  for (const hook of hooks) {
    const patch = patchOf(hook);
    if (patch.isShared || pinned.has(patch)) continue;
    for (const number of hook.plainHits!)
      liftable.set(number, liveAddressIn(plan, { module, address: startOf(patch) }));
  }
  return liftable;
}

export function loadPart(planned: ModulePlan, loading: Loading): Part {
  const { runtime, plan, surroundings } = loading;
  const module = plan.loaded.get(planned.module)!;
  const { tracee } = runtime;
  const callTables = mapCallTables(runtime, plan);
  const sorter = new ModuleHooks(planned, loading);
  const hooks = sorter.all();
  const liftable = surroundings.paceOf && findLiftable(planned, plan, hooks);
  const trampolines = new Trampolines(planned, module.bias, hooks);
  const eventProbes = planned === plan.modules[0] ? sorter.eventProbes() : [];
  const rover = eventProbes[0] && trampolines.append((code) => emitRover(code, surroundings, "cause", eventProbes));

  const size = roundUp(trampolines.size, PAGE_SIZE);
  const mappings = tracee.mappings();
  const places = placesNear(mappings, module.range, size);
  if (places.length === 0) throw errors.noRoomNear(module.name);
  const code = runtime.map("code", size, places);
  const { start } = code;
  const linked = trampolines.link(start);
  tracee.memory.write(start, linked.code);

  const watchesFatal = plan.probes.some(({ kind }) => kind === "signal");
  const tables = loadTables(runtime, {
    code,
    linked,
    mappings,
    bias: module.bias,
    semaphores: semaphoresOf(planned, plan),
    events: rover && { rover: addressOf(rover, start), watched: watchedBy(plan), watchesFatal },
  });
  const { movesIn, exits } = linked;
  return {
    moduleKey: placementOf(module),
    code,
    ...tables,
    callTables,
    movesIn,
    exits,
    aimedExits: new Set(),
    liftable,
  };
}
