import { refused, TracepinError, usage } from "../../model/error.js";
import { describeErrno } from "../errno.js";
import { readSetting } from "../proc.js";

const LIST = "`tracepin stat --list` shows the events, and which of them this machine has";

/** The highest at which a user may watch their own processes in user mode. Debian adds a level above it. */
const USER_MODE_LEVEL = 2;

const readParanoia = (): number => Number(readSetting("/proc/sys/kernel/perf_event_paranoid"));

export function whyNoKernelMode(): string {
  return `kernel.perf_event_paranoid is ${readParanoia()}, which hides kernel mode from all but root`;
}

export const errors = {
  unknownEvent: (name: string) => usage(`no event is named \`${name}\``, LIST),
  unknownModifier: (text: string) =>
    usage(`\`${text}\` has an unknown modifier`, ":u counts in user mode, and :k in the kernel"),
  noKernelMode: (name: string) =>
    new TracepinError("permission", `no permission to count ${name}: ${whyNoKernelMode()}`, [
      "run tracepin as root, or allow it with `sysctl kernel.perf_event_paranoid=1`",
      "events in user mode still work, such as task-clock and page-faults:u",
    ]),
  noPerfEvents: () =>
    new TracepinError(
      "permission",
      `no permission to use perf events: kernel.perf_event_paranoid is ${readParanoia()}`,
      [
        readParanoia() > USER_MODE_LEVEL
          ? `run tracepin as root, or allow them with \`sysctl kernel.perf_event_paranoid=${USER_MODE_LEVEL}\``
          : "that allows them, so a seccomp filter or a security module forbids them; give a container CAP_PERFMON",
        "record, trace, script, heap and cover still work, apart from watch: locations",
      ],
    ),
  othersProcess: (pid: number) =>
    new TracepinError("permission", `no permission to open perf events on process ${pid}`, [
      "run tracepin as the process's own user, or as root; a set-id or undumpable process needs root",
    ]),
  tooManyDescriptors: () =>
    refused(
      "the events on all the threads need more file descriptors than tracepin may open",
      "raise the limit with `ulimit -n`, or ask for fewer events",
    ),
  noLockedMemory: () =>
    refused(
      "the buffers of the perf events need more memory than this user may lock",
      "end another profile, or raise `ulimit -l` or kernel.perf_event_mlock_kb",
    ),
  refusedEvent: (errno: number) => refused(`the kernel refused a perf event: ${describeErrno(errno)}`),
};
