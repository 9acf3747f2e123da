// gcc turns tail recursion into a loop, and goes on describing each parameter as in the first iteration. Only the
// line table tells such a loop from one in the source: it holds the function's very first statement.

import { cached } from "../../model/memo.js";
import { OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { CodeView, LineRow } from "../dwarf/line-table.js";
import type { ObjectFile } from "../object-file.js";
import { flowGraphOf } from "../resolve/duplicated-code.js";
import { covers } from "../span.js";
import { locationsOf } from "./variable-reader.js";

/** Whether control returns to a function's first statement. `perhaps`: the source may have a loop there. */
type Restart = "never" | "perhaps" | "surely";

const restarts = new WeakMap<FunctionCopy, Restart>();

function inSourceOrder(a: LineRow, b: LineRow): number {
  return a.line - b.line || a.column - b.column;
}

/** Every copy of the statement that comes first after the function's header line. */
function firstStatements(copy: FunctionCopy, entry: CodeView): LineRow[] {
  const lines = copy.unit.lines();
  const atEntry = lines?.statementsIn({ start: entry.address, end: entry.address + 1 });
  const header = atEntry?.find((it) => it.view >= entry.view);
  if (!lines || !header) return [];
  const body = copy.ranges
    .flatMap((it) => lines.statementsIn(it))
    .filter((it) => it.file?.path === header.file?.path && inSourceOrder(it, header) > 0)
    .sort(inSourceOrder);
  const [first] = body;
  return first ? body.filter((it) => inSourceOrder(it, first) === 0) : [];
}

/** The row of a `for`, `while` or `do` has no code, and a row further right follows it at the same address. */
function mayOpenLoop(copy: FunctionCopy, row: LineRow): boolean {
  if (copy.inlinedCalls.some((it) => it.calledAt.line === row.line && it.entry?.address === row.address)) return false;
  const rows = copy.unit.lines()?.statementsIn({ start: row.address, end: row.address + 1 });
  const next = rows?.find((it) => it.view > row.view);
  return next !== undefined && next.file?.path === row.file?.path && next.line >= row.line && next.column > row.column;
}

function readRestart(module: ObjectFile, copy: FunctionCopy): Restart {
  const { entry, outermost, caller } = copy;
  const graph = flowGraphOf(module, outermost);
  if (!entry || !graph) return "never";
  // A way round that leaves an inlined copy is a new call, from a loop of its caller.
  const ranges = caller && copy.ranges;
  const isOwn = (address: number): boolean => ranges?.some((it) => covers(it, address)) ?? true;
  const repeated = firstStatements(copy, entry).filter((it) => graph.loopsAt(it.address, isOwn));
  if (repeated.length === 0) return "never";
  return repeated.every((it) => mayOpenLoop(copy, it)) ? "perhaps" : "surely";
}

export const restartOf = (module: ObjectFile, copy: FunctionCopy): Restart =>
  cached(restarts, copy, () => readRestart(module, copy));

/**
 * Whether a variable of `copy` is described in a way that may be false in a later iteration. A first value
 * stays described only where keeping it costs nothing: as an entry value, in the caller's stack slot, or in whatever
 * an inlined call was given.
 */
export function isOfFirstIteration(module: ObjectFile, copy: FunctionCopy, variable: Die, point: CodeView): boolean {
  const operations = locationsOf(variable)?.at(point)?.operations ?? [];
  const isEntryValue = operations.some((it) => it.code === OP.entryValue);
  const { entry, outermost, caller } = copy;
  // At the first instruction the registers stand for the entry values, which they hold in the first iteration only.
  const isFirst = point.address === outermost.entry?.address;
  if (isEntryValue && isFirst && flowGraphOf(module, outermost)?.loopsAt(point.address)) return true;
  if (variable.tag !== TAG.formalParameter || !copy.unit.isByGcc()) return false;
  const restart = (): Restart => restartOf(module, copy);
  if (isEntryValue) return restart() !== "never";
  if (point.address === entry?.address && point.view <= entry.view) return false;
  const isCallersSlot = operations.some((it) => it.code === OP.fbreg && it.value >= 0n);
  return (caller !== undefined || isCallersSlot) && restart() === "surely";
}
