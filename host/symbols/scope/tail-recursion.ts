// gcc turns tail recursion into a loop, and goes on describing each parameter as in the first iteration. Only the
// line table tells such a loop from one in the source: it holds the function's very first statement.

import { cached } from "../../model/memo.js";
import { AT, OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { CodeView, LineRow } from "../dwarf/line-table.js";
import { withoutTemplateArguments } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import { flowGraphOf, ownerOfRow } from "../resolve/duplicated-code.js";
import { covers } from "../span.js";
import { locationsOf } from "./variable-reader.js";

/** Whether control returns to a function's first statement. `perhaps`: the source may have a loop there. */
type Restart = "never" | "perhaps" | "surely";

const restarts = new WeakMap<FunctionCopy, Restart>();

function inSourceOrder(a: LineRow, b: LineRow): number {
  return a.line - b.line || a.column - b.column;
}

/** The row of the function's header line, then every copy of each statement after that. */
function statementsOf(copy: FunctionCopy, entry: CodeView): LineRow[] {
  const lines = copy.unit.lines();
  const atEntry = lines?.statementsIn({ start: entry.address, end: entry.address + 1 });
  const row = atEntry?.find((it) => it.view >= entry.view);
  if (!lines || !row) return [];
  // A duplicate of an inlined call may lack the row that names it.
  const { line = row.line } = copy.source.definedAt;
  const header = copy.caller && line < row.line ? { ...row, line, column: Infinity } : row;
  const body = copy.ranges
    .flatMap((it) => lines.statementsIn(it))
    .filter((it) => it.file?.path === header.file?.path && inSourceOrder(it, header) > 0)
    .sort(inSourceOrder);
  return [header, ...body];
}

/** The row of a `for`, `while` or `do` has no code, and a row further right follows it at the same address. */
function mayOpenLoop(copy: FunctionCopy, row: LineRow): boolean {
  if (copy.inlinedCalls.some((it) => it.calledAt.line === row.line && it.entry?.address === row.address)) return false;
  const rows = copy.unit.lines()?.statementsIn({ start: row.address, end: row.address + 1 });
  const next = rows?.find((it) => it.view > row.view);
  if (!next || next.file?.path !== row.file?.path || next.line < row.line) return false;
  // Declarations have rows and no code, so those before a loop share the address of its head.
  return next.column === row.column ? next.line > row.line && mayOpenLoop(copy, next) : next.column > row.column;
}

/** A `goto` may lead back to it. The declarations that come before a label share its address. */
function hasLabelAt(copy: FunctionCopy, { address }: LineRow): boolean {
  const last = copy.unit
    .lines()!
    .statementsIn({ start: address, end: address + 1 })
    .reduce((most, it) => (ownerOfRow(copy.outermost, it) === copy ? Math.max(most, it.line) : most), 0);
  return copy.source.die.childrenTagged(TAG.label).some((it) => (it.number(AT.declLine) ?? Infinity) <= last);
}

/** They do not call themselves, and gcc gives them loops of its own, over the members that are arrays. */
function isConstructorOrDestructor({ source: { path, die } }: FunctionCopy): boolean {
  const [owner, name] = path.slice(-2).map(withoutTemplateArguments);
  return name !== undefined && (name === owner || name.startsWith("~")) && die.has(AT.objectPointer);
}

/** No style indents a statement's first word by so many columns more than the next statement's. */
const LEAST_CONDITION_INDENT = "for (".length;

/** A loop may have a row only for its condition, which lies well to the right of the statements in its body. */
function isLoopCondition(first: LineRow, body: readonly LineRow[], header: LineRow): boolean {
  const next = body.find((it) => it.line > first.line);
  return first.line > header.line && next !== undefined && first.column - next.column >= LEAST_CONDITION_INDENT;
}

function readRestart(module: ObjectFile, copy: FunctionCopy): Restart {
  const { entry, outermost, caller } = copy;
  if (!entry || isConstructorOrDestructor(copy)) return "never";
  const graph = flowGraphOf(module, outermost);
  const [header, ...body] = statementsOf(copy, entry);
  const [first] = body;
  if (!graph || !header || !first) return "never";
  // A way round that leaves an inlined copy is a new call, from a loop of its caller.
  const ranges = caller && copy.ranges;
  const isOwn = (address: number): boolean => ranges?.some((it) => covers(it, address)) ?? true;
  const repeated = body.filter((it) => inSourceOrder(it, first) === 0 && graph.loopsAt(it.address, isOwn));
  if (repeated.length === 0) return "never";
  return isLoopCondition(first, body, header) || repeated.every((it) => mayOpenLoop(copy, it) || hasLabelAt(copy, it))
    ? "perhaps"
    : "surely";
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
