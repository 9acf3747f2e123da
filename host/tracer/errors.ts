import { refused, TracepinError, UNTOUCHED } from "../model/error.js";
import { errors as processErrors } from "../process/errors.js";
import { describeErrno } from "../system/errno.js";

export class RunOverError extends TracepinError {}

export const errors = {
  /** A warning. */
  keptEarlier: (path: string) => `nothing was recorded, so ${path} still holds what it did before this run`,
  ...processErrors,
  earlierRunStays: (pid: number) =>
    refused(`a thread of process ${pid} is still in an earlier run's code`, "try again once that thread has gone on"),
  alreadyTraced: (pid: number) =>
    refused(
      `process ${pid} is being traced by another tracepin`,
      `add to that run with \`tracepin ctl -p ${pid} add\`, or end it`,
    ),
  fileSizeLimit: (size: number) =>
    refused(
      `tracepin's limit on file size is under the ${size} bytes of the shared buffer, which is a file in memory`,
      "raise the limit with `ulimit -f`, or lower --buffer-size",
    ),
  noRoomNear: (module: string) => refused(`there is no free address space within 2 GB of ${module}`),
  tooManyStateVariables: (limit: number): TracepinError =>
    new TracepinError("expression", `a run may have at most ${limit} state variables`),
  noTarget: () =>
    new TracepinError("usage", "nothing to trace was given", [
      "name a process with -p PID or -p NAME, or start one with -- PROGRAM",
    ]),
  noWatchpoint: (errno: number): TracepinError =>
    new TracepinError("refused", `the kernel refused a hardware watchpoint: ${describeErrno(errno)}`, [
      "watchpoints need Linux 5.13, debug registers that nothing else is using, and root or kernel.perf_event_paranoid=2",
    ]),
  noTracepoints: () => new TracepinError("usage", "no tracepoint was given", ["name one with -e, as in: -e main"]),
  guardLost: (pid: number) =>
    refused(`the signal handling of process ${pid} could no longer be watched after this change`, UNTOUCHED),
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
  noAgent: (pid: number, why: string) =>
    refused(
      `Frida cannot enter process ${pid}: ${why}`,
      UNTOUCHED,
      "leave out --agent; the default way in needs no Frida",
    ),
  bufferOverwritten: () =>
    new TracepinError("trace", "the program wrote over tracepin's buffer, so the run was ended", [
      "the snapshots before that are in the trace",
    ]),
};
