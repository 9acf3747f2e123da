// Gathers what a run wants in each module (its sites, the entries that keep registers for them, and the functions and
// system calls that the runtime watches) and has the patches for all of it planned together.

import { hex } from "../model/address.js";
import { cached } from "../model/memo.js";
import type { ModulePlan, RuntimeSymbol } from "../model/plan.js";
import { type Term, TermNumbering } from "../model/term.js";
import { isEnteredByRuntime, returnFromPreemption } from "../symbols/go/resumption.js";
import type { ObjectFile } from "../symbols/object-file.js";
import type { TailCallSite, Site } from "../symbols/site.js";
import { progress } from "../system/progress.js";
import {
  findRestorers,
  findRestorerTests,
  findSystemCalls,
  findWatchedCalls,
  leavesSignalsAlone,
  type Method,
  type ModuleCode,
  type Outcome,
  planPatches,
  type WatchedCall,
  whyNoInstruction,
  type PatchRequest,
} from "../x86/index.js";
import { codeOf } from "../symbols/module-code.js";
import { threadBlocksOf } from "./program-facts.js";

export type Placed = Extract<Outcome, { kind: "placed" }>;

/** A function at whose entry the runtime is to be told. */
export interface Notice {
  readonly module: ObjectFile;
  readonly address: number;
  readonly routine: RuntimeSymbol;
}

export interface RunPlan {
  readonly modules: readonly ModulePlan[];
  readonly hasTraps: boolean;
  /** An instruction that may fault is moved to a trampoline. */
  readonly displacesFault: boolean;
  /** What the signal guard must hook and could not, each as a clause. */
  readonly obstacles: readonly string[];
  /** The edges of tail calls' callees that could not be patched. */
  readonly unhookedTailCalls: readonly string[];
  outcomeOf(site: Site): Outcome;
}

/** What is wanted besides the sites. */
export interface Watching {
  readonly systemCallsIn: readonly ObjectFile[];
  readonly includesSignals: boolean;
  /** Restorers that have no unwind data are hooked too, and with them the unwinders that know those by their bytes. */
  readonly includesBareRestorers?: boolean;
  readonly watchesMemory?: boolean;
  readonly notices: readonly Notice[];
}

const NOTHING: Watching = { systemCallsIn: [], includesSignals: false, notices: [] };

interface Wanted {
  readonly code: ModuleCode;
  /** With the entry probes of returns. */
  readonly sites: Set<Site>;
  readonly tailCallHooks: Map<string, TailCallSite>;
  /** By the function's address, then by the term's number. */
  readonly entries: Map<number, Map<number, Term>>;
}

type Manner = Omit<PatchRequest, "address">;
type Gaps = Record<"obstacles" | "unhookedTailCalls", string[]> & { displacesFault: boolean };

/** Go makes its system calls from assembly, in which no goroutine is ever parked. */
const isAtSystemCall = (site: Site): boolean => (site.entryProbe ?? site).kind === "syscall";

/**
 * Where to hook the return from Go's preemption, so that running Go code can be patched as C is. The hook needs the
 * guard's stacks. A plugin runs on the runtime of the module before it, and not on its own copy.
 */
function resumptionHookOf(module: ObjectFile, watching: Watching): number | undefined {
  const { includesSignals, systemCallsIn: modules } = watching;
  const isOwnRuntime = (): boolean => modules.find(({ isGo }) => isGo) === module;
  const canHook =
    watching === NOTHING ? module.isGo : includesSignals && isOwnRuntime() && threadBlocksOf(modules).scratch;
  return canHook ? returnFromPreemption(module).address : undefined;
}

export class SitePlanner {
  readonly #wanted = new Map<ObjectFile, Wanted>();
  readonly #numbering = new TermNumbering();

  /** `isStarting` says that none of the modules' code has run yet. */
  constructor(readonly isStarting = false) {}

