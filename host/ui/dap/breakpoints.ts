// The editor's breakpoints. In a trace each picks out snapshots, so it can only be where something was recorded.

import { realpathSync } from "node:fs";
import { basename, resolve } from "node:path";
import { Handles } from "@vscode/debugadapter";
import type { DebugProtocol } from "@vscode/debugprotocol";
import { parseExpression } from "../../compile/language/tracepoint.js";
import { TracepinError } from "../../model/error.js";
import type { SourcePosition } from "../../model/location.js";
import { onceEach } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { unlessFailed } from "../../system/errno.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { Machine } from "../../trace/values/machine.js";
import { type SnapshotFilter, filterOf } from "../../trace/values/recorded-scope.js";
import { recordedPath, type SourceText, type Sources } from "../../trace/values/sources.js";
import {
  hasLine,
  isInFile,
  isInFunction,
  isSameLine,
  type LinePosition,
  placeQuery,
  snapshotPositions,
} from "../replay/places.js";
import type { Query } from "../replay/timeline.js";
import { errors, wordsOf } from "./errors.js";

// How the editor and the trace name the same source file.

export const realPath = (path: string): string => unlessFailed(() => realpathSync(path)) ?? resolve(path);

export interface SourceLine {
  readonly source: DebugProtocol.Source;
  readonly line: number;
}

/** What the editor shows beside a line. */
export type LineValues = SourceLine & { readonly text: string };

export class Files {
  /** For the sources that the trace holds, which the editor must ask for. */
  readonly #references = new Handles<SourceText>();
  readonly #referenceOf = new Map<SourceText, number>();

  constructor(readonly sources: Sources) {}

  describe(position: SourcePosition): DebugProtocol.Source | undefined {
    const recorded = recordedPath(position);
    if (recorded === undefined) return undefined;
    const name = basename(recorded);
    const source = this.sources.find(position);
    if (!source)
      return { name, path: recorded, presentationHint: "deemphasize", origin: 'not found: set "sourceDirs"' };
    if (source.path !== undefined) return { name, path: source.path };
    if (!this.#referenceOf.has(source)) this.#referenceOf.set(source, this.#references.create(source));
    return { name, path: recorded, sourceReference: this.#referenceOf.get(source)!, origin: "held in the trace" };
  }

  placeOf(position: SourcePosition): SourceLine | undefined {
    const [source, { line }] = [this.describe(position), position];
    return source && line ? { source, line } : undefined;
  }

  /** Whether that file is the one that would be shown for the position. */
  isFoundAt(position: SourcePosition, path: string): boolean {
    const found = this.describe(position)?.path;
    return found !== undefined && realPath(found) === realPath(path);
  }

  textOf(reference: number): string {
    const source = this.#references.get(reference) as SourceText | undefined;
    if (!source) throw errors.stale("source");
    return source.text;
  }

  /** The positions that lie in the editor's file: by its path, or else by the name that the compiler was given. */
  within<Position extends SourcePosition>(wanted: DebugProtocol.Source, positions: readonly Position[]): Position[] {
    const { path, sourceReference } = wanted;
    if (sourceReference) return positions.filter((each) => this.describe(each)?.sourceReference === sourceReference);
    if (path === undefined) return [];
    const namesakes = positions.filter(({ file = "" }) => basename(file) === basename(path));
    const same = namesakes.filter((each) => this.isFoundAt(each, path));
    if (same.length > 0) return same;
    const isElsewhere = (position: Position): boolean => this.sources.find(position)?.path !== undefined;
    return namesakes.filter(
      (each) => isInFile(each, path) || (!isElsewhere(each) && isInFile({ file: path }, each.file!)),
    );
  }
}

/** Lines count from 1. */
type Asked = Pick<DebugProtocol.SourceBreakpoint, "condition" | "hitCondition" | "logMessage"> &
  (SourceLine | { readonly name: string });
export type Requested = Asked & { readonly id: number };

export class BreakpointRequests {
  readonly #groups = new Map<unknown, Requested[]>();
  #lastId = 0;

  get all(): Requested[] {
    return [...this.#groups.values()].flat();
  }

  /** Replaces all the breakpoints of one file, or else all the function breakpoints. */
  set(asked: readonly Asked[], source?: DebugProtocol.Source): Requested[] {
    const requests = asked.map((each) => ({ ...each, id: ++this.#lastId }));
    this.#groups.set(source ? source.sourceReference || source.path : null, requests);
    return requests;
  }
}

const MOST_LINES_NAMED = 20;

export class BreakpointFilters {
  /** The snapshots at which a breakpoint stops, or else why it cannot be verified. */
  readonly filterFor = onceEach((request: Requested): SnapshotFilter | string => {
    try {
      return this.#filterFor(request);
    } catch (error) {
      if (error instanceof TracepinError) return wordsOf(error);
      throw error;
    }
  });

  constructor(
    private readonly trace: TraceFile,
    private readonly files: Files,
  ) {}

  /** The lines of a file that may have snapshots, in order. */
  linesIn(source: DebugProtocol.Source): number[] {
    return [...new Set(this.#positionsIn(source).map(({ line }) => line))].sort((a, b) => a - b);
  }

  hitsAt(frame: RawSnapshot, requests: readonly Requested[]): Requested[] {
    const machine = new Machine(frame);
    return requests.filter((request) => {
      const filter = this.filterFor(request);
      return typeof filter !== "string" && filter.probe(frame.probe) && filter.frame(machine);
    });
  }

  queryFor(requests: readonly Requested[]): Query {
    const filters = requests.map(this.filterFor).filter((filter) => typeof filter !== "string");
    return {
      probe: (probe) => filters.some((filter) => filter.probe(probe)),
      frame: (machine) => filters.some((filter) => filter.probe(machine.probe) && filter.frame(machine)),
    };
  }

  #positionsIn(source: DebugProtocol.Source): LinePosition[] {
    return this.files.within(source, snapshotPositions(this.trace).filter(hasLine));
  }

  #filterFor(request: Requested): SnapshotFilter | string {
    if (request.hitCondition?.trim() || request.logMessage) return errors.onlyLive();
    const place =
      "name" in request ? this.#atFunction(request.name.trim()) : this.#atLine(request.source, request.line);
    if (typeof place === "string") return place;
    const probe = onceEach(place.probe);
    if (!request.condition?.trim()) return { probe, frame: place.frame };
    const condition = filterOf(parseExpression(request.condition), this.trace.probes.filter(probe));
    return { probe, frame: (machine) => place.frame(machine) && condition.frame(machine) };
  }

  #atLine(source: DebugProtocol.Source, line: number): SnapshotFilter | string {
    const here = this.#positionsIn(source).filter((position) => position.line === line);
    if (here.length === 0) return errors.notTraced(this.linesIn(source).slice(0, MOST_LINES_NAMED));
    return placeQuery(onceEach((position: SourcePosition) => here.some((each) => isSameLine(each, position))));
  }

  /** Stops at the function's entry where that was traced, and otherwise anywhere in the function. */
  #atFunction(name: string): SnapshotFilter | string {
    const isInside = (position: SourcePosition): boolean => isInFunction(position, name);
    if (!snapshotPositions(this.trace).some(isInside)) return errors.functionNotTraced(name);
    const entries = this.trace.probes.filter(
      ({ kind, position }) => (kind === "call" || kind === "inlined") && isInside(position),
    );
    return entries.length > 0 ? { probe: (probe) => entries.includes(probe), frame: () => true } : placeQuery(isInside);
  }
}
