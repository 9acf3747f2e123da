// Decides what a process needs besides its tracepoints: the signal guard, and which of its own doings are watched.

import { toFile } from "../model/address.js";
import { holdsCodeAddresses } from "../model/collection.js";
import type { SiteKind } from "../model/location.js";
import { readsBeyondFrame } from "../x86/frame-access.js";
import type { RuntimeSymbol } from "../x86/hit-frame.js";
import { instructionsOf } from "../x86/regions.js";
import type { BlueprintRequest } from "./blueprint.js";
import { type Draft, isSignalled } from "./drafts.js";
import { errors } from "./errors.js";
import { isCLibrary } from "./libraries.js";
import type { Notice, RunPlan, SitePlanner } from "./site-planner.js";

/** What the signal guard is there for, if at all. */
export type GuardLevel = "none" | "faults" | "traps";

export interface Patching {
  readonly plan: RunPlan;
  readonly guard: GuardLevel;
  /** Why the guard is out, where it was wanted. */
  readonly unguarded?: string;
  readonly warning?: string | undefined;
}

function noticesFor({ program, settings, libraries }: BlueprintRequest, drafts: readonly Draft[]): Notice[] {
  if (libraries) return [];
  const at = (name: string, routine: RuntimeSymbol): Notice[] =>
    program.modules.flatMap((module) => {
      const address = module.exported(name);
      return address === undefined ? [] : [{ module, address: toFile(address, module.bias), routine }];
    });
  // A library that is loaded later may handle signals. And a stack may lead through it, so its names must be read.
  const hasStacks = drafts.some(({ collection }) => holdsCodeAddresses(collection));
  return [
    ...(settings.pending || hasStacks || !settings.kernelReads ? at("_dl_debug_state", "notice_libraries") : []),
    ...(settings.agent ? at("pthread_exit", "notice_thread_exit") : []),
  ];
}

function followsPointers({ program, collection: { scope }, opening }: Draft): boolean {
  const atEntry = opening && { fields: [...opening.words, ...opening.kept] };
  return (
    readsBeyondFrame(program, scope.frameAddress) || (!!atEntry && readsBeyondFrame(atEntry, scope.entry!.frameAddress))
  );
}

function displacesFault({ modules }: RunPlan): boolean {
  return modules.some(({ plan }) => plan.regions.some((region) => instructionsOf(region).some((it) => it.mayFault)));
}

/** Without the guard there can be no trap, and hits run on the program's stack. */
function planWithGuard(
  request: BlueprintRequest,
  planner: SitePlanner,
  drafts: readonly Draft[],
  notices: Notice[],
): Patching {
  const { program, settings, libraries, leastGuard = "none" } = request;
  const { method, pending, followForks, kernelReads } = settings;
  const { modules } = libraries ?? program;
  const unguardedPlan = (): RunPlan => {
    const systemCallsIn = modules.filter((module) => followForks || isCLibrary(module, program));
    return planner.plan("jump", { systemCallsIn, includesSignals: false, notices });
  };

  const has = (kind: SiteKind): boolean => drafts.some(({ site }) => site.kind === kind);
  if (kernelReads || libraries?.guard === "none") {
    const unguarded = kernelReads ? "--kernel-reads leaves its signal handling alone" : "its signals cannot be watched";
    return { plan: unguardedPlan(), guard: "none", unguarded };
  }

  const plan = planner.plan(method, {
    systemCallsIn: modules,
    includesSignals: true,
    watchesMemory: has("watch"),
    notices,
  });
  const problem =
    plan.unwatched[0] && `a system call at ${plan.unwatched[0]} may change signals, and cannot be watched`;
  if (libraries) return { plan, guard: libraries.guard, warning: problem };
  if (!problem)
    return {
      plan,
      guard:
        plan.hasTraps || has("watch") || has("step") || leastGuard === "traps" || (pending && method !== "jump")
          ? "traps"
          : "faults",
    };
  const warning = drafts.some(followsPointers) ? `pointers are read through the kernel, slowly: ${problem}` : undefined;
  return { plan: unguardedPlan(), guard: "none", unguarded: problem, warning };
}

export function choosePatching(request: BlueprintRequest, planner: SitePlanner, drafts: readonly Draft[]): Patching {
  const notices = noticesFor(request, drafts);
  const patching = planWithGuard(request, planner, drafts, notices);
  // Go turns a nil dereference into a panic only where it knows the instruction.
  const hasGo = drafts.some(({ site }) => site.module.isGo);
  if (patching.unguarded && hasGo && displacesFault(patching.plan)) throw errors.unguardedGo(patching.unguarded);

  const signalled = drafts.find(({ site }) => isSignalled(site));
  if (signalled && patching.unguarded) throw errors.needsGuard(signalled.spec.text, patching.unguarded);

  const isForLibraries = ({ routine }: { routine: RuntimeSymbol }): boolean => routine === "notice_libraries";
  const isPlaced = patching.plan.modules.some((module) => module.notices.some(isForLibraries));
  if (request.settings.pending && notices.some(isForLibraries) && !isPlaced) throw errors.noLibraryNotice();
  return patching;
}
