// Follows a run into what its process brings about: libraries, new programs, and children. None has an agent.

import { Program } from "../debuginfo/program.js";
import { GATE, NATIVE } from "../generated/layout.js";
import type { TracepointSpec } from "../language/tracepoint.js";
import type { TracepinError } from "../model/error.js";
import { layOut } from "../model/record-layout.js";
import { hasEnded, innerIdOf, isStopped, liveThreadOf, readStatus } from "../system/proc.js";
import { type Blueprint, type BlueprintRequest, makeBlueprint } from "./blueprint.js";
import { BorrowedResident } from "./borrowed-resident.js";
import { errors } from "./errors.js";
import { descendantsOf, Family } from "./family.js";
import { followExec } from "./follow-exec.js";
import type { Installer } from "./installer.js";
import { clearLeftovers, refuseIfFollowed } from "./leftovers.js";
import { keyOf } from "./libraries.js";
import { stopThread } from "./ptrace/hold.js";
import type { Thread } from "./ptrace/thread.js";
import { hasOwnFilter, refuseByRisk, refuseByState, refuseOtherMachines } from "./refusals.js";
import { Runtime } from "./runtime.js";
import { Tracee } from "./tracee.js";

/** Children may fork while others are being dealt with. */
const MOST_ROUNDS = 10;
const LOOKS_FOR_SURVIVORS = 3;

const layoutOf = (program: Program): string => program.modules.map(keyOf).join("\n");

export class Follower {
  readonly #family: Family;
  /** A server's workers are laid out alike, so one blueprint serves them all. */
  readonly #blueprints = new Map<string, Blueprint>();
  readonly #programs: Program[] = [];
  #lastSeenAlive: Tracee | undefined;

  constructor(
    readonly installer: Installer,
    readonly specs: readonly TracepointSpec[],
    readonly root: { readonly runtime: Runtime; readonly blueprint: Blueprint },
    readonly warn: (warning: string) => void,
  ) {
    this.#family = new Family(root.runtime.tracee.pid);
    this.#noteMember(root.runtime);
    this.#blueprints.set(layoutOf(root.blueprint.program), root.blueprint);
  }

