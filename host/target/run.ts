// One run, from its first look at a process to leaving it as it was. Each step that changes something has a matching
// step at its end, which is taken however the run ends.

import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Program } from "../debuginfo/program.js";
import { NATIVE } from "../generated/layout.js";
import { parseTracepoint, type TracepointSpec } from "../language/tracepoint.js";
import { liveAddress, type LiveAddress } from "../model/address.js";
import { layOut } from "../model/record-layout.js";
import { checkStateVariables } from "../probe/compile.js";
import { findThread, hasEnded, readLink, readStatus } from "../system/proc.js";
import type { TraceInfo } from "../trace/info.js";
import type { StopReason } from "../trace/notes.js";
import { TraceOutput } from "../trace/output.js";
import { Agent } from "./agent.js";
import { type Blueprint, makeBlueprint } from "./blueprint.js";
import { BorrowedResident } from "./borrowed-resident.js";
import { Engine } from "./engine/engine.js";
import { errors } from "./errors.js";
import { Follower } from "./follower.js";
import { Installer } from "./installer.js";
import { clearLeftovers, refuseIfFollowed } from "./leftovers.js";
import { findGlibc } from "./libraries.js";
import type { Settings } from "./options.js";
import { stopThread } from "./ptrace/hold.js";
import type { Thread } from "./ptrace/thread.js";
import { Recorder } from "./recorder.js";
import { hasRoomForFrida, refuseByRisk, refuseByState, refuseOtherMachines } from "./refusals.js";
import type { Resident } from "./resident.js";
import { type BufferLayout, createBufferFile, layOutBuffer, SharedBuffer } from "./shared-buffer.js";
import type { StateVariables } from "./state-variables.js";
import { Tracee } from "./tracee.js";

/** Under this much a pass, the host sleeps between passes. */
const BUSY_BYTES = 256 * 1024;
/** An idle host looks again before hits at this rate could fill a quarter of the buffer. */
const FASTEST_BYTES_A_MS = 2e6;
const LONGEST_SLEEP_MS = 10;
/** Frida can notice that a process is ending before /proc shows it. */
const ENDING_MS = 200;

export function parseTracepoints(settings: Settings): TracepointSpec[] {
  const specs = [...settings.tracepoints.map(parseTracepoint), ...settings.specs];
  checkStateVariables(specs, settings.stateVariables.keys());
  return specs;
}

function bufferLayoutFor(
  { probes }: Blueprint,
  specs: readonly TracepointSpec[],
  { bufferSize, pending, followForks }: Settings,
): BufferLayout {
  return layOutBuffer({
    bytes: bufferSize,
    largestBody: probes.reduce((most, { program }) => Math.max(most, layOut(program.fields).maxSize), 0),
    moreMayCome: pending || followForks,
    tracepoints: specs.length,
  });
}

export class Run {
  readonly warnings: string[] = [];
  /** Set by `arm`. */
  recorder!: Recorder;
  readonly #tracee: Tracee;
  #program: Program | undefined;
  #engine: Engine | undefined;
  #output: TraceOutput | undefined;
  #resident: Resident | undefined;
  #buffer: SharedBuffer | undefined;
  #installer: Installer | undefined;
  #follower: Follower | undefined;
  #hasBegun = false;
  #interrupted = false;

  /** `held` is the main thread of a program that has just been launched. */
  constructor(
    readonly pid: number,
    readonly specs: readonly TracepointSpec[],
    readonly settings: Settings,
    held?: Thread,
  ) {
    if (!held) refuseByState(pid);
    refuseOtherMachines(pid);
    this.#tracee = new Tracee(pid, held);
  }

  /** On failure the process is as it was, and the run is over. */
  async arm(): Promise<void> {
    try {
      await this.#arm();
    } catch (error) {
      const hadEnded = await this.#isEnding();
      await this.#unpatch().catch(() => undefined);
      await this.#output?.close();
      await this.#leave();
      throw hadEnded ? errors.ended(this.pid) : error;
    }
  }

