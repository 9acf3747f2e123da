// Checks the arguments of requests, and reads the launch configuration.

import { resolve } from "node:path";
import type { RunFlags } from "../../command/running.js";
import type { ReaderFlags } from "../cli/open-trace.js";
import { errors } from "./errors.js";

type Parameters = Partial<Record<string, unknown>>;
type Test = (value: unknown) => boolean;

const isNumber: Test = (value) => typeof value === "number";
const isString: Test = (value) => typeof value === "string";
const isObject = (value: unknown): value is Parameters => typeof value === "object" && value !== null;
const isNone: Test = (value) => value === undefined || value === null;
const isListOf = (value: unknown, test: Test): boolean => Array.isArray(value) && value.every(test);
const BREAKPOINT_TEXTS = ["condition", "hitCondition", "logMessage"];
const areBreakpoints = (value: unknown, key: string, test: Test): boolean =>
  isListOf(
    value,
    (it) => isObject(it) && test(it[key]) && BREAKPOINT_TEXTS.every((text) => isNone(it[text]) || isString(it[text])),
  );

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

export function checkArguments(command: string, parameters: Parameters): void {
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

function textNamed(name: string, parameters: Parameters, shape = "a string"): string | undefined {
  const value = parameters[name];
  if (value !== undefined && typeof value !== "string") throw errors.badArgument(name, shape);
  return value || undefined;
}

const directoryOf = (parameters: Parameters): string => textNamed("cwd", parameters, "a path") ?? "";

function pathNamed(name: string, parameters: Parameters): string | undefined {
  const path = textNamed(name, parameters, "a path");
  return path && resolve(directoryOf(parameters), path);
}

function listNamed(name: string, parameters: Parameters): string[] {
  const { [name]: list = [] } = parameters;
  if (!isListOf(list, isString)) throw errors.badArgument(name, "a list of strings");
  return list as string[];
}

const pathsNamed = (name: string, parameters: Parameters): string[] =>
  listNamed(name, parameters).map((path) => resolve(directoryOf(parameters), path));

function isSet(name: string, { [name]: value = false }: Parameters): boolean {
  if (typeof value !== "boolean") throw errors.badArgument(name, "true or false");
  return value;
}

const sourceDirsOf = (parameters: Parameters, { sourceDir = [] }: Defaults): string[] => [
  ...pathsNamed("sourceDirs", parameters),
  ...sourceDir,
];

/** `program` is taken for the trace file, unless `trace` or the command line names one. */
export function launchOf(parameters: Parameters, defaults: Defaults): Launch {
  const { stopOnEntry = true } = parameters;
  const program = pathNamed("program", parameters);
  const trace = pathNamed("trace", parameters) ?? defaults.trace ?? program;
  if (trace === undefined) throw errors.noTrace();
  return {
    trace,
    program: (trace === program ? undefined : program) ?? defaults.program,
    sourceDirs: sourceDirsOf(parameters, defaults),
    stopOnEntry: Boolean(stopOnEntry),
  };
}

export interface Attach {
  /** As `record` takes them. */
  readonly flags: RunFlags;
  /** The machine that the process is on, if it is another. */
  readonly ssh: string | undefined;
  readonly sudo: boolean;
  readonly output: string | undefined;
  readonly sourceDirs: readonly string[];
  /** In place of what a breakpoint usually collects. */
  readonly collect: string | undefined;
}

/** Undefined where the configuration names no process, and so a trace. */
export function attachOf(parameters: Parameters, defaults: Defaults): Attach | undefined {
  const { process: named } = parameters;
  if (isNone(named)) return undefined;
  const target = typeof named === "string" ? named.trim() : typeof named === "number" && String(named);
  if (!target) throw errors.badArgument("process", "the id or the name of a process");
  const [ssh, sudo] = [textNamed("ssh", parameters, "the name of a host"), isSet("sudo", parameters)];
  if (sudo && !ssh) throw errors.sudoWithoutSsh();
  const [debugDir, printers] = ["debugDirs", "printers"].map((name) => pathsNamed(name, parameters));
  return {
    flags: {
      process: [target],
      debugDir,
      printers,
      redact: listNamed("redact", parameters),
      followForks: isSet("followForks", parameters),
    },
    ssh,
    sudo,
    output: pathNamed("output", parameters),
    sourceDirs: sourceDirsOf(parameters, defaults),
    collect: textNamed("collect", parameters),
  };
}
