// What share of a profile's samples each function, line or path of calls has, as figures and as tables.

import type { StackFrame } from "../../analysis/stack-frames.js";
import { type CallPath, type PathGroup, StackTable, type Totals } from "../../analysis/stack-table.js";
import { tableLines } from "../../command/table.js";
import { groupBy, onceEach } from "../../model/memo.js";
import { count } from "../../model/words.js";
import type { StackSum } from "./samples.js";

/** `samples` and `percent` take in what it called. Percentages weigh each sample by its period. */
export interface FunctionShare {
  readonly function: string;
  readonly samples: number;
  readonly selfSamples: number;
  readonly percent: number;
  readonly selfPercent: number;
  readonly module: string | null;
  /** The function was only ever inlined, so its self samples go to the functions that hold its code. */
  readonly inlined: boolean;
  readonly callers?: readonly CallerShare[];
}

export interface LineShare extends FunctionShare {
  readonly file: string | null;
  readonly line: number | null;
}

export interface CallerShare {
  /** Null where the stack ends. */
  readonly function: string | null;
  readonly samples: number;
  /** The percentage of the callee's samples. */
  readonly percent: number;
}

export type SortKey = "children" | "self";

const functionKey = onceEach((frame: StackFrame) => `${frame.module}\0${frame.function}`);
const inliningKey = onceEach((frame: StackFrame) => `${functionKey(frame)}\0${frame.isInlined}`);
const lineKey = onceEach((frame: StackFrame) =>
  frame.line === undefined ? functionKey(frame) : `${functionKey(frame)}\0${frame.file}\0${frame.line}`,
);

export const totalWeight = (sums: readonly StackSum[]): number => sums.reduce((sum, { weight }) => sum + weight, 0);

export function percentOf(part: number, whole: number): number {
  return whole > 0 ? Math.round((1e4 * part) / whole) / 100 : 0;
}

/** Set on a path where some stack has the path's frame as a function of its own, and not inlined. */
type Mark = "outOfLine";

type KeyOf = (frame: StackFrame) => string;

function tableOf(sums: readonly StackSum[], keyOf: KeyOf): StackTable<Mark> {
  const table = new StackTable<Mark>(keyOf);
  const descend = (parent: CallPath<Mark>, frame: StackFrame): CallPath<Mark> => {
    const path = table.child(parent, frame);
    if (!frame.isInlined) path.data = "outOfLine";
    return path;
  };
  for (const { frames, weight, count } of sums) frames.reduceRight(descend, table.root).add(weight, count);
  return table.sum();
}

function shareOf(totals: Totals, paths: readonly CallPath<Mark>[], { root }: StackTable<Mark>): FunctionShare {
  const { frame } = paths[0]!;
  return {
    function: frame.function,
    samples: totals.totalCount,
    selfSamples: totals.count,
    percent: percentOf(totals.totalWeight, root.totalWeight),
    selfPercent: percentOf(totals.weight, root.totalWeight),
    module: frame.module ?? null,
    inlined: paths.every(({ data }) => data !== "outOfLine"),
  };
}

function sorted<T extends Totals>(rows: T[], key: SortKey): T[] {
  const [first, second] = key === "self" ? (["weight", "totalWeight"] as const) : (["totalWeight", "weight"] as const);
  return rows.sort((a, b) => b[first] - a[first] || b[second] - a[second]);
}

/** Groups that tie stay in the order of the samples, each from its innermost frame. */
function groupsOf(table: StackTable<Mark>, sums: readonly StackSum[], keyOf: KeyOf): PathGroup<Mark>[] {
  const groups = new Map(
    table.groupBy(({ frame }) => keyOf(frame)).map((group) => [keyOf(group.paths[0]!.frame), group]),
  );
  const keys = new Set<string>();
  for (const { frames } of sums) for (const frame of frames) keys.add(keyOf(frame));
  return Array.from(keys, (key) => groups.get(key)!);
}

/** As in perf, a sample's self share goes to the function that holds the code, whatever was inlined there. */
export function functionShares(sums: readonly StackSum[], key: SortKey, withCallers = false): FunctionShare[] {
  const table = tableOf(sums, inliningKey);
  for (const path of table.all.filter(({ frame }) => frame.isInlined).reverse()) {
    path.parent!.add(path.weight, path.count);
    path.weight = path.count = 0;
  }
  const calleeOf = ({ frame }: CallPath<Mark>): string => functionKey(frame);
  const callerOf = ({ parent }: CallPath<Mark>): string => parent!.frame.function;
  const edges = withCallers ? table.groupBy((path) => `${calleeOf(path)}\0${callerOf(path)}`) : [];
  const edgesTo = groupBy(sorted(edges, "children"), ({ paths }) => calleeOf(paths[0]!));
  return sorted(groupsOf(table, sums, functionKey), key).map((callee) => {
    const callers = edgesTo.get(calleeOf(callee.paths[0]!))?.map(({ paths, totalCount, totalWeight }) => ({
      function: callerOf(paths[0]!) || null,
      samples: totalCount,
      percent: percentOf(totalWeight, callee.totalWeight),
    }));
    return { ...shareOf(callee, callee.paths, table), ...(callers && { callers }) };
  });
}

