// Everything that this folder tells a user.

import { hex } from "../model/address.js";
import { TracepinError } from "../model/error.js";
import { listed } from "../model/words.js";

/** Why a value cannot be had. */
export const WHY = {
  notYetLive: "not set yet: the function's prologue has not run",
  frameGone: "the function's frame is not in place at this instruction",
  noResult: "the function returns nothing",
  resultRemoved: "the compiler may have removed the result, which no caller uses",
  unknownResultPlace: "no calling convention says where a result of this type is; $retword is rax",
  unknownConvention: "not stored yet, and the function does not follow the standard calling convention",
  unknownArgumentPlace: "no calling convention says where this argument is",
  misdescribed: "the compiler's account of where it is contradicts the calling convention",
  unknownPart: "optimized out: one part of it is kept, and the compiler does not say which",
  unknownCapture: "the compiler does not say whether the closure holds this variable or its address",
  otherSize: (declared: number, actual: number): string =>
    `--types gives it ${declared} bytes, and its symbol has ${actual}`,
  noUnwindData: "no unwind data covers this instruction",
  onlyCallerKnows: "optimized out: only the caller knows its value",
  memoryAtEntry: "optimized out: it was in memory when the function was entered",
  startsOver: "optimized out: the function loops back to its start, and only the first turn's value is described",
  loop: "its location is computed by a loop",
  wideArithmetic: "its location needs arithmetic wider than 64 bits",
  narrowInX87: "held in an x87 register, in another format",
  unknownLength: "its length is optimized out",
  noUpperBound: "the function is not told its length",
  unallocated: "not allocated",
  notAssociated: "not associated",
  ofEnclosingFunction: "it belongs to the enclosing function",
  ambiguousStatic: "several other files each have a static variable of this name",
  argumentRemoved: "optimized out: the compiler may have removed or moved this argument",
  needsProcess: "a thread-local of a library has an address only in a running process",
  unknownThreadLayout: "the C library does not describe its thread-local storage",
  notAllocated: "this thread has not used the library's thread-locals yet",
  noErrno: "no symbol says where errno is: the program has no C library, or is static and stripped",
  operation: (code: number): string => `its location uses the unsupported DWARF operation ${hex(code)}`,
  register: (number: number): string => `held in DWARF register ${number}, which cannot be read`,
} as const;

export interface NearName {
  readonly name: string;
  readonly file?: string;
  readonly line?: number;
}

function searched([first, ...others]: readonly string[]): string {
  if (others.length === 0) return `${first}`;
  return `${first} or its ${others.length === 1 ? "library" : `${others.length} libraries`}`;
}

export function cannotOpen(path: string, cause: unknown): TracepinError {
  const { code, message } = cause as NodeJS.ErrnoException;
  if (code === "EACCES") return new TracepinError("permission", `no permission to read ${path}`);
  return new TracepinError("file", code === "ENOENT" ? `no file ${path}` : `cannot read ${path}: ${message}`);
}

export function cannotInspect(pid: number, cause: unknown): TracepinError {
  const { code } = cause as NodeJS.ErrnoException;
  if (code === "ENOENT" || code === "ESRCH") return new TracepinError("no-process", `no process ${pid}`);
  return new TracepinError("permission", `no permission to inspect process ${pid}`, [
    "run tracepin as the user who owns it, or as root",
  ]);
}

export function noProgram(pid: number): TracepinError {
  return new TracepinError("refused", `process ${pid} runs no x86-64 program`, [
    "it may be a kernel thread, a 32-bit program, or one that has exited",
  ]);
}

export function notElf(path: string): TracepinError {
  return new TracepinError("debug-info", `${path} is not an x86-64 ELF program or library`, [
    "for a script, name its interpreter",
  ]);
}

export function damaged(path: string, fault: string): TracepinError {
  return new TracepinError("debug-info", `${path} is damaged: ${fault}`, ["rebuild or reinstall it"]);
}

export function missingLibrary(library: string, debianPackage: string): TracepinError {
  return new TracepinError("engine", `cannot load ${library}, which tracepin needs to read programs`, [
    `install it: apt install ${debianPackage}`,
  ]);
}

export function unknownModule(pattern: string, modules: readonly string[]): TracepinError {
  return new TracepinError("location", `no program or library \`${pattern}\` is loaded`, [
    `there are: ${listed(modules, 40)}`,
  ]);
}

export class UnknownFunctionError extends TracepinError {
  constructor(
    readonly functionName: string,
    where: string,
    hints: readonly string[],
  ) {
    super("location", `no function \`${functionName}\` in ${where}`, hints);
  }
}

export function unknownFunction(
  name: string,
  file: string | undefined,
  modules: readonly string[],
  near: readonly NearName[],
  advice: readonly string[],
): TracepinError {
  const where = file === undefined ? searched(modules) : `${file} of ${searched(modules)}`;
  const suggestions = near.map((it) => `\`${it.name}\`${it.file === undefined ? "" : ` (${it.file}:${it.line})`}`);
  return new UnknownFunctionError(name, where, [
    ...(near.length > 0 ? [`did you mean ${suggestions.join(" or ")}?`] : []),
    ...advice,
  ]);
}

