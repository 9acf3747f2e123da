// Turns one module's plan into trampolines and tables in the process's memory. Nothing leads to them yet.

import { liveAddress, type LiveAddress, PAGE_SIZE, type Range, roundUp } from "../../model/address.js";
import type { ModulePlan } from "../../model/plan.js";
import { liveAddressIn, type LoadedPlan, placementOf } from "../../model/relocation.js";
import type { Mapping } from "../../system/maps.js";
import { progress } from "../../system/progress.js";
import { generateCode, type Loading } from "../../x86/index.js";
import { errors } from "../errors.js";
import { mapCallTables } from "./call-tables.js";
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
  progress(`generating code for ${module.name}`);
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

/** A 32-bit displacement reaches 2 GB. This leaves a margin, and is a whole number of pages. */
const REACH = (1n << 31n) - (1n << 20n);
/** Below this, a null pointer with an offset must go on faulting. */
const LOWEST = 1n << 20n;
const MOST_PLACES = 8;

const min = (a: bigint, b: bigint): bigint => (a < b ? a : b);

/**
 * Free places for `size` bytes from which all of `module` is in reach, nearest first. Each is as high in its gap as it
 * can be, since the heap grows up into a gap. None is under the stack, which grows down.
 */
function placesNear(mappings: readonly Mapping[], module: Range<LiveAddress>, size: number): LiveAddress[] {
  const ceiling = mappings.find(({ end }) => end > module.start)!.start + REACH;
  const distance = (place: bigint): number => Math.abs(Number(place - module.start));
  return mappings
    .flatMap((above, index) => {
      const place = min(above.start, ceiling) - BigInt(size);
      const fits = place >= (mappings[index - 1]?.end ?? LOWEST) && place >= module.end - REACH;
      const isGrownInto = above.path === "[stack]" && above.start <= ceiling + REACH;
      return fits && !isGrownInto ? [liveAddress(place)] : [];
    })
    .sort((a, b) => distance(a) - distance(b))
    .slice(0, MOST_PLACES);
}
