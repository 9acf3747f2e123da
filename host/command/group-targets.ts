// Which processes of a container or a cgroup each command takes.

import type { Command } from "commander";
import { errors } from "../process/groups/errors.js";
import { describeGroups, type Groups, listOf, processesIn } from "../process/groups/members.js";
import { readLink } from "../system/proc.js";
import { reachRunOf } from "./control.js";
import type { GroupFlags } from "./group-flags.js";
import { onMachine, remoteHost } from "./machine.js";

/** One process for each run that was given any of them. Where there is no such run, one may have followed a fork. */
async function onePerRun(pids: readonly number[]): Promise<number[]> {
  const byRun = new Map<number | string, number>();
  for (const pid of pids) {
    const run = await reachRunOf(pid, remoteHost()?.name);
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

const OF_ONE_PROGRAM = ["list", "scope"];
const OF_ONE_PROCESS = [...OF_ONE_PROGRAM, "ctl", "gdbserver"];

/** The part of the search that reads the machine where the processes are. */
export async function candidatesFor(command: string, groups: Groups, targets: readonly string[]): Promise<number[]> {
  const pids = await processesIn(groups, targets);
  return OF_ONE_PROGRAM.includes(command) ? onePerProgram(pids) : pids;
}

export async function processesFor(command: string, groups: Groups, targets: readonly string[]): Promise<number[]> {
  const candidates = await onMachine("candidatesFor", candidatesFor)(command, groups, targets);
  // The runs are on this machine, even with --ssh.
  const pids = command === "ctl" ? await onePerRun(candidates) : candidates;
  if (pids.length === 1 || !OF_ONE_PROCESS.includes(command)) return pids;
  throw errors.several(describeGroups(groups), onMachine("listOf", listOf)(pids));
}

/** Makes the command's -p name the processes of its containers and cgroups. */
export async function findGroupTargets(command: Command): Promise<void> {
  const flags = command.opts<GroupFlags & { readonly process?: string | readonly string[] }>();
  const { container: containers = [], cgroup: cgroups = [], process: named = [] } = flags;
  const pids = (await processesFor(command.name(), { containers, cgroups }, [named].flat())).map(String);
  const isRepeatable = command.options.find(({ long }) => long === "--process")!.parseArg !== undefined;
  command.setOptionValue("process", isRepeatable ? pids : pids[0]);
}
