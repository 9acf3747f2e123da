// Starts a run: the one place that gives the tracer its compiler and its way to Frida.

import { errors } from "./target/errors.js";
import { findProcess } from "./target/find-process.js";
import { prepareFrida } from "./target/frida.js";
import { LaunchedProgram } from "./target/launch.js";
import { type LaunchOptions, settle, startOf, type TraceOptions } from "./target/options.js";
import { CachingPlanner, type PlannerOptions } from "./target/planner.js";
import type { Target } from "./target/root.js";
import { Run } from "./target/run.js";
import { type LaunchedSession, type Session, sessionOf } from "./target/session.js";
import { Tracepoints } from "./target/tracepoints.js";

export type StartOptions = LaunchOptions & PlannerOptions;

/** The options are checked before the targets are looked for. */
async function armedRun(options: StartOptions, findTargets: () => Target[]): Promise<Run> {
  const settings = settle({ ...options, namesAllCode: options.symboliser !== undefined });
  const tracepoints = Tracepoints.of(settings);
  const planner = new CachingPlanner(options);
  const run = new Run(findTargets(), tracepoints, settings, {
    planner,
    prepareFrida: (tracee) => prepareFrida(tracee, planner.programOf(tracee.pid)),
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
    const pids = new Set([target].flat().map(findProcess));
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
  return Object.assign(sessionOf(run, finished), { exitStatus });
}
