// Checks the arguments of requests, and reads the launch configuration.

import { resolve } from "node:path";
import type { ReaderFlags } from "../cli/open-trace.js";
import { errors } from "./errors.js";

type Test = (value: unknown) => boolean;

const isNumber: Test = (value) => typeof value === "number";
const isString: Test = (value) => typeof value === "string";
const isObject = (value: unknown): value is Partial<Record<string, unknown>> =>
  typeof value === "object" && value !== null;
const isNone: Test = (value) => value === undefined || value === null;
const isListOf = (value: unknown, test: Test): boolean => Array.isArray(value) && value.every(test);
const areBreakpoints = (value: unknown, key: string, test: Test): boolean =>
  isListOf(value, (it) => isObject(it) && test(it[key]) && (isNone(it.condition) || isString(it.condition)));

const SHAPES = {
  "a number": isNumber,
  "a string": isString,
  "an object": isObject,
  "a list of numbers": (value) => isNone(value) || isListOf(value, isNumber),
  "a list of breakpoints with lines": (value) => isNone(value) || areBreakpoints(value, "line", isNumber),
  "a list of breakpoints with names": (value) => areBreakpoints(value, "name", isString),
} satisfies Record<string, Test>;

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
export type Defaults = ReaderFlags & { readonly trace: string | undefined };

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
    sourceDirs: [...sourceDirs.map((each) => resolve(directory, each)), ...(defaults.sourceDir ?? [])],
    stopOnEntry: Boolean(stopOnEntry),
  };
}
