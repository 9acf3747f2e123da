// Follows a run into what a process brings about: libraries, new programs, and children. None has an agent.

import { NATIVE } from "../generated/layout.js";
import { isStopped, readStatus } from "../system/proc.js";
import type { Blueprint } from "./blueprint.js";
import { BorrowedResident } from "./borrowed-resident.js";
import { errors } from "./errors.js";
import { descendantsOf } from "./family.js";
import { followExec } from "./follow-exec.js";
import type { Installer } from "./installer.js";
import { clearLeftovers, refuseIfFollowed } from "./leftovers.js";
import { keyOf } from "./libraries.js";
import { borrowsMemory, inRounds, type Members } from "./members.js";
import { startOf } from "./options.js";
import { layoutOf, type Programs } from "./programs.js";
import { stopThread } from "./ptrace/hold.js";
import type { Thread } from "./ptrace/thread.js";
import { hasOwnFilter, refuseByRisk, refuseByState, refuseOtherMachines } from "./refusals.js";
import type { Runtime } from "./runtime.js";
import { Tracee } from "./tracee.js";
import type { PlanRequest } from "./tracepoints.js";

const NOT_FOLLOWED = "is not followed";

export class Follower {
  readonly #installer: Installer;

  constructor(
    readonly members: Members,
    readonly programs: Programs,
  ) {
    this.#installer = members.installer;
  }

  /** Those that were there before the run. Any forked since have it already. */
  async enterDescendants(pid: number, blueprint: Blueprint): Promise<void> {
    // A server's workers are laid out alike, so one blueprint serves them all.
    const blueprints = new Map([[layoutOf(blueprint.program), blueprint]]);
    for (const descendant of inRounds(() => descendantsOf(pid))) {
      if (this.members.isInRun(descendant)) continue;
      await this.members.orWarn(descendant, NOT_FOLLOWED, () => {
        refuseByState(descendant);
        return this.#enter(descendant, blueprints);
      });
    }
  }

  /** A thread is waiting. `answer` lets it go on. */
  async serve(kind: number, innerTid: number, answer: () => void): Promise<void> {
    const outcome = kind === NATIVE.REQUEST_LIBRARIES ? "has a library that could not be armed" : NOT_FOLLOWED;
    for (const { pid, tid } of this.members.family.threadsKnownAs(innerTid)) {
      for (const runtime of this.members.all([pid])) {
        await this.members.orWarn(pid, outcome, async () => {
          if (kind === NATIVE.REQUEST_LIBRARIES) return this.updateLibraries(runtime, tid);
          if (kind === NATIVE.REQUEST_SECCOMP) return this.#leaveBeforeSeccomp(runtime, tid, answer);
          if (kind !== NATIVE.REQUEST_EXEC) return;
          const held = followExec(runtime.tracee, tid, startOf(this.#installer.settings), answer);
          if (held) await this.#enter(pid, new Map(), held).finally(() => held.detach());
        });
      }
    }
    answer();
  }

  /** Followed or not, a forked child has its parent's patches. */
  async leaveAllBut(pid: number | undefined): Promise<void> {
    for (const runtime of this.members.all()) {
      if (runtime.tracee.pid === pid) continue;
      await this.members.orWarn(runtime.tracee.pid, "keeps inert patches", () => this.#leave(runtime));
    }
  }

  /** `tid` is the thread that has just loaded them. Without one, they may be running already. */
  async updateLibraries(runtime: Runtime, tid?: number): Promise<void> {
    const { tracee } = runtime;
    const before = this.#installer.installedIn(runtime)!;
    const program = this.programs.open(tracee.pid);
    try {
      const modules = program.modules.filter((module) => !before.moduleKeys.has(keyOf(module)));
      if (modules.length === 0 && program.modules.length === before.moduleKeys.size) return;
      const blueprint = this.#plan({
        program,
        isStarting: tid !== undefined,
        libraries: { modules, guard: before.guard },
      });
      if (tid !== undefined) tracee.held = stopThread(tracee.pid, tid);
      await this.#installer.update(new BorrowedResident(runtime, tid === undefined), before, blueprint);
    } finally {
      if (tid !== undefined) tracee.letGo();
      this.programs.release(program, this.#installer.names);
    }
  }

  #plan(request: Omit<PlanRequest, "settings" | "isLate">): Blueprint {
    const { settings, tracepoints } = this.#installer;
    const blueprint = tracepoints.plan({ ...request, settings, isLate: true });
    blueprint.warnings.forEach(this.members.warn);
    this.#installer.makeRoomFor([blueprint]);
    return blueprint;
  }

  async #enter(pid: number, blueprints: Map<string, Blueprint>, held?: Thread): Promise<void> {
    refuseOtherMachines(pid);
    const tracee = new Tracee(pid, held);
    try {
      refuseByRisk(pid, this.#installer.settings.force);
      refuseIfFollowed(tracee);
      const program = this.programs.open(pid);
      const blueprint = blueprints.get(layoutOf(program)) ?? this.#plan({ program, isStarting: !!held });
      blueprints.set(layoutOf(program), blueprint);
      await clearLeftovers(tracee);
      const resident = BorrowedResident.enter(tracee, program);
      this.members.add(resident.runtime);
      await this.#installer.install(resident, blueprint, this.members.root);
      if (!held && this.#installer.settings.pending) await this.updateLibraries(resident.runtime);
      // The blueprint of a process that was there already may serve for others.
      if (held || blueprint.program !== program) this.programs.release(program, this.#installer.names);
    } finally {
      tracee.close();
    }
  }

  async #leaveBeforeSeccomp(runtime: Runtime, tid: number, answer: () => void): Promise<void> {
    const { tracee } = runtime;
    tracee.held = stopThread(tracee.pid, tid);
    answer();
    await this.#leave(runtime, true).finally(() => tracee.letGo());
    this.members.warn(`process ${tracee.pid} was left when it installed a seccomp filter; --force traces on under it`);
  }

  async #leave(runtime: Runtime, hasBuffer = this.#installer.settings.followForks): Promise<void> {
    const { pid } = runtime.tracee;
    if (borrowsMemory(runtime)) return;
    const status = readStatus(pid);
    if (isStopped(status)) throw errors.stopped(pid);
    if (status && !this.#installer.settings.force && hasOwnFilter(status)) throw errors.seccomp(pid);
    await this.#installer.remove(new BorrowedResident(runtime), hasBuffer);
  }
}
