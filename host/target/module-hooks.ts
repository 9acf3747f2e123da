// Sorts all that is to run in one module by the instruction at which it runs.

import { NATIVE } from "../generated/layout.js";
import { liveAddress, type LiveAddress } from "../model/address.js";
import { cached, groupBy } from "../model/memo.js";
import type { ModulePlan, PlannedOpening, PlannedProbe, PlannedReturn, PlannedSite } from "../model/plan.js";
import { liveAddressIn, type LoadedPlan } from "../model/relocation.js";
import { type Term, TermNumbering } from "../model/term.js";
import type { Assembler } from "../x86/assembler.js";
import { SYSCALL_BYTES } from "../x86/function-ranges.js";
import type { ProbeAtSite } from "../x86/hit.js";
import { emitEntryValues, emitLookAtWatches, emitNotice } from "../x86/hooks.js";
import { type CallKind, callSizeOf } from "../x86/open-calls.js";
import { emitRover, type RovingProbe } from "../x86/rovers.js";
import { SharedHits } from "../x86/shared-hits.js";
import { emptyStation, type Station } from "../x86/station.js";
import { emitGuardHook, emitProcessHook } from "../x86/system-call-hook.js";
import type { SiteContext } from "../x86/term-code.js";
import type { Hook } from "../x86/trampolines.js";
import { callTableIn } from "./call-tables.js";
import { nanosecondsATick } from "./clock.js";
import type { Loading } from "./load-code.js";

const OPENERS = 2 ** NATIVE.CALL_OPENER_BITS - NATIVE.FIRST_OPENER;
/** Where a tracepoint has up to this many probes, each has code of its own, which is the quickest. */
const MOST_UNSHARED = 500;
const entryValues = new TermNumbering();

export interface ProbeHook extends Hook {
  /** The numbers of its probes, where it does nothing that anything else counts on. */
  readonly plainHits?: readonly number[] | undefined;
}

/** A glob has so many plain hits that each is spelled out only while its code is written. */
interface Stop extends Omit<Hook, "emit"> {
  /** Indexes of the plan's probes. */
  hits: readonly number[];
  /** All else that happens there. */
  station: Station | undefined;
}

/** Zero for a probe whose hits may be anywhere. A watch has the address of what it watches. */
export function addressOfProbe(plan: LoadedPlan, probe: PlannedProbe): LiveAddress {
  return probe.extras?.isRoving && !probe.extras.watchedSize ? liveAddress(0) : liveAddressIn(plan, probe);
}

export class ModuleHooks {
  readonly #stops = { call: new Map<number, Stop>(), instruction: new Map<number, Stop>() };
  readonly #shared: SharedHits;
  readonly #allStops: Stop[] = [];
  readonly #calls = new Map<PlannedOpening, CallKind>();
  readonly #tables = new Map<number, LiveAddress>();

  constructor(
    readonly module: ModulePlan,
    readonly loading: Loading,
  ) {
    const { probes } = loading.plan;
    // A hit that comes as a signal may have interrupted a trampoline, whose address must then tell of its site.
    const byTracepoint = probes.every(({ hookedAt }) => hookedAt) ? groupBy(probes, (it) => it.tracepoint) : [];
    const large = [...byTracepoint].flatMap(([tracepoint, { length }]) => (length > MOST_UNSHARED ? tracepoint : []));
    this.#shared = new SharedHits(loading.surroundings, new Set(large));
  }

  all(): ProbeHook[] {
    const { module } = this;
    const { plan, surroundings } = this.loading;
    const entries = Array.from(module.entries, ([entry, { hookedAt, values }]): Hook => {
      const kept = new Map(values.map((value) => [this.#slotOf(entry, value), value]));
      return { address: hookedAt, stage: "call", emit: (code) => emitEntryValues(code, surroundings, kept) };
    });
    plan.probes.forEach((probe, index) => {
      if (probe.hookedAt === undefined || probe.module !== module.module) return;
      if (probe.extras?.ending) return this.#addReturn(probe, probe.extras.ending, index);
      const stop = this.#stopAt(probe.hookedAt, probe.kind === "call");
      // A push would make room for many more.
      stop.hits = stop.hits.concat(index);
    });
    const checks = module.watchChecks.map((address): Hook => {
      return { address, stage: "instruction", emit: (code) => emitLookAtWatches(code, surroundings) };
    });
    for (const relay of module.relays) this.#stationAt(relay.hookedAt, relay.role === "arrive").relays.push(relay);
    const notices = module.notices.map(({ hookedAt, routine }): Hook => {
      return { address: hookedAt, stage: "call", emit: (code) => emitNotice(code, surroundings, routine) };
    });
    const systemCalls = module.systemCalls.flatMap((address): Hook[] => {
      const after = this.#live(address + SYSCALL_BYTES.length);
      const hooks: Hook[] = [
        { address, stage: "system-call", emit: (code) => emitProcessHook(code, surroundings) },
        { address, stage: "guard", emit: (code) => emitGuardHook(code, surroundings, after) },
      ];
      return plan.guard === "none" ? hooks.slice(0, 1) : hooks;
    });
    return [...entries, ...checks, ...this.#allStops.map((stop) => this.#hookAt(stop)), ...notices, ...systemCalls];
  }

  /** The probes of the process's watches and of its fatal signals. */
  eventProbes(): RovingProbe[] {
    return this.#rovingProbes(
      ({ kind }) => kind === "watch" || kind === "signal",
      ({ kind, tracepoint }) => BigInt(kind === "signal" ? NATIVE.FATAL_CAUSE : tracepoint),
    );
  }

  #live(address: number): LiveAddress {
    return liveAddressIn(this.loading.plan, { module: this.module.module, address });
  }

  #slotOf(entry: number, value: Term): number {
    return this.loading.slots.of(`${this.#live(entry)} ${entryValues.of(value)}`);
  }

  #stopAt(address: number, callsOnly: boolean): Stop {
    const stage = callsOnly ? "call" : "instruction";
    let stop = this.#stops[stage].get(address);
    if (stop) return stop;
    this.#stops[stage].set(address, (stop = { address, stage, hits: [], station: undefined }));
    this.#allStops.push(stop);
    return stop;
  }

