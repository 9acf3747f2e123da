// Sorts all that is to run in one module by the instruction at which it runs.

import type { Site } from "../debuginfo/site.js";
import { NATIVE } from "../generated/layout.js";
import { fileAddress, type LiveAddress, toLive } from "../model/address.js";
import { cached, groupBy } from "../model/memo.js";
import { type Term, TermNumbering } from "../model/term.js";
import type { Assembler } from "../x86/assembler.js";
import { endOf, type Instruction } from "../x86/decode.js";
import type { ProbeAtSite } from "../x86/hit.js";
import { emitEntryValues, emitLookAtWatches, emitNotice } from "../x86/hooks.js";
import { type CallKind, callSizeOf } from "../x86/open-calls.js";
import { emitRover, type RovingProbe } from "../x86/rovers.js";
import { SharedHits } from "../x86/shared-hits.js";
import { emptyStation, type Station } from "../x86/station.js";
import { emitGuardHook, emitProcessHook } from "../x86/system-call-hook.js";
import type { SiteContext } from "../x86/term-code.js";
import type { Hook } from "../x86/trampolines.js";
import type { PlannedProbe } from "./blueprint.js";
import { callTableIn } from "./call-tables.js";
import { nanosecondsATick } from "./clock.js";
import { callKeyOf } from "./drafts.js";
import type { ProbeHook } from "./liftable.js";
import type { Loading } from "./load-code.js";
import type { ModulePlan, Placed } from "./site-planner.js";

const OPENERS = 2 ** NATIVE.CALL_OPENER_BITS - NATIVE.FIRST_OPENER;
/** Where a tracepoint has up to this many probes, each has code of its own, which is the quickest. */
const MOST_UNSHARED = 500;
const entryValues = new TermNumbering();

/** A glob has so many plain hits that each is spelled out only while its code is written. */
interface Stop extends Omit<Hook, "emit"> {
  /** Indexes of the blueprint's probes. */
  hits: readonly number[];
  /** All else that happens there. */
  station: Station | undefined;
}

class ModuleHooks {
  readonly #stops = { call: new Map<Instruction, Stop>(), instruction: new Map<Instruction, Stop>() };
  readonly #shared: SharedHits;
  readonly #allStops: Stop[] = [];
  /** By the opening. */
  readonly #calls = new Map<Site, CallKind>();
  readonly #tables = new Map<number, LiveAddress>();

  constructor(
    readonly plan: ModulePlan,
    readonly loading: Loading,
  ) {
    const { probes } = loading.blueprint;
    // A hit that comes as a signal may have interrupted a trampoline, whose address must then tell of its site.
    const byTracepoint = probes.every(({ placed }) => placed) ? groupBy(probes, (it) => it.tracepoint) : [];
    const large = [...byTracepoint].flatMap(([tracepoint, { length }]) => (length > MOST_UNSHARED ? tracepoint : []));
    this.#shared = new SharedHits(loading.surroundings, new Set(large));
  }

  all(): ProbeHook[] {
    const { plan } = this;
    const { blueprint, surroundings } = this.loading;
    const entries = Array.from(plan.entries, ([entry, { placed, values }]): Hook => {
      const kept = new Map(values.map((value) => [this.#slotOf(entry, value), value]));
      return { ...placed, stage: "call", emit: (code) => emitEntryValues(code, surroundings, kept) };
    });
    blueprint.probes.forEach((probe, index) => {
      if (probe.placed && probe.site.module === plan.module) this.#addProbe(probe, probe.placed, index);
    });
    const looks = plan.looks.map((placed): Hook => {
      return { ...placed, stage: "instruction", emit: (code) => emitLookAtWatches(code, surroundings) };
    });
    for (const relay of plan.relays) this.#stationAt(relay.placed, relay.role === "arrive").relays.push(relay);
    const notices = plan.notices.map(({ placed, routine }): Hook => {
      return { ...placed, stage: "call", emit: (code) => emitNotice(code, surroundings, routine) };
    });
    const systemCalls = plan.systemCalls.flatMap((placed): Hook[] => {
      const after = this.#live(endOf(placed.instruction));
      const hooks: Hook[] = [
        { ...placed, stage: "system-call", emit: (code) => emitProcessHook(code, surroundings) },
        { ...placed, stage: "guard", emit: (code) => emitGuardHook(code, surroundings, after) },
      ];
      return blueprint.guard === "none" ? hooks.slice(0, 1) : hooks;
    });
    return [...entries, ...looks, ...this.#allStops.map((stop) => this.#hookAt(stop)), ...notices, ...systemCalls];
  }

  #live(address: number | bigint): LiveAddress {
    return toLive(fileAddress(address), this.plan.module.bias);
  }

  #slotOf(entry: number | bigint, value: Term): number {
    return this.loading.slots.of(`${this.#live(entry)} ${entryValues.of(value)}`);
  }

  #stopAt({ region, instruction }: Placed, callsOnly: boolean): Stop {
    const stage = callsOnly ? "call" : "instruction";
    let stop = this.#stops[stage].get(instruction);
    if (stop) return stop;
    this.#stops[stage].set(instruction, (stop = { region, instruction, stage, hits: [], station: undefined }));
    this.#allStops.push(stop);
    return stop;
  }

  #stationAt(placed: Placed, callsOnly: boolean): Station {
    return (this.#stopAt(placed, callsOnly).station ??= emptyStation());
  }

  #hookAt(stop: Stop): ProbeHook {
    const { region, instruction, stage, hits, station } = stop;
    const { blueprint, firstProbe, surroundings } = this.loading;
    // Only a new plan lowers a semaphore, and until then the patch is what shows that its library is still there.
    const hasSemaphore = (index: number): boolean => blueprint.probes[index]!.site.semaphore !== undefined;
    const isPlain = surroundings.paceOf && !station && !hits.some(hasSemaphore);
    const plainHits = isPlain ? hits.map((index) => firstProbe + index) : undefined;
    return { region, instruction, stage, plainHits, emit: (code) => this.#emitStop(code, stop) };
  }

  #emitStop(code: Assembler, { hits, station = emptyStation() }: Stop): void {
    const { blueprint, firstProbe } = this.loading;
    for (const index of hits) station.hits.push(this.#probeAt(blueprint.probes[index]!, firstProbe + index));
    this.#shared.emit(code, station);
  }

  #contextOf(site: Site, frameAddress: Term): SiteContext & { pc: LiveAddress } {
    const entrySlot = (value: Term): number | undefined => {
      const entry = site.functionEntry();
      return entry !== undefined && this.plan.entries.has(Number(entry)) ? this.#slotOf(entry, value) : undefined;
    };
    return {
      pc: toLive(site.address, site.module.bias),
      frameAddress,
      isGo: site.module.isGoAt(site.address),
      entrySlot,
    };
  }

