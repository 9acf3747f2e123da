// gcc turns tail recursion into a loop, and may go on describing a parameter by the value that it had on entry. Only
// the line table tells such a loop from one in the source, where that value is right: it holds the function's very
// first statement, while a loop in the source mostly comes after that. A function that opens with its loop
// may look the same, and then loses the value too.

import { OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { Point, Row } from "../dwarf/line-table.js";
import { cached } from "../memo.js";
import type { Module } from "../module.js";
import { guessedGraph } from "../resolve/flow-graph.js";
import { locationsOf } from "./variable-reader.js";

const verdicts = new WeakMap<FunctionCopy, boolean>();

function inSourceOrder(a: Row, b: Row): number {
  return a.line - b.line || a.column - b.column;
}

/** Every copy of the statement that comes first after the function's opening. */
function firstStatements(copy: FunctionCopy, entry: Point): Row[] {
  const lines = copy.unit.lines();
  const atEntry = lines?.statementsIn({ start: entry.address, end: entry.address + 1 });
  const opening = atEntry?.find((it) => it.view >= entry.view);
  if (!lines || !opening) return [];
  const body = copy.ranges
    .flatMap((it) => lines.statementsIn(it))
    .filter((it) => it.file?.path === opening.file?.path && inSourceOrder(it, opening) > 0)
    .sort(inSourceOrder);
  const [first] = body;
  return first ? body.filter((it) => inSourceOrder(it, first) === 0) : [];
}

function startsOver(module: Module, copy: FunctionCopy): boolean {
  const { entry, outermost } = copy;
  const graph = guessedGraph(module, outermost);
  if (!entry || !graph) return false;
  // A way round through the entry of an inlined copy is a new call, from a loop of its caller.
  const newCall = copy.caller && graph.nodeAt(entry.address);
  return firstStatements(copy, entry).some(({ address }) => {
    const node = graph.nodeAt(address);
    return node !== undefined && node !== newCall && graph.reaches(node, node, newCall === undefined ? [] : [newCall]);
  });
}

/** There the registers stand for the entry values, which they hold on the first turn only. */
function isLoopingEntry(module: Module, { outermost }: FunctionCopy, { address }: Point): boolean {
  if (address !== outermost.entry?.address) return false;
  const graph = guessedGraph(module, outermost);
  const node = graph?.nodeAt(address);
  return graph !== undefined && node !== undefined && graph.reaches(node, node, []);
}

/** Whether a variable of `copy` is described by an entry value that would be false on a later turn of a loop. */
export function isOfFirstTurn(module: Module, copy: FunctionCopy, variable: Die, point: Point): boolean {
  const operations = locationsOf(variable)?.at(point)?.operations ?? [];
  if (!operations.some((it) => it.code === OP.entryValue)) return false;
  if (isLoopingEntry(module, copy, point)) return true;
  const mayBeReplaced = variable.tag === TAG.formalParameter && copy.unit.isByGcc();
  return mayBeReplaced && cached(verdicts, copy, () => startsOver(module, copy));
}
