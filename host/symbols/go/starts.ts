import type { SourcePosition } from "../../model/location.js";
import { type FunctionCopy, positionOf } from "../dwarf/functions.js";
import type { LineRow } from "../dwarf/line-table.js";
import type { ObjectFile } from "../object-file.js";
import type { CopyStart } from "../resolve/function-search.js";
import { GENERATED_FILE, type GoFunction } from "./function-table.js";
import { GoNamePattern } from "./names.js";

function search(module: ObjectFile, pattern: GoNamePattern, anyPackage: boolean): CopyStart[] {
  const debugInfo = module.debugInfo();
  const startOf = ({ start }: GoFunction): CopyStart => ({
    module,
    point: { address: start, view: 0 },
    copy: debugInfo?.functionAt(start),
  });
  const inlined = (debugInfo?.functions() ?? [])
    .filter((it) => it.copies[0]?.isGo && pattern.matches(it.ownName ?? "", anyPackage))
    .flatMap((it) => it.copies)
    .flatMap((copy) => (copy.caller && copy.entry && !isWrapper(copy) ? [{ module, point: copy.entry, copy }] : []));
  const matching = module.goFunctions().all.filter((it) => pattern.matches(it.name, anyPackage));
  const written = [...matching.filter((it) => !it.isGenerated).map(startOf), ...inlined];
  // A generated wrapper passes the call on, so it is traced only where the name matches nothing else.
  return written.length > 0 || pattern.isGlob ? written : matching.map(startOf);
}

/**
 * Every copy of the Go functions that a name stands for. Without DWARF, the inlined ones are not found. The runtime has
 * a function for most short names, so such a name goes beyond package main only where nothing else answers to it.
 */
export function findGoStarts(module: ObjectFile, name: string, isAnswered: boolean): CopyStart[] {
  if (module.goFunctions().all.length === 0) return [];
  const pattern = new GoNamePattern(name);
  const near = search(module, pattern, false);
  return near.length > 0 || isAnswered ? near : search(module, pattern, true);
}

/** Go gives no file for a function that is inlined anywhere, but the lines of its code do. */
function fileRowOf(copy: FunctionCopy): LineRow | undefined {
  return rowsOf(copy).find((it) => copy.innermostAt(it.address) === copy);
}

function rowsOf(copy: FunctionCopy): LineRow[] {
  return copy.ranges.flatMap((it) =>
    [copy.unit.lines()?.rowAt(it.start) ?? [], copy.unit.lines()?.statementsIn(it) ?? []].flat(),
  );
}

function isWrapper(copy: FunctionCopy): boolean {
  return fileRowOf(copy)?.file?.file.endsWith(GENERATED_FILE) ?? false;
}

/** Undefined outside Go code. */
export function goPositionOf({ module, point, copy }: CopyStart): SourcePosition | undefined {
  const go = module.goFunctions().at(point.address);
  if (!go) return undefined;
  if (copy)
    return positionOf(copy.source.name, { file: fileRowOf(copy)?.file, line: copy.source.definedAt.line ?? go.line });
  const { name, file, line } = go;
  return { function: name, ...(file !== undefined && { file, line }) };
}
