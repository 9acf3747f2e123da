// A compiled probe is one tracepoint compiled for one site, before it is known how the site will be patched.

import { hex } from "../model/address.js";
import { DEFAULT_LIMITS } from "../model/collection.js";
import { TracepinError } from "../model/error.js";
import type { SiteKind } from "../model/location.js";
import { cached } from "../model/memo.js";
import type { EntryProgram, ProbeProgram } from "../model/probe.js";
import type { Term } from "../model/term.js";
import type { Scope } from "../model/value.js";
import { runtimeOffset, whyGoIsUnread } from "../symbols/go/release.js";
import { MANY_SITES, type Site } from "../symbols/site.js";
import { progress } from "../system/progress.js";
import { tuneV8ForLongWork } from "../system/v8-flags.js";
import { callSizeOf, entryValuesIn, FRAME_AT_EDGE } from "../x86/index.js";
import { doubtsAbout } from "./sites/doubts.js";
import { errors } from "./errors.js";
import { goroutineTerms, type GoroutineTerms, MOVING_FRAME_KEY, placeOnStack } from "./expression/goroutines.js";
import { locating } from "./language/errors.js";
import type { TracepointSpec } from "./language/tracepoint.js";
import type { Compilation } from "./make-plan.js";
import type { SitePlanner } from "./patch-requests.js";
import type { ScopedSite } from "./probe/collect.js";
import { type CompiledClauses, compileTracepoint } from "./probe/compile.js";
import { resolveSites } from "./sites/resolve.js";
import { NoReturn } from "./sites/returns.js";
import { stepSites } from "./sites/signalled.js";
import { stacklessTaskAt, taskSites } from "./sites/tasks.js";

const MOST_THROTTLED_TAIL_CALLERS = 4;

export interface CompiledProbe extends CompiledClauses {
  readonly spec: TracepointSpec;
  readonly tracepoint: number;
  readonly site: Site;
  /** Of a step: the site of the hit that it follows. */
  readonly after?: Site;
}

type Warn = (warning: string) => void;

const EDGES_OF_CALLS: readonly SiteKind[] = ["call", "syscall", "plt", "return"];

export function nameOf(site: Site): string {
  const { function: name, file, line } = site.position;
  const source = [name, file && `${file}:${line}`].filter(Boolean).join(" at ");
  return `${site.module.name}!*${hex(site.address)}${source && ` (${source})`}`;
}

/** Its hits come as signals, and not through a patch. */
export function isSignalled({ kind }: Site): boolean {
  return kind === "watch" || kind === "signal" || kind === "step";
}

function callFrameOf(site: Site, scope: Pick<Scope, "frameAddress">): Term {
  return site.hasMovingFrame ? FRAME_AT_EDGE : (site.callKey ?? scope.frameAddress);
}

/** By this a return finds its call among the open ones. */
export function callKeyOf(site: Site, scope: Pick<Scope, "frameAddress">): Term {
  return (site.entryProbe ?? site).hasMovingFrame ? MOVING_FRAME_KEY : callFrameOf(site, scope);
}

/** All that the start of a call records. */
export const keptAtEntry = ({ words, kept }: EntryProgram): ProbeProgram => ({ fields: [...words, ...kept] });

/** To follow a tail call costs every call of its callee, which cannot be sampled down. A wide glob reaches hot ones. */
function hasCostlyTailCalls(sites: readonly Site[]): boolean {
  return (
    new Set(sites.flatMap(({ tailCallHooks, entryProbe }) => (tailCallHooks ? [entryProbe] : []))).size >
    MOST_THROTTLED_TAIL_CALLERS
  );
}

const unreadGo = (modules: Iterable<Site["module"]>): string[] => [...modules].flatMap((it) => whyGoIsUnread(it) ?? []);

function sitesOf(spec: TracepointSpec, request: Compilation, warn: Warn): Site[] {
  const { location, isOptional } = spec;
  const { program, settings, isStarting, isLate, libraries } = request;
  if (libraries && (!settings.pending || libraries.length === 0)) return [];
  if (libraries && (location.kind === "watch" || location.kind === "signal")) return [];
  // An address means nothing in another program, or in a library that it does not name.
  if (location.kind === "address" && !location.module && isLate && isStarting) return [];
  try {
    const sites = resolveSites(program, location, libraries, warn);
    for (const why of unreadGo(new Set(sites.map(({ module }) => module))))
      warn(`${why}. It is traced as if it were C, so a call may be hit twice and its values may be wrong`);
    if (settings.maxOverhead === undefined || spec.isUnthrottled || !hasCostlyTailCalls(sites)) return sites;
    warn(`under --max-overhead, \`${spec.text}\` follows no tail calls: there, $duration leaves out the callee`);
    return resolveSites(program, location, libraries, undefined, false);
  } catch (error) {
    if (!(error instanceof TracepinError) || (error.kind !== "location" && error.kind !== "debug-info")) throw error;
    if (isLate || settings.pending || isOptional) return [];
    const [unread] = unreadGo(program.modules);
    if (unread) throw new TracepinError(error.kind, `${error.message}: ${unread}`, ["build it with a supported Go"]);
    throw location.kind === "function" && !(error instanceof NoReturn) ? errors.orPending(error) : error;
  }
}

