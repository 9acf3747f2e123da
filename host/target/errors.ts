import { constants } from "node:os";
import { TracepinError } from "../model/error.js";
import { describeErrno } from "../system/errno.js";
import { readPtraceScope } from "../system/proc.js";

const UNTOUCHED = "the process has not been changed";
const DOCTOR = "`tracepin doctor` checks this machine";

const refused = (message: string, ...hints: string[]): TracepinError => new TracepinError("refused", message, hints);

export class RunOverError extends TracepinError {}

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
  alreadyTraced: (pid: number) =>
    refused(
      `process ${pid} is being traced by another tracepin`,
      `add to that run with \`tracepin ctl -p ${pid} add\`, or end it`,
    ),
  hasFrida: (pid: number) =>
    refused(`process ${pid} holds a Frida agent already, and two can abort it`, "end the other Frida session first"),
  notX64: (name: string) => refused(`${name} is not a 64-bit x86 program, and only those are traced`, UNTOUCHED),
  noVdso: (pid: number) =>
    refused(`process ${pid} has no vDSO with room for the few instructions that attaching needs`, UNTOUCHED),
  unguardedGo: (why: string) =>
    refused(`Go code is traced only with its signal handling watched, and ${why}`, UNTOUCHED),
  noLibraryNotice: () =>
    refused("--pending needs the dynamic loader's notice to debuggers, and no patch fits there", UNTOUCHED),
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
  mustLeave: (pid: number, reason: string) => refused(`the run was ended, since process ${pid} ${reason}`),
  noBuffer: (why: string) =>
    refused(
      `the process could not take the shared buffer: ${why}`,
      "it needs two free descriptors, and socketpair or else a way to tracepin's /proc",
    ),
  fileSizeLimit: (size: number) =>
    refused(
      `tracepin's limit on file size is under the ${size} bytes of the shared buffer, which is a file in memory`,
      "raise the limit with `ulimit -f`, or lower --buffer-size",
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
  noRoomNear: (module: string) => refused(`there is no free address space within 2 GB of ${module}`),

  tooManyStateVariables: (limit: number): TracepinError =>
    new TracepinError("expression", `a run may have at most ${limit} state variables`),
  keepsTooMuch: (text: string): TracepinError =>
    new TracepinError("expression", `\`${text}\` keeps more than 128K from the start of each call`, [
      "ask less of $entry()",
    ]),
  noTarget: () =>
    new TracepinError("usage", "nothing to trace was given", [
      "name a process with -p PID or -p NAME, or start one with -- PROGRAM",
    ]),
  noStepping: (text: string): TracepinError =>
    new TracepinError(
      "location",
      `\`${text}\` cannot step: that takes a place in the code, of a program that is not Go`,
    ),
  tooManyWatches: (needed: number, limit: number): TracepinError =>
    new TracepinError("location", `the watches need ${needed} debug registers, and the processor has ${limit}`, [
      "each holds 1, 2, 4 or 8 aligned bytes; watch fewer or smaller variables",
    ]),
  noWatchpoint: (errno: number): TracepinError =>
    new TracepinError("refused", `the kernel refused a hardware watchpoint: ${describeErrno(errno)}`, [
      "watchpoints need Linux 5.13, debug registers that nothing else is using, and root or kernel.perf_event_paranoid=2",
    ]),
  needsGuard: (text: string, why: string): TracepinError =>
    new TracepinError("refused", `\`${text}\` needs to handle the program's signals, and ${why}`),
  noTracepoints: () => new TracepinError("usage", "no tracepoint was given", ["name one with -e, as in: -e main"]),
  badWithin: () =>
    new TracepinError("usage", "--within takes a function, and perhaps a condition on its return", [
      "as in: --within 'handle if $duration > 10ms'",
    ]),
  noSuchTracepoint: (number: number, count: number) =>
    refused(`the run has no tracepoint ${number}`, `they are numbered from 1 to ${count}; \`status\` lists them`),
  partOfWithin: (number: number) => refused(`tracepoint ${number} belongs to --within, and cannot be disabled`),
  tooManyAdded: (limit: number) => refused(`at most ${limit} tracepoints may be added to a run`, "start another run"),
  noRoomBesideOthers: (number: number) =>
    new TracepinError("location", `tracepoint ${number} cannot be placed beside the others`, [
      "disable one that is nearby, or allow traps with --method auto",
    ]),
  guardLost: (pid: number) =>
    refused(`the signal handling of process ${pid} could no longer be watched after this change`, UNTOUCHED),
  busyInTrap: (tid: number) =>
    refused(`thread ${tid} is in the middle of a trap, and its patch cannot be changed`, "try again"),
  noRun: (target: string) =>
    new TracepinError("no-process", `no run of tracepin is tracing process ${target}`, [
      `start one with: tracepin record --background -p ${target} -e TRACEPOINT`,
    ]),
  othersRun: (pid: number) =>
    new TracepinError("permission", `you have no run that is tracing process ${pid}, though another user may have`, [
      "only the user who started a run can steer it",
    ]),
  tracerStopped: (tracer: number) =>
    refused(`the run's tracepin (process ${tracer}) is stopped`, `continue it first: kill -CONT ${tracer}`),
  fixedTracepoints: () =>
    refused("the tracepoints of this run are fixed by its command or script, and none can be added"),
  samplesGoOn: () => refused("a profile's samples and waits cannot be disabled or enabled"),
  runOver: () => new RunOverError("refused", "the run has ended"),
  badOption: (name: string, expected: string) => new TracepinError("usage", `${name} must be ${expected}`),
  bufferTooSmall: (needed: number) =>
    new TracepinError("usage", `the buffer is too small for these snapshots, and needs ${needed} bytes or more`, [
      "raise --buffer-size, or collect less",
    ]),
  snapshotTooLargeNow: () =>
    new TracepinError(
      "expression",
      "a snapshot there is too large for the buffer; collect less, or raise --buffer-size",
    ),
  maxSizeTooSmall: () => new TracepinError("usage", "--max-size leaves no room for the description of this run"),
  orPending: (cause: TracepinError): TracepinError => {
    const hints = [...cause.hints, "for a library that is loaded later, add --pending"];
    return Object.assign(new TracepinError(cause.kind, cause.message, hints), { cause });
  },
  noInstruction: (site: string, why: string) => new TracepinError("location", `cannot trace ${site}: ${why}`),
  noJump: (site: string, why: string) =>
    new TracepinError("location", `no jump fits at ${site}: ${why}`, ["without --method jump, a trap is used there"]),
  unguardedTrap: (site: string, why: string) =>
    new TracepinError("location", `${site} needs a trap, and a trap could kill this process: ${why}`, [
      "choose a location nearby; `tracepin scope` shows which take a jump",
    ]),

  noAgent: (pid: number, why: string) =>
    refused(
      `Frida cannot enter process ${pid}: ${why}`,
      UNTOUCHED,
      "leave out --agent; the default way in needs no Frida",
    ),
  engineMissing: (why: string) =>
    new TracepinError("engine", `the Frida engine could not be installed: ${why}`, [
      "it needs python3 with venv (Debian: python3-venv), and the package `frida` from PyPI",
      "a run without --agent needs no engine",
      DOCTOR,
    ]),
  engineFailed: (why: string) => new TracepinError("engine", `the Frida engine failed: ${why}`, [DOCTOR]),
  agentFailed: (why: string) => new TracepinError("engine", `the agent in the process failed: ${why}`),
  agentSilent: (pid: number) =>
    new TracepinError("engine", `the agent in process ${pid} does not answer; the process may be stopped`),
  bufferOverwritten: () =>
    new TracepinError("trace", "the program wrote over tracepin's buffer, so the run was ended", [
      "the snapshots before that are in the trace",
    ]),
};
