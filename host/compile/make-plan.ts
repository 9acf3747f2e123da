// Works out everything that a run will do to a process, without touching it, so that bad input costs the process nothing.

import { showsCodePointers } from "../model/code-pointers.js";
import { holdsCodeAddresses } from "../model/collection.js";
import { TracepinError } from "../model/error.js";
import type { SiteKind } from "../model/location.js";
import { cached } from "../model/memo.js";
import type {
  GuardLevel,
  OneShotBreakpoints,
  Plan,
  PlannedEntryProbe,
  PlannedProbe,
  ProbeExtras,
} from "../model/plan.js";
import type { ProbeProgram } from "../model/probe.js";
import type { ObjectFile } from "../symbols/object-file.js";
import type { Program } from "../symbols/program.js";
import { MANY_SITES, type Site } from "../symbols/site.js";
import { collectBetweenPhases } from "../system/v8-flags.js";
import { DEBUG_REGISTERS, debugRegistersFor, entryValuesIn, type Method, type Outcome } from "../x86/index.js";
import { numberCalls } from "./call-numbers.js";
import {
  callKeyOf,
  type CompiledProbe,
  compileProbes,
  inspectForScripts,
  isSignalled,
  keptAtEntry,
  nameOf,
} from "./compiled-probes.js";
import { errors } from "./errors.js";
import { choosePatching, type Patching } from "./guard-level.js";
import type { TracepointSpec } from "./language/tracepoint.js";
import { type Placed, type RunPlan, SitePlanner } from "./patch-requests.js";
import type { PlanSettings } from "./plan-request.js";
import { type Printer, usePrinters } from "./printers/printers.js";
import { factsOf } from "./program-facts.js";
import { forgetCode } from "../symbols/module-code.js";

/** For the modules that are being planned for, clear of their patches. They need the signal guard, as `pending` brings it. */
export type BreakpointChooser = (compilation: Compilation, patching: Patching) => readonly OneShotBreakpoints[];

/** A `PlanRequest`, with its files open. */
export interface Compilation {
  readonly pid: number;
  readonly program: Program;
  /** By their numbers. */
  readonly specs: ReadonlyMap<number, TracepointSpec>;
  readonly settings: PlanSettings;
  /** The user's own. */
  readonly printers?: readonly Printer[] | undefined;
  readonly isStarting: boolean;
  /** The run is under way, so a tracepoint that does not fit is only a warning. */
  readonly isLate: boolean;
  readonly leastGuard: GuardLevel;
  readonly libraries?: readonly ObjectFile[] | undefined;
  readonly chooseBreakpoints?: BreakpointChooser | undefined;
}

const SIGNALLED_BY: Partial<Record<SiteKind, string>> = {
  watch: "a hardware watchpoint",
  signal: "a handler for each fatal signal",
  step: "the processor's trap flag",
};

function refusalOf(site: Site, outcome: Outcome, method: Method, unguarded: string | undefined): TracepinError {
  if (outcome.kind === "refused" && method === "jump") return errors.noJump(nameOf(site), outcome.reason);
  if (outcome.kind === "refused" && unguarded) return errors.unguardedTrap(nameOf(site), unguarded);
  return errors.noInstruction(nameOf(site), outcome.reason);
}

function refuseTooManyWatches(compiledProbes: readonly CompiledProbe[]): void {
  const watched = compiledProbes.flatMap(({ site: { address, watchedSize: size } }) =>
    size ? [{ address, size }] : [],
  );
  const { length } = debugRegistersFor(watched);
  if (length > DEBUG_REGISTERS) throw errors.tooManyWatches(length, DEBUG_REGISTERS);
}

const entryKeeping = (site: Site, program: ProbeProgram): number | undefined => {
  const entry = entryValuesIn(program).length > 0 ? site.functionEntry() : undefined;
  return entry === undefined ? undefined : Number(entry);
};

