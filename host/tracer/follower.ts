// Follows a run into what a process brings about: libraries, new programs, and children. None has an agent.

import type { PlanRequest } from "../compile/plan-request.js";
import { NATIVE } from "../generated/layout.js";
import { layoutOf, type LoadedPlan, placementOf } from "../model/relocation.js";
import { descendantsOf, inRounds } from "../process/descendants.js";
import { Thread } from "../process/ptrace/thread.js";
import { judgeFilters, refuseByRisk, refuseByState, refuseOtherMachines } from "../process/refusals.js";
import { Tracee } from "../process/tracee.js";
import type { Request } from "./buffer/shared-buffer.js";
import { followExec } from "./follow-exec.js";
import type { Installer } from "./install/installer.js";
import type { Runtime } from "./install/runtime.js";
import { claim, clearLeftovers } from "./leftovers.js";
import { startOf } from "./options.js";
import type { ProcessTree } from "./process-tree.js";

const NOT_FOLLOWED = "is not followed";

/** The requests of a thread that is about to do what a traced process must not. */
export const REASONS_TO_LEAVE: Readonly<Record<number, string>> = {
  [NATIVE.REQUEST_SECCOMP]: "installed a seccomp filter that forbids a call which tracing needs",
  [NATIVE.REQUEST_RAW_CLONE]: "started a thread that shares its thread-local storage; --kernel-reads traces on",
  [NATIVE.REQUEST_MEMORY_LIMIT]: "limited or locked its memory, and the run's would have counted against that",
  [NATIVE.REQUEST_NO_ACCESS]: "asked its parent to trace it, or forbade all but root to do so",
  [NATIVE.REQUEST_UNHOOKED_CODE]: "loaded or generated code that handles signals where tracepin can place no hook",
};

export class Follower {
  readonly #installer: Installer;

  constructor(readonly tree: ProcessTree) {
    this.#installer = tree.installer;
  }

  /** Those that were there before the run. Any forked since have it already. */
  async enterDescendants(pid: number, plan: LoadedPlan): Promise<void> {
    // A server's workers are laid out alike, so one plan serves them all.
    const plans = new Map([[layoutOf([...plan.loaded.values()]), plan]]);
    for (const descendant of inRounds(() => descendantsOf(pid))) {
      if (this.tree.isInRun(descendant)) continue;
      await this.tree.orWarn(descendant, NOT_FOLLOWED, () => {
        refuseByState(descendant);
        return this.#enter(descendant, plans);
      });
    }
  }