export function lineShares(sums: readonly StackSum[], key: SortKey): LineShare[] {
  const table = tableOf(sums, lineKey);
  return sorted(groupsOf(table, sums, lineKey), key).map((totals) => {
    const { file = null, line = null } = totals.paths[0]!.frame;
    return { ...shareOf(totals, totals.paths, table), file, line };
  });
}

/** From the outermost callers down, each before what it called. */
export function treeShares(sums: readonly StackSum[]): (FunctionShare & { depth: number })[] {
  const table = tableOf(sums, functionKey);
  const paths = table.walk((children) => sorted(children, "children"));
  return Array.from(paths, (path) => ({ ...shareOf(path, [path], table), depth: path.depth - 1 }));
}

export interface ShareChange {
  readonly function: string;
  readonly module: string | null;
  readonly old: FunctionShare | null;
  readonly new: FunctionShare | null;
}

/** The greatest change of a function's own share comes first. Builds may differ in name, so modules only break ties. */
export function compareShares(before: readonly FunctionShare[], after: readonly FunctionShare[]): ShareChange[] {
  const unmatched = groupBy(before, (share) => share.function);
  const changes = after.map((now): ShareChange => {
    const namesakes = unmatched.get(now.function) ?? [];
    const inModule = namesakes.findIndex(({ module }) => module === now.module);
    const [old = null] = namesakes.splice(Math.max(0, inModule), 1);
    return { function: now.function, module: now.module, old, new: now };
  });
  for (const old of [...unmatched.values()].flat())
    changes.push({ function: old.function, module: old.module, old, new: null });
  const size = (change: ShareChange, key: "selfPercent" | "percent"): number =>
    Math.abs((change.new?.[key] ?? 0) - (change.old?.[key] ?? 0));
  return changes.sort(
    (a, b) => size(b, "selfPercent") - size(a, "selfPercent") || size(b, "percent") - size(a, "percent"),
  );
}

/** Deeper levels of a tree give their depth as a number. */
const DEEPEST_INDENT = 40;

export const percentText = (percent: number): string => `${percent.toFixed(2)}%`;
const nameOf = (share: FunctionShare): string => `${share.function}${share.inlined ? " (inlined)" : ""}`;
const figuresOf = (share: FunctionShare): string[] => [
  percentText(share.percent),
  percentText(share.selfPercent),
  String(share.samples),
];
const FIGURES = ["CHILDREN", "SELF", "SAMPLES"];

export function shareLines(shares: readonly FunctionShare[]): string[] {
  const rows = shares.map((share) => [...figuresOf(share), share.module ?? "", nameOf(share)]);
  return tableLines([[...FIGURES, "MODULE", "FUNCTION"], ...rows], FIGURES.length);
}

export function sourceLines(shares: readonly LineShare[]): string[] {
  const placeOf = ({ file, line, module }: LineShare): string => (file === null ? (module ?? "") : `${file}:${line}`);
  const rows = shares.map((share) => [...figuresOf(share), placeOf(share), nameOf(share)]);
  return tableLines([[...FIGURES, "LINE", "FUNCTION"], ...rows], FIGURES.length);
}

export function treeLines(shares: readonly (FunctionShare & { depth: number })[]): string[] {
  const indent = (depth: number): string =>
    "  ".repeat(Math.min(depth, DEEPEST_INDENT)) + (depth > DEEPEST_INDENT ? `[${depth}] ` : "");
  const rows = shares.map((share) => [...figuresOf(share), indent(share.depth) + nameOf(share)]);
  return tableLines([[...FIGURES, "FUNCTION"], ...rows]);
}

export function callerLines(shares: readonly FunctionShare[]): string[] {
  return shares.flatMap((share, index) => {
    const rows = (share.callers ?? []).map((caller) => [
      percentText(caller.percent),
      String(caller.samples),
      caller.function ?? "(the stack ends)",
    ]);
    const heading = `${nameOf(share)}: ${count(share.samples, "sample")}, ${percentText(share.percent)}`;
    return [...(index > 0 ? [""] : []), heading, ...tableLines(rows).map((line) => `  ${line}`)];
  });
}

export function changeLines(changes: readonly ShareChange[]): string[] {
  const figures = (change: ShareChange, key: "selfPercent" | "percent"): string[] => {
    const [before, after] = [change.old?.[key] ?? 0, change.new?.[key] ?? 0];
    return [percentText(before), percentText(after), `${after < before ? "" : "+"}${(after - before).toFixed(2)}`];
  };
  const heading = ["OLD SELF", "NEW", "CHANGE", "OLD CHILDREN", "NEW", "CHANGE"];
  const rows = changes.map((it) => [...figures(it, "selfPercent"), ...figures(it, "percent"), it.function]);
  return tableLines([[...heading, "FUNCTION"], ...rows]);
}