  whyNoInstruction(site: Site): string | undefined {
    return whyNoInstruction(this.#wantedIn(site.module).code, Number(site.address));
  }

  addSite(site: Site, entryValues: readonly Term[] = []): void {
    const { sites, entries } = this.#wantedIn(site.module);
    sites.add(site);
    if (site.tailCallHooks) this.#addTailCallHooks(site.tailCallHooks);
    const entry = entryValues.length > 0 ? site.functionEntry() : undefined;
    if (entry === undefined) return;
    const values = cached(entries, Number(entry), () => new Map<number, Term>());
    for (const value of entryValues) values.set(this.#numbering.of(value), value);
  }

  plan(method: Method, watching = NOTHING): RunPlan {
    for (const module of [...watching.systemCallsIn, ...watching.notices.map((it) => it.module)])
      this.#wantedIn(module);
    const outcomes = new Map<Site, Outcome>();
    const gaps: Gaps = { obstacles: [], unhookedTailCalls: [], displacesFault: false };
    const modules = [...this.#wanted.keys()]
      .map((module) => this.#planModule(module, method, watching, outcomes, gaps, resumptionHookOf(module, watching)))
      .filter(({ patches }) => patches.length > 0);
    const hasTraps = modules.some(({ patches }) => patches.some((patch) => patch.method === "trap"));
    return { modules, hasTraps, ...gaps, outcomeOf: (site) => outcomes.get(site)! };
  }

  #addTailCallHooks(first: readonly TailCallSite[]): void {
    const reached = [...first];
    for (const tailCallHook of reached) {
      const { tailCallHooks } = this.#wantedIn(tailCallHook.module);
      const key = `${tailCallHook.address} ${tailCallHook.role}`;
      if (tailCallHooks.has(key)) continue;
      tailCallHooks.set(key, tailCallHook);
      reached.push(...(tailCallHook.onward?.() ?? []));
    }
  }

  #wantedIn(module: ObjectFile): Wanted {
    return cached(this.#wanted, module, (): Wanted => {
      return { code: codeOf(module), sites: new Set(), tailCallHooks: new Map(), entries: new Map() };
    });
  }

  #callsIn(module: ObjectFile, { systemCallsIn, includesSignals }: Watching): readonly WatchedCall[] {
    if (!systemCallsIn.includes(module)) return [];
    return findWatchedCalls(this.#wantedIn(module).code).filter((call) => call.changesProcess || includesSignals);
  }

  #limitInGo(module: ObjectFile, address: number, resumption: number | undefined): PatchRequest["limit"] {
    // Patches go in by rising address and come out by falling, and the guardian may be killed between any two. So below
    // the hook, Go's own rule must serve meanwhile: a signal preempts neither its runtime nor any assembly.
    const go = module.goFunctions().at(address);
    if (resumption !== undefined && (address > resumption || go?.name.startsWith("runtime."))) return undefined;
    return this.isStarting || go?.isAssembly ? "no island" : "one instruction";
  }

