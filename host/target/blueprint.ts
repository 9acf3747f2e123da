// Works out everything that a run will do to a process, without touching it, so that bad input costs the process nothing.

import type { Module } from "../debuginfo/module.js";
import type { Program } from "../debuginfo/program.js";
import type { Site } from "../debuginfo/site.js";
import type { TracepointSpec } from "../language/tracepoint.js";
import { toLive } from "../model/address.js";
import { TracepinError } from "../model/error.js";
import type { ProbeDescription } from "../model/frame.js";
import type { SiteKind } from "../model/location.js";
import { cached } from "../model/memo.js";
import type { Method, Outcome } from "../x86/plan.js";
import { type Draft, draftProbes, isSignalled, nameOf } from "./drafts.js";
import { errors } from "./errors.js";
import type { Settings } from "./options.js";
import { choosePatching, type GuardLevel } from "./patching.js";
import { type ModulePlan, type Placed, SitePlanner } from "./site-planner.js";
import type { Tripwires } from "./tripwires.js";
import { DEBUG_REGISTERS, registersFor, type WatchedMemory } from "./watchpoints.js";

export type { GuardLevel };

export interface PlannedProbe extends Draft {
  /** Absent where its hits come as signals. */
  readonly placed?: Placed;
  /** Of a return. */
  readonly openingPlaced?: Placed | undefined;
}

export interface Blueprint {
  readonly program: Program;
  readonly probes: readonly PlannedProbe[];
  readonly modules: readonly ModulePlan[];
  readonly tripwires: readonly Tripwires[];
  readonly guard: GuardLevel;
  readonly warnings: readonly string[];
}

export interface BlueprintRequest {
  readonly program: Program;
  readonly specs: readonly TracepointSpec[];
  readonly settings: Settings;
  /** None of the code has run yet. */
  readonly isStarting: boolean;
  /** The run is under way, so a tracepoint that does not fit is a warning, and one that matches nothing is not even that. */
  readonly isLate: boolean;
  /** The guard that the process has already. */
  readonly leastGuard?: GuardLevel;
  /** Only these, which a process that has its guard already has just loaded. */
  readonly libraries?: { readonly modules: readonly Module[]; readonly guard: GuardLevel };
}

const SIGNALLED_BY: Partial<Record<SiteKind, string>> = {
  watch: "a hardware watchpoint",
  signal: "a handler for each fatal signal",
  step: "the processor's trap flag",
};

export function watchedBy(drafts: readonly Draft[]): WatchedMemory[] {
  return drafts.flatMap(({ tracepoint, site: { address, module, watchedSize: size } }) =>
    size ? [{ tracepoint, address: toLive(address, module.bias), size }] : [],
  );
}

const images = new WeakMap<Module, ProbeDescription["image"]>();

/** `tracepoint` is its number in the trace. */
export function describeProbe(
  { site, collection, placed }: PlannedProbe,
  tracepoint: number,
  space: number,
): ProbeDescription {
  const { module, position } = site;
  const { method, reason } = placed ?? { method: "trap", reason: SIGNALLED_BY[site.kind]! };
  const address = toLive(site.address, module.bias);
  const image = cached(images, module, () => ({ path: module.path, bias: module.bias, buildId: module.buildId }));
  return {
    tracepoint,
    space,
    address,
    kind: site.kind,
    module: module.name,
    image,
    position,
    method,
    reason,
    collection,
  };
}

function refusalOf(site: Site, outcome: Outcome, method: Method, unguarded: string | undefined): TracepinError {
  if (outcome.kind === "refused" && method === "jump") return errors.noJump(nameOf(site), outcome.reason);
  if (outcome.kind === "refused" && unguarded) return errors.unguardedTrap(nameOf(site), unguarded);
  return errors.noInstruction(nameOf(site), outcome.reason);
}

/** A site that cannot be patched is left out with a warning, unless it is its tracepoint's only one. */
export function makeBlueprint(request: BlueprintRequest): Blueprint {
  const { program, specs, settings, isLate } = request;
  const planner = new SitePlanner(request.isStarting);
  const warnings: string[] = [];
  const drafts = specs.flatMap((spec, index) => {
    try {
      return draftProbes(spec, index + 1, planner, request, (warning) => warnings.push(warning));
    } catch (error) {
      if (!isLate || !(error instanceof TracepinError)) throw error;
      warnings.push(
        `tracepoint ${index + 1} is left out of ${(request.libraries ?? program).modules[0]!.name}: ${error.message}`,
      );
      return [];
    }
  });
  const { length: registers } = registersFor(watchedBy(drafts));
  if (registers > DEBUG_REGISTERS) throw errors.tooManyWatches(registers, DEBUG_REGISTERS);
  const patching = choosePatching(request, planner, drafts);
  const { plan, guard, unguarded, warning } = patching;
  if (warning) warnings.push(warning);
  if (unguarded && settings.method === "trap" && drafts[0])
    throw errors.unguardedTrap(nameOf(drafts[0].site), unguarded);

  if (plan.unrelayed[0])
    warnings.push(`returns by way of a tail call are missed at ${plan.unrelayed[0]}, which cannot be patched`);

  const ifRefused = (site?: Site): Site | undefined =>
    site && !isSignalled(site) && plan.outcomeOf(site).kind !== "placed" ? site : undefined;
  const unplaced = ({ site, after }: Draft): Site | undefined =>
    ifRefused(site) ?? ifRefused(site.opening) ?? ifRefused(after);
  const served = new Set(drafts.filter((draft) => !unplaced(draft)).map((draft) => draft.tracepoint));
  const probes = drafts.flatMap((draft): PlannedProbe | [] => {
    const { spec, tracepoint, site, after, program, collection, opening } = draft;
    const refused = unplaced(draft);
    if (isSignalled(site)) return refused ? [] : draft;
    if (!refused) {
      const placed = plan.outcomeOf(site) as Placed;
      const openingPlaced = site.opening && (plan.outcomeOf(site.opening) as Placed);
      return { spec, tracepoint, site, after, program, collection, opening, placed, openingPlaced };
    }
    const refusal = refusalOf(refused, plan.outcomeOf(refused), settings.method, unguarded);
    if (!isLate && (settings.method === "jump" || !served.has(draft.tracepoint))) throw refusal;
    warnings.push(`${refusal.message}; that site is left out`);
    return [];
  });
  const tripwires = settings.wiring?.plan(request, patching) ?? [];
  return { program, probes, modules: plan.modules, tripwires, guard, warnings };
}
