// The editor's breakpoints. Each picks out snapshots, so it can only be where something was recorded.

import type { DebugProtocol } from "@vscode/debugprotocol";
import { parseExpression } from "../../compile/language/tracepoint.js";
import { TracepinError } from "../../model/error.js";
import type { SourcePosition } from "../../model/location.js";
import { onceEach } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { type Filter, filterOf } from "../../trace/values/recorded-scope.js";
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
export type Wish = { readonly id: number; readonly condition?: string | undefined } & (
  { readonly source: DebugProtocol.Source; readonly line: number } | { readonly name: string }
);

/** Each request replaces all those of one file, or all that name a function. */
export class Wishes {
  readonly #groups = new Map<unknown, Wish[]>();
  #lastId = 0;

  get all(): Wish[] {
    return [...this.#groups.values()].flat();
  }

  setInFile(source: DebugProtocol.Source, asked: readonly DebugProtocol.SourceBreakpoint[]): Wish[] {
    const wishes = asked.map(({ line, condition }) => ({ id: ++this.#lastId, source, line, condition }));
    this.#groups.set(source.sourceReference || source.path, wishes);
    return wishes;
  }

  setAtFunctions(asked: readonly DebugProtocol.FunctionBreakpoint[]): Wish[] {
    const wishes = asked.map(({ name, condition }) => ({ id: ++this.#lastId, name, condition }));
    this.#groups.set(FUNCTIONS, wishes);
    return wishes;
  }
}

const MOST_LINES_NAMED = 20;

export class Breakpoints {
  /** The filter for a wish, or else why it has none. */
  readonly filterFor = onceEach((wish: Wish): Filter | string => {
    try {
      return this.#filterFor(wish);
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

  hitsAt(frame: RawSnapshot, wishes: readonly Wish[]): Wish[] {
    return wishes.filter((wish) => {
      const filter = this.filterFor(wish);
      return typeof filter !== "string" && filter.probe(frame.probe) && filter.frame(frame);
    });
  }

  queryFor(wishes: readonly Wish[]): Query {
    const filters = wishes.map(this.filterFor).filter((filter) => typeof filter !== "string");
    return {
      probe: (probe) => filters.some((filter) => filter.probe(probe)),
      frame: (frame) => this.hitsAt(frame, wishes).length > 0,
    };
  }

  #positionsIn(source: DebugProtocol.Source): LinePosition[] {
    return this.files.within(source, snapshotPositions(this.trace).filter(hasLine));
  }

  #filterFor(wish: Wish): Filter | string {
    const place = "name" in wish ? this.#atFunction(wish.name.trim()) : this.#atLine(wish.source, wish.line);
    if (typeof place === "string") return place;
    const probe = onceEach(place.probe);
    if (!wish.condition?.trim()) return { probe, frame: place.frame };
    const condition = filterOf(parseExpression(wish.condition), this.trace.probes.filter(probe));
    return { probe, frame: (frame) => place.frame(frame) && condition.frame(frame) };
  }

  #atLine(source: DebugProtocol.Source, line: number): Filter | string {
    const here = this.#positionsIn(source).filter((position) => position.line === line);
    if (here.length === 0) return errors.notTraced(this.linesIn(source).slice(0, MOST_LINES_NAMED));
    return placeQuery(onceEach((position: SourcePosition) => here.some((each) => isSameLine(each, position))));
  }

  /** At its entry where that was traced, and otherwise anywhere in it. */
  #atFunction(name: string): Filter | string {
    const isInside = (position: SourcePosition): boolean => isInFunction(position, name);
    if (!snapshotPositions(this.trace).some(isInside)) return errors.functionNotTraced(name);
    const entries = this.trace.probes.filter(
      ({ kind, position }) => (kind === "call" || kind === "inlined") && isInside(position),
    );
    return entries.length > 0 ? { probe: (probe) => entries.includes(probe), frame: () => true } : placeQuery(isInside);
  }
}
