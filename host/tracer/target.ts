// One of the processes that a run was given, from the first look at it to leaving it as it was. Each step that changes
// something has a matching step at the end, which is taken however the run ends.

import { setTimeout as sleep } from "node:timers/promises";
import type { Planner, PlanRequest } from "../compile/plan-request.js";
import { NATIVE } from "../generated/layout.js";
import type { LoadedPlan } from "../model/relocation.js";
import { Thread } from "../process/ptrace/thread.js";
import { judgeFilters, refuseByRisk, refuseByState, refuseOtherMachines } from "../process/refusals.js";
import { Tracee } from "../process/tracee.js";
import { findThread, hasEnded, readLink, readStatus } from "../system/proc.js";
import type { StopReason } from "../trace/notes.js";
import type { AgentScript } from "./agent-script.js";
import type { Request } from "./buffer/shared-buffer.js";
import { Follower, REASONS_TO_LEAVE } from "./follower.js";
import { awaitFridaOut, type Frida } from "./install/bootstrap-thread.js";
import type { Installer } from "./install/installer.js";
import { type Removal, Runtime } from "./install/runtime.js";
import { claim, clearLeftovers } from "./leftovers.js";
import type { Settings } from "./options.js";
import { ProcessTree } from "./process-tree.js";

/** Frida can notice that a process is ending before /proc shows it. */
const ENDING_MS = 200;

const CALLS_TAKEN =
  "the agent has set up malloc and threads before the program, which will not make the system calls that do so";

const NO_THREADS = "has ended its main thread, or is changing its namespaces";

const stopFor = (request: number): StopReason => (request === NATIVE.REQUEST_SECCOMP ? "seccomp" : "interrupted");

/** `held` is the main thread of a program that has just been launched. */
export interface GivenProcess {
  readonly pid: number;
  readonly held?: Thread;
}

/** What reads the processes' files for a run. */
export interface Toolchain {
  readonly planner: Planner;
  readonly script?: AgentScript | undefined;
  /** Refuses a process that Frida cannot enter. It changes nothing. */
  prepareFrida(tracee: Tracee): Promise<Frida>;
}

export class Target {
  readonly pid: number;
  readonly #tracee: Tracee;
  #frida: Frida | undefined;
  #deniedCalls: Buffer | undefined;
  #runtime: Runtime | undefined;
  /** Once its patches are undone. */
  #removal: Removal | undefined;
  #follower: Follower | undefined;
  /** The kind of its request, where it was about to do what a traced process must not. */
  #leftFor: number | undefined;
  #ending: StopReason | undefined;

  /** `index` is its place among the run's. */
  constructor(
    { pid, held }: GivenProcess,
    readonly index: number,
    readonly settings: Settings,
  ) {
    if (!held) refuseByState(pid);
    refuseOtherMachines(pid);
    this.pid = pid;
    this.#tracee = new Tracee(pid, held);
  }

  get isEntered(): boolean {
    return this.#follower !== undefined;
  }

  get tree(): ProcessTree {
    return this.#follower!.tree;
  }

  /** Undefined once the process itself no longer has the run in it. */
  get runtime(): Runtime | undefined {
    return !this.#leftFor && this.#tracee.isAlive ? this.#runtime : undefined;
  }

  /** Refuses a process that is not fit to trace, and changes nothing. Only the first target can have the agent. */
  async examine(toolchain: Toolchain): Promise<Omit<PlanRequest, "tracepoints">> {
    const { pid, settings } = this;
    const tracee = this.#tracee;
    claim(tracee, true);
    refuseByRisk(pid);
    this.#deniedCalls = judgeFilters(tracee, settings.force);
    const modules = toolchain.planner.modulesOf(pid);
    const agent = settings.agent && this.index === 0;
    // The Frida helper loads while the debug information is read.
    this.#frida = agent ? await toolchain.prepareFrida(tracee) : undefined;
    const { held, callResolver } = tracee;
    return { pid, modules, settings: { ...settings, agent }, isStarting: held !== undefined, callResolver };
  }

