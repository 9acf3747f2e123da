// The editor's breakpoints. Each picks out snapshots, so it can only be where something was recorded.

import type { DebugProtocol } from "@vscode/debugprotocol";
import { parseExpression } from "../../compile/language/tracepoint.js";
import { TracepinError } from "../../model/error.js";
import type { SourcePosition } from "../../model/location.js";
import { onceEach } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { type SnapshotFilter, filterOf } from "../../trace/values/recorded-scope.js";
import {
  hasLine,
  isInFunction,
  isSameLine,
  type LinePosition,
  placeQuery,
  snapshotPositions,
} from "../replay/places.js";
import type { Query } from "../replay/timeline.js";
import { errors, wordsOf } from "./errors.js";
import type { Files } from "./files.js";

const FUNCTIONS = Symbol("the group of function breakpoints");

/** Lines count from 1. */
export type Requested = { readonly id: number; readonly condition?: string | undefined } & (
  { readonly source: DebugProtocol.Source; readonly line: number } | { readonly name: string }
);

/** Each request replaces all the breakpoints of one file, or all the function breakpoints. */
export class BreakpointRequests {
  readonly #groups = new Map<unknown, Requested[]>();
  #lastId = 0;

  get all(): Requested[] {
    return [...this.#groups.values()].flat();
  }

  setInFile(source: DebugProtocol.Source, asked: readonly DebugProtocol.SourceBreakpoint[]): Requested[] {
    const requests = asked.map(({ line, condition }) => ({ id: ++this.#lastId, source, line, condition }));
    this.#groups.set(source.sourceReference || source.path, requests);
    return requests;
  }

  setAtFunctions(asked: readonly DebugProtocol.FunctionBreakpoint[]): Requested[] {
    const requests = asked.map(({ name, condition }) => ({ id: ++this.#lastId, name, condition }));
    this.#groups.set(FUNCTIONS, requests);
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
    return requests.filter((request) => {
      const filter = this.filterFor(request);
      return typeof filter !== "string" && filter.probe(frame.probe) && filter.frame(frame);
    });
  }

  queryFor(requests: readonly Requested[]): Query {
    const filters = requests.map(this.filterFor).filter((filter) => typeof filter !== "string");
    return {
      probe: (probe) => filters.some((filter) => filter.probe(probe)),
      frame: (frame) => this.hitsAt(frame, requests).length > 0,
    };
  }

  #positionsIn(source: DebugProtocol.Source): LinePosition[] {
    return this.files.within(source, snapshotPositions(this.trace).filter(hasLine));
  }

  #filterFor(request: Requested): SnapshotFilter | string {
    const place =
      "name" in request ? this.#atFunction(request.name.trim()) : this.#atLine(request.source, request.line);
    if (typeof place === "string") return place;
    const probe = onceEach(place.probe);
    if (!request.condition?.trim()) return { probe, frame: place.frame };
    const condition = filterOf(parseExpression(request.condition), this.trace.probes.filter(probe));
    return { probe, frame: (frame) => place.frame(frame) && condition.frame(frame) };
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
