// The built-in variables.

import { constants as fileConstants } from "node:fs";
import { constants } from "node:os";
import { INT, LONG, UNSIGNED_INT, UNSIGNED_LONG } from "../../compile/expression/types.js";
import { DEFAULT_LIMITS } from "../../model/collection.js";
import { NS_A_US } from "../../model/time.js";
import type { Type } from "../../model/type.js";
import type { Context } from "./context.js";
import { fixedNames, inProgram, type ProgramProbe } from "./descriptions.js";
import { errors, FAULT_CODES } from "./errors.js";
import type { DHit, ProbeName } from "./hit.js";
import type { Call } from "./instructions.js";
import { NETWORK_CONSTANTS } from "./network.js";
import { converted } from "./operators.js";
import { callersOf, codeNameAt, ownProcessor, type ProcessFacts } from "./processes.js";
import { ofProgram } from "./source-values.js";
import type { Position } from "./syntax.js";
import { numberOf, stringOf, type Typed, wordOf } from "./typed.js";
import { isText, STRING } from "./types.js";
import type { DValue } from "./values.js";

type Builtin = (context: Context, at: Position) => Typed;

const ARGUMENT_COUNT = 12;

/** DTrace's variables of the kernel, each with what to use in its place. */
const KERNEL_VARIABLES = new Map<string, string[]>([
  ...["caller", "stackdepth"].map((name): [string, string[]] => [name, [`u${name} is that of the process`]]),
  ...["curthread", "curlwpsinfo"].map((name): [string, string[]] => [name, ["tid tells threads apart"]]),
  ...["curcpu", "curproc", "ipl", "zonename"].map((name): [string, string[]] => [name, []]),
  ["fds", ["keep the names that openat returns in an array, as examples/file-bytes.d does"]],
  ["uregs", ["uregs[R_PC] and its kin work where a probe fires in the program's code"]],
]);

const onHost =
  (type: Type, nature: Call["nature"], run: (hit: DHit) => DValue, details: Partial<Call> = {}): Builtin =>
  (context, at) => {
    const result = context.call({ operands: [], run, nature, ...details }, isText(type));
    return isText(type) ? stringOf(at, result) : wordOf(at, type, result);
  };

/** The process may be gone by the time that it is asked about. */
const fact = (type: Type, key: keyof ProcessFacts): Builtin =>
  onHost(type, "varying", (hit) => hit.processes.factsOf(hit)[key], { mayFault: true });

/** What a sample has of the `$name`s of tracepoints. */
const IN_SAMPLE = new Map<string, (hit: DHit) => bigint>([
  ["cpu", ({ processes, frame }) => processes.sampling!.processorOf(frame!)],
  ["tid", ({ tid }) => BigInt(tid)],
  ["caller", ({ frame }) => callersOf(frame)[0]?.pc ?? 0n],
]);

/** A `$name` of tracepoints. `isSure` says that every site has it. A probe that fires in tracepin itself runs `otherwise`. */
function ofSite(type: Type, name: string, label: string, isSure: boolean, otherwise = (): bigint => 0n): Builtin {
  return (context, at) => {
    if (context.isSampled) {
      const read = IN_SAMPLE.get(name);
      if (!read) throw errors.notInSample(at, label);
      return onHost(type, "varying", read)(context, at);
    }
    if (!context.isInProgram) return onHost(type, "varying", otherwise)(context, at);
    if (context.scope) return converted(ofProgram(context, label, context.scope.builtin(name), at), type);
    return isSure
      ? { at, type, place: { kind: "word", term: { op: "processor" } } }
      : converted(context.unknown(at), type);
  };
}

/** The offset of a return in its function, which the host knows. */
const returnOffset: Builtin = (context, at) => {
  context.shared.namesCode = true;
  return onHost(LONG, "pure", (hit) => codeNameAt(hit, hit.frame!.pc).offset ?? 0n)(context, at);
};

function argumentName({ family, name }: ProgramProbe, index: number): string | undefined {
  if (family === "watch") return ["old", "new"][index];
  if (family === "usdt" || name !== "return") return `arg${index}`;
  if (index > 1) return undefined;
  return family === "pid" ? "retword" : "retval";
}

export function argument(index: number): Builtin {
  return (context, at) => {
    const { probe } = context;
    if (!inProgram(probe)) return onHost(LONG, "varying", (hit) => hit.arguments[index] ?? 0n)(context, at);
    if (probe.family === "pid" && probe.name === "return" && index === 0) return returnOffset(context, at);
    const name = argumentName(probe, index);
    return name === undefined ? numberOf(at, LONG, 0) : ofSite(LONG, name, `arg${index}`, false)(context, at);
  };
}

function probeField(field: keyof ProbeName): Builtin {
  return (context, at) => {
    const { probe } = context;
    const fixed = fixedNames(probe)[field];
    if (fixed !== undefined) return stringOf(at, fixed);
    // A watchpoint's hits are in any function.
    if (probe.family === "watch" || field === "provider")
      return onHost(
        STRING,
        probe.family === "watch" ? "varying" : "pure",
        (hit) => hit.site.nameAt(hit)[field],
      )(context, at);
    const to = context.local(true);
    context.emit({ kind: "siteName", to, field });
    return stringOf(at, to);
  };
}

