// Puts a run into processes and takes it out again, and remembers what each has.

import { randomBytes } from "node:crypto";
import type { Planner } from "../../compile/plan-request.js";
import type { Tracepoints } from "../../compile/tracepoints.js";
import { NATIVE, SETTINGS, SPECULATION, WRITER } from "../../generated/layout.js";
import { advance, type LiveAddress, PAGE_SIZE, type Range, roundUp } from "../../model/address.js";
import type { LoadedCode } from "../../model/code-pointers.js";
import { cached } from "../../model/memo.js";
import type { LoadedModule, Plan, PlannedProbe } from "../../model/plan.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import { WORD } from "../../model/record-layout.js";
import { addressOfProbe, liveAddressIn, type LoadedPlan, placementOf } from "../../model/relocation.js";
import { hasLockLimit } from "../../process/resource-limits.js";
import type { Tracee } from "../../process/tracee.js";
import { hasCapability, readCpuFlags, readStatus } from "../../system/proc.js";
import { packStruct } from "../../system/struct.js";
import { layoutOf } from "../../trace/catalogue.js";
import type { NoteEncoder } from "../../trace/trace-writer.js";
import { type GeneratedCode, type ProbeAtSite, type Throttle, scaledTickRate, ticksIn } from "../../x86/index.js";
import { throttleOf } from "../adaptive-sampling.js";
import { CLOCK_ORIGIN, nanosecondsATick } from "../buffer/clock.js";
import { CELL, type SharedBuffer } from "../buffer/shared-buffer.js";
import { errors } from "../errors.js";
import { ensureCleanUp } from "../leftovers.js";
import type { Settings } from "../options.js";
import { loadBreakpoints } from "./breakpoints.js";
import { mapBlocksIn } from "./buffer-pages.js";
import { callTableIn, EntrySlots, mapCallTables } from "./call-tables.js";
import type { Installation, PatchSet } from "./installation.js";
import { loadPatchSet } from "./load-code.js";
import { ModuleTable } from "./module-table.js";
import { GUARD, Patcher } from "./patcher.js";
import { type Removal, Runtime } from "./runtime.js";
import { codeFor, generateFor } from "./stored-code.js";
import { encoderOfProbes } from "./stored-probes.js";
import { type Base, type CodeInputs, type CodeSettings, surroundingsOf } from "./surroundings.js";
import { Watchpoints } from "./watchpoints.js";

const ON_FULL = { drop: NATIVE.ON_FULL_DROP, wait: NATIVE.ON_FULL_WAIT, stop: NATIVE.ON_FULL_STOP };

const newToken = (): bigint => randomBytes(WORD).readBigUInt64LE() | 1n;
const areasOf = (sets: readonly PatchSet[]): Range<LiveAddress>[] =>
  sets.flatMap(({ code, tables, callTables }) => [code, tables, ...callTables]).filter(({ start, end }) => end > start);

const placementsIn = ({ loaded }: LoadedPlan): Set<string> => new Set(Array.from(loaded.values(), placementOf));

export function largestBodyOf(plans: readonly Plan[]): number {
  const most = (size: number, { collection }: PlannedProbe): number =>
    Math.max(size, layoutOf(collection.fields).maxSize);
  return Math.max(0, ...plans.map(({ probes }) => probes.reduce(most, 0)));
}

function describeProbes(plan: LoadedPlan, space: number): ProbeDescription[] {
  const images = new Map(Array.from(plan.loaded, ([key, { path, bias, buildId }]) => [key, { path, bias, buildId }]));
  return plan.probes.map((probe) => {
    const { tracepoint, kind, position, method, reason, collection } = probe;
    const address = addressOfProbe(plan, probe);
    const [module, image] = [plan.loaded.get(probe.module)!.name, images.get(probe.module)!];
    return { tracepoint, space, address, kind, module, image, position, method, reason, collection };
  });
}

function baseIn(runtime: Runtime, buffer: LiveAddress, base: Base): bigint {
  switch (base) {
    case "runtime":
      return runtime.range.start;
    case "buffer":
      return buffer;
    case "tick rate":
      return scaledTickRate(nanosecondsATick());
    case "origin ticks":
      return CLOCK_ORIGIN.ticks;
    case "origin time":
      return CLOCK_ORIGIN.nanoseconds;
    default: {
      const number = BigInt(base.split(" ").at(-1)!);
      return base.startsWith("ticks") ? ticksIn(number, nanosecondsATick()) : callTableIn(runtime, Number(number));
    }
  }
}