  get state(): StateVariables {
    return this.#buffer!.state;
  }

  interrupt(): void {
    this.#interrupted = true;
  }

  /** Records until the run ends. The trace is closed, and the process left, whether or not it throws. */
  async record(): Promise<TraceInfo> {
    const { recorder } = this;
    let failure: unknown;
    const fail = (error: unknown): StopReason => ((failure ??= error), "failed");
    try {
      let stop = await this.#pump().catch(fail);
      const stoppedAt = recorder.now;
      await this.#unpatch().catch(fail);
      try {
        recorder.takeRest();
      } catch (error) {
        stop = fail(error);
      }
      const info = await recorder.end(stop, stoppedAt);
      failure ??= this.#output?.failure;
      if (failure) throw failure as Error;
      const unfollowed = this.#buffer!.get("unfollowed");
      if (unfollowed > 0)
        this.#warn(`children in a new pid namespace, or of a raw clone, were not followed: ${unfollowed}`);
      for (const { number, sites } of info.tracepoints) {
        if (sites.length === 0) this.#warn(`tracepoint ${number} matched nothing in any library that was loaded`);
      }
      return info;
    } finally {
      await this.#leave();
    }
  }

  get #agent(): Agent | undefined {
    return this.#resident instanceof Agent ? this.#resident : undefined;
  }

  readonly #warn = (warning: string): void => {
    if (!this.warnings.includes(warning)) this.warnings.push(warning);
  };

  /** Refuses a process that is not fit to trace. */
  #examine(): Program {
    const tracee = this.#tracee;
    const { debugDirectories, force } = this.settings;
    tracee.lock();
    refuseIfFollowed(tracee);
    refuseByRisk(this.pid, force);
    const callResolver = (resolver: LiveAddress): LiveAddress =>
      tracee.borrowThread((caller) => liveAddress(caller.call("choose a function's implementation", resolver)));
    return Program.ofProcess(this.pid, { debugDirectories, callResolver });
  }

  async #arm(): Promise<void> {
    const { pid, specs } = this;
    const tracee = this.#tracee;
    const program = (this.#program = this.#examine());
    const glibc = this.settings.agent && hasRoomForFrida(pid) ? findGlibc(program) : undefined;
    const settings = { ...this.settings, agent: glibc !== undefined };
    // The engine loads while the debug information is read.
    this.#engine = glibc && (await Engine.start(pid));
    const blueprint = makeBlueprint({ program, specs, settings, isStarting: tracee.held !== undefined, isLate: false });
    const layout = bufferLayoutFor(blueprint, specs, settings);
    const output = (this.#output = settings.output === undefined ? undefined : new TraceOutput(settings.output));
    blueprint.warnings.forEach(this.#warn);

    await clearLeftovers(tracee);
    const agent = glibc && (await Agent.inject(tracee, program, glibc, this.#engine!));
    const resident = (this.#resident = agent ?? BorrowedResident.enter(tracee, program));
    const descriptor = agent ? await agent.start(layout.size) : createBufferFile(layout.size);
    const buffer = (this.#buffer = new SharedBuffer(descriptor, layout));
    for (const [name, value] of settings.stateVariables) buffer.state.set(name, value);
    const installer: Installer = (this.#installer = new Installer(buffer, { ...settings, agent: false }, (probes) => {
      const positionsAt = installer.positionsAt.bind(installer);
      this.recorder ??= new Recorder({ pid, specs, buffer, output, maxSize: settings.maxSize, positionsAt });
      this.recorder.addProbes(probes);
    }));
    this.#follower = new Follower(installer, specs, { runtime: resident.runtime, blueprint }, this.#warn);
    await installer.install(resident, blueprint);
    // A library may have come since the blueprint was made.
    if (settings.pending && !tracee.held) await this.#follower.updateLibraries(resident.runtime);
    if (settings.followForks) await this.#follower.enterDescendants();
    this.recorder.begin();
  }

  async #pump(): Promise<StopReason> {
    const { recorder, settings } = this;
    const idleSleep = Math.min(LONGEST_SLEEP_MS, settings.bufferSize / 4 / FASTEST_BYTES_A_MS);
    // Whoever asked for the run gets a turn first, to announce it and to ask for its snapshots.
    await nextTurn();
    this.#hasBegun = true;
    this.#tracee.letGo();
    const deadline = performance.now() + settings.duration;
    for (;;) {
      const taken = recorder.step();
      if ((await this.#serveRequest()) === "seccomp") return "seccomp";
      const lost = this.#agent?.engine.lost;
      const isOver = lost === undefined ? !this.#tracee.isAlive : await this.#isEnding();
      const stop = recorder.stopWanted;
      if (stop) return stop;
      if (isOver && !settings.followForks) return this.#howItEnded();
      if (isOver && !this.#follower!.hasMembers) return "exited";
      if (!isOver && lost !== undefined) throw errors.engineFailed(lost);
      if (this.#interrupted) return "interrupted";
      if (performance.now() >= deadline) return "duration";
      await (taken >= BUSY_BYTES ? nextTurn() : sleep(taken > 0 ? 0 : idleSleep));
    }
  }

  /** Says where the request ends the run. */
  async #serveRequest(): Promise<"seccomp" | undefined> {
    const buffer = this.#buffer!;
    const request = buffer.get("request");
    if (request === 0) return undefined;
    let isAnswered = false;
    const answer = (): void => {
      if (!isAnswered) buffer.set("request", 0);
      isAnswered = true;
    };
    const [kind, innerTid] = [Math.floor(request / NATIVE.REQUEST_UNIT), request % NATIVE.REQUEST_UNIT];
    const agent = this.#agent;
    const isAboutAgent = kind === NATIVE.REQUEST_NO_AGENT || kind === NATIVE.REQUEST_SECCOMP;
    const tid = isAboutAgent && agent && this.#tracee.isAlive ? findThread(this.pid, innerTid) : undefined;
    if (agent && tid !== undefined) {
      await agent.handOver();
      this.#resident = new BorrowedResident(agent.runtime);
    }
    if (kind === NATIVE.REQUEST_SECCOMP && !this.settings.followForks) {
      // The end of the run lets the thread go on, so it is held until everything is out.
      const waiting = findThread(this.pid, innerTid);
      this.#tracee.held = waiting === undefined ? undefined : stopThread(this.pid, waiting);
      return "seccomp";
    }
    await this.#follower!.serve(kind, innerTid, answer);
    return undefined;
  }

  /** An exit takes the process's link to its program with its memory. An exec leaves a new one. */
  #howItEnded(): StopReason {
    return hasEnded(readStatus(this.pid)) || readLink(this.pid, "exe") === undefined ? "exited" : "exec";
  }

  async #isEnding(): Promise<boolean> {
    const deadline = performance.now() + (this.#resident ? ENDING_MS : 0);
    while (this.#tracee.isAlive && performance.now() < deadline) await sleep(1);
    return !this.#tracee.isAlive;
  }

  async #unpatch(): Promise<void> {
    if (!this.#installer || !this.#resident) return;
    this.#buffer!.set("ended", 1);
    try {
      if (this.#tracee.isAlive) await this.#installer.remove(this.#resident, true);
    } catch (error) {
      if (!(await this.#isEnding())) throw error;
    } finally {
      await this.#follower?.leaveChildren();
    }
  }

  async #leave(): Promise<void> {
    this.#buffer?.close();
    // A launched program that never started is killed, not let go.
    if (this.#hasBegun) this.#tracee.letGo();
    await this.#agent?.leave();
    this.#engine?.close();
    this.#follower?.close();
    this.#program?.close();
    this.#tracee.close();
  }
}
