// Works out everything that a run will do to a process, without touching it, so that bad input costs the process nothing.

import type { Program } from "../debuginfo/program.js";
import type { Site } from "../debuginfo/site.js";
import type { TracepointSpec } from "../language/tracepoint.js";
import { hex, toLive } from "../model/address.js";
import type { CollectionLimits } from "../model/collection.js";
import type { TracepinError } from "../model/error.js";
import type { ProbeDescription } from "../model/frame.js";
import type { ProbeProgram } from "../model/probe.js";
import type { Term } from "../model/term.js";
import { type CompiledProbe, compileTracepoint } from "../probe/compile.js";
import { readsBeyondFrame, termsIn } from "../x86/frame-access.js";
import type { Method, Outcome } from "../x86/plan.js";
import { errors } from "./errors.js";
import { holdsGoCode } from "./libraries.js";
import { type ModulePlan, type Placed, type RunPlan, SitePlanner } from "./site-planner.js";

export interface PlannedProbe {
  readonly spec: TracepointSpec;
  readonly site: Site;
  readonly program: ProbeProgram;
  readonly description: ProbeDescription;
  readonly placed: Placed;
}

export interface Blueprint {
  /** A probe's index is its number in the trace. */
  readonly probes: readonly PlannedProbe[];
  readonly modules: readonly ModulePlan[];
  /** What the signal guard is there for, if at all. */
  readonly guard: "none" | "faults" | "traps";
  readonly stateVariables: readonly string[];
  readonly warnings: readonly string[];
}

export interface BlueprintOptions {
  readonly method: Method;
  readonly limits: CollectionLimits;
  readonly kernelReads: boolean;
}

export function nameOf(site: Site): string {
  const { function: name, file, line } = site.position;
  const source = [name, file && `${file}:${line}`].filter(Boolean).join(" at ");
  return `${site.module.name}!*${hex(site.address)}${source && ` (${source})`}`;
}

function entryValuesIn(program: ProbeProgram): Term[] {
  return [...termsIn(program)].flatMap((term) => (term.op === "atEntry" ? [term.value] : []));
}

interface Draft extends CompiledProbe {
  readonly spec: TracepointSpec;
  readonly tracepoint: number;
  readonly site: Site;
}

interface Patching {
  readonly plan: RunPlan;
  readonly guard: Blueprint["guard"];
  /** Why the guard is out, where it was wanted. */
  readonly unguarded?: string;
}

function draftProbes(
  program: Program,
  spec: TracepointSpec,
  planner: SitePlanner,
  limits: CollectionLimits,
): Omit<Draft, "tracepoint">[] {
  const sites = program.resolve(spec.location);
  const go = [...new Set(sites.map((site) => site.module))].find(holdsGoCode);
  if (go) throw errors.goCode(go.name);
  // An address inside an instruction is the error to report, whatever is wrong with the expressions there.
  const why = sites[0]!.kind === "address" && planner.whyNoInstruction(sites[0]!);
  if (why) throw errors.noInstruction(nameOf(sites[0]!), why);

  const scoped = sites.map((site) => ({ kind: site.kind, scope: site.scope() }));
  return compileTracepoint(spec, scoped, limits).map((compiled, index) => {
    const site = sites[index]!;
    planner.addSite(site, entryValuesIn(compiled.program));
    return { spec, site, ...compiled };
  });
}

function whyGuardIsBarred(program: Program, { kernelReads }: BlueprintOptions): string | undefined {
  if (kernelReads) return "--kernel-reads leaves its signal handling alone";
  const go = program.modules.find(holdsGoCode);
  return go && `the Go runtime in ${go.name} manages signals itself`;
}

/** The guard goes in only where something needs it. Without it there can be no trap. */
function choosePatching(
  program: Program,
  planner: SitePlanner,
  drafts: readonly Draft[],
  options: BlueprintOptions,
): Patching {
  const plain = planner.plan(options.method);
  const readsPointers = drafts.some((draft) => readsBeyondFrame(draft.program, draft.collection.scope.frameAddress));
  if (!plain.hasTraps && !readsPointers) return { plan: plain, guard: "none" };

  const guarded = whyGuardIsBarred(program, options) ?? planner.planWithGuard(options.method, program.modules);
  if (typeof guarded !== "string") return { plan: guarded, guard: guarded.hasTraps ? "traps" : "faults" };
  if (options.method === "trap") throw errors.unguardedTrap(nameOf(drafts[0]!.site), guarded);
  return { plan: plain.hasTraps ? planner.plan("jump") : plain, guard: "none", unguarded: guarded };
}

function refusalOf(site: Site, outcome: Outcome, method: Method, unguarded: string | undefined): TracepinError {
  if (outcome.kind === "refused" && method === "jump") return errors.noJump(nameOf(site), outcome.reason);
  if (outcome.kind === "refused" && unguarded) return errors.unguardedTrap(nameOf(site), unguarded);
  return errors.noInstruction(nameOf(site), outcome.reason);
}

function describe(pid: number, { tracepoint, site, collection }: Draft, { method, reason }: Placed): ProbeDescription {
  const { module, position } = site;
  return {
    tracepoint,
    pid,
    address: toLive(site.address, module.bias),
    module: module.name,
    position,
    method,
    reason,
    collection,
  };
}

/** A site that cannot be patched is left out with a warning, unless it is its tracepoint's only one. */
export function makeBlueprint(
  pid: number,
  program: Program,
  specs: readonly TracepointSpec[],
  options: BlueprintOptions,
): Blueprint {
  const planner = new SitePlanner();
  const drafts = specs.flatMap((spec, index) =>
    draftProbes(program, spec, planner, options.limits).map((draft) => ({ ...draft, tracepoint: index + 1 })),
  );
  const { plan, guard, unguarded } = choosePatching(program, planner, drafts, options);
  const warnings =
    unguarded && !options.kernelReads ? [`pointers are read through the kernel, slowly: ${unguarded}`] : [];

  const isPlaced = (draft: Draft): boolean => plan.outcomeOf(draft.site).kind === "placed";
  const served = new Set(drafts.filter(isPlaced).map((draft) => draft.tracepoint));
  const probes = drafts.flatMap((draft): PlannedProbe[] => {
    const outcome = plan.outcomeOf(draft.site);
    if (outcome.kind === "placed") return [{ ...draft, description: describe(pid, draft, outcome), placed: outcome }];
    const refusal = refusalOf(draft.site, outcome, options.method, unguarded);
    if (options.method === "jump" || !served.has(draft.tracepoint)) throw refusal;
    warnings.push(`${refusal.message}; that site is left out`);
    return [];
  });

  const terms = probes.flatMap((probe) => [...termsIn(probe.program)]);
  const stateVariables = [...new Set(terms.flatMap((term) => (term.op === "state" ? term.name : [])))];
  return { probes, modules: plan.modules, guard, stateVariables, warnings };
}
