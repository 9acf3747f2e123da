// Works out everything that a run will do to a process, without touching it, so that bad input costs the process nothing.

import type { Module } from "../debuginfo/module.js";
import type { Program } from "../debuginfo/program.js";
import type { Site } from "../debuginfo/site.js";
import type { TracepointSpec } from "../language/tracepoint.js";
import { hex, toLive } from "../model/address.js";
import { DEFAULT_LIMITS } from "../model/collection.js";
import { TracepinError } from "../model/error.js";
import type { ProbeDescription } from "../model/frame.js";
import { type CompiledProbe, compileTracepoint } from "../probe/compile.js";
import { resolveSites } from "../sites/resolve.js";
import { termsIn } from "../x86/frame-access.js";
import type { Method, Outcome } from "../x86/plan.js";
import { errors } from "./errors.js";
import type { Settings } from "./options.js";
import { choosePatching, type GuardLevel } from "./patching.js";
import { type ModulePlan, type Placed, SitePlanner } from "./site-planner.js";

export type { GuardLevel };

export interface Draft extends CompiledProbe {
  readonly spec: TracepointSpec;
  readonly tracepoint: number;
  readonly site: Site;
}

export interface PlannedProbe extends Draft {
  readonly placed: Placed;
}

export interface Blueprint {
  readonly program: Program;
  readonly probes: readonly PlannedProbe[];
  readonly modules: readonly ModulePlan[];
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
  /** Only these, which a process that has its guard already has just loaded. */
  readonly libraries?: { readonly modules: readonly Module[]; readonly guard: GuardLevel };
}

export function nameOf(site: Site): string {
  const { function: name, file, line } = site.position;
  const source = [name, file && `${file}:${line}`].filter(Boolean).join(" at ");
  return `${site.module.name}!*${hex(site.address)}${source && ` (${source})`}`;
}

export function describeProbe({ tracepoint, site, collection, placed }: PlannedProbe, space: number): ProbeDescription {
  const { module, position } = site;
  const { method, reason } = placed;
  const address = toLive(site.address, module.bias);
  const image = { path: module.path, bias: module.bias, buildId: module.buildId };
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

function sitesOf(
  { location, isDisabled, isOptional }: TracepointSpec,
  { program, settings, isStarting, isLate, libraries }: BlueprintRequest,
): Site[] {
  if (isDisabled) return [];
  if (libraries && (!settings.pending || libraries.modules.length === 0)) return [];
  // An address means nothing in another program, or in a library that it does not name.
  if (location.kind === "address" && !location.module && isLate && isStarting) return [];
  try {
    return resolveSites(program, location, libraries?.modules);
  } catch (error) {
    if (!(error instanceof TracepinError) || (error.kind !== "location" && error.kind !== "debug-info")) throw error;
    if (isLate || settings.pending || isOptional) return [];
    throw location.kind === "function" ? errors.orPending(error) : error;
  }
}

function draftProbes(
  spec: TracepointSpec,
  tracepoint: number,
  planner: SitePlanner,
  request: BlueprintRequest,
): Draft[] {
  const sites = sitesOf(spec, request);
  if (!sites[0]) return [];
  // An address inside an instruction is the error to report, whatever is wrong with the expressions there.
  const why = sites[0].kind === "address" && planner.whyNoInstruction(sites[0]);
  if (why) throw errors.noInstruction(nameOf(sites[0]), why);

  const scoped = sites.map((site) => ({ ...site, scope: site.scope() }));
  const limits = { ...DEFAULT_LIMITS, stringSize: request.settings.stringSize };
  return compileTracepoint(spec, scoped, limits).map((compiled, index) => {
    const site = sites[index]!;
    planner.addSite(
      site,
      [...termsIn(compiled.program)].flatMap((term) => (term.op === "atEntry" ? [term.value] : [])),
    );
    return { spec, tracepoint, site, ...compiled };
  });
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
      return draftProbes(spec, index + 1, planner, request);
    } catch (error) {
      if (!isLate || !(error instanceof TracepinError)) throw error;
      warnings.push(
        `tracepoint ${index + 1} is left out of ${(request.libraries ?? program).modules[0]!.name}: ${error.message}`,
      );
      return [];
    }
  });
  const { plan, guard, unguarded, warning } = choosePatching(request, planner, drafts);
  if (warning) warnings.push(warning);
  if (unguarded && settings.method === "trap" && drafts[0])
    throw errors.unguardedTrap(nameOf(drafts[0].site), unguarded);

  const isPlaced = (draft: Draft): boolean => plan.outcomeOf(draft.site).kind === "placed";
  const served = new Set(drafts.filter(isPlaced).map((draft) => draft.tracepoint));
  const probes = drafts.flatMap((draft): PlannedProbe[] => {
    const outcome = plan.outcomeOf(draft.site);
    if (outcome.kind === "placed") return [{ ...draft, placed: outcome }];
    const refusal = refusalOf(draft.site, outcome, settings.method, unguarded);
    if (!isLate && (settings.method === "jump" || !served.has(draft.tracepoint))) throw refusal;
    warnings.push(`${refusal.message}; that site is left out`);
    return [];
  });
  return { program, probes, modules: plan.modules, guard, warnings };
}
