// The processes of a container.

import { readFileSync } from "node:fs";
import which from "which";
import { groupBy } from "../../model/memo.js";
import { unlessFailed } from "../../system/errno.js";
import { listProcesses, readLink, readStatus } from "../../system/proc.js";
import { errors as processErrors } from "../errors.js";
import { type Container, ENGINES, NoAnswer } from "./engines.js";
import { errors } from "./errors.js";

/** No engine allows other names, and none of these can be taken for a flag or a path. */
const NAME = /^(?:(?<prefix>[a-z-]+):(?:\/\/)?)?(?<name>\w[\w.-]{0,252}(?:\/\w[\w.-]{0,252}){0,2})$/;

async function findContainer(written: string): Promise<Container> {
  const { prefix, name } = NAME.exec(written)?.groups ?? {};
  const meant = ENGINES.filter(({ prefixes }) => prefix === undefined || prefixes.includes(prefix));
  if (name === undefined || meant.length === 0) throw errors.badContainerName(written);
  const installed = meant.filter(({ command }) => which.sync(command, { nothrow: true }));
  if (installed.length === 0) throw errors.noEngine(meant.map(({ command }) => command));
  const answers = await Promise.all(
    installed.map((engine) =>
      engine.find(name).catch((error: unknown) => {
        if (error instanceof NoAnswer) return `${engine.command}: ${error.message}`;
        throw error;
      }),
    ),
  );
  // Two commands may reach one engine, as where `docker` is Podman's wrapper.
  const found = [...new Map(answers.flat().flatMap((it) => (typeof it === "string" ? [] : [[it.id, it]]))).values()];
  if (found.length === 0) throw errors.noContainer(written, answers as string[]);
  if (found.length === 1) return found[0]!;
  throw errors.severalContainers(
    written,
    found.map(({ fullName }) => fullName),
  );
}

/**
 * The engine may be on another machine, where its pid means another process. A container's id is in the path of its
 * cgroup or, where it has none, in the paths of the files that the engine mounts for it.
 */
function isFirstProcessOf({ id, pid }: Container): boolean {
  return ["cgroup", "mountinfo"].some((file) =>
    unlessFailed(() => readFileSync(`/proc/${pid}/${file}`, "latin1").includes(id)),
  );
}

/**
 * Those in its mount namespace, and their descendants. Its cgroup would not do, since a rootless container may share the
 * user's; nor would its pid namespace, which may be the pod's or the host's.
 */
export async function processesInContainer(name: string): Promise<number[]> {
  const container = await findContainer(name);
  const { pid } = container;
  if (!isFirstProcessOf(container)) throw errors.notHere(name, pid);
  if (container.isPaused) throw errors.frozen(`container \`${name}\``);
  const namespace = readLink(pid, "ns/mnt");
  if (namespace === undefined) throw processErrors.noPermission(pid);
  // The hypervisor of a container in a virtual machine has the host's mounts.
  if ([1, process.pid].some((other) => readLink(other, "ns/mnt") === namespace)) throw errors.notHere(name, pid);
  const all = listProcesses();
  const members = new Set([pid, ...all.filter((other) => readLink(other, "ns/mnt") === namespace)]);
  const children = groupBy(all, (other) => Number(readStatus(other)?.get("PPid")));
  for (const member of members) for (const child of children.get(member) ?? []) members.add(child);
  return [...members];
}