  /** The first change to the process. */
  async enter(installer: Installer, plan: LoadedPlan, warn: (warning: string) => void): Promise<Runtime> {
    const tracee = this.#tracee;
    await clearLeftovers(tracee);
    // A killed run's bootstrap thread keeps that run's memory in use until it has seen Frida out.
    if (Runtime.findIn(tracee).length > 0 && (await awaitFridaOut(tracee))) await clearLeftovers(tracee);
    const runtime = (this.#runtime = installer.enter(tracee, plan, this.#deniedCalls!));
    this.#follower = new Follower(new ProcessTree(installer, this.index, runtime, warn));
    if (this.#frida) runtime.agent = await this.#frida.inject(runtime);
    return runtime;
  }

  /** It enters the process first, unless that has been done. */
  async install(installer: Installer, plan: LoadedPlan, warn: (warning: string) => void): Promise<void> {
    const tracee = this.#tracee;
    const runtime = this.#runtime ?? (await this.enter(installer, plan, warn));
    await installer.install(runtime, plan, this.index);
    if (this.#frida && tracee.held && plan.probes.some(({ kind }) => kind === "syscall")) warn(CALLS_TAKEN);
    // A library may have come since the plan was made, as Frida's own have.
    if (!tracee.held || this.#frida) await this.#follower!.updateLibraries(runtime);
  }

  async catchUp(): Promise<void> {
    await this.#follower!.catchUp();
  }

  async enterDescendants(plan: LoadedPlan): Promise<void> {
    await this.#follower!.enterDescendants(this.pid, plan);
  }

  letGo(): void {
    this.#tracee.letGo();
  }

  /** Serves a thread that is waiting for the host, if there is one. `isAlone` says that the run has no other target. */
  async serve(isAlone: boolean, script?: AgentScript): Promise<void> {
    const request = this.tree.installer.buffer.requestOf(this.index);
    if (request) await this.#serve(request, isAlone, script);
  }

  async #serve(request: Request, isAlone: boolean, script?: AgentScript): Promise<void> {
    const reason = REASONS_TO_LEAVE[request.kind];
    const isAboutAgent = request.kind === NATIVE.REQUEST_NO_AGENT || reason !== undefined;
    const ownTid = isAboutAgent && this.#tracee.isAlive ? findThread(this.pid, request.innerTid) : undefined;
    if (ownTid !== undefined && this.#runtime?.agent) {
      await script?.finish(`process ${this.pid} ${reason ?? NO_THREADS}`);
      await this.#dismissAgent();
      // Frida's libraries have gone with it, unannounced.
      if (reason === undefined) await this.catchUp();
    }
    if (reason && isAlone && !this.settings.followForks) {
      // The end of the run lets the thread go on, so it is held until everything is out.
      this.#tracee.held = ownTid === undefined ? undefined : Thread.hold(this.pid, ownTid);
      this.#ending = stopFor(request.kind);
      if (this.#ending !== "seccomp") this.tree.warn(`the run was ended, since process ${this.pid} ${reason}`);
      return;
    }
    const instead = await this.#follower!.serve(request);
    if (instead) return this.#serve(instead, isAlone, script);
    if (reason !== undefined && ownTid !== undefined) this.#leftFor = request.kind;
  }

  /** Why nothing is left to trace here, if that is so. */
  async ending(): Promise<StopReason | undefined> {
    if (this.#ending) return this.#ending;
    const lost = this.#runtime?.agent?.failure;
    const isOver = this.#leftFor !== undefined || (lost === undefined ? !this.#tracee.isAlive : await this.isEnding());
    if (!isOver && lost !== undefined) throw lost;
    if (!isOver || (this.settings.followForks && this.tree.areAlive)) return undefined;
    return (this.#ending = this.#howItEnded());
  }

  async isEnding(): Promise<boolean> {
    const deadline = performance.now() + (this.#runtime ? ENDING_MS : 0);
    while (this.#tracee.isAlive && performance.now() < deadline) await sleep(1);
    return !this.#tracee.isAlive;
  }

  /** From now on, none of its processes writes to the buffer. */
  async unpatch(): Promise<void> {
    if (!this.#follower) return;
    const { runtime } = this;
    try {
      if (runtime) this.#removal = this.tree.installer.disarm(runtime);
    } catch (error) {
      if (!(await this.isEnding())) throw error;
    } finally {
      if (this.settings.followForks) await this.#follower.leaveAllBut(this.runtime && this.pid, false);
    }
  }

  /** Takes out the run's memory. It follows the closing of the buffer, which frees that one's pages. */
  async leave(): Promise<void> {
    const hadAgent = this.#runtime?.agent !== undefined;
    await this.#dismissAgent();
    this.#frida?.close();
    const [follower, runtime, removal] = [this.#follower, this.runtime, this.#removal];
    if (follower && runtime && removal !== undefined) {
      const unload = (): Promise<void> => runtime.unloadWhenVacant(hadAgent ? runtime.disarm() : removal);
      await follower.tree.orWarn(this.pid, "keeps the run's memory", unload);
    }
    await follower?.leaveAllBut(this.runtime && this.pid, true);
    follower?.tree.close();
    this.#tracee.close();
  }

  async #dismissAgent(): Promise<void> {
    const runtime = this.#runtime;
    await runtime?.agent?.leave();
    if (runtime) runtime.agent = undefined;
  }

  /** An exit takes the process's link to its program with its memory. An exec leaves a new one. */
  #howItEnded(): StopReason {
    const hasExited = hasEnded(readStatus(this.pid)) || readLink(this.pid, "exe") === undefined;
    if (this.#leftFor && !hasExited) return stopFor(this.#leftFor);
    return hasExited || this.settings.followForks ? "exited" : "exec";
  }
}