/** Turns compiled probes that have been placed into plain data. */
function plainProbes(compiledProbes: readonly CompiledProbe[], plan: RunPlan): PlannedProbe[] {
  const entryProbes = new Map<Site, PlannedEntryProbe>();
  const stepped = new Map<Site, PlannedProbe>();

  const entryProbeOf = (site: Site, { entryProbe, collection }: CompiledProbe): PlannedEntryProbe => {
    const { module, address, kind, position, when } = site;
    const { frameAddress } = collection.scope.entry!;
    return {
      ...{ module: module.key, address: Number(address), kind, position, isGo: module.isGoAt(address) },
      ...{ frameAddress, program: entryProbe!, when, callKey: callKeyOf(site, { frameAddress }) },
      hookedAt: (plan.outcomeOf(site) as Placed).address,
      functionEntry: entryKeeping(site, keptAtEntry(entryProbe!)),
    };
  };

  const extrasOf = (compiled: CompiledProbe): ProbeExtras | undefined => {
    const { spec, site, after, collection } = compiled;
    const { entryProbe, semaphore, watchedSize, hasVaryingPc, isShared = false, tailCallHooks } = site;
    if (!(entryProbe ?? semaphore ?? hasVaryingPc ?? spec.stepping ?? after)) return undefined;
    const ending = entryProbe && {
      entryProbe: cached(entryProbes, entryProbe, () => entryProbeOf(entryProbe, compiled)),
      callKey: callKeyOf(site, collection.scope),
      isShared,
      isTailCall: tailCallHooks !== undefined,
      abandons: site.abandons ?? false,
    };
    const steps = { stepCount: spec.stepping?.count, after: after && stepped.get(after) };
    return { ending, semaphore: semaphore && Number(semaphore), watchedSize, hasVaryingPc, ...steps };
  };

  return compiledProbes.map((compiled) => {
    const { spec, tracepoint, site, program, collection } = compiled;
    const { module, address, kind, position } = site;
    const placed = isSignalled(site) ? undefined : (plan.outcomeOf(site) as Placed);
    const probe = {
      tracepoint,
      module: module.key,
      address: Number(address),
      kind,
      position,
      hookedAt: placed?.address,
      method: placed?.method ?? "trap",
      reason: placed?.reason ?? SIGNALLED_BY[kind]!,
      isGo: module.isGoAt(address),
      frameAddress: collection.scope.frameAddress,
      functionEntry: entryKeeping(site, program),
      program,
      collection,
      every: spec.every,
      limit: spec.limit,
      extras: extrasOf(compiled),
    };
    if (spec.stepping) stepped.set(site, probe);
    return probe;
  });
}

/** A site that cannot be patched is left out with a warning, unless it is its tracepoint's only one. */
export function makePlan(compilation: Compilation): Plan {
  const { program, specs, settings, isLate, libraries } = compilation;
  const planner = new SitePlanner(compilation.isStarting);
  const warnings: string[] = [];
  usePrinters(program, compilation.printers, (note) => warnings.includes(note) || warnings.push(note));
  inspectForScripts(compilation);
  const compiledProbes = [...specs].flatMap(([number, spec]) => {
    try {
      return compileProbes(spec, number, planner, compilation, (warning) => warnings.push(warning));
    } catch (error) {
      if (!isLate || !(error instanceof TracepinError)) throw error;
      // What is missing from the installation may be there for the next run.
      if (error.kind === "engine") program.modules[0]!.consulted.isRepeatable = false;
      warnings.push(`tracepoint ${number} is left out of ${(libraries ?? program.modules)[0]!.name}: ${error.message}`);
      return [];
    }
  });
  refuseTooManyWatches(compiledProbes);
  // A run that follows children or takes out costly sites may soon plan for the same files again.
  const freesCaches = compiledProbes.length >= MANY_SITES && !settings.followForks && !settings.maxOverhead;
  for (const module of [...program.modules, ...program.image.typeFiles.modules]) {
    module.types().detach();
    if (freesCaches) module.forgetEntries();
  }
  if (freesCaches) collectBetweenPhases();
  const patching = choosePatching(compilation, planner, compiledProbes);
  const { plan, guard, unguarded, obstacle } = patching;
  if (obstacle) warnings.push(obstacle);
  if (unguarded && settings.method === "trap" && compiledProbes[0])
    throw errors.unguardedTrap(nameOf(compiledProbes[0].site), unguarded);

  if (plan.unhookedTailCalls[0])
    warnings.push(`returns by way of a tail call are missed at ${plan.unhookedTailCalls[0]}, which cannot be patched`);

  const ifRefused = (site?: Site): Site | undefined =>
    site && !isSignalled(site) && plan.outcomeOf(site).kind !== "placed" ? site : undefined;
  const unplaced = ({ site, after }: CompiledProbe): Site | undefined =>
    ifRefused(site) ?? ifRefused(site.entryProbe) ?? ifRefused(after);
  const served = new Set(
    compiledProbes.filter((compiled) => !unplaced(compiled)).map((compiled) => compiled.tracepoint),
  );
  const placed = compiledProbes.filter((compiled) => {
    const refused = unplaced(compiled);
    if (!refused || isSignalled(compiled.site)) return !refused;
    const refusal = refusalOf(refused, plan.outcomeOf(refused), settings.method, unguarded);
    if (!isLate && (settings.method === "jump" || !served.has(compiled.tracepoint))) throw refusal;
    warnings.push(`${refusal.message}; that site is left out`);
    return false;
  });
  if (freesCaches) program.modules.forEach(forgetCode);
  const probes = plainProbes(numberCalls(placed, specs.values()), plan);
  const collectsStacks = probes.some(({ collection }) => collection.fields.some(({ kind }) => kind === "stack"));
  return {
    probes,
    modules: plan.modules,
    breakpoints: compilation.chooseBreakpoints?.(compilation, patching) ?? [],
    guard,
    defeatsGuard: obstacle !== undefined,
    modulesWithStacks: [...new Set(probes.filter((it) => holdsCodeAddresses(it.collection)).map((it) => it.module))],
    showsCodePointers: probes.some(({ collection }) => showsCodePointers(collection)),
    program: libraries ? undefined : factsOf(program, collectsStacks),
    bindings: [...program.image.bindings.values()],
    warnings,
  };
}
