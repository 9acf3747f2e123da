import { didYouMean, type Misuse } from "../../compile/expression/errors.js";
import { CONTEXT, describeUnexpected, excerpt, visibleCharacters } from "../../compile/language/errors.js";
import { hex } from "../../model/address.js";
import { type ErrorKind, TracepinError, usage } from "../../model/error.js";
import { count } from "../../model/words.js";
import type { Position } from "./syntax.js";

const asWritten = (at: Position): Position => at.source.originOf?.(at.offset) ?? at;

function lineAround({ source, offset }: Position): { number: number; before: string; after: string } {
  const lines = source.text.slice(0, offset).split(/\r\n?|\n/);
  const after = /^[^\r\n]*/.exec(source.text.slice(offset, offset + CONTEXT))![0];
  return { number: lines.length, before: lines.at(-1)!, after };
}

export function placeText(place: Position): string {
  const at = asWritten(place);
  const { number, before } = lineAround(at);
  return `${at.source.name}: line ${number}, column ${visibleCharacters(before).length + 1}`;
}

/** A mistake at one place in a script. The first two hints are its line and a caret under the place. */
export class ScriptError extends TracepinError {
  /** The whole script is too large, so no other statement can do better. */
  isOfLimit = false;

  constructor(
    kind: ErrorKind,
    at: Position,
    readonly reason: string,
    hints: readonly string[] = [],
  ) {
    const written = asWritten(at);
    const { before, after } = lineAround(written);
    super(kind, `${placeText(written)}: ${reason}`, [...excerpt(before, after), ...hints]);
  }
}

const maker =
  (kind: ErrorKind) =>
  (at: Position, reason: string, ...hints: string[]): ScriptError =>
    new ScriptError(kind, at, reason, hints);

const syntax = maker("syntax");
const wrong = maker("expression");
const location = maker("location");
const misused = maker("usage");

const pastLimit = (at: Position, reason: string): ScriptError => Object.assign(wrong(at, reason), { isOfLimit: true });

const TARGET_ADVICE =
  "a script runs against a process: name one with -p PID, or start one with -c 'COMMAND' or -- PROGRAM";
const PROVIDERS =
  "the providers are pid, syscall, plt, watch, a program's USDT providers, BEGIN, END, ERROR, tick-N and profile-N";