function ownProcessorTime(): bigint {
  const { user, system } = process.cpuUsage();
  return BigInt((user + system) * NS_A_US);
}

export const processor = ofSite(INT, "cpu", "cpu", true, ownProcessor);

export const target: Builtin = (context, at) => {
  const pid = context.shared.target;
  return pid === undefined
    ? onHost(INT, "pure", (hit) => BigInt(hit.processes.run.pids[0]!))(context, at)
    : numberOf(at, INT, pid);
};

const isInOneProcess = ({ isInProgram, shared }: Context): boolean => isInProgram && shared.execname !== undefined;

const processId: Builtin = (context, at) =>
  (isInOneProcess(context) ? target : onHost(INT, "pure", (hit) => BigInt(hit.pid)))(context, at);

const execname: Builtin = (context, at) =>
  isInOneProcess(context)
    ? stringOf(at, context.shared.execname!)
    : onHost(STRING, "pure", (hit) => hit.processes.execnameOf(hit))(context, at);

const threadId: Builtin = (context, at) =>
  (context.isInProgram || context.isSampled ? ofSite(INT, "tid", "tid", true) : processId)(context, at);

const timestamp: Builtin = (context, at) =>
  context.isInProgram
    ? { at, type: UNSIGNED_LONG, place: { kind: "word", term: { op: "time" } } }
    : onHost(UNSIGNED_LONG, "varying", (hit) => hit.processes.timestampAt(hit.time))(context, at);

const stackDepth: Builtin = (context, at) => {
  const { options } = context.shared;
  const run = ({ frame }: DHit): bigint => BigInt(frame ? Math.min(callersOf(frame).length + 1, options.maxframes) : 0);
  return onHost(UNSIGNED_INT, "varying", run, { stackDepth: DEFAULT_LIMITS.stackDepth })(context, at);
};

export const PROCESS_MEMBERS = new Map<string, Builtin>([
  ["pr_pid", processId],
  ["pr_fname", execname],
  ["pr_psargs", fact(STRING, "psargs")],
  ["pr_ppid", fact(INT, "ppid")],
  ["pr_uid", fact(UNSIGNED_INT, "uid")],
  ["pr_gid", fact(UNSIGNED_INT, "gid")],
  ["pr_euid", fact(UNSIGNED_INT, "euid")],
  ["pr_egid", fact(UNSIGNED_INT, "egid")],
  ["pr_pgid", fact(INT, "pgid")],
  ["pr_sid", fact(INT, "sid")],
]);

export const BUILTINS = new Map<string, Builtin>([
  ...Array.from({ length: ARGUMENT_COUNT }, (_, index): [string, Builtin] => [`arg${index}`, argument(index)]),
  ...["pid", "ppid", "uid", "gid"].map((name): [string, Builtin] => [name, PROCESS_MEMBERS.get(`pr_${name}`)!]),
  ["execname", execname],
  ["tid", threadId],
  ["cpu", processor],
  ["errno", ofSite(INT, "errno", "errno", false)],
  ["probeprov", probeField("provider")],
  ["probemod", probeField("module")],
  ["probefunc", probeField("function")],
  ["probename", probeField("name")],
  ["timestamp", timestamp],
  ["walltimestamp", onHost(LONG, "varying", (hit) => hit.processes.wallEpoch + BigInt(hit.time))],
  ["vtimestamp", ofSite(UNSIGNED_LONG, "cpu_time", "vtimestamp", true, ownProcessorTime)],
  ["ucaller", ofSite(UNSIGNED_LONG, "caller", "ucaller", false)],
  ["ustackdepth", stackDepth],
]);

/** At a site, these are the program's variables. */
export const PROBE_ID_NAMES = ["id", "epid"];

export const probeId: Builtin = (context, at) =>
  onHost(UNSIGNED_INT, "varying", (hit) => BigInt(context.shared.output.idOf(hit.site.nameAt(hit))))(context, at);

export function refuseKernelVariable(name: string, at: Position): void {
  const hints = KERNEL_VARIABLES.get(name);
  if (hints) throw errors.kernelData(at, name, ...hints);
}

const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND, O_NONBLOCK, O_DIRECTORY } = fileConstants;
// prettier-ignore
const OPEN_FLAGS = {
  O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND, O_NONBLOCK, O_DIRECTORY,
  // Node lacks these.
  O_ACCMODE: 3, O_CLOEXEC: 0o2000000, AT_FDCWD: -100,
};

/** The constants that DTrace's library declares. */
export const CONSTANTS = new Map<string, number>(
  Object.entries({
    NULL: 0,
    ...constants.errno,
    ...constants.signals,
    ...OPEN_FLAGS,
    ...NETWORK_CONSTANTS,
    ...FAULT_CODES,
  }),
);
