// Puts one module's trampolines and tables into the process's memory. Nothing leads to them yet.

import { isDeepStrictEqual } from "node:util";
import { advance, liveAddress, type LiveAddress, PAGE_SIZE, type Range, roundUp } from "../../model/address.js";
import type { ModulePlan } from "../../model/plan.js";
import { liveAddressIn, type LoadedPlan, placementOf } from "../../model/relocation.js";
import type { Mapping } from "../../system/maps.js";
import { type GeneratedCode, linkCode } from "../../x86/index.js";
import { errors } from "../errors.js";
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

type Routes = Pick<GeneratedCode, "points" | "exits">;
const lastRoutes = new WeakMap<ModulePlan, Routes>();

/** They are kept until the run ends, and are mostly the same at each exec of one program. */
function sharedRoutes(planned: ModulePlan, routes: Routes): Routes {
  if (!isDeepStrictEqual(lastRoutes.get(planned), routes)) lastRoutes.set(planned, routes);
  return lastRoutes.get(planned)!;
}

export function loadPatchSet(
  runtime: Runtime,
  plan: LoadedPlan,
  planned: ModulePlan,
  generated: GeneratedCode,
): Omit<PatchSet, "callTables"> {
  const module = plan.loaded.get(planned.module)!;
  const { tracee } = runtime;
  const { points, exits, signalProbe, removable } = generated;
  const size = roundUp(generated.bytes.length, PAGE_SIZE);
  const mappings = tracee.mappings();
  const places = placesNear(mappings, module.range, size);
  if (places.length === 0) throw errors.noRoomNear(module.name);
  const code = runtime.map("code", size, places);
  const { bias } = module;
  const origin = Number(code.start - bias);
  tracee.memory.write(code.start, linkCode(generated, origin));

  const watchesFatal = plan.probes.some(({ kind }) => kind === "signal");
  const tables = loadTables(runtime, {
    ...{ code, points, mappings, bias },
    patches: generated.patches,
    originalCode: planned.originalCode,
    semaphores: semaphoresOf(planned, plan),
    events:
      signalProbe === undefined
        ? undefined
        : { signalProbe: advance(code.start, signalProbe), watched: watchedBy(plan), watchesFatal },
  });
  return {
    moduleKey: placementOf(module),
    code,
    ...tables,
    routes: { ...sharedRoutes(plan.original.modules[plan.modules.indexOf(planned)]!, { points, exits }), bias },
    aimedExits: new Set(),
    removable: removable && new Map(Array.from(removable, ([probe, at]) => [probe, liveAddress(bias + BigInt(at))])),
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
