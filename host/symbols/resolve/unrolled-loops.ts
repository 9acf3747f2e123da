// LLVM does not mark the copies that it makes of a loop's body. But each copy has the same operations, at the same lines
// and columns, so the copies can often be counted, and where they cannot, they can at least be noticed.

import { cached, groupBy, RecentCache } from "../../model/memo.js";
import { type FlowGraph, type Operation, operationsIn } from "../../x86/index.js";
import { AT, OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy, SourceLine } from "../dwarf/functions.js";
import type { LineRow } from "../dwarf/line-table.js";
import type { Unit } from "../dwarf/unit.js";
import type { ObjectFile } from "../object-file.js";
import { isOptimized } from "../scope/result.js";
import { locationsOf } from "../scope/variable-reader.js";
import { flowGraphOf } from "./duplicated-code.js";

/** An instruction, and the source that it comes from. */
export interface Step {
  /** Its place among the function's steps. */
  readonly index: number;
  readonly operation: Operation;
  readonly row: LineRow | undefined;
  /** The innermost. */
  readonly copy: FunctionCopy;
}

const NEARLY_ALL = 0.8;
const MOST_LOADS_OF_A_VALUE = 2;

const steps = new RecentCache<FunctionCopy, Step[]>(20);

export function stepsOf(module: ObjectFile, outer: FunctionCopy): readonly Step[] {
  return cached(steps, outer, () => {
    const operations = outer.ranges.flatMap((it) => operationsIn(module.file, it));
    let copy = outer;
    return operations.map((operation, index) => {
      while (copy.caller && !copy.covers(operation.address)) copy = copy.caller;
      copy = copy.innermostAt(operation.address);
      return { index, operation, row: outer.unit.lines()?.rowAt(operation.address), copy };
    });
  });
}

const stepsByCopy = new RecentCache<FunctionCopy, Map<FunctionCopy, Step[]>>(20);

/** With the steps of what is inlined into the copy. */
export function stepsIn(module: ObjectFile, copy: FunctionCopy): Step[] {
  const { outermost } = copy;
  const byCopy = cached(stepsByCopy, outermost, () => groupBy(stepsOf(module, outermost), (it) => it.copy));
  return copy.family().flatMap((it) => byCopy.get(it) ?? []);
}

const stepsByLine = new RecentCache<FunctionCopy, Map<string, Step[]>>(100);
const lineKey = (at: SourceLine | undefined): string => `${at?.file?.path}:${at?.line}`;

/** With the steps of the calls that are inlined at the line. */
export function stepsOfLine(module: ObjectFile, copy: FunctionCopy, line: SourceLine): readonly Step[] {
  const callIn = (inner: FunctionCopy): SourceLine => (inner.caller === copy ? inner.calledAt : callIn(inner.caller!));
  const byLine = cached(stepsByLine, copy, () =>
    groupBy(stepsIn(module, copy), (it) => lineKey(it.copy === copy ? it.row : callIn(it.copy))),
  );
  return byLine.get(lineKey(line)) ?? [];
}

const withoutParameters = new WeakMap<Unit, boolean>();

/** Only parameters show that a unit was optimised, so one that describes none, as under -g1, may have been. */
export function mayBeOptimized(module: ObjectFile, unit: Unit): boolean {
  if (unit.isOptimizedByGcc() || isOptimized(module, unit)) return true;
  const hasParameters = ({ die }: FunctionCopy): boolean => die.childrenTagged(TAG.formalParameter).length > 0;
  return (
    !unit.isByGcc() && cached(withoutParameters, unit, () => !module.debugInfo()?.functionsOf(unit).some(hasParameters))
  );
}

/** Whether it may hold copies that are not marked. gcc marks them, and Go makes none. */
export function mayBeUnrolled(module: ObjectFile, outer: FunctionCopy): boolean {
  return !outer.isGo && !outer.marksStatements && mayBeOptimized(module, outer.unit);
}

