// Generates one module's trampolines: sorts all that is to run there by the instruction at which it runs.

import { isDeepStrictEqual } from "node:util";
import { NATIVE } from "../../generated/layout.js";
import type { LiveAddress } from "../../model/address.js";
import { cached, groupBy, onceEach } from "../../model/memo.js";
import type {
  ModulePlan,
  PlannedEntryProbe,
  PlannedPatch,
  PlannedProbe,
  PlannedReturn,
  PlannedSite,
} from "../../model/plan.js";
import { addressOfProbe, liveAddressIn, type LoadedPlan } from "../../model/relocation.js";
import { firstIndexWhere } from "../../model/search.js";
import type { Term } from "../../model/term.js";
import { termsIn } from "../frame-access.js";
import { SYSCALL_BYTES } from "../function-ranges.js";
import type { Assembler } from "./assembler.js";
import { isDuration, recordsCallNumber } from "./call-terms.js";
import type { Surroundings } from "./hit-frame.js";
import type { ProbeAtSite } from "./hit.js";
import {
  emitCloneHook,
  emitEntryValues,
  emitGuardHook,
  emitLookAtWatches,
  emitNotice,
  emitProcessHook,
  emitRestorerTest,
} from "./hooks.js";
import type { GeneratedCode } from "./link.js";
import { type CallKind, callSizeOf, FRAME_AT_EDGE } from "./open-calls.js";
import { SharedHits } from "./shared-hits.js";
import { emitSignalProbe, type SignalProbe } from "./signal-probes.js";
import type { WithinRole } from "./speculation.js";
import type { SiteContext } from "./term-code.js";
import { emptyBody, type TrampolineBody } from "./trampoline-body.js";
import { type Hook, Trampolines } from "./trampolines.js";

const OPENERS = 2 ** NATIVE.CALL_OPENER_BITS - NATIVE.FIRST_OPENER;
/** Where a tracepoint has up to this many probes, each has code of its own, which is the quickest. */
const MOST_UNSHARED = 500;

/** What the code is for. */
export interface Loading {
  readonly plan: LoadedPlan;
  /** The number of the plan's first probe. */
  readonly firstProbe: number;
  readonly surroundings: Surroundings;
}

interface ProbeHook extends Hook {
  /** The numbers of its probes, where it does nothing that anything else counts on. */
  readonly plainHits?: readonly number[] | undefined;
}

/** A glob has so many plain hits that each is spelled out only while its code is written. */
interface Stop extends Omit<Hook, "emit"> {
  /** Indexes of the plan's probes. */
  hits: readonly number[];
  /** All else that happens there. */
  body: TrampolineBody | undefined;
}

const isLibraryJump = ({ extras }: PlannedProbe): boolean =>
  extras?.ending?.entryProbe.kind === "plt" && extras.ending.isTailCall;

/** What the returns that share an entry probe need of it. */
function needsOf(
  { kind }: PlannedEntryProbe,
  returns: readonly PlannedProbe[],
): Pick<CallKind, "isTimed" | "isOpened"> {
  if (returns.some(({ collection }) => collection.metadata?.duration !== undefined))
    return { isTimed: true, isOpened: true };
  const terms = returns.flatMap(({ program }) => [...termsIn(program)]);
  const isOpened =
    kind !== "call" ||
    returns.some(({ extras }) => extras!.ending!.isShared || extras!.ending!.isTailCall) ||
    terms.some(({ op }) => op === "call" || op === "atEntry" || op === "poll");
  return { isTimed: terms.some(isDuration), isOpened };
}

const nameOf = onceEach((term: Term) =>
  JSON.stringify(term, (_, part: unknown) => (typeof part === "bigint" ? String(part) : part)),
);

const placeOf = ({ kind, module, hookedAt }: PlannedSite): string => `${kind} ${module} ${hookedAt}`;

