// One run: it arms its processes, records until something ends it, and leaves them. Meanwhile it can be steered.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { PlanRequest } from "../compile/plan-request.js";
import type { Tracepoints } from "../compile/tracepoints.js";
import { contains, PAGE_SIZE, roundUp } from "../model/address.js";
import { TracepinError } from "../model/error.js";
import { isSampled } from "../model/raw-snapshot.js";
import type { LoadedPlan } from "../model/relocation.js";
import { whileHolding } from "../process/ptrace/thread.js";
import { roomIn } from "../process/resource-limits.js";
import { innerIdOf } from "../system/proc.js";
import type { TraceInfo } from "../trace/info.js";
import type { StopReason } from "../trace/notes.js";
import { openStore, type TraceStore } from "../trace/trace-store.js";
import { CountdownExpiry } from "./adaptive-sampling.js";
import type { AgentScript } from "./agent-script.js";
import { AutoDisabler } from "./auto-disable.js";
import { Recorder, type Recording, setupOf } from "./buffer/recorder.js";
import { layOutBuffer, SharedBuffer } from "./buffer/shared-buffer.js";
import type { TableOwners, TableSizes } from "./buffer/tables.js";
import { changeTracepoints, type RunUnderWay } from "./change.js";
import { errors, RunOverError } from "./errors.js";
import { allocateBlocks } from "./install/buffer-pages.js";
import { Installer, largestBodyOf } from "./install/installer.js";
import { isGone, LeftOut } from "./left-out.js";
import { cancelCleanUp } from "./leftovers.js";
import type { Settings } from "./options.js";
import { Poller } from "./polling.js";
import type { Sampler, Sampling } from "./sampler.js";
import { Target, type GivenProcess, type Toolchain } from "./target.js";

/** For a profile without tracepoints, where no process writes to it. */
const UNUSED_BUFFER_BYTES = 4096;

const LEAST_BUFFER_FOR_A_PAUSE = 64 << 20;
const BUFFER_SHARE_OF_ROOM = 1 / 8;
const TABLE_SHARE_OF_ROOM = 1 / 32;
const SMALLEST_SHRUNK_BUFFER = 64 * 1024;

/** Gives the tracepoints to go on with. */
export type Change = (present: Tracepoints) => Tracepoints;

export class Run {
  readonly warnings: string[] = [];
  /** Set by `arm`. */
  recorder!: Recorder;
  installer!: Installer;
  /** Those that it starts with. */
  #tracepoints: Tracepoints;
  readonly #requests: Omit<PlanRequest, "tracepoints">[] = [];
  readonly #targets: Target[] = [];
  readonly #leftOut = new LeftOut();
  /** Each waits for its turn between two passes. */
  readonly #changes: (() => Promise<void>)[] = [];
  readonly #saves = new Set<Promise<unknown>>();
  #store: TraceStore | undefined;
  #buffer: SharedBuffer | undefined;
  #sampler: Sampler | undefined;
  #phase: "arming" | "recording" | "over" = "arming";
  #interrupted = false;
  /** The requests that threads have given up. */
  #unserved = 0;

  constructor(
    /** Without those that are left out, once it is armed. */
    public processes: readonly GivenProcess[],
    tracepoints: Tracepoints,
    readonly settings: Settings,
    private readonly toolchain: Toolchain,
  ) {
    this.#tracepoints = tracepoints;
  }