export const errors = {
  noScript: () => usage("no script was given", "give its text with -n, or its file with -s"),
  noClause: () => usage("the script names no probe", "a clause is: PROBE /PREDICATE/ { ACTIONS }"),
  unreadable: (path: string, why: string) => new TracepinError("file", `cannot read the script ${path}: ${why}`),
  tooLong: (name: string, limit: number) =>
    new TracepinError("expression", `${name} is longer than a script may be: ${limit} bytes`),
  twoCommands: () => usage("both -c and `--` name a program to start", "keep one of them"),
  badCommand: (text: string) => usage(`-c needs a command with its quotes closed, not \`${text}\``),
  extraArgument: (text: string, number: number) =>
    usage(
      `the script does not use $${number}, which is \`${text}\``,
      "a program to start comes after `--`, and a script after -n needs quotes",
    ),
  badOption: (reason: string, at: Position | undefined, hints: string[] = []) =>
    at ? misused(at, reason, ...hints) : usage(reason, ...hints),

  unexpected: (at: Position, expected: readonly string[]) =>
    syntax(at, describeUnexpected(at.source.text.slice(at.offset), expected)),
  openString: (at: Position) => syntax(at, "syntax error: this string has no closing quote"),
  openComment: (at: Position) => syntax(at, "syntax error: this comment has no end"),
  tooDeep: (at: Position, limit: number) => pastLimit(at, `a script may be nested at most ${limit} deep`),
  tooComplex: (at: Position, limit: number) =>
    pastLimit(at, `a script may have ${limit} operations, counted at each probe`),
  noPreprocessor: (directive: Position | undefined) => {
    const reason = "the C preprocessor is needed, and `cpp` is not on the PATH";
    const hints = ["install the package `cpp`", "a constant needs none if it is written as: inline int NAME = 1;"];
    return directive ? new ScriptError("engine", directive, reason, hints) : new TracepinError("engine", reason, hints);
  },
  preprocessorFailed: (why: string) => new TracepinError("syntax", `the C preprocessor has failed: ${why}`),
  inPreprocessor: syntax,
  textAfterE: () => usage("a script's text comes after -n, not -e"),
  unsupported: (at: Position, name: string, ...hints: string[]) => wrong(at, `\`${name}\` is not supported`, ...hints),
  kernelData: (at: Position, name: string, ...hints: string[]) =>
    wrong(at, `\`${name}\` is not supported: it reads the kernel, and tracepin sees only the process`, ...hints),
  destructive: (at: Position, name: string) =>
    wrong(at, `\`${name}\` is not supported: it is a destructive action, and a script only reads`),

  noProcess: (at: Position, what: string) =>
    misused(at, `\`${what}\` needs a process, and none was given`, TARGET_ADVICE),
  otherProcess: (at: Position, pid: number) =>
    misused(at, `this names process ${pid}, and a program to start was given too`, "write $target for that program"),
  noArgument: (at: Position, name: string) =>
    misused(at, `$${name} has no value`, "give it on the command line, or add: #pragma D option defaultargs"),
  kernelProvider: (at: Position, name: string) =>
    location(at, `the provider \`${name}\` is not supported: its probes are in the kernel`, PROVIDERS),
  badInterval: (at: Position, name: string) =>
    location(at, `\`${name}\` is no interval of 200us or more`, "write one as tick-1s, tick-250ms or profile-97hz"),
  badDescription: (at: Position, text: string, why: string) => location(at, `\`${text}\` is no probe: ${why}`),
  noMatch: (at: Position, text: string, details: readonly string[]) =>
    location(at, `\`${text}\` does not match any probes`, ...details, "-l lists probes, and -Z lets this pass"),

  unknownFunction: (at: Position, name: string, known: readonly string[]) =>
    wrong(at, `there is no function \`${name}\``, ...didYouMean(name, known)),
  unknownMethod: (at: Position, name: string) =>
    wrong(
      at,
      `\`${name}\` cannot be called, since a script runs none of the program's code`,
      "a container has size(), empty() and contains(KEY)",
    ),
  unknownName: (at: Position, name: string, known: readonly string[]) =>
    wrong(at, `\`${name}\` is neither declared nor assigned in the script`, ...didYouMean(name, known)),
  unknownMacro: (at: Position, name: string) =>
    wrong(at, `\`$${name}\` is neither a macro nor a name that tracepoints have`),
  unknownType: (at: Position, name: string) => wrong(at, `the size of \`${name}\` is not known`, "declare it first"),
  misuse: (at: Position, { message, hints }: Misuse) => wrong(at, message, ...hints),
  badLength: (at: Position) => wrong(at, "an array cannot have this length"),
  badWidth: (at: Position) => wrong(at, "a bit-field is an integer, and no wider than its type"),
  variableTooLarge: (at: Position, limit: number) => wrong(at, `a variable may have ${limit} bytes`),
  floatAsInteger: (at: Position) =>
    wrong(at, "an integer is needed here, and this is a float", "cast it, as in (long)(x * 100)"),
  noRoomAtSite: (at: Position) =>
    wrong(
      at,
      "at this site, the clause needs more of the program than the script has set aside for it",
      "-x hostonly runs it in tracepin",
    ),
  noMember: (at: Position, type: string, name: string) => wrong(at, `\`${type}\` has no member \`${name}\``),
  redeclared: (at: Position, name: string) => wrong(at, `\`${name}\` already means something else`),
  operandCount: (at: Position, name: string, least: number, most: number) => {
    const range = least === most ? "" : most === Infinity ? "at least " : `${least} to `;
    return wrong(at, `\`${name}\` takes ${range}${count(most === Infinity ? least : most, "argument")}`);
  },
  wrongType: (at: Position, wanted: string, found: string, ...hints: string[]) =>
    wrong(at, `${wanted} is needed here, and this is of type \`${found}\``, ...hints),
  notConstant: (at: Position, wanted: string) => wrong(at, `${wanted} is needed here, written as a constant`),
  tooLarge: (at: Position) => wrong(at, "this number does not fit in 64 bits"),
  notAssignable: (at: Position) =>
    wrong(at, "this cannot be assigned: only a script's own variables can", "a script never changes the program"),
  keyCount: (at: Position, name: string, expected: number) =>
    wrong(at, `\`${name}\` has ${count(expected, "key")} elsewhere in the script`),
  notAValue: (at: Position, name: string) =>
    wrong(at, `\`${name}\` gives no value, so it must be a statement by itself`),
  notAggregating: (at: Position) =>
    wrong(at, "an aggregation takes an aggregating function", "as in: @name = count();"),
  onlyAggregating: (at: Position, name: string) =>
    wrong(at, `\`${name}\` can only be assigned to an aggregation`, `as in: @name = ${name}(...);`),
  aggregationAsValue: (at: Position, name: string) =>
    wrong(at, `\`@${name}\` cannot be read in an expression`, "printa prints it"),
  notAnAggregation: (at: Position) => wrong(at, "an aggregation without keys is needed here, such as @name"),
  otherFunction: (at: Position, name: string, earlier: string) =>
    wrong(at, `\`@${name}\` is a ${earlier} elsewhere in the script`),
  otherKeys: (at: Position) => wrong(at, "aggregations that are printed together must have the same kinds of key"),
  badBuckets: (at: Position, why: string) => wrong(at, `these buckets make no sense: ${why}`),
  badFormat: (at: Position, why: string) => wrong(at, `the format ${why}`),
  misplacedSpeculate: (at: Position) =>
    wrong(at, "`speculate` comes once in a clause, outside any `if`, and before anything that prints"),
  notSpeculative: (at: Position) =>
    wrong(at, "this cannot follow `speculate`, since `discard` could not take it back", "give it a clause of its own"),
  commitAndPrint: (at: Position) =>
    wrong(at, "a clause that commits cannot print", "give `commit` a clause of its own"),
  noTranslator: (at: Position, from: string, to: string) =>
    wrong(at, `there is no translator from \`${from}\` to \`${to}\``),
  notTranslated: (at: Position, type: string, name: string) =>
    wrong(at, `the translator to \`${type}\` does not give \`${name}\``),
  notInSample: (at: Position, name: string) => wrong(at, `a sample does not have \`${name}\``),
  noRegister: (at: Position) => wrong(at, "the name of a register is needed here, such as R_PC, R_SP or R_RAX"),
  noProgram: (at: Position, probe: string) =>
    wrong(at, `\`${probe}\` does not fire in the program's code, so it cannot read the program`),
};

