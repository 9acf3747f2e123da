// `report`, for a heap trace.

import { durationText } from "../../analysis/durations.js";
import { printJson, printLines, say } from "../../command/streams.js";
import { TextTable } from "../../command/table.js";
import { roundSizeAfter, sizeText } from "../../model/sizes.js";
import { count } from "../../model/words.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { errors } from "./errors.js";
import { compareStacks, figuresOf, lineOf, pathsOf, reportStacks, type StackComparison } from "./figures.js";
import type { Path } from "./paths.js";
import { replayHeap } from "./replay.js";
import { type HeapTotals, lifetimeBound, sizeBound } from "./totals.js";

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
  const all = figuresOf(paths);
  const { uncertainBytes = 0, uncertainAllocations = 0 } = all;
  const releases = all.allocations - all.liveAllocations - uncertainAllocations;
  const rows = [
    ["allocated", blocksText(all.bytes, all.allocations)],
    ["released", blocksText(all.bytes - all.liveBytes - uncertainBytes, releases)],
    unmatchedReleases > 0 && [
      "",
      `and ${count(unmatchedReleases, "block")} from before the run, or the allocator's own`,
    ],
    all.failures > 0 && ["failed", count(all.failures, "request")],
    ["peak", `${bytesText(peak.inUse)}, at ${timeText(peak.time)}`],
    ["  held from the system", heldText(peak.inUse, peak.held)],
    ["live at the end", blocksText(all.liveBytes, all.liveAllocations)],
    uncertainAllocations > 0 && ["  uncertain", blocksText(uncertainBytes, uncertainAllocations)],
    ["  held from the system", heldText(all.liveBytes + uncertainBytes, heldAtEnd)],
  ];
  return new TextTable(() => false).lines(rows.filter((row) => row !== false));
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
  const heading = ["UP TO", "BLOCKS", "BYTES"];
  return rows.length === 0 ? [] : new TextTable((column) => column < heading.length).lines([heading, ...rows]);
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
  return new TextTable((column) => column < names.length).lines([[...Object.values(COMPARED), "STACK"], ...rows]);
}

interface Flags {
  readonly json?: boolean;
}

export function heapTotalsOf(file: TraceFile): HeapTotals {
  const { totals } = replayHeap(file);
  if (totals.paths.all.some(({ uncertainAllocations }) => uncertainAllocations > 0)) {
    say("records are missing, so blocks from before the last gap count as uncertain, and not as live");
  }
  return totals;
}

export async function reportHeap(file: TraceFile, { json }: Flags): Promise<void> {
  const totals = heapTotalsOf(file);
  await (json ? printJson(reportStacks(totals)) : printLines(heapLines(totals)));
}

export async function compareHeaps([before, after]: readonly HeapTotals[], { json }: Flags): Promise<void> {
  if (!before || !after) throw errors.comparedWithOther();
  const comparisons = compareStacks(before, after);
  await (json ? printJson(comparisons) : printLines(heapComparisonLines(comparisons)));
}
