// In GDB's words, where it has them.

import { Misuse } from "../../compile/expression/errors.js";
import { TracepinError, usage } from "../../model/error.js";

export class Interrupted extends TracepinError {
  constructor() {
    super("usage", "Quit");
  }
}

class LocatedError extends TracepinError {}

/** Puts a file and a line before a mistake, unless it has those of an inner statement. */
export function located(error: unknown, origin: string | undefined): unknown {
  // A command that converts a value by itself, as printf does, meets these outside any expression.
  if (error instanceof Misuse) return located(new TracepinError("expression", error.message, error.hints), origin);
  const isBare = error instanceof TracepinError && !(error instanceof LocatedError || error instanceof Interrupted);
  return isBare && origin !== undefined
    ? new LocatedError(error.kind, `${origin}: ${error.message}`, error.hints)
    : error;
}

/** Undefined where `work` finds a mistake of the user's. */
export function unlessMistaken<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof TracepinError || error instanceof Misuse) return undefined;
    throw error;
  }
}

/** What GDB's users may type, and a recording cannot do. */
const LIVE_COMMANDS = "trace ftrace actions collect tstart tstop break run continue target".split(" ");

export const errors = {
  undefinedCommand: (word: string, parent: string) =>
    usage(
      `Undefined ${parent && `${parent} `}command: "${word}".  Try "${`help ${parent}`.trim()}".`,
      ...(LIVE_COMMANDS.includes(word) ? ["replay reads a finished trace; `tracepin record` makes one"] : []),
    ),
  ambiguousCommand: (word: string, parent: string, names: readonly string[]) =>
    usage(`Ambiguous ${parent && `${parent} `}command "${word}": ${names.join(", ")}.`),
  junk: (text: string) => usage(`Junk at end of arguments: "${text}".`),
  needs: (what: string) => usage(`Argument required (${what}).`),
  needsExpression: () => errors.needs("expression to compute"),
  needsAddress: () => errors.needs("starting display address"),

  noEnd: (kind: string) => usage(`This \`${kind}\` has no \`end\`.`),
  outsideBlock: (word: string) => usage(`This \`${word}\` has no block to belong to.`),
  tooDeep: (what: string, limit: number) => usage(`${what} may be nested at most ${limit} deep.`),
  notScript: (path: string, limit: number) =>
    new TracepinError("file", `${path} is not a command file, which is text of at most ${limit} bytes`),
  undecided: (text: string, value: string) => usage(`Cannot tell whether \`${text}\` holds: it is ${value}.`),

  noFrame: () => usage("No current trace frame.", "`tfind start` selects the first"),
  frameNotFound: (first: number | undefined, last: number) =>
    usage(
      "Target failed to find requested trace frame.",
      first === undefined ? "this trace has no frames" : `this trace has frames ${first} to ${last}`,
    ),
  atStart: () => usage("Already at start of trace buffer."),
  endOfTask: (task: string, side: string) => usage(`${task} has no ${side} trace frame.`),
  noTracepoint: (number: number | string) => usage(`No tracepoint number ${number}.`, "`info tracepoints` lists them"),
  noCurrentTracepoint: () => usage("No current tracepoint -- please supply an argument."),
  noLevel: (level: number) => usage(`No frame at level ${level}.`),
  atOutermost: () => usage("Initial frame selected; you cannot go up."),
  atInnermost: () => usage("Bottom (innermost) frame selected; you cannot go down."),

  noLineInformation: () => usage("No line number information available."),
  unknownFile: (file: string) => usage(`No source file named ${file} in this trace.`),
  unknownFunction: (name: string) => usage(`Function "${name}" is not in this trace.`),
  noSource: (path: string) =>
    new TracepinError("file", `Cannot find the source file ${path}.`, ["name its directory with --source-dir DIR"]),
  pastLastLine: (line: number, file: string, count: number) =>
    usage(`Line number ${line} out of range; "${file}" has ${count} lines.`),
  atFirstLine: (file: string) => usage(`Already at the start of ${file}.`),

  notNumber: (text: string, value: string) => usage(`Expected an integer, and \`${text}\` is ${value}.`),
  notAddress: (text: string, value: string) => usage(`Expected an address, and \`${text}\` is ${value}.`),
  unknownType: (name: string) => usage(`No type ${name} in this trace.`),
  badRegister: (name: string) => usage(`Invalid register \`${name}'`),
  emptyHistory: () => usage("The history is empty: `print` has shown no value yet."),
  notInHistory: (name: string) =>
    usage(name.startsWith("$") ? `History does not go back to $${name}.` : `History has not yet reached $${name}.`),
  unsetVariable: (name: string) => usage(`$${name} has no value yet.`, `give it one: set $${name} = 0`),
  readOnlyVariable: (name: string) => usage(`$${name} cannot be changed in a recorded trace.`),
  badSetting: (text: string) =>
    usage(`Cannot set "${text}".`, "a recorded trace cannot be changed; `help set` lists what can"),
  onOrOff: () => usage('"on" or "off" expected.'),
  noDisplay: (number: string) => usage(`No display number ${number}.`),

  badFormat: (format: string, known: readonly string[]) =>
    usage(`Undefined output format "${format}".`, `the formats are ${known.map((letter) => `/${letter}`).join(" ")}`),
  noInstructions: () =>
    usage("A trace holds no code, so /i has nothing to show.", "GDB can, through `tracepin export --format gdb`"),
  meaninglessSize: (command: string) => usage(`Size letters are meaningless in "${command}" command.`),
  meaninglessCount: (command: string) => usage(`Item count other than 1 is meaningless in "${command}" command.`),
  tooManyUnits: (limit: number) => usage(`x shows at most ${limit} items, which is all a snapshot holds.`),
  unsupportedStrings: () => usage("x/s goes only forwards, through strings of bytes."),
  badFormatString: () => usage("Bad format string.", 'write printf "FORMAT", EXPRESSION, …'),
  badSpecifier: (letter: string) => usage(`Unrecognized format specifier '${letter}' in printf.`),
  argumentCount: () => usage("Wrong number of arguments for specified format-string."),
  badConversion: (letter: string, text: string, type: string) =>
    usage(`%${letter} cannot show \`${text}\`, whose type is \`${type}\`.`),
  wideField: (limit: number) => usage(`A width or a precision may be at most ${limit}.`),
};
