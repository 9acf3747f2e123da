// `report` for a heap trace, as JSON and as text.

import type { StackFrame } from "../../analysis/stack-frames.js";
import { StackTable } from "../../analysis/stack-table.js";
import { printJson, printLines, say } from "../../command/streams.js";
import { tableLines } from "../../command/table.js";
import { usage } from "../../model/error.js";
import { groupBy } from "../../model/memo.js";
import { durationText } from "../../model/time.js";
import { count, roundSizeAfter, sizeText } from "../../model/words.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { replayHeap } from "./replay.js";
import { type HeapTotals, lifetimeBound, type Path, sizeBound } from "./totals.js";

interface HeapFigures {
  readonly allocations: number;
  readonly bytes: number;
  readonly liveAllocations: number;
  readonly liveBytes: number;
  /** The stack's share of the peak of the whole heap. */
  readonly peakBytes: number;
  readonly failures: number;
  /** In nanoseconds, of the blocks that were released. */
  readonly meanLifetime: number | null;
  /** Only where records were lost, and for Go's blocks. */
  readonly uncertainAllocations?: number;
  readonly uncertainBytes?: number;
}

interface StackReport extends HeapFigures {
  /** The names of functions, innermost first. */
  readonly stack: readonly string[];
  readonly truncated?: true;
  readonly garbageCollected?: true;
  /** The figures again, for each distinct path through those functions' source lines. */
  readonly paths: readonly (HeapFigures & { readonly lines: readonly (string | null)[] })[];
}

export function figuresOf(paths: readonly Path[]): HeapFigures {
  const total = (name: Exclude<keyof Path, "frames" | "isCut" | "isGarbageCollected" | `largest${string}`>): number =>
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
function pathsOf({ paths }: HeapTotals): Path[] {
  return paths.all.filter(({ allocations, failures, peakBytes }) => allocations + failures + peakBytes > 0);
}

function lineOf({ file, line }: StackFrame): string | null {
  return file === undefined || line === undefined ? (file ?? null) : `${file}:${line}`;
}

const isInGo = (path: Path): boolean => path.isGarbageCollected;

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
      ...(paths.some(isInGo) && { garbageCollected: true }),
      paths: paths.map((path) => ({ lines: path.frames.map(lineOf), ...figuresOf([path]) })).sort(byWeight),
    };
  }
}

interface StackComparison {
  readonly stack: readonly string[];
  readonly old: HeapFigures | null;
  readonly new: HeapFigures | null;
}