/** Whoever takes the records. */
export interface Collector {
  /** The others are not called before this has settled. */
  whenReady(): Promise<unknown>;
  /** Before it next looks at the buffer, once these can be hit. */
  addProbes(probes: readonly ProbeDescription[], encode?: NoteEncoder): void;
  makeRoomFor(body: number): void;
  /** It has just been loaded where another module was. */
  rename(space: number, module: LoadedModule): void;
  /** All the code that the space has now. */
  loadCode(space: number, code: readonly LoadedCode[]): void;
}

/** One layout of memory. Forks share it, and each exec brings another. */
interface Space {
  /** The process's own, when it was armed. */
  readonly name: string;
  namesAddresses: boolean;
  showsCodePointers?: boolean;
}

export class Installer {
  /** Tells this run's runtimes from those of others. */
  readonly run = newToken();
  readonly #installations = new Map<bigint, Installation>();
  /** Processes that share a plan share its probes. */
  readonly #numbered = new WeakMap<LoadedPlan, { firstProbe: number; space: number }>();
  readonly #spaces: Space[] = [];
  /** By process. */
  readonly watchpoints = new Map<number, Watchpoints>();
  readonly slots = new EntrySlots();
  /** A thread may come back to these from anywhere: after a step, or at the return of a call that ended in a jump. */
  readonly #revisited = new WeakSet<PatchSet>();
  readonly #cpuFlags = readCpuFlags();
  readonly #mayTraceAny = hasCapability(process.pid, "SYS_PTRACE");
  /** To store code takes as long as to generate it, so that waits for the end of the run. */
  #storeCode: (() => void) | undefined;
  readonly #mappings: Promise<void>[] = [];
  #probeCount = 0;

  /** `tracepoints` are those for whatever is planned from now on. */
  constructor(
    readonly buffer: SharedBuffer,
    readonly settings: Settings,
    public tracepoints: Tracepoints,
    readonly planner: Planner,
    readonly collector: Collector,
  ) {}

  /** Settles once each process that has been armed has the buffer's pages mapped. */
  get mapped(): Promise<unknown> {
    return Promise.all(this.#mappings);
  }

  installedIn(runtime: Runtime): Installation | undefined {
    return this.#installations.get(runtime.token);
  }

  /** This is the first change to a process. `deniedCalls` is what `judgeFilters` has said of it. */
  enter(tracee: Tracee, plan: Plan, deniedCalls: Buffer): Runtime {
    ensureCleanUp(this.run, tracee.pid);
    const { hasGoThreads, scratch } = plan.program!;
    return Runtime.load(tracee, {
      run: this.run,
      deniedCalls,
      hasThreadBlocks: !hasGoThreads,
      tidOffset: scratch?.tid,
    });
  }

  /** Into a process that has just been given the runtime. After a failure, `disarm` takes out whatever went in. */
  async install(runtime: Runtime, plan: LoadedPlan, target: number): Promise<void> {
    const { tracee } = runtime;
    const { size } = this.buffer.layout;
    const start = runtime.reserveBuffer(size);
    const buffer = { start, end: advance(start, size) };
    const scratch = plan.guard === "none" ? undefined : plan.program!.scratch;
    const areas = [runtime.range, this.#writeSettings(runtime, plan, start, target, scratch !== undefined)];
    const name = readStatus(tracee.pid)?.get("Name") ?? "";
    const space = this.#numbered.get(plan)?.space ?? this.#spaces.push({ name, namesAddresses: false }) - 1;
    const empty = { token: 0n, sets: [], retired: [], moduleKeys: new Set<string>() };
    const before = {
      ...empty,
      target,
      space,
      tracepoints: this.tracepoints,
      guard: plan.guard,
      scratch,
      buffer,
      areas,
    };
    const sets = this.#load(runtime, before, plan);
    await this.collector.whenReady();
    await this.#patcher(runtime, this.#extend(before, plan, sets)).arm(this.buffer.descriptor);
    // This would not be worth it for every program of a build.
    if (!this.settings.followForks) this.#mappings.push(mapBlocksIn(tracee.pid, start, this.buffer));
  }

  /**
   * Adds the plan's modules, and forgets those that its program no longer has. With `isUnreached`, only the tracee's
   * held thread stands still. That is enough for code which none can have reached yet; and another may be in a vfork,
   * whose child is waiting for us.
   */
  async update(runtime: Runtime, before: Installation, plan: LoadedPlan, isUnreached: boolean): Promise<void> {
    const added = this.#load(runtime, before, plan);
    await this.#patcher(runtime, this.#extend(before, plan, added)).add(added, isUnreached);
  }

  /** Puts the plan in place of all that the process has, then calls `onPlaced`. After a failure it has what it had. */
  async replace(runtime: Runtime, plan: LoadedPlan, tracepoints: Tracepoints, onPlaced: () => void): Promise<void> {
    const { guard } = plan;
    const installed = this.installedIn(runtime)!;
    if (GUARD[guard] < GUARD[installed.guard]) throw errors.guardLost(runtime.tracee.pid);
    const sets = this.#load(runtime, { ...installed, tracepoints }, plan);
    const moduleKeys = placementsIn(plan);
    const areas = [...installed.areas, ...areasOf(sets)];
    const before = { ...installed, sets: installed.sets.filter((set) => moduleKeys.has(set.moduleKey)) };
    const retired = [...installed.sets, ...installed.retired];
    const after = this.#remember({
      ...installed,
      token: newToken(),
      tracepoints,
      guard,
      moduleKeys,
      sets,
      retired,
      areas,
    });
    const vacant = await this.#patcher(runtime, after).swap(before, (set) => this.#revisited.has(set));
    onPlaced();
    this.#announce(plan, after.space);
    const freed = new Set(vacant.flatMap(({ code, tables }) => [code, tables]));
    const occupied = retired.filter((set) => !vacant.includes(set));
    this.#remember({ ...after, retired: occupied, areas: areas.filter((area) => !freed.has(area)) });
    for (const area of freed) runtime.unmap(area);
  }

