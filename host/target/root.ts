// One of the processes that a run was given, from the first look at it to leaving it as it was. Each step that changes
// something has a matching step at the end, which is taken however the run ends.

import { setTimeout as sleep } from "node:timers/promises";
import type { Program } from "../debuginfo/program.js";
import { NATIVE } from "../generated/layout.js";
import { findThread, hasEnded, readLink, readStatus } from "../system/proc.js";
import type { StopReason } from "../trace/notes.js";
import { Agent, type Frida } from "./agent.js";
import type { Blueprint } from "./blueprint.js";
import { BorrowedResident } from "./borrowed-resident.js";
import type { Door } from "./door.js";
import { Engine } from "./engine/engine.js";
import { errors } from "./errors.js";
import { Follower } from "./follower.js";
import type { Installer } from "./installer.js";
import { clearLeftovers, refuseIfFollowed } from "./leftovers.js";
import { findGlibc } from "./libraries.js";
import { Members } from "./members.js";
import type { Settings } from "./options.js";
import { Programs } from "./programs.js";
import { stopThread } from "./ptrace/hold.js";
import type { Thread } from "./ptrace/thread.js";
import { hasRoomForFrida, refuseByRisk, refuseByState, refuseOtherMachines } from "./refusals.js";
import type { Resident } from "./resident.js";
import { createBufferFile } from "./shared-buffer.js";
import { Tracee } from "./tracee.js";
import type { PlanRequest } from "./tracepoints.js";

/** Frida can notice that a process is ending before /proc shows it. */
const ENDING_MS = 200;

/** `held` is the main thread of a program that has just been launched. */
export interface Target {
  readonly pid: number;
  readonly held?: Thread;
}

export class Root {
  readonly pid: number;
  readonly programs: Programs;
  readonly #tracee: Tracee;
  #program: Program | undefined;
  #frida: Frida | undefined;
  #resident: Resident | undefined;
  #follower: Follower | undefined;
  /** It installed a seccomp filter. */
  #wasLeft = false;
  #ending: StopReason | undefined;

  /** `index` is its place among the run's. */
  constructor(
    { pid, held }: Target,
    readonly index: number,
    readonly settings: Settings,
  ) {
    if (!held) refuseByState(pid);
    refuseOtherMachines(pid);
    this.pid = pid;
    this.#tracee = new Tracee(pid, held);
    this.programs = new Programs(settings.debugDirectories);
  }

  get members(): Members {
    return this.#follower!.members;
  }

  /** Undefined once the process itself no longer has the run in it. */
  get resident(): Resident | undefined {
    return !this.#wasLeft && this.#tracee.isAlive ? this.#resident : undefined;
  }