/** Stacks are matched by their functions, since lines move. The stacks whose live bytes grew most come first. */
function compareStacks(before: HeapTotals, after: HeapTotals): StackComparison[] {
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

const MOST_STACKS = 10;
const MOST_FRAMES = 16;
const BAR_WIDTH = 40;

const bytesText = (bytes: number): string => count(bytes, "byte") + roundSizeAfter(bytes);

const blocksText = (bytes: number, blocks: number): string => `${bytesText(bytes)} in ${count(blocks, "block")}`;

const timeText = (nanoseconds: number): string => durationText(nanoseconds).replace(".000", "").trimEnd();

function heldText(inUse: number, held: number): string {
  const unused = held > 0 ? Math.max(0, 1 - inUse / held) : 0;
  return `${bytesText(held)}: fragmentation ${(100 * unused).toFixed(1)}%`;
}

function summaryLines({ peak, heldAtEnd, unmatchedReleases }: HeapTotals, paths: readonly Path[]): string[] {
  const [all, inGo] = [figuresOf(paths.filter((path) => !isInGo(path))), figuresOf(paths.filter(isInGo))];
  const { uncertainBytes = 0, uncertainAllocations = 0 } = all;
  const releases = all.allocations - all.liveAllocations - uncertainAllocations;
  const unmatched = `and ${count(unmatchedReleases, "block")} from before the run, or the allocator's own`;
  const allocated = ["allocated", blocksText(all.bytes + inGo.bytes, all.allocations + inGo.allocations)];
  const ofGo = ["  in Go's heap", `${blocksText(inGo.bytes, inGo.allocations)}, whose release is not seen`];
  if (inGo.allocations > 0 && all.allocations + all.failures === 0) return tableLines([allocated, ofGo], 0);
  const rows = [
    allocated,
    inGo.allocations > 0 && ofGo,
    ["released", blocksText(all.bytes - all.liveBytes - uncertainBytes, releases)],
    unmatchedReleases > 0 && ["", unmatched],
    all.failures > 0 && ["failed", count(all.failures, "request")],
    ["peak", `${bytesText(peak.inUse)}, at ${timeText(peak.time)}`],
    ["  held from the system", heldText(peak.inUse, peak.held)],
    ["live at the end", blocksText(all.liveBytes, all.liveAllocations)],
    uncertainAllocations > 0 && ["  uncertain", blocksText(uncertainBytes, uncertainAllocations)],
    ["  held from the system", heldText(all.liveBytes + uncertainBytes, heldAtEnd)],
  ];
  const shown = rows.filter((row) => row !== false);
  return tableLines(shown, 0);
}

function frameLines({ frames, isCut }: Path): string[] {
  const shown = frames.slice(0, MOST_FRAMES).map((frame) => {
    const line = lineOf(frame);
    return line === null ? frame.function : `${frame.function} at ${line}`;
  });
  return isCut || frames.length > MOST_FRAMES ? [...shown, "..."] : shown;
}

interface Ranking {
  readonly title: string;
  /** A path for which this is zero is left out. */
  weight(path: Path): number;
  describe(path: Path): string;
}

const RANKINGS: readonly Ranking[] = [
  {
    title: "LIVE AT THE END",
    weight: (path) => path.liveBytes + Math.sign(path.liveAllocations),
    describe: (path) => `${blocksText(path.liveBytes, path.liveAllocations)}, of ${path.allocations} allocated`,
  },
  { title: "AT THE PEAK", weight: (path) => path.peakBytes, describe: (path) => bytesText(path.peakBytes) },
  {
    title: "MOST BYTES IN GO'S HEAP",
    weight: (path) => (isInGo(path) ? path.bytes : 0),
    describe: (path) => blocksText(path.bytes, path.allocations),
  },
  {
    title: "MOST ALLOCATIONS",
    weight: (path) => path.allocations,
    describe: ({ bytes, allocations, lifetime, releases }) =>
      blocksText(bytes, allocations) +
      (releases > 0 ? `, mean lifetime ${timeText(Math.round(lifetime / releases))}` : ""),
  },
  { title: "FAILURES", weight: (path) => path.failures, describe: (path) => count(path.failures, "request") },
];

function rankingLines(ranking: Ranking, paths: readonly Path[]): string[] {
  const ranked = paths.filter((path) => ranking.weight(path) > 0).sort((a, b) => ranking.weight(b) - ranking.weight(a));
  const lines = ranked
    .slice(0, MOST_STACKS)
    .flatMap((path) => [ranking.describe(path), ...frameLines(path).map((line) => `  ${line}`)]);
  if (ranked.length > MOST_STACKS) lines.push(`and ${ranked.length - MOST_STACKS} more, which --json gives`);
  return lines;
}

function histogramLines(counts: Float64Array, bytes: Float64Array, boundText: (index: number) => string): string[] {
  const most = Math.max(...counts);
  const rows = Array.from(counts, (blocks, index) => {
    const bar = "#".repeat(Math.ceil((BAR_WIDTH * blocks) / most) || 0);
    return [boundText(index), String(blocks), sizeText(bytes[index]!), bar];
  }).filter((_, index) => counts[index]! > 0);
  return rows.length === 0 ? [] : tableLines([["UP TO", "BLOCKS", "BYTES", ""], ...rows]);
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : ["", title, ...lines.map((line) => `  ${line}`)];
}

function heapLines(totals: HeapTotals): string[] {
  const { sizeCounts, sizeBytes, lifetimeCounts, lifetimeBytes } = totals;
  const paths = pathsOf(totals);
  const sizes = histogramLines(sizeCounts, sizeBytes, (index) => sizeText(sizeBound(index)));
  const lifetimes = histogramLines(lifetimeCounts, lifetimeBytes, (index) => timeText(lifetimeBound(index)));
  return [
    ...summaryLines(totals, paths),
    ...RANKINGS.flatMap((ranking) => section(ranking.title, rankingLines(ranking, paths))),
    ...section("SIZES", sizes),
    ...section("LIFETIMES", lifetimes),
  ];
}

const COMPARED = { liveBytes: "LIVE BYTES", peakBytes: "AT THE PEAK", allocations: "ALLOCATIONS" } as const;

/** Leaves out the stacks that have not changed. */
function heapComparisonLines(comparisons: readonly StackComparison[]): string[] {
  const names = Object.keys(COMPARED) as (keyof typeof COMPARED)[];
  const rows = comparisons.flatMap(({ stack, old, new: now }) => {
    const changes = names.map((name) => (now?.[name] ?? 0) - (old?.[name] ?? 0));
    const cells = changes.map((change) => `${change > 0 ? "+" : ""}${change}`);
    return changes.some((change) => change !== 0) ? [[...cells, stack.slice(0, MOST_FRAMES).join(" < ")]] : [];
  });
  return tableLines([[...Object.values(COMPARED), "STACK"], ...rows]);
}

export function heapTotalsOf(file: TraceFile): HeapTotals {
  const { totals } = replayHeap(file);
  if (totals.paths.all.some(isInGo))
    say("Go's collector frees blocks unseen, so Go's have no lifetimes, and no part in what is live or in the peak");
  if (totals.paths.all.some((path) => !isInGo(path) && path.uncertainAllocations > 0)) {
    say("records are missing, so blocks from before the last gap count as uncertain, and not as live");
  }
  return totals;
}

export async function reportHeap(file: TraceFile, { json }: { json?: boolean }): Promise<void> {
  const totals = heapTotalsOf(file);
  await (json ? printJson(reportStacks(totals)) : printLines(heapLines(totals)));
}

export async function compareHeaps(
  [before, after]: readonly HeapTotals[],
  { json }: { json?: boolean },
): Promise<void> {
  if (!before || !after) throw usage("only one of the two traces was made by `heap`, so they cannot be compared");
  const comparisons = compareStacks(before, after);
  await (json ? printJson(comparisons) : printLines(heapComparisonLines(comparisons)));
}