  /** Undoes the patches of those of these probes that are removable alone, and gives the numbers of all the probes in them. */
  async lift(runtime: Runtime, numbers: ReadonlySet<number>): Promise<number[]> {
    const installation = this.installedIn(runtime)!;
    const removable = installation.sets.flatMap((set) => [...(set.removable ?? [])]);
    const patches = new Set(removable.flatMap(([number, patch]) => (numbers.has(number) ? [patch] : [])));
    if (patches.size > 0) await this.#patcher(runtime, installation).withdraw(patches);
    return removable.flatMap(([number, patch]) => (patches.has(patch) ? [number] : []));
  }

  /** Gives the process its own code and signal handling back. The result is for the runtime's `unload`. */
  disarm(runtime: Runtime): Removal {
    const compareWatched = this.watchpoints.get(runtime.tracee.pid)?.finish(runtime);
    const removal = runtime.disarm();
    compareWatched?.();
    return removal;
  }

  /** Announces probes that no process holds, in a space of their own. Gives the number of the first. Not during `install` or a change. */
  addOwnProbes(name: string, describe: (space: number) => ProbeDescription[]): number {
    const probes = describe(this.#spaces.push({ name, namesAddresses: false }) - 1);
    this.collector.addProbes(probes);
    return (this.#probeCount += probes.length) - probes.length;
  }

  /** All that the run has mapped in the processes of that space. */
  memoryIn(space: number): Range<LiveAddress>[] {
    const installations = [...this.#installations.values()].filter((installation) => installation.space === space);
    return [...new Set(installations.flatMap(({ areas, buffer }) => [...areas, buffer]))];
  }

  nameOf(space: number): string | undefined {
    return this.#spaces[space]?.name;
  }

  makeRoomFor(plans: readonly LoadedPlan[]): void {
    this.collector.makeRoomFor(largestBodyOf(plans));
  }

  /** Once the run has left its processes. */
  storeCode(): void {
    this.#storeCode?.();
    this.#storeCode = undefined;
  }

  #patcher(runtime: Runtime, installation: Installation): Patcher {
    return new Patcher(
      runtime,
      installation,
      cached(this.watchpoints, runtime.tracee.pid, () => new Watchpoints()),
    );
  }

  #extend(before: Installation, plan: LoadedPlan, added: readonly PatchSet[]): Installation {
    const moduleKeys = placementsIn(plan);
    const sets = [...added, ...before.sets.filter((set) => moduleKeys.has(set.moduleKey))];
    const areas = [...before.areas, ...areasOf(added)];
    const after = this.#remember({ ...before, token: newToken(), moduleKeys, sets, areas });
    this.#announce(plan, before.space);
    return after;
  }

  #load(runtime: Runtime, installation: Installation, plan: LoadedPlan): PatchSet[] {
    const { buffer } = installation;
    const callTables = mapCallTables(runtime, plan);
    const codes = this.#codeFor(runtime, installation, plan);
    const sets: PatchSet[] = [];
    for (const [index, planned] of plan.modules.entries()) {
      sets.push({ ...loadPatchSet(runtime, plan, planned, codes[index]!), callTables: callTables.splice(0) });
      if (
        plan.probes.some(
          ({ module, extras }) => extras?.stepCount ?? (module === planned.module && extras?.ending?.isTailCall),
        )
      )
        this.#revisited.add(sets.at(-1)!);
    }
    const tripped = advance(buffer.start, this.buffer.layout.tripped);
    for (const breakpoints of plan.breakpoints)
      sets.push(loadBreakpoints(runtime, plan.loaded.get(breakpoints.module)!, breakpoints, tripped));
    return sets;
  }