function* withScopes(request: Compilation, sites: readonly Site[], pairsCalls: boolean): Generator<ScopedSite> {
  const entryProbes = new Map<Site, ScopedSite>();
  const goroutines = new Map<Site["module"], GoroutineTerms>();
  const withScope = (site: Site): ScopedSite => {
    const { kind, defaults, when, hasVaryingPc, entryProbe, position, module } = site;
    const scope = site.scope();
    const isGo = hasVaryingPc ? module.isGo : module.isGoAt(site.address);
    const goroutine = isGo
      ? cached(goroutines, module, () =>
          goroutineTerms(
            runtimeOffset(module, scope, "runtime.g goid"),
            runtimeOffset(module, scope, "runtime.g parentGoid"),
          ),
        )
      : stacklessTaskAt(request, site);
    const isEdge = EDGES_OF_CALLS.includes(kind) || site.callKey !== undefined;
    const frame = pairsCalls && isEdge ? (site.callFrame ?? callFrameOf(site, scope)) : undefined;
    const callFrame = frame && goroutine ? placeOnStack(goroutine, frame) : frame;
    const opened = entryProbe && cached(entryProbes, entryProbe, () => withScope(entryProbe));
    return {
      kind,
      defaults,
      when,
      hasVaryingPc,
      scope,
      callFrame,
      goroutine,
      entryProbe: opened,
      position,
      module: module.name,
    };
  };
  for (const [index, site] of sites.entries()) {
    progress("compiling probes", index, sites.length);
    yield withScope(site);
  }
}

function compileAt(
  sites: readonly Site[],
  spec: TracepointSpec,
  planner: SitePlanner,
  request: Compilation,
): CompiledClauses[] {
  // An address inside an instruction is the error to report, whatever is wrong with the expressions there.
  const why = sites[0]!.kind === "address" && planner.whyNoInstruction(sites[0]!);
  if (why) throw errors.noInstruction(nameOf(sites[0]!), why);
  const limits = { ...DEFAULT_LIMITS, stringSize: spec.stringSize ?? request.settings.stringSize };
  const pairsCalls = !spec.script && [...request.specs.values()].some(({ location }) => location.returns);
  const clauses = compileTracepoint(spec, withScopes(request, sites, pairsCalls), limits);
  if (clauses.some(({ entryProbe }) => entryProbe && callSizeOf(entryProbe) === undefined))
    throw errors.keepsTooMuch(spec.text);
  return clauses;
}

function compileSteps(hit: CompiledProbe, planner: SitePlanner, request: Compilation): CompiledProbe[] {
  const { spec, tracepoint, site: after } = hit;
  if (!spec.stepping) return [];
  if (isSignalled(after) || request.program.modules.some(({ isGo }) => isGo)) throw errors.noStepping(spec.text);
  const { count, collect, program } = spec.stepping;
  const steps = { text: spec.text, location: spec.location, stringSize: spec.stringSize, collect, program };
  const sites = stepSites(request.program, after, program ? 0 : count);
  return compileAt(sites, steps, planner, request).map((clauses, index) => {
    return { spec: steps, tracepoint, site: sites[index]!, after, ...clauses };
  });
}

function chosenSites(spec: TracepointSpec, request: Compilation, warn: Warn): readonly Site[] {
  const found = sitesOf(spec, request, spec.chooseSites ? () => undefined : warn);
  return spec.chooseSites?.(found, request.program.modules[0]!.name) ?? found;
}

/** Lets each script learn the program's types. What is wrong with a location is reported when it is compiled. */
export function inspectForScripts(request: Compilation): void {
  const scopedSitesOf = (spec: TracepointSpec): Iterable<ScopedSite> => {
    try {
      return withScopes(
        request,
        chosenSites(spec, request, () => undefined),
        false,
      );
    } catch (error) {
      if (error instanceof TracepinError) return [];
      throw error;
    }
  };
  for (const inspect of new Set(Array.from(request.specs.values(), ({ script }) => script?.inspect)))
    inspect?.(request.pid, scopedSitesOf);
}

/** Tells the planner of each site. */
export function compileProbes(
  spec: TracepointSpec,
  tracepoint: number,
  planner: SitePlanner,
  request: Compilation,
  warn: Warn,
): CompiledProbe[] {
  const compiled = (): CompiledProbe[] => {
    const sites = chosenSites(spec, request, warn);
    if (!spec.isInternal) for (const warning of doubtsAbout(sites)) warn(warning);
    if (sites.length >= MANY_SITES) tuneV8ForLongWork();
    const compiledProbes: CompiledProbe[] = [];
    for (const [index, clauses] of (sites.length === 0 ? [] : compileAt(sites, spec, planner, request)).entries()) {
      const site = sites[index]!;
      const { program, collection, entryProbe } = clauses;
      if (!isSignalled(site)) planner.addSite(site, entryProbe ? [] : entryValuesIn(program));
      if (entryProbe) planner.addSite(site.entryProbe!, entryValuesIn(keptAtEntry(entryProbe)));
      const hit = { spec, tracepoint, site, program, collection, entryProbe };
      compiledProbes.push(hit);
      for (const step of compileSteps(hit, planner, request)) compiledProbes.push(step);
    }
    for (const { site, fields } of taskSites(request, tracepoint, sites, warn)) {
      const starts = { text: spec.text, location: spec.location, collect: [], program: { fields } };
      planner.addSite(site, []);
      compiledProbes.push({ spec: starts, tracepoint, site, ...compileAt([site], starts, planner, request)[0]! });
    }
    return compiledProbes;
  };
  try {
    return spec.isDisabled ? [] : locating(spec.origin, compiled);
  } catch (error) {
    throw (error instanceof TracepinError && spec.explain?.(error)) || error;
  }
}
