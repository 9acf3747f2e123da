// Which processes of a container or a cgroup each command takes.

import { errors } from "../process/groups/errors.js";
import { describeGroups, type Groups, listOf, processesIn } from "../process/groups/members.js";
import { readLink } from "../system/proc.js";
import { reachRunOf } from "./control.js";

/** One process for each run that was given any of them. Where there is no such run, one may have followed a fork. */
async function onePerRun(pids: readonly number[]): Promise<number[]> {
  const byRun = new Map<number | string, number>();
  for (const pid of pids) {
    const run = await reachRunOf(pid);
    if (typeof run === "object") run.socket.destroy();
    if (run) byRun.set(typeof run === "object" ? run.tracer : run, pid);
  }
  return byRun.size > 0 ? [...byRun.values()] : pids.slice(0, 1);
}

/** A server and its workers have the same functions and lines. */
function onePerProgram(pids: readonly number[]): number[] {
  const programs = pids.map((pid) => `${readLink(pid, "ns/mnt")} ${readLink(pid, "exe") ?? pid}`);
  return pids.filter((_, index) => programs.indexOf(programs[index]!) === index);
}

/** The commands that take one process, each with the processes that would make a difference to it. */
const CANDIDATES = new Map<string, (pids: readonly number[]) => readonly number[] | Promise<number[]>>([
  ["ctl", onePerRun],
  ["list", onePerProgram],
  ["scope", onePerProgram],
  ["gdbserver", (pids) => pids],
]);

export async function processesFor(
  command: string,
  groups: Groups,
  targets: readonly string[],
): Promise<readonly number[]> {
  const pids = await processesIn(groups, targets);
  const candidates = await CANDIDATES.get(command)?.(pids);
  if (candidates && candidates.length > 1) throw errors.several(describeGroups(groups), listOf(candidates));
  return candidates ?? pids;
}
