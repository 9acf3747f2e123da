// Starts a run: the one place that gives the tracer its compiler and its way to Frida.

import type { Planner } from "./compile/plan-request.js";
import { CachingPlanner, type PlannerOptions } from "./compile/planner.js";
import { Tracepoints } from "./compile/tracepoints.js";
import { findProcess } from "./process/find-process.js";
import { LaunchedProgram } from "./process/launch.js";
import type { AgentScript } from "./tracer/agent-script.js";
import { errors } from "./tracer/errors.js";
import { type LaunchOptions, type Settings, settle, startOf, type TraceOptions } from "./tracer/options.js";
import { Run } from "./tracer/run.js";
import { type LaunchedSession, type Session, sessionOf } from "./tracer/session.js";
import type { GivenProcess } from "./tracer/target.js";

export type StartOptions = LaunchOptions &
  PlannerOptions & {
    /** @internal In place of one that reads debug files on this machine. */
    readonly planner?: Planner | undefined;
  };

async function scriptFor(settings: Settings): Promise<AgentScript | undefined> {
  if (settings.agentScript === undefined) return undefined;
  const { ScriptRunner } = await import("./agent/script/runner.js");
  return new ScriptRunner(settings.agentScript, settings);
}

/** The options are checked before the targets are looked for. */
async function armedRun(options: StartOptions, findTargets: () => GivenProcess[]): Promise<Run> {
  const settings = settle({ ...options, namesAllCode: options.namesAllCode ?? options.symboliser !== undefined });
  const tracepoints = Tracepoints.of(settings);
  const targets = findTargets();
  const planner = new CachingPlanner(options);
  const script = await scriptFor(settings);
  const run = new Run(targets, tracepoints, settings, {
    planner: options.planner ?? planner,
    script,
    prepareFrida: async (tracee) =>
      (await import("./agent/agent.js")).prepareFrida(tracee, planner.programOf(tracee.pid)),
  });
  await run.arm();
  return run;
}

/** Traces running processes, one or several, each given by its id or its name. If this rejects, they are as they were. */
export async function attach(
  target: number | string | readonly (number | string)[],
  options: TraceOptions & PlannerOptions,
): Promise<Session> {
  const run = await armedRun(options, () => {
    const pids = new Set([target].flat().map(options.areOfGroup ? Number : findProcess));
    if (pids.size === 0) throw errors.noTarget();
    return Array.from(pids, (pid) => ({ pid }));
  });
  return sessionOf(run, run.record());
}

/** Starts a program on this process's streams, and traces it from its entry point. If this rejects, it never got there. */
export async function launch(command: readonly (string | Buffer)[], options: StartOptions): Promise<LaunchedSession> {
  const settings = settle(options);
  Tracepoints.of(settings);
  const program = new LaunchedProgram(command, settings, startOf(settings));
  return traceLaunched(program, options).catch((error: unknown) => {
    program.discard();
    throw error;
  });
}

/** @internal For a program that is still held at its entry point, as it is again if this rejects. */
export async function traceLaunched(program: LaunchedProgram, options: StartOptions): Promise<LaunchedSession> {
  const run = await armedRun(options, () => [{ pid: program.pid, held: program.mainThread }]);
  const finished = run.record().finally(() => (options.kill ? program.end() : undefined));
  const exitStatus = (): Promise<number> => finished.catch(() => undefined).then(() => program.exitStatus());
  return Object.assign(sessionOf(run, finished), { exitStatus, signal: program.signal.bind(program) });
}
