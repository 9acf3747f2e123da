import { constants } from "node:os";
import { hex } from "../model/address.js";
import { DOCTOR, refused, TracepinError, UNTOUCHED } from "../model/error.js";
import { describeErrno } from "../system/errno.js";
import { readPtraceScope } from "../system/proc.js";

function waysToPermission(): string[] {
  const scope = readPtraceScope();
  if (scope === 0) return ["run tracepin as the process's own user, or as root"];
  if (scope === 3) return ["kernel.yama.ptrace_scope is 3, which forbids all attaching until the next boot"];
  return [
    `kernel.yama.ptrace_scope is ${scope}: run tracepin as root, or allow it with \`sysctl kernel.yama.ptrace_scope=0\``,
    ...(scope === 1 ? ["or let tracepin start the program: tracepin record ... -- PROGRAM"] : []),
  ];
}

export const errors = {
  noSuchProcess: (pid: number) => new TracepinError("no-process", `no process has id ${pid}`),
  noProcessNamed: (name: string) =>
    new TracepinError("no-process", `no process is named \`${name}\``, ["to start it, write: -- PROGRAM ARGS"]),
  severalProcesses: (name: string, candidates: readonly string[]) =>
    new TracepinError("no-process", `${candidates.length} processes are named \`${name}\`; choose one with -p PID`, [
      ...candidates,
    ]),
  notAProcess: (tid: number, pid: string) =>
    new TracepinError("no-process", `${tid} is a thread of process ${pid}`, [`use -p ${pid}: all threads are traced`]),
  ended: (pid: number) => new TracepinError("no-process", `process ${pid} has ended`),
  noPermission: (pid: number) =>
    new TracepinError("permission", `no permission to trace process ${pid}`, waysToPermission()),
  cannotLaunch: (program: string, errno: number) =>
    new TracepinError(
      "file",
      `cannot run ${program}: ${errno === constants.errno.ENOEXEC ? "it is no program, and has no #! line" : describeErrno(errno)}`,
    ),
  endedBeforeEntry: (program: string) =>
    new TracepinError("no-process", `${program} ended before it reached its entry point, so nothing was traced`),
  ownProcess: () => refused("tracepin cannot trace the process that it runs in"),
  noMainThread: (pid: number) =>
    refused(`the main thread of process ${pid} has ended, and such a process is not traced`, UNTOUCHED),
  kernelThread: (pid: number) => refused(`process ${pid} is a kernel thread, and tracepin traces programs`),
  stopped: (pid: number) => refused(`process ${pid} is stopped`, `continue it first: kill -CONT ${pid}`),
  debugged: (pid: number, tracer: string) =>
    refused(`process ${pid} is held by a debugger or tracer (process ${tracer})`, "detach that first"),
  notX64: (name: string) => refused(`${name} is not a 64-bit x86 program, and only those are traced`, UNTOUCHED),
  noVdso: (pid: number) =>
    refused(`process ${pid} has no vDSO with room for the few instructions that attaching needs`, UNTOUCHED),
  seccompForbids: (pid: number, call: string) =>
    refused(`the seccomp filter of process ${pid} forbids ${call}, without which it cannot be traced`, UNTOUCHED),
  seccompUnreadable: (pid: number) =>
    refused(
      `process ${pid} has a seccomp filter, which may kill it for the system calls that tracing needs`,
      "run tracepin as root, outside any container, and it reads the filter",
      "or if you know that the filter allows them, add --force",
    ),
  atLimit: (pid: number, limit: string) =>
    refused(
      `process ${pid} is too near its limit on ${limit} to be traced without harm`,
      "raise the hard limit, or give tracepin CAP_SYS_RESOURCE and it raises the limit for the run",
    ),
  sharedThreadBlock: (tid: number) =>
    refused(
      `thread ${tid} shares its thread-local storage with another, as after a raw clone, and hits keep registers there`,
      "--kernel-reads keeps them on the program's stack instead",
    ),
  generatedCall: (pid: number, address: bigint) =>
    refused(
      `process ${pid} has generated code that may change signal handling, by a system call at ${hex(address)}, and so could take tracepin's traps`,
      "tracepoints with --method jump need no traps",
    ),
  noBuffer: (why: string) =>
    refused(
      `the process could not take the shared buffer: ${why}`,
      "it needs two free descriptors, and socketpair or else a way to tracepin's /proc",
    ),
  noGuardian: () => refused("the guardian process could not be started", DOCTOR),
  guardianKilled: () => refused("the guardian process was killed"),
  wasLetGo: (tid: number) => refused(`thread ${tid} was let go, since tracepin had held it for too long`),
  tablesOverwritten: (pid: number) => refused(`process ${pid} has written over tracepin's tables`),
  shadowStack: (pid: number) =>
    refused(
      `process ${pid} uses a shadow stack, which would take tracepin's calls for an attack`,
      "start it with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK",
    ),
  oldMachine: () => refused("tracing needs Linux 5.9 or later, on a processor with FSGSBASE", DOCTOR),
  privileged: (program: string) =>
    refused(`${program} would lose its set-id or capabilities under tracepin`, "run tracepin as root"),
  slowToStart: () => refused("its libraries' constructors did not finish in time"),
  wouldNotStop: (tid: number) =>
    refused(`thread ${tid} did not stop in time; it may be waiting for a disk or a network file system`),
  callFailed: (what: string, why: string) => refused(`the process could not ${what}: ${why}`),
  codeChanged: () =>
    refused(
      "the code in memory differs from the file's where a patch would go, so nothing was placed",
      "another tool, such as a uprobe, may have patched it, or a library may have been unloaded",
    ),
  busyInTrap: (tid: number) =>
    refused(`thread ${tid} is in the middle of a trap, and its patch cannot be changed`, "try again"),
};
