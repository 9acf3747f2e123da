// DWARF gives an inlined call one entry, even where gcc has duplicated it. The other entries show only in the line
// table, as statements at the place where the inlined function is declared.

import { cached, groupBy, RecentCache } from "../../model/memo.js";
import { AT, TAG } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { Point, Row } from "../dwarf/line-table.js";
import type { ObjectFile } from "../object-file.js";
import { locationsOf } from "../scope/variable-reader.js";
import { inFlowOrder, onePerExecution, ownerOfRow, withAlternatives } from "./executions.js";

const duplicatesByFunction = new RecentCache<FunctionCopy, Map<FunctionCopy, Row[]>>(1000);

/** The nearest copy need not be the one entered. It is, if its parameters are bound there or its code is there. */
function isEnteredAt(copy: FunctionCopy, row: Row): boolean {
  const { file, line } = copy.source.definedAt;
  if (!copy.caller || row.line !== line || row.file?.path !== file?.path) return false;
  if (row.column !== copy.source.die.number(AT.declColumn)) return false;
  const parameters = copy.die.childrenTagged(TAG.formalParameter);
  return copy.covers(row.address) || parameters.some((it) => locationsOf(it)?.changesAt(row.address));
}

function findDuplicates(outer: FunctionCopy): Map<FunctionCopy, Row[]> {
  const family = outer.family();
  const lines = new Set(family.slice(1).map((it) => it.source.definedAt.line));
  /** By address, the lines at which a copy is known to be entered. */
  const taken = new Map<number | undefined, (number | undefined)[]>();
  const take = (address: number | undefined, line: number | undefined): number =>
    cached(taken, address, () => []).push(line);
  for (const { entry, source } of family) take(entry?.address, source.definedAt.line);
  const found: { copy: FunctionCopy; row: Row }[] = [];
  for (const row of outer.ranges.flatMap((it) => outer.unit.lines()?.statementsIn(it, lines) ?? [])) {
    // One entry often has two rows.
    if (taken.get(row.address)?.includes(row.line)) continue;
    const copy = ownerOfRow(outer, row);
    if (!isEnteredAt(copy, row)) continue;
    take(row.address, row.line);
    found.push({ copy, row });
  }
  return new Map([...groupBy(found, (it) => it.copy)].map(([copy, some]) => [copy, some.map((it) => it.row)]));
}

/** The points at which an inlined call begins. Each execution of the call passes one. */
export function entriesOf(module: ObjectFile, copy: FunctionCopy): Point[] {
  const { entry, outermost } = copy;
  if (!entry) return [];
  if (!copy.unit.marksStatements()) {
    const starts = copy.ranges.filter((it) => it.end > it.start && it.start !== entry.address);
    const points = [entry, ...starts.map((it) => ({ address: it.start, view: 0 }))];
    const isStated = copy.die.has(AT.entryPc, "own");
    return withAlternatives(module, outermost, isStated ? points : inFlowOrder(module, outermost, points));
  }
  const duplicates = cached(duplicatesByFunction, outermost, () => findDuplicates(outermost)).get(copy) ?? [];
  const leavesCall = (row: Row): boolean => !ownerOfRow(outermost, row).isWithin(copy);
  return onePerExecution(module, outermost, [entry, ...duplicates], leavesCall, true);
}