  get #agent(): Agent | undefined {
    return this.#resident instanceof Agent ? this.#resident : undefined;
  }

  /** Refuses a process that is not fit to trace, and changes nothing. The agent makes the buffer, so one may have it. */
  async examine(): Promise<Omit<PlanRequest, "isLate">> {
    const { pid, settings } = this;
    const tracee = this.#tracee;
    tracee.lock();
    refuseIfFollowed(tracee);
    refuseByRisk(pid, settings.force);
    const program = (this.#program = this.programs.lasting(pid, (use) => use(tracee)));
    const glibc = settings.agent && this.index === 0 && hasRoomForFrida(pid) ? findGlibc(program) : undefined;
    // The engine loads while the debug information is read.
    this.#frida = glibc && { glibc, engine: await Engine.start(pid) };
    return { program, settings: { ...settings, agent: glibc !== undefined }, isStarting: tracee.held !== undefined };
  }

  /** The first change to the process. */
  async enter(): Promise<void> {
    await clearLeftovers(this.#tracee);
    this.#resident = BorrowedResident.enter(this.#tracee, this.#program!);
  }

  /** The same for the first root, with the agent if it can have one. `useFile` gets the shared buffer's descriptor. */
  async enterFirst(bufferSize: number, useFile: (descriptor: number) => void): Promise<void> {
    const [tracee, frida] = [this.#tracee, this.#frida];
    if (frida) {
      await clearLeftovers(tracee);
      const meanwhile = (door: Door): void => useFile(door.openBufferFile(bufferSize));
      this.#resident = await Agent.inject(tracee, this.#program!, frida, meanwhile);
    }
    if (this.#agent) return this.#agent.start();
    await this.enter();
    useFile(createBufferFile(bufferSize));
  }

  async install(installer: Installer, blueprint: Blueprint, warn: (warning: string) => void): Promise<void> {
    const resident = this.#resident!;
    this.#follower = new Follower(new Members(installer, this.index, resident.runtime, warn), this.programs);
    await installer.install(resident, blueprint, this.index);
    // A library may have come since the blueprint was made.
    if (this.settings.pending && !this.#tracee.held) await this.#follower.updateLibraries(resident.runtime);
  }

  async enterDescendants(blueprint: Blueprint): Promise<void> {
    await this.#follower!.enterDescendants(this.pid, blueprint);
  }

  letGo(): void {
    this.#tracee.letGo();
  }

  /** Serves a thread that is waiting for the host, if there is one. `isAlone` says that the run has no other root. */
  async serve(isAlone: boolean): Promise<void> {
    const { buffer } = this.members.installer;
    const request = buffer.requestOf(this.index);
    if (request === 0) return;
    let isAnswered = false;
    const answer = (): void => {
      if (!isAnswered) buffer.answer(this.index);
      isAnswered = true;
    };
    const [kind, innerTid] = [Math.floor(request / NATIVE.REQUEST_UNIT), request % NATIVE.REQUEST_UNIT];
    const isAboutAgent = kind === NATIVE.REQUEST_NO_AGENT || kind === NATIVE.REQUEST_SECCOMP;
    const ownTid = isAboutAgent && this.#tracee.isAlive ? findThread(this.pid, innerTid) : undefined;
    const agent = this.#agent;
    if (agent && ownTid !== undefined) {
      await agent.handOver();
      this.#resident = new BorrowedResident(agent.runtime);
    }
    if (kind === NATIVE.REQUEST_SECCOMP && isAlone && !this.settings.followForks) {
      // The end of the run lets the thread go on, so it is held until everything is out.
      this.#tracee.held = ownTid === undefined ? undefined : stopThread(this.pid, ownTid);
      this.#ending = "seccomp";
      return;
    }
    await this.#follower!.serve(kind, innerTid, answer);
    this.#wasLeft ||= kind === NATIVE.REQUEST_SECCOMP && ownTid !== undefined;
  }

  /** Why nothing is left to trace here, if that is so. */
  async ending(): Promise<StopReason | undefined> {
    if (this.#ending) return this.#ending;
    const lost = this.#agent?.engine.lost;
    const isOver = this.#wasLeft || (lost === undefined ? !this.#tracee.isAlive : await this.isEnding());
    if (!isOver && lost !== undefined) throw errors.engineFailed(lost);
    if (!isOver || (this.settings.followForks && this.members.areAlive)) return undefined;
    return (this.#ending = this.#howItEnded());
  }

  async isEnding(): Promise<boolean> {
    const deadline = performance.now() + (this.#resident ? ENDING_MS : 0);
    while (this.#tracee.isAlive && performance.now() < deadline) await sleep(1);
    return !this.#tracee.isAlive;
  }

  async unpatch(): Promise<void> {
    if (!this.#follower) return;
    const { resident } = this;
    try {
      if (resident) await this.members.installer.remove(resident, true);
    } catch (error) {
      if (!(await this.isEnding())) throw error;
    } finally {
      await this.#follower.leaveAllBut(this.resident && this.pid);
    }
  }

  async leave(): Promise<void> {
    await this.#agent?.leave();
    this.#frida?.engine.close();
    this.#follower?.members.close();
    this.programs.close();
    this.#tracee.close();
  }

  /** An exit takes the process's link to its program with its memory. An exec leaves a new one. */
  #howItEnded(): StopReason {
    const hasExited = hasEnded(readStatus(this.pid)) || readLink(this.pid, "exe") === undefined;
    if (this.#wasLeft && !hasExited) return "seccomp";
    return hasExited || this.settings.followForks ? "exited" : "exec";
  }
}
