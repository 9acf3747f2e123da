import { didYouMean } from "../../compile/expression/errors.js";
import { TracepinError } from "../../model/error.js";
import { describeSystemError } from "../../system/errno.js";

const syntax = (message: string, ...hints: string[]): TracepinError => new TracepinError("syntax", message, hints);

const SUPPORTED =
  "a command file defines tracepoints: trace, ftrace, dprintf, actions, condition, passcount, tvariable, enable, disable, " +
  "delete, source and the trace settings";

export const errors = {
  unreadable: (path: string, cause: unknown) =>
    new TracepinError("file", `cannot read the command file ${path}: ${describeSystemError(cause)}`),
  tooLarge: (path: string, limit: number) =>
    new TracepinError("file", `a command file may have ${limit} bytes, and ${path} has more`),
  notText: (path: string) =>
    new TracepinError("file", `${path} is not a text file in UTF-8`, ["-x takes a file of GDB commands"]),
  tooManySources: (limit: number) =>
    syntax(`\`source\` may be used ${limit} times in all`, "does a file source itself?"),
  unknownCommand: (word: string, known: readonly string[]) =>
    syntax(
      `unknown or unsupported command \`${word}\``,
      ...didYouMean(word, known),
      SUPPORTED,
      "GDB itself can run any script against `tracepin gdbserver`",
    ),
  unknownAction: (word: string) =>
    syntax(
      `\`${word}\` is not a tracepoint action`,
      "an action is collect, teval, printf or while-stepping; `end` ends them",
    ),
  outsideActions: (word: string) => syntax(`\`${word}\` can only be used between \`actions\` and \`end\``),
  unended: (word: string) => syntax(`this \`${word}\` has no \`end\``),
  secondStepping: () => syntax("a tracepoint takes one `while-stepping`"),
  secondPrintf: () => syntax("a tracepoint takes one `printf`, outside `while-stepping`"),
  expected: (what: string, found: string) =>
    syntax(`expected ${what}, found ${found ? `\`${found}\`` : "the end of the line"}`),
  noTracepoint: (which: string) =>
    syntax(which ? `there is no tracepoint ${which}` : "no tracepoint has been defined yet"),
  unsupportedLocation: (what: string) =>
    syntax(`${what} is not supported as a location`, "write FUNCTION, FILE:LINE, *FUNCTION+OFFSET or *ADDRESS"),
  threadClause: (word: string) =>
    syntax(`\`${word}\` is not supported, since its numbers are GDB's own`, "test the thread's id: if $tid == 812"),
  reservedName: (name: string) => syntax(`\`$${name}\` is built in`, "give the state variable another name"),
  timestamp: () =>
    syntax(
      "`$trace_timestamp` can be collected, and not computed with",
      "$time is the nanoseconds since the run began",
    ),
};
