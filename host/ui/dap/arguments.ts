// Checks the arguments of requests, and reads the launch configuration.

import { resolve } from "node:path";
import type { TraceFile } from "../../trace/trace-file.js";
import type { Sources } from "../../trace/values/sources.js";
import { errors } from "./errors.js";

type Test = (value: unknown) => boolean;

const isNumber: Test = (value) => typeof value === "number";
const isString: Test = (value) => typeof value === "string";
const isObject = (value: unknown): value is Partial<Record<string, unknown>> =>
  typeof value === "object" && value !== null;
const optional =
  (test: Test): Test =>
  (value) =>
    value === undefined || value === null || test(value);
const listOf =
  (test: Test): Test =>
  (value) =>
    Array.isArray(value) && value.every(test);
const breakpointWith =
  (key: string, test: Test): Test =>
  (value) =>
    isObject(value) && test(value[key]) && optional(isString)(value.condition);

const SHAPES = {
  "a number": isNumber,
  "a string": isString,
  "an object": isObject,
  "a list of numbers": optional(listOf(isNumber)),
  "a list of breakpoints with lines": optional(listOf(breakpointWith("line", isNumber))),
  "a list of breakpoints with names": listOf(breakpointWith("name", isString)),
};

const EXPECTED: Partial<Record<string, Record<string, keyof typeof SHAPES>>> = {
  setBreakpoints: { source: "an object", breakpoints: "a list of breakpoints with lines", lines: "a list of numbers" },
  setFunctionBreakpoints: { breakpoints: "a list of breakpoints with names" },
  breakpointLocations: { source: "an object", line: "a number" },
  stackTrace: { threadId: "a number" },
  scopes: { frameId: "a number" },
  variables: { variablesReference: "a number" },
  evaluate: { expression: "a string" },
  completions: { text: "a string", column: "a number" },
};

export function checkArguments(command: string, parameters: Partial<Record<string, unknown>>): void {
  for (const [name, shape] of Object.entries(EXPECTED[command] ?? {})) {
    if (!SHAPES[shape](parameters[name])) throw errors.badArgument(name, shape);
  }
}

export interface Launch {
  readonly trace: string;
  /** For a file that GDB wrote. */
  readonly program: string | undefined;
  readonly sourceDirs: readonly string[];
  /** At the first snapshot, even where a breakpoint lies further on. */
  readonly stopOnEntry: boolean;
}

/** What the command line gave. */
type Defaults = Pick<Launch, "program" | "sourceDirs"> & { readonly trace: string | undefined };

export interface Opener {
  readonly defaults: Defaults;
  open(launch: Launch): Promise<{ file: TraceFile; sources: Sources }>;
}

function pathNamed(name: string, value: unknown): string | undefined {
  if (value !== undefined && typeof value !== "string") throw errors.badArgument(name, "a path");
  return value || undefined;
}

/** `program` is taken for the trace file, unless `trace` or the command line names one. */
export function launchOf(parameters: Partial<Record<string, unknown>>, defaults: Defaults): Launch {
  const { sourceDirs = [], stopOnEntry = true } = parameters;
  if (!Array.isArray(sourceDirs) || !sourceDirs.every((each) => typeof each === "string")) {
    throw errors.badArgument("sourceDirs", "a list of directories");
  }
  const directory = pathNamed("cwd", parameters.cwd) ?? "";
  const [named, program] = ["trace", "program"].map((name) => {
    const path = pathNamed(name, parameters[name]);
    return path && resolve(directory, path);
  });
  const trace = named ?? defaults.trace ?? program;
  if (trace === undefined) throw errors.noTrace();
  return {
    trace,
    program: (trace === program ? undefined : program) ?? defaults.program,
    sourceDirs: [...sourceDirs.map((each) => resolve(directory, each)), ...defaults.sourceDirs],
    stopOnEntry: Boolean(stopOnEntry),
  };
}
