// The launch configuration.

import { resolve } from "node:path";
import type { TraceFile } from "../../trace/trace-file.js";
import type { Sources } from "../../trace/values/sources.js";
import { errors } from "./errors.js";

export interface Launch {
  readonly trace: string;
  /** For a file that GDB wrote. */
  readonly program: string | undefined;
  readonly sourceDirs: readonly string[];
  /** At the first snapshot, even where a breakpoint lies further on. */
  readonly stopOnEntry: boolean;
}

/** What the command line gave. */
export interface Defaults {
  readonly trace: string | undefined;
  readonly program: string | undefined;
  readonly sourceDirs: readonly string[];
}

export interface Opener {
  readonly defaults: Defaults;
  open(launch: Launch): Promise<{ file: TraceFile; sources: Sources }>;
}

function pathNamed(name: string, value: unknown): string | undefined {
  if (value !== undefined && typeof value !== "string") throw errors.badArgument(name, "a path");
  return value || undefined;
}

/** `program` is the trace, unless something else names that. */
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
