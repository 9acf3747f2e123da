// In GDB's words, where it has them.

import { TracepinError } from "../model/error.js";

const usage = (message: string, ...hints: string[]): TracepinError => new TracepinError("usage", message, hints);

export const errors = {
  undefinedCommand: (word: string, parent: string): TracepinError =>
    usage(`Undefined ${parent && `${parent} `}command: "${word}".  Try "${`help ${parent}`.trim()}".`),
  ambiguousCommand: (word: string, parent: string, names: readonly string[]): TracepinError =>
    usage(`Ambiguous ${parent && `${parent} `}command "${word}": ${names.join(", ")}.`),
  junk: (text: string): TracepinError => usage(`Junk at end of arguments: "${text}".`),
  noFrame: (): TracepinError => usage("No current trace frame.", "`tfind start` selects the first"),
  frameNotFound: (frameCount: number): TracepinError =>
    usage(
      "Target failed to find requested trace frame.",
      frameCount > 0 ? `this trace has frames 0 to ${frameCount - 1}` : "this trace has no frames",
    ),
  atStart: (): TracepinError => usage("Already at start of trace buffer."),
  noTracepoint: (number: number): TracepinError =>
    usage(`No tracepoint number ${number}.`, "`info tracepoints` lists them"),
  noCurrentTracepoint: (): TracepinError => usage("No current tracepoint -- please supply an argument."),
  needsExpression: (): TracepinError => usage("Argument required (expression to compute)."),
  notNumber: (text: string, value: string): TracepinError => usage(`Expected an integer, and \`${text}\` is ${value}.`),
  badFormat: (format: string, known: readonly string[]): TracepinError =>
    usage(`Undefined output format "${format}".`, `the formats are ${known.map((letter) => `/${letter}`).join(" ")}`),
  badRegister: (name: string): TracepinError => usage(`Invalid register \`${name}'`),
};