  #planModule(
    module: ObjectFile,
    method: Method,
    watching: Watching,
    outcomes: Map<Site, Outcome>,
    gaps: Gaps,
    resumption: number | undefined,
  ): ModulePlan {
    progress(`choosing patches in ${module.name}`);
    const { obstacles, unhookedTailCalls } = gaps;
    const { code, sites, entries } = this.#wantedIn(module);
    // The C that cgo links in, libc included, is patched as any C is: no goroutine is parked in it.
    const requestAt = (at: number | bigint, { callsOnly, method, limit }: Manner): PatchRequest => {
      const address = Number(at);
      if (!module.isGoAt(address)) return { address, callsOnly, method };
      return { address, callsOnly, method, limit: limit ?? this.#limitInGo(module, address, resumption) };
    };
    const requests = Array.from(sites, (site) => {
      const limit = isAtSystemCall(site) ? "no island" : undefined;
      return requestAt(site.address, { callsOnly: site.kind === "call", method, limit });
    });
    /** For the requests after those of the sites, which are too many to have a closure each. */
    const takers: ((outcome: Outcome) => void)[] = [];
    const want = (address: number | bigint, manner: Manner, take: (outcome: Outcome) => void): void => {
      requests.push(requestAt(address, manner));
      takers.push(take);
    };

    const kept = new Map<number, { hookedAt: number; values: Term[] }>();
    const notices: { hookedAt: number; routine: RuntimeSymbol }[] = [];
    const isGuarded = watching.includesSignals && watching.systemCallsIn.includes(module);
    const restorers = (isGuarded ? findRestorers(code) : []).filter(
      ({ start, hasUnwindData }) => hasUnwindData || (watching.includesBareRestorers && !module.isGoAt(start)),
    );
    const restorerTests = isGuarded && watching.includesBareRestorers ? findRestorerTests(code) : [];
    const systemCalls = restorers.map(({ instructions }) => instructions.at(-1)!.address);
    const tailCallHooks: ModulePlan["tailCallHooks"][number][] = [];
    for (const tailCallHook of this.#wantedIn(module).tailCallHooks.values()) {
      want(tailCallHook.address, { callsOnly: tailCallHook.role === "arrive", method }, (placed) => {
        if (placed.kind === "placed")
          tailCallHooks.push({ role: tailCallHook.role, when: tailCallHook.when, hookedAt: placed.address });
        else unhookedTailCalls.push(`${module.name}!*${hex(tailCallHook.address)}`);
      });
    }
    for (const [address, values] of entries) {
      want(address, { callsOnly: true, method: method === "trap" ? "trap" : "jump" }, (placed) => {
        if (placed.kind === "placed") kept.set(address, { hookedAt: placed.address, values: [...values.values()] });
      });
    }
    for (const { address, routine } of watching.notices.filter((notice) => notice.module === module)) {
      want(address, { callsOnly: true, method: "jump" }, (placed) => {
        if (placed.kind === "placed") notices.push({ hookedAt: placed.address, routine });
      });
    }
    for (const { address, changesSignals, childStart } of this.#callsIn(module, watching)) {
      want(address, { callsOnly: false, method: "jump", limit: "no island" }, (placed) => {
        if (placed.kind === "placed" && placed.method === "jump") systemCalls.push(placed.address);
        else if (changesSignals && watching.includesSignals && !leavesSignalsAlone(code, address))
          obstacles.push(
            `a system call at ${module.name}!*${hex(address)} may change signal handling, and cannot be hooked`,
          );
      });
      if (childStart === undefined || !watching.includesSignals || module.isGoAt(childStart)) continue;
      want(childStart, { callsOnly: false, method: "jump", limit: "no island" }, (placed) => {
        if (placed.kind === "placed") notices.push({ hookedAt: placed.address, routine: "notice_clone" });
      });
    }

    for (const { hookedAt } of restorerTests) {
      want(hookedAt, { callsOnly: false, method: "jump" }, (placed) => {
        if (placed.kind !== "placed")
          obstacles.push(`the unwinder in ${module.name} needs a hook to pass a signal handler's frame, and none fits`);
      });
    }

    const watchChecks: number[] = [];
    for (const { next } of watching.watchesMemory ? findSystemCalls(code) : []) {
      if (!next) continue;
      want(next.address, { callsOnly: false, method: "jump", limit: "no island" }, (placed) => {
        if (placed.kind === "placed") watchChecks.push(placed.address);
      });
    }

    if (resumption !== undefined) {
      want(resumption, { callsOnly: false, method: "jump", limit: "no island" }, () => {
        notices.push({ hookedAt: resumption, routine: "notice_resumption" });
      });
    }

    const isEntered = (address: number): boolean =>
      (module.isGo && isEnteredByRuntime(module, address)) || restorerTests.some(({ next }) => next === address);
    const { outcomes: decided, displacesFault, ...patches } = planPatches(code, requests, restorers, isEntered);
    const hook = resumption === undefined ? undefined : decided.at(-1)!;
    if (hook && (hook.kind !== "placed" || hook.method !== "jump"))
      return this.#planModule(module, method, watching, outcomes, gaps, undefined);
    [...sites].forEach((site, index) => outcomes.set(site, decided[index]!));
    takers.forEach((take, index) => take(decided[sites.size + index]!));
    gaps.displacesFault ||= displacesFault;
    return {
      module: module.key,
      ...patches,
      entries: kept,
      notices,
      systemCalls,
      watchChecks,
      restorerTests,
      tailCallHooks,
    };
  }
}