class ModuleHooks {
  readonly #stops = { call: new Map<number, Stop>(), instruction: new Map<number, Stop>() };
  readonly #shared: SharedHits;
  readonly #allStops: Stop[] = [];
  readonly #calls = new Map<PlannedEntryProbe, CallKind>();
  readonly #tables = new Map<number, LiveAddress>();
  readonly #returns: ReadonlyMap<PlannedEntryProbe, readonly PlannedProbe[]>;
  /** By `placeOf`: the entries and returns of the function that `--within` names. */
  readonly #withinEdges: ReadonlySet<string>;

  constructor(
    readonly module: ModulePlan,
    readonly loading: Loading,
  ) {
    const { probes } = loading.plan;
    // A hit that comes as a signal may have interrupted a trampoline, whose address must then tell of its site.
    const byTracepoint = probes.every(({ hookedAt }) => hookedAt) ? groupBy(probes, (it) => it.tracepoint) : [];
    const large = [...byTracepoint].flatMap(([tracepoint, { length }]) => (length > MOST_UNSHARED ? tracepoint : []));
    this.#shared = new SharedHits(loading.surroundings, new Set(large));
    const returns = probes.filter(({ extras, module: key }) => extras?.ending && key === module.module);
    this.#returns = groupBy(returns, ({ extras }) => extras!.ending!.entryProbe);
    const { within } = loading.surroundings;
    const isEdge = ({ tracepoint, collection }: PlannedProbe): boolean =>
      (tracepoint === within?.entry || tracepoint === within?.exit) && collection.metadata?.callFrame !== undefined;
    this.#withinEdges = new Set(within && probes.filter(isEdge).map(placeOf));
  }

