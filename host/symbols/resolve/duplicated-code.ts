// Chooses the sites of a line or an inlined call whose code the optimiser has duplicated.

import { fileAddress } from "../../model/address.js";
import { cached, groupBy, RecentCache } from "../../model/memo.js";
import {
  endOf,
  FlowGraph,
  type FunctionCode,
  indexOfInstruction,
  type Instruction,
  instructionAt,
  instructionsIn,
  readJumpTables,
  successorsOf,
  throughRetpolines,
} from "../../x86/index.js";
import { AT, TAG } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { CodeView, LineRow } from "../dwarf/line-table.js";
import { codeOf } from "../module-code.js";
import type { ObjectFile } from "../object-file.js";
import { locationsOf } from "../scope/variable-reader.js";

// An optimiser duplicates code when it unrolls a loop or threads a jump, and each duplicate needs a site. But the
// statements of one macro look just the same in the line table, and one site must do for them all. Only the flow of
// control tells the two apart.

/** Beyond this many instructions, an execution is taken to go anywhere. */
const LONGEST_WALK = 2000;

const branchesByTarget = new RecentCache<FunctionCode, Map<number | undefined, Instruction[]>>(20);
const graphs = new RecentCache<FunctionCopy, FlowGraph | undefined>(20);

export function flowGraphOf(module: ObjectFile, outer: FunctionCopy): FlowGraph | undefined {
  return cached(graphs, outer, () => {
    const { file, code } = module;
    const { entry, ranges } = outer;
    const pads = ranges.flatMap((it) => code().landingPads({ start: fileAddress(it.start), end: fileAddress(it.end) }));
    const read = (start: number, end: number): Uint8Array => codeOf(module).bytes(start, end);
    const instructions = ranges.flatMap((it) => throughRetpolines(read, instructionsIn(file, it)));
    return entry && new FlowGraph(instructions, entry.address, pads.map(Number), readJumpTables(file, instructions));
  });
}

/** The points among `others` that control may come to from `start`, before it comes to a row that `ends` the execution. */
function reachedFrom<T extends CodeView>(
  module: ObjectFile,
  outer: FunctionCopy,
  start: CodeView,
  others: readonly T[],
  ends: (row: LineRow) => boolean,
): readonly T[] {
  const reached: T[] = [];
  const addresses = new Set([start.address]);
  for (const address of addresses) {
    const after = address === start.address ? start.view : -1;
    const rows = outer.unit.lines()?.statementsIn({ start: address, end: address + 1 }) ?? [];
    const last = rows.find((it) => it.view > after && ends(it));
    reached.push(
      ...others.filter((it) => it.address === address && it.view > after && it.view < (last?.view ?? Infinity)),
    );
    const instruction = last ? undefined : instructionAt(module.file, address);
    const isComputed = instruction?.flow === "indirect-jump";
    const next = isComputed
      ? flowGraphOf(module, outer)?.jumpTables.get(address)
      : instruction
        ? successorsOf(instruction)
        : [];
    if (!next || addresses.size > LONGEST_WALK) return others;
    for (const it of next) if (outer.covers(it)) addresses.add(it);
  }
  return reached;
}

/**
 * Chooses among `points`, of which the earlier are preferred, so that no execution passes two of those chosen.
 * With `keepFirst` the first is always chosen; otherwise it gives way to a point that runs before it.
 */
export function onePerExecution<T extends CodeView>(
  module: ObjectFile,
  outer: FunctionCopy,
  points: readonly T[],
  ends: (row: LineRow) => boolean,
  keepFirst = false,
): T[] {
  if (points.length < 2) return [...points];
  const otherThan = (point: T): T[] => points.filter((it) => it !== point);
  const reach = new Map(points.map((it) => [it, reachedFrom(module, outer, it, otherThan(it), ends)]));
  const leadsTo = (from: T, to: T): boolean => reach.get(from)?.includes(to) ?? false;
  const heads = points.filter(
    (it, index) => (keepFirst && index === 0) || !points.some((other) => leadsTo(other, it) && !leadsTo(it, other)),
  );
  const chosen: T[] = [];
  for (const point of new Set([...heads, ...points])) {
    if (!chosen.some((it) => leadsTo(it, point) || leadsTo(point, it))) chosen.push(point);
  }
  return chosen;
}

