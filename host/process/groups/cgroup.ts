// The processes of a cgroup, in either version of cgroups.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describeSystemError, hasCode } from "../../system/errno.js";
import { errors } from "./errors.js";

const PROCESSES = "cgroup.procs";

/** The mount points, with that of version 2 first. */
function hierarchies(): string[] {
  const mounts = readFileSync("/proc/self/mounts", "utf8").split("\n");
  const ofType = (type: string): string[] =>
    mounts
      .map((line) => line.split(" "))
      .filter((fields) => fields[2] === type)
      .map(([, path]) => path!.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8))));
  return [...ofType("cgroup2"), ...ofType("cgroup")];
}

/** Undefined where the cgroup has gone, or is a threaded one, whose processes its parent lists. */
function fromCgroup<T>(path: string, read: (path: string) => T): T | undefined {
  try {
    return read(path);
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENODEV", "ENOTSUP")) return undefined;
    throw errors.unreadableCgroup(path, describeSystemError(error));
  }
}

const readFile = (directory: string, name: string): string =>
  fromCgroup(join(directory, name), (path) => readFileSync(path, "latin1")) ?? "";

const isFrozen = (directory: string): boolean =>
  /^frozen 1$/m.test(readFile(directory, "cgroup.events")) || readFile(directory, "freezer.state").startsWith("F");

/** In version 1 only the root has `release_agent`, and in version 2 only it lacks `cgroup.events`. */
const isRoot = (directory: string): boolean =>
  existsSync(join(directory, "release_agent")) ||
  (existsSync(join(directory, "cgroup.controllers")) && !existsSync(join(directory, "cgroup.events")));

export interface Cgroup {
  readonly pids: readonly number[];
  /** Those of them that cannot run, and so cannot be attached to. */
  readonly frozen: readonly number[];
  readonly isWholeMachine: boolean;
}

function readTree(top: string): Cgroup {
  const [pids, frozen]: [number[][], number[][]] = [[], []];
  const directories = [top];
  for (const directory of directories) {
    // A process of a pid namespace that cannot be seen from here is listed as 0.
    const own = Array.from(readFile(directory, PROCESSES).matchAll(/^[1-9]\d*$/gm), Number);
    pids.push(own);
    if (own.length > 0 && isFrozen(directory)) frozen.push(own);
    const entries = fromCgroup(directory, (path) => readdirSync(path, { withFileTypes: true })) ?? [];
    for (const entry of entries) if (entry.isDirectory()) directories.push(join(directory, entry.name));
  }
  return { pids: pids.flat(), frozen: frozen.flat(), isWholeMachine: isRoot(top) };
}

/** With the cgroups below it. `path` is its directory, or its path in some hierarchy, as /proc/PID/cgroup has it. */
export function readCgroup(path: string): Cgroup {
  const mounts = hierarchies();
  const isCgroup = (directory: string): boolean => existsSync(join(directory, PROCESSES));
  // /proc/PID/cgroup writes `/../web` for a cgroup outside the reader's cgroup namespace, and that is not `/web`.
  const hasDots = /(^|\/)\.\.?(\/|$)/.test(path);
  const inHierarchies = hasDots ? [] : mounts.map((mount) => join(mount, path));
  const trees = (path === "" ? [] : isCgroup(path) ? [path] : inHierarchies.filter(isCgroup)).map(readTree);
  const found = trees.find(({ pids }) => pids.length > 0) ?? trees[0];
  if (!found) throw errors.noCgroup(path, mounts);
  // In version 1 only the freezer's hierarchy says what is frozen.
  return { ...found, frozen: trees.flatMap(({ frozen }) => frozen) };
}