  /** Whether any process still has the run in it. */
  get hasMembers(): boolean {
    if (this.#lastSeenAlive?.isAlive) return true;
    this.#lastSeenAlive?.close();
    this.#lastSeenAlive = undefined;
    // One look can miss a process that forks and exits meanwhile, as a daemon does.
    for (let look = 0; look < LOOKS_FOR_SURVIVORS; look++) {
      for (const pid of this.#family.candidates()) if ((this.#lastSeenAlive = this.#open(pid)?.tracee)) return true;
    }
    return false;
  }

  /** Those that were there before the run. Any forked since have it already. */
  async enterDescendants(): Promise<void> {
    const seen = new Set<number>();
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const fresh = descendantsOf(this.root.runtime.tracee.pid).filter((pid) => !seen.has(pid));
      if (fresh.length === 0) return;
      for (const pid of fresh) {
        seen.add(pid);
        const member = this.#open(pid);
        member?.tracee.close();
        if (!member) await this.#orWarn(pid, () => (refuseByState(pid), this.#enter(pid)));
      }
    }
  }

  /** A thread is waiting. `answer` lets it go on. */
  async serve(kind: number, innerTid: number, answer: () => void): Promise<void> {
    for (const { pid, tid } of this.#family.threadsKnownAs(innerTid)) {
      const runtime = this.#open(pid);
      if (!runtime) continue;
      await this.#orWarn(pid, async () => {
        if (kind === NATIVE.REQUEST_LIBRARIES) return this.updateLibraries(runtime, tid);
        if (kind === NATIVE.REQUEST_SECCOMP) return this.#leaveBeforeSeccomp(runtime, tid, answer);
        if (kind !== NATIVE.REQUEST_EXEC) return;
        const held = followExec(runtime.tracee, tid, answer);
        if (held) await this.#enter(pid, held).finally(() => held.detach());
      });
      runtime.tracee.close();
    }
    answer();
  }

  /** Followed or not, a forked child has its parent's patches. */
  async leaveChildren(): Promise<void> {
    const { tracee } = this.root.runtime;
    const seen = new Set(tracee.isAlive ? [tracee.pid] : []);
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const fresh = this.#family.candidates().filter((pid) => !seen.has(pid));
      if (fresh.length === 0) return;
      for (const pid of fresh) {
        seen.add(pid);
        const runtime = this.#open(pid);
        if (runtime) await this.#orWarn(pid, () => this.#leave(runtime), "keeps inert patches");
        runtime?.tracee.close();
      }
    }
  }

  close(): void {
    this.#lastSeenAlive?.close();
    for (const program of this.#programs) program.close();
  }

  #noteMember(runtime: Runtime): void {
    this.#family.add(runtime.tracee.pid, runtime.addressOf("runtime_data"));
  }

  /** Undefined where the process does not have this run in it. */
  #open(pid: number): Runtime | undefined {
    let tracee: Tracee | undefined;
    let found: Runtime | undefined;
    try {
      tracee = new Tracee(pid);
      found = Runtime.findActive(tracee).find((runtime) => this.installer.installedIn(runtime));
    } catch {
      // It has ended, or is not ours to look at.
    }
    if (!found) tracee?.close();
    return found;
  }

  /** What goes wrong with one process does not end the run for the others. */
  async #orWarn(pid: number, action: () => Promise<void>, outcome = "is not followed"): Promise<void> {
    try {
      await action();
    } catch (error) {
      const hasGone = hasEnded(readStatus(liveThreadOf(pid))) || (error as TracepinError).kind === "no-process";
      if (!hasGone) this.warn(`process ${pid} ${outcome}: ${(error as Error).message}`);
    }
  }

  #blueprintFor(request: Omit<BlueprintRequest, "specs" | "settings" | "isLate">): Blueprint {
    const { settings, buffer } = this.installer;
    const blueprint = makeBlueprint({ ...request, specs: this.specs, settings, isLate: true });
    blueprint.warnings.forEach(this.warn);
    const largest = blueprint.probes.reduce((most, { program }) => Math.max(most, layOut(program.fields).maxSize), 0);
    if (!buffer.holds(largest)) throw errors.snapshotTooLargeNow();
    return blueprint;
  }

  #openProgram(pid: number): Program {
    const program = Program.ofProcess(liveThreadOf(pid), {
      debugDirectories: this.installer.settings.debugDirectories,
    });
    this.#programs.push(program);
    return program;
  }

  /** Only stacks need a program once its probes are placed, and a build may start thousands. */
  #closeUnlessNeeded(program: Program): void {
    if (this.specs.some(({ text }) => text.includes("$stack"))) return;
    this.#programs.splice(this.#programs.indexOf(program), 1);
    program.close();
  }

  async #enter(pid: number, held?: Thread): Promise<void> {
    refuseOtherMachines(pid);
    const tracee = new Tracee(pid, held);
    try {
      refuseByRisk(pid, this.installer.settings.force);
      refuseIfFollowed(tracee);
      const program = this.#openProgram(pid);
      const blueprint = this.#blueprints.get(layoutOf(program)) ?? this.#blueprintFor({ program, isStarting: !!held });
      if (!held) this.#blueprints.set(layoutOf(program), blueprint);
      await clearLeftovers(tracee);
      const resident = BorrowedResident.enter(tracee, program);
      this.#noteMember(resident.runtime);
      await this.installer.install(resident, blueprint);
      if (!held && this.installer.settings.pending) await this.updateLibraries(resident.runtime);
      if (held || blueprint.program !== program) this.#closeUnlessNeeded(program);
    } finally {
      tracee.close();
    }
  }

  /** `tid` is the thread that has just loaded them. Without one, they may be running already. */
  async updateLibraries(runtime: Runtime, tid?: number): Promise<void> {
    const { tracee } = runtime;
    const before = this.installer.installedIn(runtime)!;
    const program = this.#openProgram(tracee.pid);
    try {
      const modules = program.modules.filter((module) => !before.moduleKeys.has(keyOf(module)));
      if (modules.length === 0 && program.modules.length === before.moduleKeys.size) return;
      const blueprint = this.#blueprintFor({
        program,
        isStarting: tid !== undefined,
        libraries: { modules, guard: before.guard },
      });
      if (tid !== undefined) tracee.held = stopThread(tracee.pid, tid);
      await this.installer.update(new BorrowedResident(runtime, tid === undefined), before, blueprint);
    } finally {
      if (tid !== undefined) tracee.letGo();
      this.#closeUnlessNeeded(program);
    }
  }

  async #leaveBeforeSeccomp(runtime: Runtime, tid: number, answer: () => void): Promise<void> {
    const { tracee } = runtime;
    tracee.held = stopThread(tracee.pid, tid);
    answer();
    await this.#leave(runtime).finally(() => tracee.letGo());
    this.warn(`process ${tracee.pid} was left when it installed a seccomp filter; --force traces on under it`);
  }

  async #leave(runtime: Runtime): Promise<void> {
    const { pid } = runtime.tracee;
    const { force, followForks } = this.installer.settings;
    // A vfork child has its parent's memory, and is about to exec.
    const owner = runtime.read("gate", GATE.size).readInt32LE(GATE.pid);
    if (owner !== 0 && owner !== innerIdOf(pid)) return;
    const status = readStatus(pid);
    if (isStopped(status)) throw errors.stopped(pid);
    if (status && !force && hasOwnFilter(status)) throw errors.seccomp(pid);
    await this.installer.remove(new BorrowedResident(runtime), followForks);
  }
}
