// Changes the tracepoints of a run that is under way. Patches overlap, so each process is planned for afresh, and all of
// its patches are swapped. Everything is planned before anything is touched.

import { setTimeout as sleep } from "node:timers/promises";
import type { PlanRequest } from "../compile/plan-request.js";
import type { Tracepoints } from "../compile/tracepoints.js";
import { layoutOf, type LoadedPlan } from "../model/relocation.js";
import { refuseIfUnstoppable } from "../process/refusals.js";
import { Tracee } from "../process/tracee.js";
import type { Recorder } from "./buffer/recorder.js";
import { errors } from "./errors.js";
import type { Installer } from "./install/installer.js";
import type { Runtime } from "./install/runtime.js";
import type { Target } from "./target.js";

const VFORK_PATIENCE_MS = 2000;
const KEEPS_OLD = "keeps the tracepoints that it had";

export interface RunUnderWay {
  readonly targets: readonly Target[];
  readonly installer: Installer;
  readonly recorder: Recorder;
  /** Serves the threads that are waiting for the host. */
  serve(): Promise<void>;
  warn(warning: string): void;
}

interface Process {
  readonly target: Target;
  readonly runtime: Runtime;
}

/** The given ones first. Each of the others is open only until the next is asked for. */
function* processesOf({ targets, installer }: RunUnderWay): Generator<Process> {
  for (const target of targets) {
    const { runtime } = target;
    if (runtime) yield { target, runtime };
  }
  for (const target of installer.settings.followForks ? targets : []) {
    for (const runtime of target.tree.all()) {
      // One that was forked before the patches went in has only the runtime.
      if (runtime.tracee.pid !== target.runtime?.tracee.pid && installer.installedIn(runtime))
        yield { target, runtime };
    }
  }
}

/** Processes with the same `key` can share a plan. */
function requestFor(
  { runtime }: Process,
  installer: Installer,
  tracepoints: Tracepoints,
): PlanRequest & { key: string } {
  const { pid } = runtime.tracee;
  const { space, guard } = installer.installedIn(runtime)!;
  const modules = installer.planner.modulesOf(pid);
  const callResolver: PlanRequest["callResolver"] = (resolver) => {
    const tracee = new Tracee(pid);
    try {
      return tracee.callResolver(resolver);
    } finally {
      tracee.close();
    }
  };
  const settings = { ...installer.settings, agent: runtime.agent !== undefined };
  const key = `${space} ${guard} ${layoutOf(modules)}`;
  return { key, pid, modules, tracepoints, settings, isStarting: false, leastGuard: guard, callResolver };
}

/** A followed vfork child waits for the host to exec, and until then its parent cannot be stopped. */
async function awaitVforks(run: RunUnderWay): Promise<void> {
  const deadline = performance.now() + VFORK_PATIENCE_MS;
  while (run.targets.some(({ tree }) => tree.areForking) && performance.now() < deadline) {
    await run.serve();
    await sleep(1);
  }
}

async function planAll(
  run: RunUnderWay,
  tracepoints: Tracepoints,
  numbers: readonly number[],
): Promise<Map<string, LoadedPlan>> {
  const requests = new Map<string, PlanRequest>();
  for (const process of processesOf(run)) {
    await process.target.tree.orWarn(process.runtime.tracee.pid, KEEPS_OLD, () => {
      const { key, ...request } = requestFor(process, run.installer, tracepoints);
      if (!requests.has(key)) requests.set(key, request);
    });
  }
  const plans = run.installer.planner.plan([...requests.values()], numbers);
  run.installer.makeRoomFor(plans);
  return new Map(Array.from(requests.keys(), (key, index) => [key, plans[index]!]));
}

async function swapAll(run: RunUnderWay, tracepoints: Tracepoints, numbers: readonly number[]): Promise<void> {
  const { installer, recorder } = run;
  const plans = await planAll(run, tracepoints, numbers);
  installer.slots.beginPlan();
  // The first process decides: if it cannot be changed, none is.
  let isDecided = false;
  const decide = (): void => {
    if (!isDecided) recorder.noteChange((installer.tracepoints = tracepoints), numbers);
    isDecided = true;
  };
  const swap = async (process: Process): Promise<void> => {
    const { runtime } = process;
    if ((installer.installedIn(runtime)?.tracepoints ?? tracepoints) === tracepoints || runtime.isParents) return;
    refuseIfUnstoppable(runtime.tracee.pid);
    const { key, ...request } = requestFor(process, installer, tracepoints);
    const plan = plans.get(key) ?? installer.planner.planLate(request);
    installer.makeRoomFor([plan]);
    recorder.step();
    await installer.replace(process.runtime, plan, tracepoints, decide);
    plan.warnings.forEach((warning) => run.warn(warning));
  };
  for (const process of processesOf(run)) {
    if (isDecided) await process.target.tree.orWarn(process.runtime.tracee.pid, KEEPS_OLD, () => swap(process));
    else await swap(process);
  }
  if (!isDecided) throw errors.runOver();
  installer.slots.forgetUnused();
}

async function whileChanging(run: RunUnderWay, change: () => Promise<void>): Promise<void> {
  const { buffer, settings } = run.installer;
  buffer.set("changing", 1);
  try {
    if (settings.followForks) await awaitVforks(run);
    await change();
  } finally {
    buffer.set("changing", 0);
  }
}

/** `numbers` are those in which `tracepoints` differ from the run's. */
export async function changeTracepoints(
  run: RunUnderWay,
  tracepoints: Tracepoints,
  numbers: readonly number[],
): Promise<void> {
  await whileChanging(run, () => swapAll(run, tracepoints, numbers));
}

/** Takes out those of these probes that need no new plan. Gives their numbers, and those of any that shared their patches. */
export async function liftProbes(run: RunUnderWay, numbers: ReadonlySet<number>): Promise<Set<number>> {
  const lifted = new Set<number>();
  const lift = async (runtime: Runtime): Promise<void> => {
    if (runtime.isParents) return;
    refuseIfUnstoppable(runtime.tracee.pid);
    for (const number of await run.installer.lift(runtime, numbers)) lifted.add(number);
  };
  await whileChanging(run, async () => {
    for (const { target, runtime } of processesOf(run))
      await target.tree.orWarn(runtime.tracee.pid, KEEPS_OLD, () => lift(runtime));
  });
  return lifted;
}