/** One line of a function, or one call that is inlined there. */
interface Source {
  readonly around: FunctionCopy;
  readonly line: number | undefined;
  readonly steps: readonly Step[];
}

const placeOf = ({ copy, row }: Step): string => `${copy.offset} ${row?.line}:${row?.column}`;
const addressOf = (step: Step): number => step.operation.address;

function greatestCommonDivisor(a: number, b: number): number {
  return b === 0 ? a : greatestCommonDivisor(b, a % b);
}

/** Whether control passes from one of the steps to the next without a hit. */
function recurs(graph: FlowGraph, group: readonly Step[], sites: readonly number[]): boolean {
  const nodes = group.map((it) => graph.nodeAt(addressOf(it))!);
  const hits = new Set(sites.map((it) => graph.nodeAt(it)));
  return nodes.some(
    (node, index) => index > 0 && !hits.has(node) && graph.reaches(nodes[index - 1]!, node, (it) => !hits.has(it)),
  );
}

function variablesIn(scope: Die): Die[] {
  return [...scope.childrenTagged(TAG.variable), ...scope.childrenTagged(TAG.lexicalBlock).flatMap(variablesIn)];
}

/** Whether a variable from outside the steps is another constant at each of `firsts`, as a loop's counter is. */
function hasCounter({ around, line }: Source, firsts: readonly Step[]): boolean {
  const outside = variablesIn(around.die).filter((it) => it.number(AT.declLine) !== line);
  return outside.some((variable) => {
    const constants = firsts.flatMap((it) => {
      const [value, , further] = locationsOf(variable)?.at({ address: addressOf(it), view: 0 })?.operations ?? [];
      return value?.code === OP.constu && !further ? value.value : [];
    });
    return new Set(constants).size === firsts.length;
  });
}

/**
 * A macro or a wide type may repeat operations too. But only unrolling puts the same ones both in a loop and in its
 * remainder, or puts a call or a store of other source between each copy and the next.
 */
function areSurelyTurns(
  graph: FlowGraph,
  all: readonly Step[],
  own: ReadonlySet<Step>,
  firsts: readonly Step[],
): boolean {
  const loop = firsts.map((it) => graph.innermostLoopAt(addressOf(it))).find((it) => it !== undefined);
  if (loop && firsts.some((it) => !loop.has(addressOf(it)))) return true;
  const isOthers = (step: Step): boolean => step.operation.hasEffect && !own.has(step) && Boolean(step.row?.line);
  return firsts.every((it, index) => index === 0 || all.slice(firsts[index - 1]!.index, it.index).some(isOthers));
}

/** Goes back over the moves that prepare an operation. */
function startOf(graph: FlowGraph, all: readonly Step[], own: ReadonlySet<Step>, step: Step): number {
  const previous = all[step.index - 1];
  const prepares = previous && own.has(previous) && previous.operation.name === undefined;
  const isOnlyWay = prepares && graph.leadsOnlyTo(addressOf(previous), addressOf(step));
  return isOnlyWay ? startOf(graph, all, own, previous) : addressOf(step);
}

/**
 * Where each copy of a piece of source begins. Undefined where its `sites` so far are enough, and `unclear` where they
 * seem not to be, and the copies cannot be counted.
 */
