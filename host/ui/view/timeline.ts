import { GRADE } from "../../analysis/call-filter.js";
import type { Columns } from "../../analysis/columns.js";
import { cached } from "../../model/memo.js";
import { hasTracepoints } from "../../tools/profile/samples.js";
import type { Loss } from "../../trace/catalogue.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { walkWindow } from "./indexes.js";
import type { Asks, Mark, Slice, Timeline, Window } from "./protocol.js";
import type { Scan } from "./scan.js";
import { CallSummariser, type Cluster, markRow, scanSampled, summariseSampled, Summary, waitsOf } from "./summary.js";
import type { ViewedTrace } from "./viewed-trace.js";

/** Calls and snapshots that share a cell of this many pixels are drawn as one. */
const CELL_PIXELS = 2;
/** A summary of the whole trace serves where at least this many of its cells fit in one of the picture's. */
const LEAST_FINENESS = 2;

/** Joins losses of the same moment, and losses that share a cell. */
function lossesIn(losses: readonly Loss[], window: Window, cell: number): Timeline["losses"] {
  const joined: { from: number; to: number; lost: number }[] = [];
  for (const { from, to, lost } of losses.filter(({ from, to }) => from <= window.to && to >= window.from)) {
    const last = joined.at(-1);
    if (!last || (to > last.to && to - last.from > cell)) joined.push({ from, to, lost });
    else Object.assign(last, { from: Math.min(from, last.from), to, lost: last.lost + lost });
  }
  return joined;
}

export function* timelineOf(trace: ViewedTrace, asked: Asks<"timeline">): Scan<Timeline> {
  const matching = trace.matching(asked.where);
  const filter = matching.isFiltered ? matching : undefined;
  const threadIndex = yield* trace.threadIndex.result();
  const { tracks, summary: whole } = asked.of === "calls" ? yield* trace.callIndex.result() : threadIndex;
  const shown = tracks.slice(asked.first, asked.first + asked.count);
  const cell = ((asked.to - asked.from) / asked.width) * CELL_PIXELS;
  const window = { from: asked.from, to: asked.to };
  const [summary, samples] = [new Summary(window, cell, shown), new Summary(window, cell, shown)];
  const losses = lossesIn(trace.file.catalogue.losses, asked, cell);

  function picture(): Timeline {
    const indexes = new Map<string, number>();
    const nameOf = (name: string): number => cached(indexes, name, () => indexes.size);
    const sliceOf = ({ start, end, count, example }: Cluster): Slice => {
      const { frame, duration, matches } = example;
      return [
        start,
        end,
        nameOf(example.function.name),
        frame,
        Number.isNaN(duration) ? null : duration,
        count,
        matches,
      ];
    };
    const markOf = ({ start, count, example }: Cluster): Mark => [
      start,
      nameOf(example.function.name),
      example.frame,
      count,
    ];
    const threads = shown.map(({ pid, lane }) => {
      const [{ levels, marks }, sampled] = [summary.threads.get(pid, lane), samples.threads.get(pid, lane)];
      return {
        levels: Array.from(levels, (level = []) => level.map(sliceOf)),
        marks: marks.map(markOf),
        samples: sampled.marks.map(markOf),
        waits: waitsOf(trace, sampled, samples.cell, nameOf),
      };
    });
    return { threads, names: Array.from(indexes.keys(), forTerminal), losses };
  }

  const serves = (fine: Summary): boolean => !filter && fine.isWhole && cell >= LEAST_FINENESS * fine.cell;
  function* coarsen(fine: Summary, coarse: Summary): Scan<void> {
    for (const { pid, lane } of shown) yield void coarse.coarsen(fine.threads.get(pid, lane));
  }

  const addSampled = (columns: Columns): void => void summariseSampled(samples, trace, columns, filter);
  if (serves(threadIndex.samples)) yield* coarsen(threadIndex.samples, samples);
  else yield* scanSampled(trace, window, matching, addSampled, picture);

  if (serves(whole)) {
    yield* coarsen(whole, summary);
  } else if (asked.of === "calls") {
    yield* walkWindow(trace, asked, matching, new CallSummariser(summary, trace.sites, filter), picture);
  } else if (hasTracepoints(trace.file.catalogue)) {
    yield* trace.scan(asked, GRADE.chosen, (columns, row) => markRow(summary, trace.sites, columns, row), picture);
  }
  return picture();
}
