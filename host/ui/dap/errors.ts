import { SourceError } from "../../compile/language/errors.js";
import { TracepinError, usage } from "../../model/error.js";
import { listed } from "../../model/words.js";

export const errors = {
  noTrace: () => usage("no trace is named", 'give the launch configuration a "trace", or start `tracepin dap FILE`'),
  badArgument: (name: string, shape: string) => usage(`"${name}" must be ${shape}`),
  traceOnStandardInput: () => usage("standard input carries the protocol, so the trace must be a file"),
  noSnapshots: (path: string) =>
    new TracepinError("trace", `${path} has no snapshots to step through`, ["`tracepin info` shows what was traced"]),
  notLaunched: () => usage("no trace is open yet", "send a launch or attach request first"),
  launchedTwice: () => usage("a trace or a process is open already"),
  notPaused: () => usage("no hit is selected", "Pause selects the newest, and does not stop the program"),
  badHitCondition: (text: string) =>
    usage(`\`${text}\` is no hit count`, "write 5 for the fifth hit, >5, >=5, <5, <=5, or %5 for every fifth"),
  sudoWithoutSsh: () => usage('"sudo" is for the host of "ssh"', "on this machine, start the adapter through sudo"),
  notOnDisk: () => usage("a tracepoint needs a source file that is on disk"),
  otherFiles: (paths: readonly string[]) =>
    usage(`this line cannot be told to be this file's: the program has it in ${listed(paths)}`),
  unsupported: (command: string) => usage(`tracepin has no use for the request \`${command}\``),
  stale: (what: string) => usage(`this ${what} is not one of the current snapshot`),
  badMessage: (detail: string) => usage(`the editor's message is not the Debug Adapter Protocol: ${detail}`),
  notTraced: (lines: readonly number[]): string =>
    lines.length === 0
      ? "nothing in this file was traced"
      : `this line was not traced; these were: ${lines.join(", ")}`,
  onlyLive: (): string => "hit counts and log points need a running process",
  unknownFile: (error: TracepinError): string =>
    `${wordsOf(error)}; if the program was built elsewhere, name this copy of its tree in "sourceDirs"`,
  notRemoved: (number: number, error: unknown): string =>
    `tracepoint ${number} stays until the next change of breakpoints: ${wordsOf(error)}`,
  logCut: (most: number): string => `(over ${most} lines in a second: the rest are left out, and Pause has them)`,
  functionNotTraced: (name: string): string => `\`${name}\` was not traced`,
};

/** The keys of a configuration that stand for flags. */
const KEYS: Partial<Record<string, string>> = {
  "--debug-dir": "debugDirs",
  "--follow-forks": "followForks",
  "--printers": "printers",
  "--program": "program",
  "--source-dir": "sourceDirs",
  "--ssh": "ssh",
  "--sudo": "sudo",
};
const FLAG = /(?<= )--(?:[a-z][a-z-]*|(?= ))/g;

/** Hints are written for the command line. One that needs a flag which an editor cannot give is left out. */
const forEditor = (hints: readonly string[]): string[] =>
  hints
    .filter((hint) => hint.match(FLAG)?.every((flag) => KEYS[flag]) ?? true)
    .map((hint) => hint.replace(FLAG, (flag) => `"${KEYS[flag]}"`));

/** An error's message and hints, on one line. */
export function wordsOf(error: unknown): string {
  if (error instanceof SourceError) return [error.reason, ...forEditor(error.advice)].join("; ");
  if (error instanceof TracepinError) return [error.message, ...forEditor(error.hints)].join("; ");
  return `internal error: ${(error as Error).message}`;
}
