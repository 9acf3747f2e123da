// The lines and functions that a trace knows of, which stand in for the program's symbols.

import type { SourcePosition } from "../../model/location.js";
import { onceEach } from "../../model/memo.js";
import { hasVaryingPc, type ProbeDescription } from "../../model/raw-snapshot.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { recordedPath } from "../../trace/values/sources.js";
import type { SnapshotFilter } from "../../trace/values/recorded-scope.js";
import { errors } from "./errors.js";

export type LinePosition = SourcePosition & { readonly file: string; readonly line: number };

export const hasLine = (position: SourcePosition): position is LinePosition =>
  position.file !== undefined && position.line !== undefined;

function positionsNamedIn(trace: TraceFile, probes: readonly ProbeDescription[]): (readonly SourcePosition[])[] {
  const spaces = new Set(probes.map(({ space }) => space));
  return [...spaces].flatMap((space) => [...trace.catalogue.positionsIn(space).values()]);
}

/** Where a snapshot may be. */
export const snapshotPositions = onceEach((trace: TraceFile): SourcePosition[] => [
  ...trace.probes.map(({ position }) => position),
  ...positionsNamedIn(trace, trace.probes.filter(hasVaryingPc)).flatMap((positions) => positions.slice(0, 1)),
]);

/** The lines of sites first, then the lines in stacks. */
export const knownLines = onceEach((trace: TraceFile): LinePosition[] =>
  [...trace.probes.map(({ position }) => position), ...positionsNamedIn(trace, trace.probes).flat()].filter(hasLine),
);

/** `log.c` and `src/log.c` both name `/home/me/src/log.c`. */
export function isInFile(position: SourcePosition, name: string): boolean {
  return position.file === name || `/${recordedPath(position) ?? ""}`.endsWith(`/${name.replace(/^\.\//, "")}`);
}

/** `charge` names `ledger::charge`, and `handle` names `main.handle`. */
export function isInFunction({ function: full }: SourcePosition, name: string): boolean {
  return full !== undefined && (full === name || full.endsWith(`::${name}`) || full.endsWith(`.${name}`));
}

export function isSameLine(a: SourcePosition, b: SourcePosition): boolean {
  return a.line === b.line && recordedPath(a) === recordedPath(b);
}

/** Finds frames by where they are. */
export function placeQuery(isWanted: (position: SourcePosition, pc: bigint) => boolean): SnapshotFilter {
  return {
    probe: (probe) => hasVaryingPc(probe) || isWanted(probe.position, probe.address),
    frame: ({ hitPlace }) => isWanted(hitPlace.position, hitPlace.pc),
  };
}

/** The first line that is known of each function by this name. */
function firstLines(candidates: readonly LinePosition[], name: string): LinePosition[] {
  const first = new Map<string, LinePosition>();
  for (const position of candidates.filter((candidate) => isInFunction(candidate, name))) {
    const key = `${recordedPath(position)} ${position.function}`;
    if (position.line < (first.get(key)?.line ?? Infinity)) first.set(key, position);
  }
  return [...first.values()];
}

/** What `LINE`, `+N`, `-N`, `FILE:LINE`, `FUNCTION` or `FILE:FUNCTION` may mean, the likeliest first. */
export function linesNamed(text: string, trace: TraceFile, current: SourcePosition | undefined): LinePosition[] {
  const [, quotedFile, quotedPlace = ""] = /^(?:(.+?)(?<!:):(?!:))?\s*(.*)$/s.exec(text) ?? [];
  const [file, place = ""] = [quotedFile, quotedPlace].map((part) => part?.trim().replace(/^(["'])(.*)\1$/, "$2"));
  const inFile = (position: SourcePosition): boolean => file === undefined || isInFile(position, file);
  const known = knownLines(trace).filter(inFile);
  if (known.length === 0) throw file === undefined ? errors.noLineInformation() : errors.unknownFile(file);

  if (/^[-+]?\d+$/.test(place)) {
    const here = file === undefined && current && hasLine(current) ? current : undefined;
    const line = Number(place) + (/^\d/.test(place) ? 0 : (here?.line ?? 0));
    const files = here ? [here] : new Map(known.map((position) => [recordedPath(position), position])).values();
    return Array.from(files, (position) => ({ ...position, line }));
  }
  const traced = firstLines(snapshotPositions(trace).filter(hasLine).filter(inFile), place);
  const found = traced.length > 0 ? traced : firstLines(known, place);
  if (found.length === 0) throw errors.unknownFunction(place);
  return found;
}