export function unresolvedIndirect(name: string, module: string): TracepinError {
  return new TracepinError("location", `${module} chooses the code of \`${name}\` when it is loaded`, [
    `ask about a running process, or name one implementation; \`tracepin list\` with '*${name}*' shows them`,
  ]);
}

export function runsInKernelPage(name: string): TracepinError {
  return new TracepinError("location", `\`${name}\` runs in the kernel's vDSO, which cannot be patched`, [
    "trace a line that calls it",
  ]);
}

export function offsetOutside(name: string, offset: bigint, size: number): TracepinError {
  return new TracepinError("location", `\`${name}+${offset}\` is outside the function, which has ${size} bytes`);
}

export function onlyInlined(name: string): TracepinError {
  return new TracepinError("location", `\`${name}\` is inlined everywhere, so it has no start to count from`, [
    "name a source line or an address",
  ]);
}

export function notCode(address: bigint, modules: readonly string[]): TracepinError {
  return new TracepinError("location", `no code at ${hex(address)} in ${searched(modules)}`, [
    "give an address of the running process, or one that nm prints; for a library's, write LIBRARY!*ADDRESS",
  ]);
}

/** No line of the source file has code. */
export class UnknownFile extends TracepinError {}

export function unknownFile(
  file: string,
  modules: readonly string[],
  near: readonly string[],
  advice: readonly string[],
): TracepinError {
  return new UnknownFile(
    advice.length > 0 ? "debug-info" : "location",
    `no code from a source file \`${file}\` in ${searched(modules)}`,
    [...(near.length > 0 ? [`did you mean ${near.map((it) => `\`${it}\``).join(" or ")}?`] : []), ...advice],
  );
}

export function lineWithoutCode(file: string, line: number, nearest: readonly number[]): TracepinError {
  return new TracepinError("location", `no code at ${file}:${line}`, [
    `the nearest ${nearest.length === 1 ? "line with code is" : "lines with code are"} ${nearest.join(" and ")}`,
  ]);
}

const WORKS_WITHOUT = "without it, functions that have a symbol, addresses, $arg0…, $regs and $stack still work";
const FIND_IT = "put it back, or name it or its directory with --debug-dir";

/** What is known of a debug file that was not found. */
export interface MissingDebugFile {
  /** The name that the module gives it. */
  readonly link: string | undefined;
  readonly buildId: string | undefined;
  /** The paths of `--debug-dir`. */
  readonly searched: readonly string[];
  /** Debug files that lie where the module's should. */
  readonly ofOtherBuilds: readonly string[];
}

export function debugInfoAdvice(
  module: string,
  debianPackage: string | undefined,
  missing: MissingDebugFile,
): string[] {
  const { link, buildId, searched, ofOtherBuilds } = missing;
  const remedy =
    debianPackage !== undefined
      ? `install ${debianPackage}, or set DEBUGINFOD_URLS, or use --debug-dir`
      : link !== undefined
        ? `its debug file ${link} was not found; name that file or its directory with --debug-dir`
        : "build it with -g, or name its debug file or that file's directory with --debug-dir";
  const mismatch =
    buildId !== undefined
      ? `is from another build: its build id is not ${buildId}`
      : link !== undefined
        ? "is from another build: its checksum is not the one in the debug link"
        : `cannot be matched with ${module}, which has no build id and no debug link`;
  const wasSearched = searched.length > 0 && buildId !== undefined && ofOtherBuilds.length === 0;
  return [
    `${module} has no debug information: ${remedy}`,
    ...ofOtherBuilds.map((path) => `${path} ${mismatch}`),
    ...(wasSearched ? [`no debug file in ${searched.join(" or ")} has its build id, ${buildId}`] : []),
    WORKS_WITHOUT,
  ];
}

export function supplementAdvice(module: string, file: string): string[] {
  return [
    `the debug information of ${module} needs dwz's ${file}, which is missing or from another build: ${FIND_IT}`,
    WORKS_WITHOUT,
  ];
}

export function standardSupplementAdvice(module: string): string[] {
  return [
    `the debug information of ${module} refers to another file by .debug_sup, which libdw misreads: run dwz without --dwarf-5`,
    WORKS_WITHOUT,
  ];
}

export function linesOnlyAdvice(module: string): string[] {
  return [
    `this part of ${module} has lines but no variables or types, as from -g1 or -gline-tables-only: build it with -g`,
    WORKS_WITHOUT,
  ];
}

export function uncoveredAdvice(module: string): string[] {
  return [`this part of ${module} has no debug information: build it with -g`, WORKS_WITHOUT];
}

export function splitFileAdvice(module: string, file: string): string[] {
  return [
    `part of the debug information of ${module} is in ${file} or ${module}.dwp, which is missing or from another build: ${FIND_IT}`,
    WORKS_WITHOUT,
  ];
}

/** Undefined where the file that `read` opens or reads is missing, damaged or no ELF file. */
export function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof TracepinError && error.kind !== "engine") return undefined;
    throw error;
  }
}
