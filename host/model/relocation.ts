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
  /** The modules whose `loadBias` was in its terms, as far as those have been read. */
  readonly mentioned: ReadonlySet<string>;
}

/** The same in two processes just where the same file is loaded at the same address. */
export const placementOf = ({ inode, buildId, bias }: LoadedModule): string => `${inode} ${buildId} ${bias}`;

export const layoutOf = (modules: readonly LoadedModule[]): string =>
  modules.map(({ key, bias }) => `${key} ${bias}`).join("\n");

export function liveAddressIn({ loaded }: LoadedPlan, { module, address }: ModuleAddress): LiveAddress {
  return liveAddress(loaded.get(module)!.bias + BigInt(address));
}

/** Gives a term whose operands have been relocated as it is to be, and any other object as it is. */
export type Relocator = (part: object) => object;

/** It adds to `mentioned` the modules that it meets. */
export function relocatorOf(modules: readonly LoadedModule[], mentioned?: Set<string>): Relocator {
  const biases = new Map(modules.map(({ key, bias }) => [key, constant(bias)]));
  return (part) => {
    const term = part as Term;
    if (term.op === "loadBias") return (mentioned?.add(term.module), biases.get(term.module)!);
    return term.op === "binary" && term.operator === "add" ? binary("add", term.left, term.right) : part;
  };
}

/** Copies plain data, with a constant for each `loadBias`. Parts that hold none are not copied, and shared parts stay so. */
export function relocate<T>(root: T, modules: readonly LoadedModule[], relocated = relocatorOf(modules)): T {
  /** Null for a part that is being copied. */
  const copies = new Map<object, object | null>();

  const copyOf = (value: object): object => {
    if (value instanceof Map) {
      const entries = [...(value as Map<unknown, unknown>)];
      const moved = visit(entries) as typeof entries;
      return moved === entries ? value : new Map(moved);
    }
    if ((value as Term).op === "loadBias") return relocated(value);
    let copy: Record<string, unknown> | undefined;
    for (const name in value) {
      if (WITHOUT_TERMS.has(name)) continue;
      const part = (value as Record<string, unknown>)[name];
      if (typeof part !== "object" || part === null) continue;
      const moved = UNSHARED.has(name) ? copyOf(part) : visit(part);
      if (moved !== part)
        (copy ??= (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>)[name] = moved;
    }
    return copy ? relocated(copy) : value;
  };

  const visit = (value: object): object => {
    if (ArrayBuffer.isView(value)) return value;
    let copy = copies.get(value);
    // A part that leads back to itself gets its copy now, and that is filled in below.
    if (copy === null) copies.set(value, (copy = value instanceof Map ? new Map() : Array.isArray(value) ? [] : {}));
    if (copy) return copy;
    copies.set(value, null);
    copy = copyOf(value);
    const early = copies.get(value);
    if (early instanceof Map) for (const [key, item] of copy as Map<unknown, unknown>) early.set(key, item);
    else if (early) Object.assign(early, copy);
    copies.set(value, early ?? copy);
    return early ?? copy;
  };
  return visit(root as object) as T;
}

/** `relocatedBy` is for one who has a quicker way than `relocate`. */
export function loadPlan(
  plan: Plan,
  modules: readonly LoadedModule[],
  relocatedBy = (relocator: Relocator): Plan => relocate(plan, modules, relocator),
): LoadedPlan {
  const [loaded, mentioned] = [new Map(modules.map((module) => [module.key, module])), new Set<string>()];
  return { ...relocatedBy(relocatorOf(modules, mentioned)), loaded, original: plan, mentioned };
}

/** Zero for a probe whose hits may be anywhere. A watch has the address of what it watches. */
export function addressOfProbe(plan: LoadedPlan, probe: PlannedProbe): LiveAddress {
  return probe.extras?.hasVaryingPc && !probe.extras.watchedSize ? liveAddress(0) : liveAddressIn(plan, probe);
}
