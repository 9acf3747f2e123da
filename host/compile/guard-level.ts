// Decides what a process needs besides its tracepoints: the signal guard, and which of its own doings are watched.

import { showsCodePointers } from "../model/code-pointers.js";
import { holdsCodeAddresses } from "../model/collection.js";
import type { SiteKind } from "../model/location.js";
import type { GuardLevel, RuntimeSymbol } from "../model/plan.js";
import { walksStack } from "../model/statement.js";
import { codeOf } from "../symbols/module-code.js";
import type { ObjectFile } from "../symbols/object-file.js";
import { findRestorers } from "../x86/index.js";
import { type CompiledProbe, isSignalled } from "./compiled-probes.js";
import { errors } from "./errors.js";
import type { Compilation } from "./make-plan.js";
import type { Notice, RunPlan, SitePlanner } from "./patch-requests.js";
import { isCLibrary } from "./program-facts.js";

export interface Patching {
  readonly plan: RunPlan;
  readonly guard: GuardLevel;
  /** Why the guard is out. */
  readonly unguarded?: string;
  /** Why the guard cannot serve libraries that have just been loaded. */
  readonly obstacle?: string | undefined;
}

function noticesFor(request: Compilation, compiledProbes: readonly CompiledProbe[]): Notice[] {
  const { program, specs, settings, libraries } = request;
  if (libraries) return [];
  const at = (name: string, routine: RuntimeSymbol): Notice[] =>
    program.modules.flatMap((module) => {
      const address = module.exported(name);
      return address === undefined ? [] : [{ module, address, routine }];
    });
  const goExits = (): Notice[] =>
    program.modules.flatMap((module) => {
      const exit = module.isGo && module.goFunctions().all.find(({ name }) => name === "runtime.exit");
      return exit ? [{ module, address: exit.start, routine: "await_script" }] : [];
    });
  // A library that is loaded later may handle signals. And a stack may lead through it, so its names must be read.
  const hasStacks = compiledProbes.some(
    ({ collection, program }) =>
      holdsCodeAddresses(collection) || showsCodePointers(collection) || walksStack(program.statements),
  );
  return [
    ...(settings.pending || hasStacks || !settings.kernelReads ? at("_dl_debug_state", "notice_libraries") : []),
    ...(settings.agent ? at("pthread_exit", "notice_thread_exit") : []),
    ...([...specs.values()].some(({ isEmitted }) => isEmitted) ? [...at("_exit", "await_script"), ...goExits()] : []),
  ];
}

/** Go's own handlers never switch stacks. */
const hasBareRestorer = (module: ObjectFile): boolean =>
  findRestorers(codeOf(module)).some(({ start, hasUnwindData }) => !hasUnwindData && !module.isGoAt(start));

/** Without the guard there can be no trap, and hits run on the program's stack. */
function planWithGuard(
  request: Compilation,
  planner: SitePlanner,
  compiledProbes: readonly CompiledProbe[],
  notices: Notice[],
): Patching {
  const { program, settings, libraries, leastGuard } = request;
  const { method, pending, followForks, kernelReads } = settings;
  const modules = libraries ?? program.modules;
  if (kernelReads) {
    const isAlone = program.modules.length === 1;
    const systemCallsIn = modules.filter((module) => followForks || isAlone || module.isGo || isCLibrary(module));
    const plan = planner.plan("jump", { systemCallsIn, includesSignals: false, notices });
    return { plan, guard: "none", unguarded: "--kernel-reads leaves its signal handling alone" };
  }

  const has = (kind: SiteKind): boolean => compiledProbes.some(({ site }) => site.kind === kind);
  const plan = planner.plan(method, {
    systemCallsIn: modules,
    includesSignals: true,
    // The unwinders that are loaded already have their hooks, or must go on without.
    includesBareRestorers: program.modules.some((module) => !libraries?.includes(module) && hasBareRestorer(module)),
    watchesMemory: has("watch"),
    notices,
  });
  const [obstacle] = plan.obstacles;
  if (libraries) return { plan, guard: leastGuard, obstacle };
  if (obstacle) throw errors.unguardable(obstacle);
  const mayTrap = plan.hasTraps || has("watch") || has("step") || (pending && method !== "jump");
  return { plan, guard: mayTrap || leastGuard === "traps" ? "traps" : "faults" };
}

export function choosePatching(
  request: Compilation,
  planner: SitePlanner,
  compiledProbes: readonly CompiledProbe[],
): Patching {
  const notices = noticesFor(request, compiledProbes);
  const patching = planWithGuard(request, planner, compiledProbes, notices);
  // Go turns a nil dereference into a panic only where it knows the instruction.
  const hasGo = compiledProbes.some(({ site }) => site.module.isGo);
  if (patching.unguarded && hasGo && patching.plan.displacesFault) throw errors.unguardedGo(patching.unguarded);

  const signalled = compiledProbes.find(({ site }) => isSignalled(site));
  if (signalled && patching.unguarded) throw errors.needsGuard(signalled.spec.text, patching.unguarded);

  const isForLibraries = ({ routine }: { routine: RuntimeSymbol }): boolean => routine === "notice_libraries";
  const isPlaced = patching.plan.modules.some((module) => module.notices.some(isForLibraries));
  if (request.settings.pending && notices.some(isForLibraries) && !isPlaced) throw errors.noLibraryNotice();
  return patching;
}