  all(): ProbeHook[] {
    const { module } = this;
    const { plan, surroundings } = this.loading;
    const entries = Array.from(module.entries, ([entry, { hookedAt, values }]): Hook => {
      const kept = new Map(values.map((value) => [this.#slotOf(entry, value), value]));
      return { address: hookedAt, stage: "call", emit: (code) => emitEntryValues(code, surroundings, kept) };
    });
    const jumpedTo = new Set(plan.probes.filter(isLibraryJump).map(({ position }) => position.function));
    plan.probes.forEach((probe, index) => {
      if (probe.hookedAt === undefined || probe.module !== module.module) return;
      if (probe.extras?.ending) return this.#addReturn(probe, probe.extras.ending, index);
      const stop = this.#stopAt(probe.hookedAt, probe.kind === "call");
      // A push would make room for many more.
      stop.hits = stop.hits.concat(index);
      if (probe.kind === "plt" && jumpedTo.has(probe.position.function) && recordsCallNumber(probe.program))
        this.#bodyAt(probe.hookedAt, false).tailCallHooks.push({ role: "number" });
    });
    const checks = module.watchChecks.map((address): Hook => {
      return { address, stage: "instruction", emit: (code) => emitLookAtWatches(code, surroundings) };
    });
    for (const tailCallHook of module.tailCallHooks)
      this.#bodyAt(tailCallHook.hookedAt, tailCallHook.role === "arrive").tailCallHooks.push(tailCallHook);
    const notices = module.notices.map(({ hookedAt, routine }): Hook => {
      const emit: Hook["emit"] = (code) =>
        routine === "notice_clone"
          ? emitCloneHook(code, surroundings, this.#live(hookedAt))
          : emitNotice(code, surroundings, routine);
      // It changes the return address, which the hits there must not see.
      return { address: hookedAt, stage: routine === "notice_resumption" ? "guard" : "call", emit };
    });
    const systemCalls = module.systemCalls.flatMap((address): Hook[] => {
      const after = this.#live(address + SYSCALL_BYTES.length);
      const hooks: Hook[] = [
        { address, stage: "system-call", emit: (code) => emitProcessHook(code, surroundings) },
        { address, stage: "guard", emit: (code) => emitGuardHook(code, surroundings, after) },
      ];
      return plan.guard === "none" ? hooks.slice(0, 1) : hooks;
    });
    const restorerTests = module.restorerTests.map(({ hookedAt, next, base }): Hook => {
      return { address: hookedAt, stage: "guard", emit: (code) => emitRestorerTest(code, base, this.#live(next)) };
    });
    const stops = this.#allStops.map((stop) => this.#hookAt(stop));
    return [...entries, ...checks, ...stops, ...notices, ...systemCalls, ...restorerTests];
  }

  /** The probes of the process's watches and of its fatal signals. */
  eventProbes(): SignalProbe[] {
    return this.#signalProbes(
      ({ kind }) => kind === "watch" || kind === "signal",
      ({ kind, tracepoint }) => BigInt(kind === "signal" ? NATIVE.FATAL_CAUSE : tracepoint),
    );
  }

  #live(address: number): LiveAddress {
    return liveAddressIn(this.loading.plan, { module: this.module.module, address });
  }

  /** For what the function at `entry` keeps. The name is the same in every run, wherever the module lies. */
  #slotNamed(entry: number, kept: string): number {
    const { plan, surroundings } = this.loading;
    return surroundings.slotOf(`${plan.loaded.get(this.module.module)!.inode} ${entry} ${kept}`);
  }

  #slotOf(entry: number, value: Term): number {
    return this.#slotNamed(entry, nameOf(value));
  }

  #stopAt(address: number, callsOnly: boolean): Stop {
    const stage = callsOnly ? "call" : "instruction";
    let stop = this.#stops[stage].get(address);
    if (stop) return stop;
    this.#stops[stage].set(address, (stop = { address, stage, hits: [], body: undefined }));
    this.#allStops.push(stop);
    return stop;
  }

  #bodyAt(address: number, callsOnly: boolean): TrampolineBody {
    return (this.#stopAt(address, callsOnly).body ??= emptyBody());
  }

  #hookAt(stop: Stop): ProbeHook {
    const { address, stage, hits, body } = stop;
    const { plan, firstProbe, surroundings } = this.loading;
    // Only a new plan lowers a semaphore, and until then the patch is what shows that its library is still there.
    const hasSemaphore = (index: number): boolean => plan.probes[index]!.extras?.semaphore !== undefined;
    const isPlain = surroundings.throttleOf && !body && !hits.some(hasSemaphore);
    const plainHits = isPlain ? hits.map((index) => firstProbe + index) : undefined;
    const holds = hits.map((index) => plan.probes[index]!.program).some((it) => it.holdsWhile ?? it.holdsFor);
    return { address, stage, plainHits, holds, emit: (code) => this.#emitStop(code, stop) };
  }

  #emitStop(code: Assembler, { hits, body = emptyBody() }: Stop): void {
    for (const index of hits) body.hits.push(this.#probeAt(index));
    this.#shared.emit(code, body);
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
    const withinRole = this.#withinRoleOf(probe);
    const task = program.fields[probe.collection.metadata?.goroutine ?? -1];
    return {
      pc,
      frameAddress,
      isGo,
      entrySlot,
      number,
      tracepoint,
      program,
      every,
      limit,
      isTrap,
      stepping,
      withinRole,
      taskWord: task && "term" in task ? task.term : undefined,
    };
  }

  #withinRoleOf(probe: PlannedProbe): WithinRole | undefined {
    const { within } = this.loading.surroundings;
    if (!within) return undefined;
    if (probe.kind === "step") return "step";
    if (probe.tracepoint === within.exit) return "exit";
    if (!this.#withinEdges.has(placeOf(probe))) return "inner";
    return probe.tracepoint === within.entry ? "entry" : "edge";
  }

  /** `keyOf` says which events each is for. */
  #signalProbes(
    isWanted: (probe: PlannedProbe) => boolean,
    keyOf: (probe: PlannedProbe) => bigint | undefined,
  ): SignalProbe[] {
    return this.loading.plan.probes.flatMap((probe, index) =>
      isWanted(probe) ? [{ ...this.#probeAt(index), key: keyOf(probe) }] : [],
    );
  }

  #steppingOf(hit: PlannedProbe): ProbeAtSite["stepping"] {
    const count = hit.extras?.stepCount;
    if (count === undefined) return undefined;
    const steps = this.#signalProbes(
      ({ extras }) => extras?.after === hit,
      ({ extras, address }) => (extras!.hasVaryingPc ? undefined : this.#live(address)),
    );
    return { count, emitSignalProbe: (code) => emitSignalProbe(code, this.loading.surroundings, "pc", steps) };
  }

  #addReturn(probe: PlannedProbe, planned: PlannedReturn, index: number): void {
    const { entryProbe, callKey, isShared, isTailCall, abandons } = planned;
    const body = this.#bodyAt(probe.hookedAt!, probe.kind === "call");
    const call = cached(this.#calls, entryProbe, () => this.#open(entryProbe, probe.tracepoint));
    const ending = { ...this.#probeAt(index), call, key: callKey, isShared, isDeferred: isTailCall, abandons };
    // A library call that is a jump begins and ends at one instruction.
    const isExit = entryProbe.kind === "call" || entryProbe.address === probe.address;
    (isExit ? body.exits : body.resumptions).push(ending);
  }

  #open(entryProbe: PlannedEntryProbe, tracepoint: number): CallKind {
    const { surroundings } = this.loading;
    const { program, position, callKey, when } = entryProbe;
    const [pc, size] = [this.#live(entryProbe.address), callSizeOf(program)!];
    const kind = {
      ...program,
      ...needsOf(entryProbe, this.#returns.get(entryProbe)!),
      opener:
        NATIVE.FIRST_OPENER + (this.#slotNamed(entryProbe.address, `${position.function} for ${tracepoint}`) % OPENERS),
      size,
      preservesRegisters: entryProbe.kind === "call" && !entryProbe.isGo && isDeepStrictEqual(callKey, FRAME_AT_EDGE),
      table: cached(this.#tables, size, () => surroundings.callTable(size)),
      nanosecondsATick: surroundings.nanosecondsATick(),
      isCounted: tracepoint === surroundings.within?.exit && this.#withinEdges.has(placeOf(entryProbe)),
    };
    if (!kind.isOpened) return kind;
    const { entryProbes } = this.#bodyAt(entryProbe.hookedAt!, entryProbe.kind === "call");
    entryProbes.push({ ...this.#contextOf(entryProbe), pc, kind, key: callKey, when });
    return kind;
  }
}

/** The probes that can be taken out by undoing their patches alone, with no new plan. */
function findRemovable({ patches }: ModulePlan, hooks: readonly ProbeHook[]): GeneratedCode["removable"] {
  const startOf = ({ instructions }: PlannedPatch): number => instructions[0]!.address;
  const patchOf = ({ address }: ProbeHook): PlannedPatch =>
    patches[firstIndexWhere(patches, (it) => startOf(it) > address) - 1]!;
  const pinned = new Set(hooks.filter(({ plainHits }) => !plainHits).map(patchOf));
  const removable = new Map<number, number>();
  for (const hook of hooks) {
    const patch = patchOf(hook);
    if (patch.isShared || pinned.has(patch)) continue;
    for (const number of hook.plainHits!) removable.set(number, startOf(patch));
  }
  return removable;
}

export function generateCode(planned: ModulePlan, loading: Loading): GeneratedCode {
  const { plan, surroundings } = loading;
  const sorter = new ModuleHooks(planned, loading);
  const hooks = sorter.all();
  const trampolines = new Trampolines(planned, plan.loaded.get(planned.module)!.bias, hooks);
  const eventProbes = planned === plan.modules[0] ? sorter.eventProbes() : [];
  const signalProbe =
    eventProbes[0] && trampolines.append((code) => emitSignalProbe(code, surroundings, "cause", eventProbes));
  return { ...trampolines.finish(), signalProbe, removable: surroundings.throttleOf && findRemovable(planned, hooks) };
}
