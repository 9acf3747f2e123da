// Which probes can be taken out by undoing their patches alone, with no new plan.

import { fileAddress, type LiveAddress, toLive } from "../model/address.js";
import { instructionsOf, type Region, startOf } from "../x86/regions.js";
import type { Hook } from "../x86/trampolines.js";
import type { ModulePlan } from "./site-planner.js";

/** By the number of each probe, the address of its patch. */
export type Liftable = ReadonlyMap<number, LiveAddress>;

export interface ProbeHook extends Hook {
  /** The numbers of its probes, where it does nothing that anything else counts on. */
  readonly plainHits?: readonly number[] | undefined;
}

export function findLiftable({ module, plan }: ModulePlan, hooks: readonly ProbeHook[]): Liftable {
  const pinned = new Set(hooks.flatMap(({ region, plainHits }) => (plainHits ? [] : [region])));
  // Other patches go through its islands, and a loop that was let go would be counted as a call.
  const isNeeded = (region: Region): boolean =>
    pinned.has(region) || region.islands > 0 || instructionsOf(region).some((it) => plan.loops.has(it));
  const liftable = new Map<number, LiveAddress>();
  for (const { region, plainHits = [] } of hooks) {
    if (isNeeded(region)) continue;
    for (const number of plainHits) liftable.set(number, toLive(fileAddress(startOf(region)), module.bias));
  }
  return liftable;
}