  /** On failure the processes are as they were, and the run is over. */
  async arm(): Promise<void> {
    try {
      await this.#arm();
    } catch (error) {
      const haveEnded = await Promise.all(this.#targets.map((target) => target.isEnding()));
      await this.#unpatch().catch(() => undefined);
      await this.#store?.abandon();
      await this.#leave();
      const isToBlame = haveEnded.includes(true) && !(this.settings.areOfGroup && haveEnded.includes(false));
      throw isToBlame ? errors.ended(this.#targets[haveEnded.indexOf(true)]!.pid) : this.#leftOut.explain(error);
    }
  }

  interrupt(): void {
    this.#interrupted = true;
  }

  traces(pid: number): boolean {
    const follows = this.settings.followForks && this.#phase !== "over";
    const isFollowed = follows && (this.#sampler?.has(pid) ?? this.#targets[0]!.tree.isInRun(pid));
    return isFollowed || this.processes.some((target) => target.pid === pid);
  }

  /** Gives the numbers of the tracepoints that differ, once the change is in place. If this rejects, the run is as it was. */
  change(change: Change): Promise<number[]> {
    return new Promise((resolve, reject) => {
      this.#changes.push(() => this.#make(change).then(resolve, reject));
      if (this.#phase === "over") void this.#makeChanges();
    });
  }

  save(path: string): Promise<TraceInfo> {
    const saved = this.recorder.save(path);
    const settled: Promise<unknown> = saved.catch(() => undefined).then(() => this.#saves.delete(settled));
    this.#saves.add(settled);
    return saved;
  }

  /** Records until the run ends. The trace is closed, and the processes left, whether or not it throws. */
  async record(): Promise<TraceInfo> {
    const { recorder } = this;
    let failure: unknown;
    const fail = (error: unknown): StopReason => ((failure ??= error), "failed");
    try {
      let stop = await this.#pump().catch(fail);
      await this.toolchain.script?.finish().catch((error: unknown) => (stop = fail(error)));
      this.#sampler?.stop();
      const stoppedAt = recorder.now;
      this.#phase = "over";
      await this.#makeChanges();
      await this.#unpatch().catch(fail);
      try {
        recorder.takeRest();
      } catch (error) {
        stop = fail(error);
      }
      for (const save of this.#saves) await save;
      const info = await recorder.end(stop, stoppedAt);
      failure ??= this.#store!.failure;
      if (failure) throw failure as Error;
      this.#warnOfGaps(info);
      if (this.#store!.keptEarlier) this.#warn(errors.keptEarlier(this.settings.output as string));
      return info;
    } finally {
      await this.#leave();
    }
  }

  readonly #warn = (warning: string): void => {
    if (!this.warnings.includes(warning)) this.warnings.push(warning);
  };

  #warnOfGaps({ tracepoints }: TraceInfo): void {
    const unfollowed = this.#buffer!.get("unfollowed");
    if (unfollowed > 0)
      this.#warn(`children in a new pid namespace, or of a raw clone, were not followed: ${unfollowed}`);
    const stackless = this.#buffer!.get("stackless");
    if (stackless > 0) this.#warn(`hits were missed on threads for which no stack could be mapped: ${stackless}`);
    for (const { warnings } of this.installer.watchpoints.values()) warnings.forEach(this.#warn);
    this.#sampler?.warnings.forEach(this.#warn);
    this.recorder.redactor?.warnings.forEach(this.#warn);
    const { specs } = this.installer.tracepoints;
    for (const { number, enabled, sites } of tracepoints.slice(0, specs.length)) {
      const { text, isOptional } = specs[number - 1]!;
      if (sites.length > 0 || !enabled || isOptional) continue;
      this.#warn(`\`${text}\` matched nothing in any library that was loaded`);
    }
  }

  async #examine(): Promise<void> {
    if (this.settings.sampling && this.#tracepoints.specs.length === 0) return;
    const targets = this.#targets;
    for (const given of this.processes) {
      const index = targets.length;
      try {
        targets.push(new Target(given, index, this.settings));
        this.#requests.push(await targets[index]!.examine(this.toolchain));
      } catch (error) {
        if (!this.#canDoWithout(index)) throw error;
        this.#leftOut.add(given.pid, error);
        await targets.splice(index)[0]?.leave();
      }
    }
    if (targets.length === 0) throw this.#leftOut.failure(this.processes[0]!.pid);
    this.processes = this.processes.filter(({ pid }) => targets.some((target) => target.pid === pid));
    this.#leftOut.warnings.forEach(this.#warn);
  }

  /** The first target is the one that gets the agent. */
  #canDoWithout(index: number): boolean {
    return this.settings.areOfGroup && !(this.settings.agent && index === 0);
  }

  async #install(target: Target, plan: LoadedPlan): Promise<void> {
    const targets = this.#targets;
    try {
      await target.install(this.installer, plan, this.#warn);
    } catch (error) {
      const mayGoOn = this.#canDoWithout(target.index) && targets.length > 1;
      if (!mayGoOn || !(isGone(target.pid, error) || (await target.isEnding()))) throw error;
      // One that was entered may have forked, and is left at the end like any other that has ended.
      if (!target.isEntered) await targets.splice(targets.indexOf(target), 1)[0]!.leave();
    }
  }

  async #plan(): Promise<LoadedPlan[]> {
    if (this.#targets.length === 0) return [];
    const tracepoints = this.#tracepoints;
    const requests = this.#requests.map((request) => ({ ...request, tracepoints }));
    const numbers = tracepoints.specs.map((_, index) => index + 1);
    const plans = this.toolchain.planner.plan(requests, numbers);
    await this.toolchain.planner.release(plans, this.settings);
    for (const { warnings } of plans) warnings.forEach(this.#warn);
    return plans;
  }

  /** Runs the script's top level, and gives the plans that have its tracepoints too. */
  async #loadScript(script: AgentScript, plan: LoadedPlan): Promise<LoadedPlan[]> {
    const { installer } = this;
    const runtime = await this.#targets[0]!.enter(installer, plan, this.#warn);
    installer.tracepoints = this.#tracepoints = await script.load(runtime, this.#tracepoints);
    const plans = await this.#plan();
    await installer.collector.whenReady();
    installer.makeRoomFor(plans);
    return plans;
  }

  #beginScript(script: AgentScript): void {
    const { installer, recorder } = this;
    const hits = recorder.diversion!;
    script.begin({
      pid: this.processes[0]!.pid,
      hits,
      tracepoints: () => installer.tracepoints,
      stateVariables: () => installer.buffer.state.names,
      change: (change) => this.change(change),
      takeLastHits: () => {
        recorder.takeRest();
        hits.isClosed = true;
      },
      addProbes: (describe) => installer.addOwnProbes("", describe),
      addRecords: (records) => recorder.addRecords(records),
      isCongested: () => recorder.isCongested,
      isInterrupted: () => this.#interrupted,
      showLife: () => installer.buffer.beginTurn(),
      warn: this.#warn,
    });
  }

  /** A process that is near a limit on its memory gets a smaller one. */
  #bufferSize(): number {
    const { bufferSize } = this.settings;
    const room = Math.min(...this.#targets.map(({ pid }) => roomIn(pid)));
    if (bufferSize <= room * BUFFER_SHARE_OF_ROOM) return bufferSize;
    const size = Math.max(SMALLEST_SHRUNK_BUFFER, 2 ** Math.floor(Math.log2(room * BUFFER_SHARE_OF_ROOM)));
    if (size >= bufferSize) return bufferSize;
    this.#warn(`the buffer has only ${size} bytes, since the process is near a limit on its memory`);
    return size;
  }

  /** A process that is near a limit on its memory gets smaller ones. */
  #tableSizes(): TableSizes {
    const { thread, scalars, threads, variables, aggregations } = this.settings.tableSizes();
    const most = Math.min(...this.#targets.map(({ pid }) => roomIn(pid))) * TABLE_SHARE_OF_ROOM;
    const fitted = (size: number): number => roundUp(Math.min(size, Math.max(most, SMALLEST_SHRUNK_BUFFER)), PAGE_SIZE);
    return {
      thread,
      scalars,
      threads: Math.max(fitted(threads), 2 * thread),
      variables: fitted(variables),
      aggregations: fitted(aggregations),
    };
  }

  #tableOwners(): TableOwners {
    const innerPids = this.processes.map(({ pid }) => innerIdOf(pid));
    return {
      recordedPid: (target, pid) => (pid === innerPids[target] ? this.processes[target]!.pid : pid),
      isAlive: (target, tid) =>
        (this.#targets.find(({ index }) => index === target)?.tree.threadsKnownAs(tid).length ?? 0) > 0,
    };
  }

  async #arm(): Promise<void> {
    const { settings } = this;
    const { planner, script } = this.toolchain;
    const [targets, tracepoints] = [this.#targets, this.#tracepoints];
    await this.#examine();
    let plans = await this.#plan();
    await script?.compiled;
    const layout = layOutBuffer({
      bytes: targets.length > 0 ? this.#bufferSize() : UNUSED_BUFFER_BYTES,
      largestBody: largestBodyOf(plans),
      tracepoints: tracepoints.most,
      lastThrottled: settings.maxOverhead && tracepoints.most,
      targets: targets.length,
      breakpointBytes: settings.breakpointHooks?.bytes,
      tableSizes: this.#tableSizes(),
      isCircular: settings.circular,
      hasWithin: tracepoints.within !== undefined,
    });
    const store = (this.#store = (settings.openStore ?? openStore)(settings.output, settings.tail));

    const buffer = (this.#buffer = new SharedBuffer(layout));
    const whenReady = allocateBlocks(buffer);
    buffer.tables.owners = this.#tableOwners();
    for (const [name, value] of settings.stateVariables) buffer.state.set(name, value);
    const pids = this.processes.map(({ pid }) => pid);
    const positionsAt: Recording["positionsAt"] = (space, address) =>
      this.#sampler?.positionsAt(space, address) ?? planner.symboliser.positionsAt(space, address);
    const isCompiledFrom: Recording["isCompiledFrom"] = (source, code) =>
      this.#sampler?.isCompiledFrom(source, code) ?? planner.symboliser.isCompiledFrom(source, code);
    // It is made as late as can be, since that sets the run's time 0.
    const recorder = (): Recorder => {
      if (this.recorder) return this.recorder;
      const { tracepoints } = this.installer;
      const setup = setupOf(pids, tracepoints, settings, store);
      const diverts = script && { drops: settings.onFull === "drop" };
      this.recorder = new Recorder({ setup, buffer, store, diverts, positionsAt, isCompiledFrom });
      const disabled = tracepoints.specs.flatMap(({ isDisabled }, index) => (isDisabled ? [index + 1] : []));
      this.recorder.noteChange(tracepoints, disabled);
      return this.recorder;
    };
    this.installer = new Installer(buffer, { ...settings, agent: false }, tracepoints, planner, {
      whenReady,
      addProbes: (probes, encode) => {
        recorder().addProbes(probes, encode);
        if (this.#phase === "arming" && recorder().isOverfull) throw errors.maxSizeTooSmall();
      },
      makeRoomFor: (body) => recorder().makeRoomFor(body),
      loadCode: (space, code) => recorder().loadCode(space, code),
      rename: (space, { name, range }) => {
        recorder().rename(space, range);
        // Forks share their space, though each goes on to load libraries of its own.
        if (settings.followForks)
          this.#warn(`${name} was loaded where another library has been, so the stacks of forks may confuse the two`);
      },
    });
    if (script) plans = await this.#loadScript(script, plans[0]!);
    for (const target of [...targets]) await this.#install(target, plans[target.index]!);
    for (const target of settings.followForks ? targets : []) await target.enterDescendants(plans[target.index]!);
    await whenReady();
    if (settings.sampling) this.#startSampling(settings.sampling, recorder());
    // Placing the probes has given state variables their places.
    recorder().noteChange(this.#tracepoints, []);
    settings.breakpointHooks?.begin(buffer);
    if (script) this.#beginScript(script);
    store.begin();
  }

  #startSampling(sampling: Sampling, recorder: Recorder): void {
    const { processes, settings, installer } = this;
    const { pid } = processes[0]!;
    const foreignThreads =
      settings.agent && this.#targets.length > 0
        ? whileHolding(pid, (threads) => threads.filter(({ isAgents }) => isAgents).map(({ tid }) => tid))
        : [];
    const spaces = (): number[] => [
      ...new Set(recorder.catalogue.probes.filter((it) => !isSampled(it)).map((it) => it.space)),
    ];
    recorder.sampler = this.#sampler = sampling.start({
      pids: processes.map((target) => target.pid),
      foreignThreads,
      settings,
      firstTracepoint: installer.tracepoints.specs.length + 1,
      epoch: recorder.epoch,
      now: () => recorder.now,
      note: (note) => recorder.note(note),
      isOwn: (address) => spaces().some((space) => installer.memoryIn(space).some((area) => contains(area, address))),
      addProbes: (describe) => installer.addOwnProbes("", describe),
    });
  }

  async #pump(): Promise<StopReason> {
    const { recorder, settings } = this;
    // A smaller buffer could fill meanwhile.
    const tidy =
      settings.bufferSize >= LEAST_BUFFER_FOR_A_PAUSE ? (): void => this.toolchain.planner.tidy() : undefined;
    const poller = new Poller(recorder.pool, this.#tracepoints.specs.length > 0 ? settings.bufferSize : Infinity, tidy);
    // Whoever asked for the run gets a turn first, to announce it and to ask for its snapshots.
    await nextTurn();
    if (this.processes.some(({ held }) => held)) await this.installer.mapped;
    this.#phase = "recording";
    for (const target of this.#targets) target.letGo();
    if (this.#targets.length === 0) this.processes[0]!.held?.release();
    const disabler = settings.maxOverhead ? new AutoDisabler(this.#underWay()) : undefined;
    const expiry = settings.maxOverhead ? new CountdownExpiry(this.#buffer!) : undefined;
    const deadline = performance.now() + settings.duration;
    for (;;) {
      await poller.beforePass();
      const taken = recorder.step(this.#sampler);
      const hasServed = this.#targets.some(({ index }) => this.#buffer!.requestOf(index));
      await this.#tendScript();
      await this.#serve();
      const isFilling = this.#buffer!.tables.tend();
      const endings = await Promise.all(this.#targets.map((target) => target.ending()));
      const stop = recorder.stopWanted;
      if (stop) return stop;
      if (endings.length > 0 ? !endings.includes(undefined) : this.#sampler!.hasEnded()) return endings[0] ?? "exited";
      if (this.#interrupted) return "interrupted";
      if (performance.now() >= deadline) return "duration";
      expiry?.tend(this.installer.tracepoints.specs.length);
      await disabler?.answerOverruns().catch((error: unknown) => this.#warnOfHotSites(error));
      await this.#makeChanges();
      await poller.afterPass(taken, hasServed || isFilling || (taken > 0 && !!recorder.diversion?.hasHolds));
    }
  }

  async #tendScript(): Promise<void> {
    const { script } = this.toolchain;
    script?.tend();
    if (this.#buffer!.get("awaits_script"))
      await script?.finish(`process ${this.processes[0]!.pid} was about to end, or to become another program`);
  }

  async #serve(): Promise<void> {
    const buffer = this.#buffer!;
    buffer.beginTurn();
    for (const target of this.#targets) await target.serve(this.#targets.length === 1, this.toolchain.script);
    const unserved = buffer.get("unserved");
    if (unserved === this.#unserved) return;
    this.#unserved = unserved;
    this.#warn(
      "while tracepin had stalled, the program went on: a library may have been armed late, or an exec not followed",
    );
    for (const target of this.#targets) await target.catchUp();
  }

  /** One only while the run goes on, so that a stream of them cannot keep it from ending. */
  async #makeChanges(): Promise<void> {
    for (const change of this.#changes.splice(0, this.#phase === "over" ? Infinity : 1)) await change();
  }

  #warnOfHotSites(error: unknown): void {
    if (!(error instanceof TracepinError)) throw error;
    // A program that has ended meanwhile needs no help.
    if (error instanceof RunOverError) return;
    this.#warn(`sites that pass --max-overhead could not be taken out: ${error.message}`);
  }

  #underWay(): RunUnderWay {
    const { installer, recorder } = this;
    return { targets: this.#targets, installer, recorder, serve: () => this.#serve(), warn: this.#warn };
  }

  async #make(change: Change): Promise<number[]> {
    if (this.#phase === "over") throw errors.runOver();
    const { installer } = this;
    const tracepoints = change(installer.tracepoints);
    const numbers = tracepoints.changedSince(installer.tracepoints);
    if (numbers.length === 0) return numbers;
    await changeTracepoints(this.#underWay(), tracepoints, numbers);
    return numbers;
  }

  /** Every process is tried, whatever becomes of the others. */
  async #unpatch(): Promise<void> {
    this.#buffer?.set("ended", 1);
    // Later, those addresses may be the program's own.
    await this.installer?.mapped;
    const failures: unknown[] = [];
    for (const target of this.#targets) await target.unpatch().catch((error: unknown) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  }

  async #leave(): Promise<void> {
    this.#sampler?.close();
    this.toolchain.script?.close();
    for (const watchpoints of this.installer?.watchpoints.values() ?? []) watchpoints.close();
    if (this.#buffer) this.settings.breakpointHooks?.take(this.#buffer.tripped);
    this.recorder?.close();
    await this.#buffer?.populated;
    this.#buffer?.close();
    for (const target of this.#targets) {
      await target.leave();
      // A launched program that never started is killed, not let go.
      if (this.#phase !== "arming") target.letGo();
    }
    this.toolchain.planner.close();
    if (this.installer) cancelCleanUp(this.installer.run);
    if (this.#phase !== "arming") this.installer.storeCode();
  }
}