export function unrolledCopies(
  module: ObjectFile,
  source: Source,
  sites: readonly number[],
): number[] | "unclear" | undefined {
  const [outer, own] = [source.around.outermost, source.steps];
  const keyOf = (step: Step): string => `${placeOf(step)} ${step.operation.name}`;
  const named = own.filter((it) => it.operation.name !== undefined && it.row?.line);
  // The arithmetic of a sum may all be given to another line, which leaves this one its loads.
  const loads =
    named.length === 0
      ? groupBy(
          own.filter((it) => it.operation.isLoad),
          placeOf,
        )
      : undefined;
  if ([...(loads?.values() ?? [])].some((it) => it.length > MOST_LOADS_OF_A_VALUE)) return "unclear";
  const graph = new Set(named.map(keyOf)).size < named.length ? flowGraphOf(module, outer) : undefined;
  if (!graph) return undefined;
  const nodeOf = (step: Step): number => graph.nodeAt(addressOf(step)) ?? -1;
  const work = named.filter((it) => nodeOf(it) >= 0).sort((a, b) => nodeOf(a) - nodeOf(b));
  const isOneLine = work.every((it) => it.copy === source.around);
  // Arithmetic is merged across copies, additions most of all, and calls are not.
  const calls = work.filter((it) => it.operation.callee !== undefined);
  const sturdy = [calls, work.filter((it) => it.operation.name !== "add")].find((it) => it.length > 0);
  const counted = (isOneLine ? sturdy : undefined) ?? work;
  const groups = [...groupBy(counted, keyOf).values()];
  const everyRepeat = [...groupBy(work, keyOf).values()].filter((it) => it.length > 1 && recurs(graph, it, sites));
  const repeated = groups.filter((group) => everyRepeat.some((it) => it[0] === group[0]));
  const [first] = groups;
  if (!first) return undefined;
  if (repeated.length === 0)
    return calls.length === 0 && everyRepeat.flat().length >= NEARLY_ALL * work.length ? "unclear" : undefined;

  const copies = groups.map((it) => it.length).reduce(greatestCommonDivisor);
  const [all, owned] = [stepsOf(module, outer), new Set(own)];
  const isCounted = first.length === copies && repeated.includes(first) && graph.computedJumps.length === 0;
  if (isCounted && (areSurelyTurns(graph, all, owned, first) || hasCounter(source, first)))
    return first.map((it) => startOf(graph, all, owned, it));

  // All of a macro has one column, and a loop within the steps does not repeat their first operation.
  if (new Set(counted.map(placeOf)).size === 1)
    return repeated.flat().length >= NEARLY_ALL * counted.length ? "unclear" : undefined;
  const isMostlyRepeated = 2 * repeated.flat().length > counted.length;
  const repeatsFirstCall = repeated.some((it) => it[0] === calls[0]);
  const seemsCopied = repeatsFirstCall || (isMostlyRepeated && (isOneLine || repeated.includes(first)));
  return seemsCopied ? "unclear" : undefined;
}

/** Whether one of the steps' calls or stores can be reached without a hit, in a copy that has no site. */
export function isBypassed(
  module: ObjectFile,
  outer: FunctionCopy,
  own: readonly Step[],
  sites: readonly number[],
): boolean {
  const effects = own.filter((it) => it.operation.hasEffect && it.row?.line && !sites.includes(addressOf(it)));
  const graph = effects.length > 0 ? flowGraphOf(module, outer) : undefined;
  if (!graph || graph.computedJumps.length > 0) return false;
  const reached = graph.reachedFrom(outer.entry!.address, (it) => !sites.includes(it));
  return effects.some((it) => reached.has(addressOf(it)));
}

/** Whether an inlined call's first call or store is in a loop of its caller, out of which its sites have been moved. */
export function isHoisted(module: ObjectFile, copy: FunctionCopy, sites: readonly number[]): boolean {
  const effects = stepsIn(module, copy).filter((it) => it.operation.hasEffect);
  const graph = effects.length > 0 ? flowGraphOf(module, copy.outermost) : undefined;
  const nodeOf = (step: Step): number => graph?.nodeAt(addressOf(step)) ?? Number.MAX_SAFE_INTEGER;
  const [first] = effects.sort((a, b) => nodeOf(a) - nodeOf(b));
  const loop = first && graph?.innermostLoopAt(addressOf(first));
  if (!loop || sites.some((it) => loop.has(it))) return false;
  const isCallers = (step: Step): boolean =>
    !step.copy.isWithin(copy) && Boolean(step.row?.line && step.operation.name);
  return stepsOf(module, copy.outermost).some((it) => loop.has(addressOf(it)) && isCallers(it));
}