// LLVM and Go do not mark duplicated code, and they interleave lines, so two stretches of one line may be one execution
// or two. Only where control cannot pass from one to the other are they sure to be two: after a jump was threaded, or
// a loop was given versions or a remainder. The copies within an unrolled loop cannot be told apart.

/** Undefined where a computed jump hides some of the edges. */
function graphFor(module: ObjectFile, outer: FunctionCopy, points: readonly CodeView[]): FlowGraph | undefined {
  const graph = points.length > 1 ? flowGraphOf(module, outer) : undefined;
  return graph?.computedJumps.length === 0 ? graph : undefined;
}

/** Blocks are not laid out in the order in which they run, so a point at a higher address may come first. */
function inFlowOrder(module: ObjectFile, outer: FunctionCopy, points: readonly CodeView[]): CodeView[] {
  const graph = points.length > 1 ? flowGraphOf(module, outer) : undefined;
  const place = ({ address }: CodeView): number => graph?.nodeAt(address) ?? Number.MAX_SAFE_INTEGER;
  return points.toSorted((a, b) => place(a) - place(b));
}

/** A way from one to the other that comes back through their common dominator has gone round a loop that holds both. */
function areApart(graph: FlowGraph, a: number, b: number, mayRepeat: boolean): boolean {
  const fork = graph.commonDominator(a, b);
  const isInOwnLoop = (node: number, other: number): boolean =>
    graph.reaches(node, node, (it) => it !== fork && it !== other);
  if (fork === a || fork === b) return false;
  const [forwards, backwards] = [graph.reaches(a, b, (it) => it !== fork), graph.reaches(b, a, (it) => it !== fork)];
  if (!forwards && !backwards) return true;
  return mayRepeat && forwards !== backwards && isInOwnLoop(a, b) && isInOwnLoop(b, a);
}

/**
 * The first of `points`, and those of the others that no execution shares with it or with each other. `areAlike` says
 * that two are the same piece of source, so that one loop after another may both run it.
 */
export function withAlternatives<T extends CodeView>(
  module: ObjectFile,
  outer: FunctionCopy,
  points: readonly T[],
  areAlike: (a: T, b: T) => boolean = (): boolean => false,
): T[] {
  const graph = graphFor(module, outer, points);
  const [first, ...others] = points.flatMap((point) => {
    const node = graph?.nodeAt(point.address);
    return node === undefined ? [] : [{ point, node }];
  });
  if (!graph || !first || first.point !== points[0]) return points.slice(0, 1);
  const chosen = [first];
  for (const next of others.sort((a, b) => a.node - b.node)) {
    if (chosen.every((it) => areApart(graph, it.node, next.node, areAlike(it.point, next.point)))) chosen.push(next);
  }
  return chosen.map((it) => it.point);
}

// A row of the line table does not say to which function it belongs. With gcc its address cannot tell: a statement
// without code of its own shares the address of whatever comes next, which may be of another inlined function.

const copiesByFile = new RecentCache<FunctionCopy, Map<string | undefined, FunctionCopy[]>>(100);

function firstLine(copy: FunctionCopy): number {
  return copy.source.definedAt.line ?? 0;
}

/** How far a row is from a copy's code, in bytes. Rows that touch it get less than one, the surest least. */
function separation(copy: FunctionCopy, { address, view }: LineRow): number {
  const { entry } = copy;
  if (copy.caller && entry?.address === address) return entry.view <= view ? -1 / (1 + view - entry.view) : 0.75;
  if (copy.covers(address)) return 0;
  return copy.ranges.reduce(
    (least, { start, end }) => Math.min(least, end <= address ? address - end + 0.5 : start - address),
    Infinity,
  );
}

/** The copy, `outer` or one inlined into it, whose source holds the row's line. */
export function ownerOfRow(outer: FunctionCopy, row: LineRow): FunctionCopy {
  const innermost = outer.innermostAt(row.address);
  if (!outer.marksStatements) return innermost;
  const byFile = cached(copiesByFile, outer, () => groupBy(outer.family(), (it) => it.source.definedAt.file?.path));
  const before = (byFile.get(row.file?.path) ?? []).filter((it) => firstLine(it) <= row.line);

  // DWARF gives no last line, so a function is taken to reach to the next. That cannot hold for a lambda.
  const possible = before.filter(
    (it) => !it.caller || !it.source.isNested || (innermost.isWithin(it) && separation(it, row) <= 0),
  );
  const latest = possible.reduce((most, it) => Math.max(most, firstLine(it)), 0);
  let [best, least] = [innermost, Infinity];
  for (const copy of possible.filter((it) => firstLine(it) === latest)) {
    const apart = separation(copy, row);
    if (apart <= least) [best, least] = [copy, apart];
  }
  return best;
}

