// The built-in variables.

import { constants as fileConstants } from "node:fs";
import { constants } from "node:os";
import { NS_A_US } from "../../model/time.js";
import type { Context } from "./context.js";
import { fixedNames, inProgram, type ProgramProbe } from "./descriptions.js";
import { errors, FAULT_CODES } from "./errors.js";
import type { ProbeName } from "./hit.js";
import { converted } from "./operators.js";
import { callersOf, codeNameAt, ownProcessor, type ProcessFacts } from "./processes.js";
import type { Position } from "./syntax.js";
import { constantOf, remoteOf, type Eval, type Typed } from "./typed.js";
import { INT, LONG, STRING, type DType, UNSIGNED, UNSIGNED_LONG } from "./types.js";

type Builtin = (context: Context, at: Position) => Typed;

const ARGUMENT_COUNT = 12;

/** DTrace's variables of the kernel, each with what to use in its place. */
const KERNEL_VARIABLES = new Map<string, string[]>([
  ...["caller", "stackdepth"].map((name): [string, string[]] => [name, [`u${name} is that of the process`]]),
  ...["curthread", "curlwpsinfo"].map((name): [string, string[]] => [name, ["tid tells threads apart"]]),
  ...["curcpu", "curproc", "ipl", "zonename"].map((name): [string, string[]] => [name, []]),
  ["fds", ["keep the names that openat returns in an array, as examples/file-bytes.d does"]],
  ["uregs", ["registers are $rax, $rdi and so on"]],
]);

const onHost =
  (type: DType, run: Eval): Builtin =>
  (_, at) => ({ at, type, make: () => run });

const fact = (type: DType, key: keyof ProcessFacts): Builtin => onHost(type, (hit) => hit.processes.factsOf(hit)[key]);

/** `text` gives a long in the program. A probe that fires in tracepin itself runs `otherwise`. */
function collected({ collector }: Context, at: Position, label: string, text: string, otherwise?: Eval): Typed {
  if (!collector) return { at, type: LONG, make: () => otherwise ?? (() => 0n) };
  const remote = remoteOf(text);
  return { at, type: LONG, remote, make: () => collector.read(remote, at, label) };
}

/** The offset of a return in its function, which the host knows. */
function returnOffset({ shared }: Context, at: Position): Typed {
  shared.namesCode = true;
  const offset: Eval = (hit) => codeNameAt(hit, hit.frame!.pc).offset ?? 0n;
  return { at, type: LONG, make: () => offset };
}

function argumentText({ family, name }: ProgramProbe, index: number): string | undefined {
  if (family === "watch") return ["((long)$old)", "((long)$new)"][index];
  if (family === "usdt" || name !== "return") return `((long)$arg${index})`;
  if (index > 1) return undefined;
  return family === "pid" ? "$retword" : "((long)$retval)";
}

export function argument(index: number): Builtin {
  return (context, at) => {
    const { probe } = context;
    if (!inProgram(probe)) return { at, type: LONG, make: () => (hit) => hit.arguments[index] ?? 0n };
    if (probe.family === "pid" && probe.name === "return" && index === 0) return returnOffset(context, at);
    const text = argumentText(probe, index);
    return text === undefined ? constantOf(at, LONG, 0n) : collected(context, at, `arg${index}`, text);
  };
}

function probeField(field: keyof ProbeName): Builtin {
  return ({ probe }, at) => {
    const fixed = fixedNames(probe)[field];
    if (fixed !== undefined) return constantOf(at, STRING, fixed);
    return { at, type: STRING, make: () => (hit) => hit.site.nameAt(hit)[field] };
  };
}

function ownProcessorTime(): bigint {
  const { user, system } = process.cpuUsage();
  return BigInt((user + system) * NS_A_US);
}

export const processor: Builtin = (context, at) =>
  converted(collected(context, at, "cpu", "((long)$cpu)", ownProcessor), INT);

const threadTime: Builtin = (context, at) =>
  converted(collected(context, at, "vtimestamp", "((long)$cpu_time)", ownProcessorTime), UNSIGNED_LONG);

export function fetchStack({ collector, shared }: Context, at: Position): void {
  shared.namesCode = true;
  collector?.fetch(remoteOf("$stack"), at);
}

const stackDepth: Builtin = (context, at) => ({
  at,
  type: UNSIGNED,
  make: () => (fetchStack(context, at), ({ frame }) => BigInt(frame ? callersOf(frame).length + 1 : 0)),
});

export const PROCESS_MEMBERS = new Map<string, Builtin>([
  ["pr_pid", onHost(INT, (hit) => BigInt(hit.pid))],
  ["pr_fname", onHost(STRING, (hit) => hit.processes.execnameOf(hit))],
  ["pr_psargs", fact(STRING, "psargs")],
  ["pr_ppid", fact(INT, "ppid")],
  ["pr_uid", fact(UNSIGNED, "uid")],
  ["pr_gid", fact(UNSIGNED, "gid")],
]);

export const BUILTINS = new Map<string, Builtin>([
  ...Array.from({ length: ARGUMENT_COUNT }, (_, index): [string, Builtin] => [`arg${index}`, argument(index)]),
  ...["pid", "ppid", "uid", "gid"].map((name): [string, Builtin] => [name, PROCESS_MEMBERS.get(`pr_${name}`)!]),
  ["execname", PROCESS_MEMBERS.get("pr_fname")!],
  ["tid", onHost(INT, (hit) => BigInt(hit.tid))],
  ["cpu", processor],
  ["errno", (context, at) => converted(collected(context, at, "errno", "((long)$errno)"), INT)],
  ["probeprov", probeField("provider")],
  ["probemod", probeField("module")],
  ["probefunc", probeField("function")],
  ["probename", probeField("name")],
  ["timestamp", onHost(UNSIGNED_LONG, (hit) => hit.processes.run.epoch + BigInt(hit.time))],
  ["walltimestamp", onHost(LONG, (hit) => hit.processes.wallEpoch + BigInt(hit.time))],
  ["vtimestamp", threadTime],
  ["ucaller", (context, at) => converted(collected(context, at, "ucaller", "((long)$caller)"), UNSIGNED_LONG)],
  ["ustackdepth", stackDepth],
]);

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
  Object.entries({ NULL: 0, ...constants.errno, ...constants.signals, ...OPEN_FLAGS, ...FAULT_CODES }),
);
