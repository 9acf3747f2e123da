// Gathers what a run wants in each module (its sites, the entries that keep registers for them, and the system calls
// that the signal guard watches) and has the patches for all of it planned together.

import type { Module } from "../debuginfo/module.js";
import type { Site } from "../debuginfo/site.js";
import { hex } from "../model/address.js";
import { type Term, TermNumbering } from "../model/term.js";
import { ModuleCode } from "../x86/module-code.js";
import { type Method, type Outcome, type Plan, planPatches, whyNoInstruction, type Wish } from "../x86/plan.js";
import { findSignalCalls } from "../x86/signal-calls.js";

export type Placed = Extract<Outcome, { kind: "placed" }>;

export interface ModulePlan {
  readonly module: Module;
  readonly code: ModuleCode;
  readonly plan: Plan;
  /** By the function's address: the registers that its entry keeps. */
  readonly entries: ReadonlyMap<number, { readonly placed: Placed; readonly values: readonly Term[] }>;
  readonly signalCalls: readonly Placed[];
}

export interface RunPlan {
  readonly modules: readonly ModulePlan[];
  readonly hasTraps: boolean;
  outcomeOf(site: Site): Outcome;
}

interface Wanted {
  readonly code: ModuleCode;
  readonly sites: Site[];
  /** By the function's address, then by the term's number. */
  readonly entries: Map<number, Map<number, Term>>;
}

export class SitePlanner {
  readonly #wanted = new Map<Module, Wanted>();
  readonly #numbering = new TermNumbering();

  whyNoInstruction(site: Site): string | undefined {
    return whyNoInstruction(this.#wantedIn(site.module).code, Number(site.address));
  }

  addSite(site: Site, entryValues: readonly Term[] = []): void {
    const { sites, entries } = this.#wantedIn(site.module);
    sites.push(site);
    const entry = entryValues.length > 0 ? site.functionEntry() : undefined;
    if (entry === undefined) return;
    const values = entries.get(Number(entry)) ?? new Map<number, Term>();
    for (const value of entryValues) values.set(this.#numbering.of(value), value);
    entries.set(Number(entry), values);
  }

  plan(method: Method): RunPlan {
    return this.#plan(method, new Map()).plan;
  }

  /** Or else why one of the system calls cannot be watched. */
  planWithGuard(method: Method, modules: readonly Module[]): RunPlan | string {
    const calls = new Map(modules.map((module) => [module, findSignalCalls(this.#wantedIn(module).code)]));
    const { plan, unwatched } = this.#plan(method, calls);
    return unwatched[0] === undefined
      ? plan
      : `a system call at ${unwatched[0]} may change signals, and cannot be watched`;
  }

  #wantedIn(module: Module): Wanted {
    let wanted = this.#wanted.get(module);
    if (!wanted)
      this.#wanted.set(module, (wanted = { code: new ModuleCode(module.code()), sites: [], entries: new Map() }));
    return wanted;
  }

  #plan(method: Method, signalCalls: ReadonlyMap<Module, number[]>): { plan: RunPlan; unwatched: string[] } {
    const outcomes = new Map<Site, Outcome>();
    const unwatched: string[] = [];
    const modules = Array.from(this.#wanted, ([module, { code, sites, entries }]): ModulePlan => {
      const calls = signalCalls.get(module) ?? [];
      const entryMethod = method === "trap" ? "trap" : "jump";
      const plan = planPatches(code, [
        ...sites.map((site): Wish => ({ address: Number(site.address), callsOnly: site.kind === "call", method })),
        ...[...entries.keys()].map((address): Wish => ({ address, callsOnly: true, method: entryMethod })),
        ...calls.map((address): Wish => ({ address, callsOnly: false, method: "jump" })),
      ]);

      let next = 0;
      const placedNext = (): Placed[] => {
        const outcome = plan.outcomes[next++]!;
        return outcome.kind === "placed" ? [outcome] : [];
      };
      for (const site of sites) outcomes.set(site, plan.outcomes[next++]!);
      const kept = [...entries].flatMap(([address, values]) =>
        placedNext().map((placed) => [address, { placed, values: [...values.values()] }] as const),
      );
      const watched = calls.flatMap((address) => {
        const placed = placedNext().filter((outcome) => outcome.method === "jump");
        if (placed.length === 0) unwatched.push(`${module.name}!*${hex(address)}`);
        return placed;
      });
      return { module, code, plan, entries: new Map(kept), signalCalls: watched };
    }).filter(({ plan }) => plan.regions.length > 0);

    const hasTraps = modules.some(({ plan }) => plan.regions.some(({ way }) => way.kind === "trap"));
    return { plan: { modules, hasTraps, outcomeOf: (site) => outcomes.get(site)! }, unwatched };
  }
}
