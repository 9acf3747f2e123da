// Fits a plan to the addresses at which one process has its modules.

import { liveAddress, type LiveAddress } from "./address.js";
import { binary } from "./arithmetic.js";
import type { LoadedModule, ModuleAddress, Plan, PlannedProbe } from "./plan.js";
import { constant, type Term } from "./term.js";

/** These hold no term, and types run in circles. */
const WITHOUT_TERMS = new Set(["type", "types", "position", "limits", "patches"]);

/** Each probe has its own of these, so to remember their copies would only take time. */
const UNSHARED = new Set(["collection", "scope", "pc"]);

/** Its terms hold no `loadBias`. Processes that have one layout of memory can share it. */
export interface LoadedPlan extends Plan {
  /** All that the process had, by key, the program first. */
  readonly loaded: ReadonlyMap<string, LoadedModule>;
  /** As it was before it was relocated. */
  readonly original: Plan;
}

/** The same in two processes just where the same file is loaded at the same address. */
export const placementOf = ({ inode, buildId, bias }: LoadedModule): string => `${inode} ${buildId} ${bias}`;

export const layoutOf = (modules: readonly LoadedModule[]): string =>
  modules.map(({ key, bias }) => `${key} ${bias}`).join("\n");

export function liveAddressIn({ loaded }: LoadedPlan, { module, address }: ModuleAddress): LiveAddress {
  return liveAddress(loaded.get(module)!.bias + BigInt(address));
}

/** Copies plain data, with a constant for each `loadBias`. Parts that hold none are not copied, and shared parts stay so. */
export function relocate<T>(root: T, modules: readonly LoadedModule[]): T {
  const biases = new Map(modules.map(({ key, bias }) => [key, constant(bias)]));
  const copies = new Map<object, unknown>();

  const copyOf = (value: object): unknown => {
    if (value instanceof Map) {
      const entries = [...(value as Map<unknown, unknown>)];
      const moved = visit(entries) as typeof entries;
      return moved === entries ? value : new Map(moved);
    }
    if ((value as Term).op === "loadBias") return biases.get((value as Term & { op: "loadBias" }).module);
    let copy: Record<string, unknown> | undefined;
    for (const name in value) {
      const part = (value as Record<string, unknown>)[name];
      if (typeof part !== "object" || part === null || WITHOUT_TERMS.has(name)) continue;
      const moved = UNSHARED.has(name) ? copyOf(part) : visit(part);
      if (moved !== part)
        (copy ??= (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>)[name] = moved;
    }
    const term = copy as Term | undefined;
    return term?.op === "binary" && term.operator === "add" ? binary("add", term.left, term.right) : (copy ?? value);
  };

  const visit = (value: object): unknown => {
    if (ArrayBuffer.isView(value)) return value;
    let copy = copies.get(value);
    if (!copy) copies.set(value, (copy = copyOf(value)));
    return copy;
  };
  return visit(root as object) as T;
}

export function loadPlan(plan: Plan, modules: readonly LoadedModule[]): LoadedPlan {
  return { ...relocate(plan, modules), loaded: new Map(modules.map((module) => [module.key, module])), original: plan };
}

/** Zero for a probe whose hits may be anywhere. A watch has the address of what it watches. */
export function addressOfProbe(plan: LoadedPlan, probe: PlannedProbe): LiveAddress {
  return probe.extras?.hasVaryingPc && !probe.extras.watchedSize ? liveAddress(0) : liveAddressIn(plan, probe);
}
