// Turns one module's plan into trampolines and tables in the process's memory. Nothing leads to them yet.

import { type LiveAddress, PAGE_SIZE, roundUp } from "../../model/address.js";
import type { ModulePlan } from "../../model/plan.js";
import { liveAddressIn, type LoadedPlan, placementOf } from "../../model/relocation.js";
import { generateCode, type Loading } from "../../x86/index.js";
import { errors } from "../errors.js";
import { mapCallTables } from "./call-tables.js";
import { placesNear } from "./free-space.js";
import type { PatchSet } from "./installation.js";
import { loadTables } from "./patch-tables.js";
import type { Runtime } from "./runtime.js";
import type { WatchedMemory } from "./watchpoints.js";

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

export function loadPatchSet(runtime: Runtime, planned: ModulePlan, loading: Loading): PatchSet {
  const { plan } = loading;
  const module = plan.loaded.get(planned.module)!;
  const { tracee } = runtime;
  const callTables = mapCallTables(runtime, plan);
  const generated = generateCode(planned, loading);
  const size = roundUp(generated.size, PAGE_SIZE);
  const mappings = tracee.mappings();
  const places = placesNear(mappings, module.range, size);
  if (places.length === 0) throw errors.noRoomNear(module.name);
  const code = runtime.map("code", size, places);
  const { start } = code;
  const linked = generated.link(start);
  tracee.memory.write(start, linked.code);

  const watchesFatal = plan.probes.some(({ kind }) => kind === "signal");
  const tables = loadTables(runtime, {
    code,
    linked,
    mappings,
    bias: module.bias,
    semaphores: semaphoresOf(planned, plan),
    events:
      linked.signalProbe === undefined
        ? undefined
        : { signalProbe: linked.signalProbe, watched: watchedBy(plan), watchesFatal },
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
    removable: generated.removable,
  };
}