  #probeAt(planned: PlannedProbe, number: number): ProbeAtSite {
    const { spec, tracepoint, site, program, collection, placed } = planned;
    const { pc, frameAddress, isGo, entrySlot } = this.#contextOf(site, collection.scope.frameAddress);
    const { every, limit } = spec;
    const [isTrap, stepping] = [placed?.region.way.kind === "trap", placed && this.#steppingOf(planned)];
    return { pc, frameAddress, isGo, entrySlot, number, tracepoint, program, every, limit, isTrap, stepping };
  }

  /** `keyOf` says which events each is for. */
  rovingProbes(
    isWanted: (probe: PlannedProbe) => boolean,
    keyOf: (probe: PlannedProbe) => bigint | undefined,
  ): RovingProbe[] {
    const { blueprint, firstProbe } = this.loading;
    return blueprint.probes.flatMap((probe, index) =>
      isWanted(probe) ? [{ ...this.#probeAt(probe, firstProbe + index), key: keyOf(probe) }] : [],
    );
  }

  #steppingOf({ spec, site: hit }: PlannedProbe): ProbeAtSite["stepping"] {
    if (!spec.stepping) return undefined;
    const steps = this.rovingProbes(
      ({ after }) => after === hit,
      ({ site }) => (site.isRoving ? undefined : this.#live(site.address)),
    );
    return { count: spec.stepping.count, emitRover: (code) => emitRover(code, this.loading.surroundings, "pc", steps) };
  }

  #addProbe(planned: PlannedProbe, placed: Placed, index: number): void {
    const { site, collection } = planned;
    const { opening, isShared = false } = site;
    if (!opening) {
      const stop = this.#stopAt(placed, site.kind === "call");
      // A push would make room for many more.
      stop.hits = stop.hits.concat(index);
      return;
    }
    const probe = this.#probeAt(planned, this.loading.firstProbe + index);
    const station = this.#stationAt(placed, site.kind === "call");
    const call = cached(this.#calls, opening, () => this.#open(opening, planned));
    const ending = { ...probe, call, key: callKeyOf(site, collection.scope), isShared, isDeferred: !!site.relays };
    // A library call that is a jump begins and ends at one instruction.
    const isExit = opening.kind === "call" || opening.address === site.address;
    (isExit ? station.exits : station.resumptions).push(ending);
  }

  #open(site: Site, { tracepoint, opening, openingPlaced, collection }: PlannedProbe): CallKind {
    const { slots, runtime } = this.loading;
    const scope = collection.scope.entry!;
    const context = this.#contextOf(site, scope.frameAddress);
    const size = callSizeOf(opening!)!;
    const kind = {
      ...opening!,
      opener: NATIVE.FIRST_OPENER + (slots.of(`${context.pc} ${site.position.function} for ${tracepoint}`) % OPENERS),
      size,
      table: cached(this.#tables, size, () => callTableIn(runtime, size)),
      nanosecondsATick: nanosecondsATick(),
    };
    const { openings } = this.#stationAt(openingPlaced!, site.kind === "call");
    openings.push({ ...context, kind, key: callKeyOf(site, scope), when: site.when });
    return kind;
  }
}

export function hooksOf(plan: ModulePlan, loading: Loading): ProbeHook[] {
  return new ModuleHooks(plan, loading).all();
}

/** The probes of the process's watches and of its fatal signals. */
export function eventProbesOf(plan: ModulePlan, loading: Loading): RovingProbe[] {
  return new ModuleHooks(plan, loading).rovingProbes(
    ({ site }) => site.kind === "watch" || site.kind === "signal",
    ({ site, tracepoint }) => BigInt(site.kind === "signal" ? NATIVE.FATAL_CAUSE : tracepoint),
  );
}