  /** Gives its probes the numbers that `#load` has used. */
  #announce(plan: LoadedPlan, space: number): void {
    if (this.#numbered.has(plan)) return;
    const { loaded, probes } = plan;
    const known = this.#spaces[space]!;
    this.#numbered.set(plan, { firstProbe: this.#probeCount, space });
    this.#probeCount += probes.length;
    known.namesAddresses ||= plan.modulesWithStacks.length > 0;
    known.showsCodePointers ||= plan.showsCodePointers;
    const [{ collector }, { symboliser }] = [this, this.planner];
    const needsLines = known.namesAddresses || this.settings.namesAllCode;
    if (needsLines || known.showsCodePointers) {
      const replacing = symboliser.load(space, loaded.values(), !needsLines);
      for (const module of needsLines ? replacing : []) collector.rename(space, module);
    }
    if (known.showsCodePointers) collector.loadCode(space, symboliser.codeIn(space));
    collector.addProbes(describeProbes(plan, space), space === 0 ? encoderOfProbes(plan) : undefined);
  }

  #remember(installation: Installation): Installation {
    this.#installations.set(installation.token, installation);
    return installation;
  }

  #codeFor(runtime: Runtime, installation: Installation, plan: LoadedPlan): readonly GeneratedCode[] {
    if (plan.modules.length === 0) return [];
    const { scratch, tracepoints, buffer } = installation;
    const settings: CodeSettings = {
      firstProbe: this.#numbered.get(plan)?.firstProbe ?? this.#probeCount,
      layout: this.buffer.layout,
      tidOffset: runtime.tidOffset,
      scratch,
      followsForks: this.settings.followForks,
      cpuFlags: this.#cpuFlags,
      within: tracepoints.within && { ...tracepoints.within, tracepointCount: tracepoints.specs.length },
    };
    const inputs: CodeInputs = {
      baseOf: (base) => baseIn(runtime, buffer.start, base),
      numberOf: (numbering, name) => (numbering === "slot" ? this.slots.of(name) : this.buffer.state.offsetOf(name)),
    };
    const share = this.settings.maxOverhead;
    if (share) {
      // A throttle holds times that are worked out from the rate of ticks, so such code is not stored.
      const throttle = (probe: ProbeAtSite): Throttle | undefined =>
        throttleOf(probe, share, this.tracepoints, this.buffer, buffer.start);
      return generateFor(plan, settings.firstProbe, { ...surroundingsOf(settings, inputs), throttleOf: throttle });
    }
    const { modules, store } = codeFor(plan, settings, inputs);
    this.#storeCode ??= store;
    return modules;
  }

  /** Gives the area that it mapped for the table of modules. */
  #writeSettings(
    runtime: Runtime,
    plan: LoadedPlan,
    buffer: LiveAddress,
    target: number,
    hasThreadStacks: boolean,
  ): Range<LiveAddress> {
    const { layout } = this.buffer;
    const { loaderState, hasGoThreads } = plan.program!;
    const table = new ModuleTable([...plan.loaded.values()], plan.program!);
    const size = roundUp(table.size, PAGE_SIZE);
    const { start } = runtime.map("data", size);
    runtime.tracee.memory.write(start, table.bytesAt(start));
    const settings = packStruct(SETTINGS, {
      control: buffer,
      writers: advance(buffer, layout.writers + target * NATIVE.WRITER_COUNT * WRITER.size),
      first_writer: target * NATIVE.WRITER_COUNT,
      request: advance(buffer, layout.requests + target * CELL),
      ring: advance(buffer, layout.ring),
      blocks: advance(buffer, layout.blocks),
      tables: advance(buffer, layout.tables),
      circle: layout.circle === undefined ? 0n : advance(buffer, layout.circle),
      speculations: layout.speculations
        ? advance(buffer, layout.speculations + target * NATIVE.WRITER_COUNT * SPECULATION.size)
        : 0n,
      ring_mask: layout.ringLength - 1,
      block_size: layout.blockSize,
      block_count: layout.blockCount,
      buffer_size: BigInt(layout.size),
      on_full: ON_FULL[this.settings.onFull],
      guard_level: GUARD[plan.guard],
      follows_forks: Number(this.settings.followForks),
      has_thread_stacks: Number(hasThreadStacks),
      has_go_threads: Number(hasGoThreads),
      has_lock_limit: Number(hasLockLimit(runtime.tracee.pid)),
      must_stay_dumpable: Number(!this.#mayTraceAny),
      run: this.run,
      loader_state: loaderState ? liveAddressIn(plan, loaderState) : 0n,
      modules: start,
      module_count: BigInt(plan.loaded.size),
    });
    runtime.write("settings", settings);
    return { start, end: advance(start, size) };
  }
}
