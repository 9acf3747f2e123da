import { SourceError } from "../../compile/language/errors.js";
import { TracepinError, usage } from "../../model/error.js";

export const errors = {
  noTrace: () => usage("no trace is named", 'give the launch configuration a "trace", or start `tracepin dap FILE`'),
  badArgument: (name: string, shape: string) => usage(`"${name}" must be ${shape}`),
  traceOnStandardInput: () => usage("standard input carries the protocol, so the trace must be a file"),
  noSnapshots: (path: string) =>
    new TracepinError("trace", `${path} has no snapshots to step through`, ["`tracepin info` shows what was traced"]),
  notLaunched: () => usage("no trace is open yet", "send a launch request first"),
  launchedTwice: () => usage("a trace is open already"),
  unsupported: (command: string) => usage(`a recorded trace has no use for the request \`${command}\``),
  stale: (what: string) => usage(`this ${what} is not one of the current snapshot`),
  badMessage: (detail: string) => usage(`the editor's message is not the Debug Adapter Protocol: ${detail}`),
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
