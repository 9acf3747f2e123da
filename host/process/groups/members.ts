// Chooses processes among those of containers and cgroups.

import { hasEnded, innerIdOf, readStatus } from "../../system/proc.js";
import { describeProcess, isNamed } from "../find-process.js";
import { readCgroup } from "./cgroup.js";
import { processesInContainer } from "./container.js";
import { errors } from "./errors.js";
import { ownProcesses } from "./own.js";

const MOST_PROCESSES = 1024;
const MOST_LISTED = 20;

export interface Groups {
  readonly containers: readonly string[];
  readonly cgroups: readonly string[];
}

function namesOf({ containers, cgroups }: Groups): string[] {
  return [...containers.map((it) => `container \`${it}\``), ...cgroups.map((it) => `cgroup \`${it}\``)];
}

export const describeGroups = (groups: Groups): string => namesOf(groups).join(" or ");

export function listOf(pids: readonly number[]): string[] {
  const more = pids.length - MOST_LISTED;
  return [...pids.slice(0, MOST_LISTED).map(describeProcess), ...(more > 0 ? [`and ${more} more`] : [])];
}

/** A number is a pid as tracepin sees it or, failing that, as the process does. */
function matching(pids: readonly number[], target: string): number[] {
  if (!/^\d+$/.test(target)) return pids.filter((pid) => isNamed(pid, target));
  const id = Number(target);
  return pids.includes(id) ? [id] : pids.filter((pid) => innerIdOf(pid) === id);
}

/** All that match one of `targets`, or all where there is none. A container's first process comes first. */
export async function processesIn(groups: Groups, targets: readonly string[]): Promise<number[]> {
  const { containers, cgroups: paths } = groups;
  const cgroups = paths.map(readCgroup);
  const inContainers = await Promise.all(containers.map(processesInContainer));
  const isOwn = ownProcesses();
  const found = [...inContainers, ...cgroups.map(({ pids }) => [...pids].sort((a, b) => a - b))].map((pids) =>
    pids.filter((pid) => !isOwn(pid) && !hasEnded(readStatus(pid))),
  );
  const names = namesOf(groups);
  const root = cgroups.findIndex(({ isWholeMachine }) => isWholeMachine);
  if (root >= 0 && targets.length === 0) throw errors.wholeMachine(paths[root]!);
  const empty = found.findIndex((pids) => pids.length === 0);
  if (empty >= 0) throw errors.empty(names[empty]!);

  const members = [...new Set(found.flat())];
  const matches = targets.map((target) => matching(members, target));
  const unmatched = matches.findIndex((pids) => pids.length === 0);
  if (unmatched >= 0) throw errors.noMatch(describeGroups(groups), targets[unmatched]!, listOf(members));
  const chosen = targets.length > 0 ? [...new Set(matches.flat())] : members;
  if (chosen.length > MOST_PROCESSES) throw errors.tooMany(describeGroups(groups), chosen.length, MOST_PROCESSES);
  const frozen = cgroups.findIndex((it) => it.frozen.some((pid) => chosen.includes(pid)));
  if (frozen >= 0) throw errors.frozen(names[containers.length + frozen]!);
  return chosen;
}
