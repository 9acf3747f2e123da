// Keeps a run's tracepoints in step with the editor's breakpoints.

import { isAbsolute, relative, sep } from "node:path";
import type { TracepointSpec } from "../../compile/language/tracepoint.js";
import { TracepinError } from "../../model/error.js";
import { UnknownFile } from "../../symbols/errors.js";
import { recordedPath } from "../../trace/values/sources.js";
import type { Session } from "../../tracer/session.js";
import type { Attach } from "./arguments.js";
import { type Files, realPath, type Requested } from "./breakpoints.js";
import { errors, wordsOf } from "./errors.js";
import { tracepointsFor } from "./tracepoint-text.js";

/** An editor sends all of a file's breakpoints when one changes. Those with the same key keep their tracepoints. */
const keyOf = (request: Requested): string =>
  JSON.stringify([
    "name" in request ? request.name : [request.source.path, request.line],
    [request.condition, request.hitCondition, request.logMessage].map((text) => text ?? ""),
  ]);

const lineLocation = (file: string, line: number): string =>
  `${/[\s:!'"[(<]/.test(file) ? (file.includes('"') ? `'${file}'` : `"${file}"`) : file}:${line}`;

/** What `attempt` first gives for one of the choices. Only an error that `mayGoOn` leads to the next. */
async function firstOf<Choice, T>(
  choices: readonly Choice[],
  attempt: (choice: Choice) => Promise<T>,
  mayGoOn: (error: unknown) => boolean,
): Promise<T> {
  try {
    return await attempt(choices[0]!);
  } catch (error) {
    if (choices.length === 1 || !mayGoOn(error)) throw error;
    return firstOf(choices.slice(1), attempt, mayGoOn);
  }
}

const isUnknownFile = (error: unknown): error is UnknownFile => error instanceof UnknownFile;
const lacksDebugInfo = (error: unknown): boolean =>
  error instanceof TracepinError && error.kind === "debug-info" && !isUnknownFile(error);

/** Other files' paths may end in the same way, and their values must not be shown beside this file's lines. */
function sitesIn(path: string, files: Files): TracepointSpec["chooseSites"] {
  return (sites, programName) => {
    const own = sites.filter(({ position }) => files.isFoundAt(position, path));
    const inProgram = own.filter(({ module }) => module.name === programName);
    const chosen = inProgram.length > 0 ? inProgram : own;
    const pathsOf = (some: typeof sites): string[] => [...new Set(some.map((it) => recordedPath(it.position)!))];
    if (sites.length > 0 && pathsOf(chosen).length !== 1) throw errors.otherFiles(pathsOf(sites));
    return chosen;
  };
}

export interface Placement {
  readonly request: Requested;
  readonly number: number;
}

export class Placements {
  /** Both are by `keyOf`. */
  readonly #placed = new Map<string, Placement>();
  readonly #refusals = new Map<string, string>();

  constructor(
    private readonly session: Session,
    private readonly settings: Attach,
    private readonly warn: (warning: string) => void,
  ) {}

  get all(): Placement[] {
    return [...this.#placed.values()];
  }

  /** Why the breakpoint has no tracepoint, if it has none. */
  refusalOf(request: Requested): string | undefined {
    return this.#refusals.get(keyOf(request));
  }

  /** Of those that are `wanted` and have no tracepoint, only the `fresh` are tried. */
  async update(wanted: readonly Requested[], fresh: readonly Requested[], files: Files): Promise<void> {
    const keys = new Set(wanted.map(keyOf));
    for (const key of this.#refusals.keys()) if (!keys.has(key)) this.#refusals.delete(key);
    for (const [key, { number }] of this.#placed) if (!keys.has(key)) await this.#remove(key, number);
    for (const request of fresh) if (!this.#placed.has(keyOf(request))) await this.#place(request, files);
  }

  async #remove(key: string, number: number): Promise<void> {
    try {
      const { stop, tracepoints } = this.session.status();
      // `ctl` may have been there first.
      if (stop === "running" && !tracepoints[number - 1]!.deleted) await this.session.delete(number);
      this.#placed.delete(key);
    } catch (error) {
      this.warn(errors.notRemoved(number, error));
    }
  }

  async #place(request: Requested, files: Files): Promise<void> {
    const key = keyOf(request);
    try {
      const number = await ("name" in request ? this.#add(request, request.name) : this.#addAtLine(request, files));
      this.#placed.set(key, { request, number });
      this.#refusals.delete(key);
    } catch (error) {
      this.#refusals.set(key, isUnknownFile(error) ? errors.unknownFile(error) : wordsOf(error));
    }
  }

  #add(request: Requested, location: string, chooseSites?: TracepointSpec["chooseSites"]): Promise<number> {
    const specs = tracepointsFor(request, location, this.settings.collect);
    return firstOf(specs, (spec) => this.session.add({ ...spec, ...(chooseSites && { chooseSites }) }), lacksDebugInfo);
  }

  /** A program that was built elsewhere knows the file by the part of its path that lies in a source directory. */
  #addAtLine(request: Extract<Requested, { line: number }>, files: Files): Promise<number> {
    const { source, line } = request;
    if (!source.path || !isAbsolute(source.path)) throw errors.notOnDisk();
    const real = realPath(source.path);
    const tails = this.settings.sourceDirs
      .map((directory) => relative(realPath(directory), real))
      .filter((tail) => !tail.startsWith(`..${sep}`))
      .sort((a, b) => b.length - a.length);
    const add = (file: string): Promise<number> =>
      this.#add(request, lineLocation(file, line), isAbsolute(file) ? undefined : sitesIn(real, files));
    return firstOf([...new Set([source.path, real, ...tails])], add, isUnknownFile);
  }
}
