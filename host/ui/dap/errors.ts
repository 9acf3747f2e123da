import { SourceError } from "../../compile/language/errors.js";
import { TracepinError } from "../../model/error.js";

const usage = (message: string, ...hints: string[]): TracepinError => new TracepinError("usage", message, hints);

export const errors = {
  noTrace: (): TracepinError =>
    usage("no trace is named", 'give the launch configuration a "trace", or start `tracepin dap FILE`'),
  badArgument: (name: string, shape: string): TracepinError => usage(`"${name}" must be ${shape}`),
  traceOnStandardInput: (): TracepinError => usage("standard input carries the protocol, so the trace must be a file"),
  noSnapshots: (path: string): TracepinError =>
    new TracepinError("trace", `${path} has no snapshots to step through`, ["`tracepin info` shows what was traced"]),
  notLaunched: (): TracepinError => usage("no trace is open yet", "send a launch request first"),
  launchedTwice: (): TracepinError => usage("a trace is open already"),
  unsupported: (command: string): TracepinError => usage(`a recorded trace has no use for the request \`${command}\``),
  stale: (what: string): TracepinError => usage(`this ${what} is not one of the current snapshot`),
  badMessage: (detail: string): TracepinError =>
    usage(`the editor's message is not the Debug Adapter Protocol: ${detail}`),
  notTraced: (lines: readonly number[]): string =>
    lines.length === 0
      ? "nothing in this file was traced"
      : `this line was not traced; these were: ${lines.join(", ")}`,
  functionNotTraced: (name: string): string => `\`${name}\` was not traced`,
};

/** An error's message and hints, on one line. */
export function wordsOf(error: unknown): string {
  if (error instanceof SourceError) return [error.reason, ...error.advice].join("; ");
  if (error instanceof TracepinError) return [error.message, ...error.hints].join("; ");
  return `internal error: ${(error as Error).message}`;
}