  #stationAt(address: number, callsOnly: boolean): Station {
    return (this.#stopAt(address, callsOnly).station ??= emptyStation());
  }

  #hookAt(stop: Stop): ProbeHook {
    const { address, stage, hits, station } = stop;
    const { plan, firstProbe, surroundings } = this.loading;
    // Only a new plan lowers a semaphore, and until then the patch is what shows that its library is still there.
    const hasSemaphore = (index: number): boolean => plan.probes[index]!.extras?.semaphore !== undefined;
    const isPlain = surroundings.paceOf && !station && !hits.some(hasSemaphore);
    const plainHits = isPlain ? hits.map((index) => firstProbe + index) : undefined;
    return { address, stage, plainHits, emit: (code) => this.#emitStop(code, stop) };
  }

  #emitStop(code: Assembler, { hits, station = emptyStation() }: Stop): void {
    for (const index of hits) station.hits.push(this.#probeAt(index));
    this.#shared.emit(code, station);
  }

  #contextOf({ frameAddress, isGo, functionEntry: entry }: PlannedSite): SiteContext {
    const entrySlot = (value: Term): number | undefined =>
      entry !== undefined && this.module.entries.has(entry) ? this.#slotOf(entry, value) : undefined;
    return { frameAddress, isGo, entrySlot };
  }

  #probeAt(index: number): ProbeAtSite {
    const { plan, firstProbe } = this.loading;
    const probe = plan.probes[index]!;
    const { tracepoint, program, every, limit, method, hookedAt } = probe;
    const { frameAddress, isGo, entrySlot } = this.#contextOf(probe);
    const [pc, number, isTrap] = [addressOfProbe(plan, probe), firstProbe + index, method === "trap" && !!hookedAt];
    const stepping = this.#steppingOf(probe);
    return { pc, frameAddress, isGo, entrySlot, number, tracepoint, program, every, limit, isTrap, stepping };
  }

  /** `keyOf` says which events each is for. */
  #rovingProbes(
    isWanted: (probe: PlannedProbe) => boolean,
    keyOf: (probe: PlannedProbe) => bigint | undefined,
  ): RovingProbe[] {
    return this.loading.plan.probes.flatMap((probe, index) =>
      isWanted(probe) ? [{ ...this.#probeAt(index), key: keyOf(probe) }] : [],
    );
  }

  #steppingOf(hit: PlannedProbe): ProbeAtSite["stepping"] {
    const count = hit.extras?.stepCount;
    if (count === undefined) return undefined;
    const steps = this.#rovingProbes(
      ({ extras }) => extras?.after === hit,
      ({ extras, address }) => (extras!.isRoving ? undefined : this.#live(address)),
    );
    return { count, emitRover: (code) => emitRover(code, this.loading.surroundings, "pc", steps) };
  }

  #addReturn(probe: PlannedProbe, { opening, callKey, isShared, isTailCall }: PlannedReturn, index: number): void {
    const station = this.#stationAt(probe.hookedAt!, probe.kind === "call");
    const call = cached(this.#calls, opening, () => this.#open(opening, probe.tracepoint));
    const ending = { ...this.#probeAt(index), call, key: callKey, isShared, isDeferred: isTailCall };
    // A library call that is a jump begins and ends at one instruction.
    const isExit = opening.kind === "call" || opening.address === probe.address;
    (isExit ? station.exits : station.resumptions).push(ending);
  }

  #open(opening: PlannedOpening, tracepoint: number): CallKind {
    const { slots, runtime } = this.loading;
    const { program, position, callKey, when } = opening;
    const [pc, size] = [this.#live(opening.address), callSizeOf(program)!];
    const kind = {
      ...program,
      opener: NATIVE.FIRST_OPENER + (slots.of(`${pc} ${position.function} for ${tracepoint}`) % OPENERS),
      size,
      table: cached(this.#tables, size, () => callTableIn(runtime, size)),
      nanosecondsATick: nanosecondsATick(),
    };
    const { openings } = this.#stationAt(opening.hookedAt!, opening.kind === "call");
    openings.push({ ...this.#contextOf(opening), pc, kind, key: callKey, when });
    return kind;
  }
}