// DWARF gives an inlined call one entry, even where gcc has duplicated it. The other entries show only in the line
// table, as statements at the place where the inlined function is declared.

const duplicatesByFunction = new RecentCache<FunctionCopy, Map<FunctionCopy, LineRow[]>>(1000);

/** The nearest copy need not be the one entered. It is, if its parameters are bound there or its code is there. */
function isEnteredAt(copy: FunctionCopy, row: LineRow): boolean {
  const { file, line } = copy.source.definedAt;
  if (!copy.caller || row.line !== line || row.file?.path !== file?.path) return false;
  if (row.column !== copy.source.die.number(AT.declColumn)) return false;
  const parameters = copy.die.childrenTagged(TAG.formalParameter);
  return copy.covers(row.address) || parameters.some((it) => locationsOf(it)?.changesAt(row.address));
}

function findDuplicates(outer: FunctionCopy): Map<FunctionCopy, LineRow[]> {
  const family = outer.family();
  const lines = new Set(family.slice(1).map((it) => it.source.definedAt.line));
  /** By address, the lines at which a copy is known to be entered. */
  const taken = new Map<number | undefined, (number | undefined)[]>();
  const take = (address: number | undefined, line: number | undefined): number =>
    cached(taken, address, () => []).push(line);
  for (const { entry, source } of family) take(entry?.address, source.definedAt.line);
  const found: { copy: FunctionCopy; row: LineRow }[] = [];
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

/** The places within an inlined call's ranges that its caller jumps to, as where a loop is entered in the middle. */
function jumpsInto(module: ObjectFile, copy: FunctionCopy): number[] {
  const code = codeOf(module).functionAt(copy.entry!.address);
  if (!code) return [];
  const { ranges } = copy;
  const branches = (): Map<number | undefined, Instruction[]> =>
    cached(branchesByTarget, code, () =>
      groupBy(
        code.instructions.filter((it) => it.target !== undefined),
        (it) => it.target,
      ),
    );
  const isEntered = (address: number): boolean =>
    branches()
      .get(address)
      ?.some((it) => !copy.covers(it.address)) ?? false;
  const entered: number[] = [];
  for (const target of code.targets)
    if (ranges.some(({ start, end }) => start < target && target < end) && isEntered(target)) entered.push(target);
  return entered;
}

/** LLVM starts a range with the padding before a block, which runs before a loop or not at all. */
function pastPadding(module: ObjectFile, copy: FunctionCopy, point: CodeView): CodeView {
  const code = codeOf(module).functionAt(point.address);
  const instruction =
    code?.instructions[indexOfInstruction(code, point.address)] ?? instructionAt(module.file, point.address);
  const isPadding = instruction.role === "filler" && copy.covers(endOf(instruction));
  return isPadding ? pastPadding(module, copy, { address: endOf(instruction), view: 0 }) : point;
}

/** The points at which an inlined call begins. Each execution of the call passes one. */
export function entriesOf(module: ObjectFile, copy: FunctionCopy): CodeView[] {
  const { entry, outermost } = copy;
  if (!entry) return [];
  if (!copy.marksStatements) {
    const starts = copy.ranges.filter((it) => it.end > it.start && it.start !== entry.address);
    const others = [...starts.map((it) => it.start), ...(copy.isGo ? [] : jumpsInto(module, copy))];
    const points = [entry, ...others.map((address) => ({ address, view: 0 }))].map((it) =>
      copy.isGo ? it : pastPadding(module, copy, it),
    );
    const isStated = copy.die.has(AT.entryPc, "own");
    return withAlternatives(module, outermost, isStated ? points : inFlowOrder(module, outermost, points));
  }
  const duplicates = cached(duplicatesByFunction, outermost, () => findDuplicates(outermost)).get(copy) ?? [];
  const leavesCall = (row: LineRow): boolean => !ownerOfRow(outermost, row).isWithin(copy);
  return onePerExecution(module, outermost, [entry, ...duplicates], leavesCall, true);
}
