// Counts threads only while they are in a region. Tracepoints mark its edges, so this changes the program as a trace does.

import { count } from "../../model/words.js";
import { LaunchedProgram } from "../../process/launch.js";
import { attach, traceLaunched } from "../../start.js";
import { inheritance } from "../../system/perf/open.js";
import { type LaunchOptions, settle, startOf } from "../../tracer/options.js";
import type { LaunchedSession, Session } from "../../tracer/session.js";
import { Activity } from "./activity.js";
import { type Counting, type CountRequest, onProcesses, type OpenOnThreads, type Outcome } from "./counting.js";
import { Backlog, RegionCounters, sampledEventsOf } from "./region-counters.js";
import type { Region } from "./region.js";

const AGENT_UNUSED = "--agent is not used on a new program: it would take the first page faults of malloc and libc";
const TOO_FAST =
  "the hits came faster than tracepin could take them; --on-full wait counts all, and its waits count as wakeups";

/** A warning, where the edges themselves would weigh on the times. */
function trapsAmong({ sites }: Session, { edges }: Region): string[] {
  const own = sites.filter((_, index) => edges[index]![0] !== "unwinding").flat();
  const traps = new Set(own.filter(({ method }) => method === "trap").map(({ address }) => address));
  if (traps.size === 0) return [];
  return [`the region's edges have ${count(traps.size, "trap")}; a hit of one adds microseconds to the times`];
}

async function follow(counters: RegionCounters, warnings: string[]): Promise<Outcome> {
  const { session } = counters;
  const known = session.warnings.length;
  await new Backlog(session).feed(counters);
  const { stop, lost, tracepoints } = await session.finished;
  if (lost > 0) counters.dropOpenPasses();
  if (stop === "buffer-full") warnings.push(TOO_FAST);
  else if (lost > 0)
    warnings.push(`${count(lost, "hit")} at the region's edges were lost, so the counts are not exact`);
  for (const { spec, undecided } of tracepoints.filter(({ undecided }) => undecided > 0))
    warnings.push(`the condition of \`${spec}\` could not be evaluated ${count(undecided, "time")}`);
  warnings.push(...session.warnings.slice(known), ...counters.warnings);
  return { stop, reading: counters.read() };
}

/** The events come first, so that no hit is without them, and so that a refusal leaves the process untouched. */
async function start(
  region: Region,
  request: CountRequest,
  openOnThreads: OpenOnThreads,
  arm: () => Promise<Session | LaunchedSession>,
): Promise<Counting> {
  const flags = inheritance(request.options.followForks ?? false);
  const activity = new Activity(
    { wantsSwitches: true, sampled: sampledEventsOf(request.measures), flags },
    openOnThreads,
  );
  const session = await arm().catch((error: unknown) => {
    activity.close();
    throw error;
  });
  const warnings = [...session.warnings, ...trapsAmong(session, region)];
  if (request.options.agent && "command" in request.target) warnings.push(AGENT_UNUSED);
  const finished = follow(new RegionCounters(session, activity, region, request), warnings).finally(async () => {
    await session.stop().catch(() => undefined);
    activity.close();
  });
  const stop = (): Promise<Outcome> => session.stop().then(() => finished);
  const exitStatus = "exitStatus" in session ? (): Promise<number> => session.exitStatus() : undefined;
  return { pid: session.pid, pids: session.pids, warnings, finished, stop, exitStatus };
}

export async function countInRegion(region: Region, request: CountRequest): Promise<Counting> {
  const { target } = request;
  const options: LaunchOptions = { ...request.options, tracepoints: [], specs: region.edges.map(([, spec]) => spec) };
  const settings = settle(options);
  if ("pids" in target)
    return start(region, request, onProcesses(target.pids, settings.followForks), () => attach(target.pids, options));
  const launching = { ...options, agent: false, early: true };
  const program = new LaunchedProgram(target.command, settings, startOf(settle(launching)));
  const arm = (): Promise<LaunchedSession> => traceLaunched(program, launching);
  // An audit library may have started threads.
  return start(region, request, onProcesses([program.pid], false), arm).catch((error: unknown) => {
    program.discard();
    throw error;
  });
}