  /** It answers the request, or else gives the one that must be served in its place. */
  async serve(request: Request): Promise<Request | undefined> {
    const { kind, innerTid } = request;
    let defeatsGuard = false as boolean;
    const outcome = kind === NATIVE.REQUEST_LIBRARIES ? "has a library that could not be armed" : NOT_FOLLOWED;
    for (const { pid, tid } of this.tree.threadsKnownAs(innerTid)) {
      for (const runtime of this.tree.all([pid])) {
        await this.tree.orWarn(pid, outcome, async () => {
          if (kind === NATIVE.REQUEST_LIBRARIES) {
            defeatsGuard = !(await this.updateLibraries(runtime, { tid, request }));
            return;
          }
          if (kind in REASONS_TO_LEAVE) return this.#leaveBefore(runtime, tid, request);
          if (kind !== NATIVE.REQUEST_EXEC) return;
          const held = followExec(runtime.tracee, tid, startOf(this.#installer.settings), request);
          if (held) await this.#enter(pid, new Map(), held).finally(() => held.release());
        });
      }
    }
    if (defeatsGuard) return { ...request, kind: NATIVE.REQUEST_UNHOOKED_CODE };
    request.answer();
    this.#installer.planner.trim();
    return undefined;
  }

  /** For libraries that were loaded while the host had stalled. */
  async catchUp(): Promise<void> {
    for (const runtime of this.tree.all()) {
      if (!this.#installer.installedIn(runtime) || !(runtime.hasBuffer || this.#installer.settings.followForks))
        continue;
      await this.tree.orWarn(runtime.tracee.pid, "has a library that could not be armed", async () => {
        await this.updateLibraries(runtime);
      });
    }
  }

  /** Followed or not, a forked child has its parent's patches. With `unloads`, the run's memory goes too. */
  async leaveAllBut(pid: number | undefined, unloads: boolean): Promise<void> {
    for (const runtime of this.tree.all()) {
      if (runtime.tracee.pid === pid) continue;
      await this.tree.orWarn(runtime.tracee.pid, "keeps inert patches", () => this.#leave(runtime, unloads));
    }
  }

  /** `loader` is the thread that has just loaded them. Without one, they may be running already. False if the run must leave before that thread goes on. */
  async updateLibraries(runtime: Runtime, loader?: { tid: number; request: Request }): Promise<boolean> {
    const { tracee } = runtime;
    const before = this.#installer.installedIn(runtime)!;
    const modules = this.#installer.planner.modulesOf(tracee.pid);
    const libraries = modules.filter((module) => !before.moduleKeys.has(placementOf(module)));
    if (libraries.length === 0 && modules.length === before.moduleKeys.size) return true;
    const plan = this.#plan({ pid: tracee.pid, modules, isStarting: !!loader, libraries, leastGuard: before.guard });
    if (loader && plan.defeatsGuard) return false;
    try {
      if (loader && plan.modules.length + plan.breakpoints.length > 0) {
        tracee.held = Thread.hold(tracee.pid, loader.tid);
        if (!tracee.held || !loader.request.isWaiting()) return true;
      }
      await this.#installer.update(runtime, before, plan, !!loader);
      return true;
    } finally {
      if (loader) tracee.letGo();
    }
  }

  #plan(request: Omit<PlanRequest, "settings" | "tracepoints">): LoadedPlan {
    const { settings, tracepoints, planner } = this.#installer;
    const plan = planner.planLate({ ...request, settings, tracepoints });
    plan.warnings.forEach(this.tree.warn);
    this.#installer.makeRoomFor([plan]);
    return plan;
  }

  async #enter(pid: number, plans: Map<string, LoadedPlan>, held?: Thread): Promise<void> {
    refuseOtherMachines(pid);
    const tracee = new Tracee(pid, held);
    try {
      refuseByRisk(pid);
      claim(tracee, false);
      // A filter that came with an exec was judged when the process was entered, or as it was installed.
      const deniedCalls = judgeFilters(tracee, this.#installer.settings.force || !!held);
      const modules = this.#installer.planner.modulesOf(pid);
      const plan = plans.get(layoutOf(modules)) ?? this.#plan({ pid, modules, isStarting: !!held });
      plans.set(layoutOf(modules), plan);
      await clearLeftovers(tracee);
      const runtime = this.#installer.enter(tracee, plan, deniedCalls);
      this.tree.add(runtime);
      await this.#installer.install(runtime, plan, this.tree.target);
      if (!held) await this.updateLibraries(runtime);
    } finally {
      tracee.close();
    }
  }

  async #leaveBefore(runtime: Runtime, tid: number, request: Request): Promise<void> {
    const { tracee } = runtime;
    tracee.held = Thread.hold(tracee.pid, tid);
    try {
      if (request.answer()) await this.#leave(runtime, true);
    } finally {
      tracee.letGo();
    }
    this.tree.warn(`process ${tracee.pid} was left when it ${REASONS_TO_LEAVE[request.kind]}`);
  }

  async #leave(runtime: Runtime, unloads: boolean): Promise<void> {
    if (runtime.isParents) return;
    // It may have confined itself since its patches were undone.
    judgeFilters(runtime.tracee, true);
    const removal = this.#installer.disarm(runtime);
    if (unloads) await runtime.unloadWhenVacant(removal);
  }
}
