import { refused, TracepinError, usage } from "../../model/error.js";

const notFound = (message: string, ...hints: string[]): TracepinError =>
  new TracepinError("no-process", message, hints);

/** `group` is a phrase such as "container `web`". */
export const errors = {
  badContainerName: (name: string) =>
    usage(`no container can be named ${JSON.stringify(name)}`, "a name has letters, digits, `_`, `.` and `-`"),
  noEngine: (commands: readonly string[]) =>
    notFound(
      `--container asks ${commands.join(" or ")} for the container, and ${commands.length > 1 ? "none" : "no such command"} is on the PATH`,
      "--cgroup PATH and -p PID need no other program",
    ),
  noContainer: (name: string, answers: readonly string[]) =>
    notFound(`found no container \`${name}\` to trace`, ...answers),
  severalContainers: (name: string, candidates: readonly string[]) =>
    notFound(`${candidates.length} containers are named \`${name}\`; choose one of these`, ...candidates),
  notHere: (name: string, pid: number) =>
    notFound(
      `container \`${name}\` is said to be process ${pid}, but no such process of it is to be seen here`,
      "it may be on another machine or in a virtual one, or tracepin may be in another pid namespace",
      "run tracepin on the container's host, or in the container's pid namespace with -p",
    ),
  noCgroup: (path: string, hierarchies: readonly string[]) =>
    notFound(
      `no cgroup is at ${JSON.stringify(path)}`,
      hierarchies.length > 0
        ? `give its directory, as under ${hierarchies[0]}, or its path in /proc/PID/cgroup`
        : "no cgroup file system is mounted",
    ),
  unreadableCgroup: (path: string, why: string) => new TracepinError("file", `cannot read ${path}: ${why}`),
  wholeMachine: (path: string) =>
    refused(`cgroup \`${path}\` holds every process of the machine`, "name a cgroup below it, or choose with -p"),
  frozen: (group: string) => refused(`${group} is paused`, "resume it first"),
  empty: (group: string) => notFound(`${group} has no process`),
  noMatch: (group: string, target: string, members: readonly string[]) =>
    notFound(`no process of ${group} matches -p ${target}; it has these`, ...members),
  tooMany: (group: string, found: number, most: number) =>
    refused(`${group} has ${found} processes, and a run takes at most ${most} of them`, "choose some with -p"),
  several: (group: string, members: readonly string[]) =>
    notFound(`this command takes one process, and ${group} has several; choose one with -p`, ...members),
};