// The errors above are found before a script runs. Faults come while it runs.

/** Stops one clause at one hit. The run goes on. */
export class Fault extends Error {
  /** The statement that the fault stopped. */
  at: Position | undefined;

  constructor(
    message: string,
    /** DTrace's number for the kind of fault, which ERROR has as `arg4`. */
    readonly code = FAULT_CODES.DTRACEFLT_UNKNOWN,
    readonly address = 0n,
  ) {
    super(message);
  }
}

export const FAULT_CODES = {
  DTRACEFLT_UNKNOWN: 0,
  DTRACEFLT_BADADDR: 1,
  DTRACEFLT_ILLOP: 3,
  DTRACEFLT_DIVZERO: 4,
  DTRACEFLT_NOSCRATCH: 5,
};

const atAddress = (address: bigint, message: string): Fault =>
  new Fault(message, FAULT_CODES.DTRACEFLT_BADADDR, address);

export const faults = {
  divideByZero: () => new Fault("division by zero", FAULT_CODES.DTRACEFLT_DIVZERO),
  badAddress: (address: bigint) => atAddress(address, `invalid address (${hex(address)})`),
  notRead: (address: bigint) => atAddress(address, `the memory at ${hex(address)} was not read when the probe fired`),
  outsideProgram: (address: bigint) =>
    atAddress(address, `invalid address (${hex(address)}): this probe cannot read the program`),
  notScratch: (address: bigint) => atAddress(address, `invalid address (${hex(address)}): only a copy can be written`),
  noScratch: (limit: number) => new Fault(`out of scratch space (${limit} bytes)`, FAULT_CODES.DTRACEFLT_NOSCRATCH),
  badSize: (size: number) => new Fault(`invalid size (${size})`),
  badFamily: (family: bigint) => new Fault(`invalid address family (${family})`, FAULT_CODES.DTRACEFLT_ILLOP),
  badSpeculation: (id: bigint) => new Fault(`invalid speculation (${id})`, FAULT_CODES.DTRACEFLT_ILLOP),
  badBase: (base: bigint) => new Fault(`invalid base (${base})`),
  tooWide: (limit: number) => new Fault(`a width may be ${limit} at most`),
  gone: (pid: number) => new Fault(`process ${pid} ended before it could be asked about`),
  missing: (name: string | undefined, why: string) =>
    new Fault(name === undefined ? why : `\`${name}\` is missing: ${why}`),
  notAnInteger: (found: string) => new Fault(`an integer is needed, and this is ${found}`),
  notAString: () => new Fault("a string is needed, and this is a number"),
};
