// What `report --json` says of a heap trace.

import type { StackFrame } from "../../analysis/stack-frames.js";
import { StackTable } from "../../analysis/stack-table.js";
import { groupBy } from "../../model/memo.js";
import type { Path } from "./paths.js";
import type { HeapTotals } from "./totals.js";

export interface HeapFigures {
  readonly allocations: number;
  readonly bytes: number;
  readonly liveAllocations: number;
  readonly liveBytes: number;
  /** The stack's share of the peak of the whole heap. */
  readonly peakBytes: number;
  readonly failures: number;
  /** In nanoseconds, of the blocks that were released. */
  readonly meanLifetime: number | null;
  /** Only where records were lost. */
  readonly uncertainAllocations?: number;
  readonly uncertainBytes?: number;
}

export interface StackReport extends HeapFigures {
  /** The names of functions, innermost first. */
  readonly stack: readonly string[];
  readonly truncated?: true;
  /** The figures again, for each distinct path through those functions' source lines. */
  readonly paths: readonly (HeapFigures & { readonly lines: readonly (string | null)[] })[];
}

export function figuresOf(paths: readonly Path[]): HeapFigures {
  const total = (name: Exclude<keyof Path, "frames" | "isCut">): number =>
    paths.reduce((sum, path) => sum + path[name], 0);
  const uncertainAllocations = total("uncertainAllocations");
  return {
    allocations: total("allocations"),
    bytes: total("bytes"),
    liveAllocations: total("liveAllocations"),
    liveBytes: total("liveBytes"),
    peakBytes: total("peakBytes"),
    failures: total("failures"),
    meanLifetime: total("releases") > 0 ? Math.round(total("lifetime") / total("releases")) : null,
    ...(uncertainAllocations > 0 && { uncertainAllocations, uncertainBytes: total("uncertainBytes") }),
  };
}

/** Leaves out the paths of inner calls, which were retracted. */
export function pathsOf({ paths }: HeapTotals): Path[] {
  return paths.all.filter(({ allocations, failures, peakBytes }) => allocations + failures + peakBytes > 0);
}

export function lineOf({ file, line }: StackFrame): string | null {
  return file === undefined || line === undefined ? (file ?? null) : `${file}:${line}`;
}

const namesOf = ({ frames }: Path): string[] => frames.map((frame) => frame.function);

const byWeight = (a: HeapFigures, b: HeapFigures): number => b.liveBytes - a.liveBytes || b.bytes - a.bytes;

/** Two traces that share a `table` have the same keys for the same stacks. */
function pathsByNames(totals: HeapTotals, table = new StackTable()): Map<unknown, Path[]> {
  return groupBy(pathsOf(totals), ({ frames }) => table.pathOf(frames));
}

/** The stacks that leak most come first. */
export function* reportStacks(totals: HeapTotals): Generator<StackReport> {
  const stacks = Array.from(pathsByNames(totals).values(), (paths) => ({ paths, figures: figuresOf(paths) }));
  for (const { paths, figures } of stacks.sort((a, b) => byWeight(a.figures, b.figures))) {
    yield {
      stack: namesOf(paths[0]!),
      ...figures,
      ...(paths.some(({ isCut }) => isCut) && { truncated: true }),
      paths: paths.map((path) => ({ lines: path.frames.map(lineOf), ...figuresOf([path]) })).sort(byWeight),
    };
  }
}

export interface StackComparison {
  readonly stack: readonly string[];
  readonly old: HeapFigures | null;
  readonly new: HeapFigures | null;
}

/** Stacks are matched by their functions, since lines move. The stacks whose live bytes grew most come first. */
export function compareStacks(before: HeapTotals, after: HeapTotals): StackComparison[] {
  const table = new StackTable();
  const [old, now] = [before, after].map((totals) => pathsByNames(totals, table));
  const comparisons = Array.from(new Map([...old!, ...now!]), ([key, [path]]) => {
    const [from, to] = [old!.get(key), now!.get(key)];
    return { stack: namesOf(path!), old: from ? figuresOf(from) : null, new: to ? figuresOf(to) : null };
  });
  const growth = (it: StackComparison, name: "liveBytes" | "bytes"): number =>
    (it.new?.[name] ?? 0) - (it.old?.[name] ?? 0);
  return comparisons.sort(
    (a, b) => growth(b, "liveBytes") - growth(a, "liveBytes") || growth(b, "bytes") - growth(a, "bytes"),
  );
}
