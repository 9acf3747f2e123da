import type { TracedFunction } from "../analysis/call-sites.js";
import type { Loss } from "../trace/catalogue.js";
import { forTerminal } from "../values/terminal.js";
import type { Asks, Mark, Slice, Timeline, Window } from "./protocol.js";
import type { Scan } from "./scan.js";
import { type Example, type Run, Sketch, type Track } from "./sketch.js";
import { CallSketcher, markRow } from "./sketchers.js";
import { walkWindow } from "./survey.js";
import type { ViewedTrace } from "./viewed-trace.js";

/** Calls and snapshots that share a cell of this many pixels are drawn as one. */
const CELL_PIXELS = 2;
/** A sketch of the whole trace serves where at least this many of its cells fit in one of the picture's. */
const LEAST_FINENESS = 2;

/** Those of the same moment are joined, and so are those that share a cell. */
function lossesIn(losses: readonly Loss[], window: Window, cell: number): Timeline["losses"] {
  const joined: { from: number; to: number; lost: number }[] = [];
  for (const { from, to, lost } of losses.filter(({ from, to }) => from <= window.to && to >= window.from)) {
    const last = joined.at(-1);
    if (!last || (to > last.to && to - last.from > cell)) joined.push({ from, to, lost });
    else Object.assign(last, { from: Math.min(from, last.from), to, lost: last.lost + lost });
  }
  return joined;
}

function described(tracks: readonly Track[]): Omit<Timeline, "losses"> {
  const indexes = new Map<TracedFunction, number>();
  const nameOf = (example: Example): number => {
    if (!indexes.has(example.function)) indexes.set(example.function, indexes.size);
    return indexes.get(example.function)!;
  };
  const sliceOf = ({ start, end, count, example }: Run): Slice => {
    const { frame, duration, matches } = example;
    return [start, end, nameOf(example), frame, Number.isNaN(duration) ? null : duration, count, matches];
  };
  const threads = tracks.map(({ levels, marks }) => ({
    levels: Array.from(levels, (level = []) => level.map(sliceOf)),
    marks: marks.map(({ start, count, example }): Mark => [start, nameOf(example), example.frame, count]),
  }));
  return { threads, names: Array.from(indexes.keys(), ({ name }) => forTerminal(name)) };
}

export function* timelineOf(trace: ViewedTrace, asked: Asks<"timeline">): Scan<Timeline> {
  const matching = trace.matching(asked.where);
  const filter = matching.isFiltered ? matching : undefined;
  const { tracks, sketch: whole } = yield* (asked.of === "calls" ? trace.survey : trace.census).result();
  const shown = tracks.slice(asked.first, asked.first + asked.count);
  const cell = ((asked.to - asked.from) / asked.width) * CELL_PIXELS;
  const sketch = new Sketch({ from: asked.from, to: asked.to }, cell, shown);
  const losses = lossesIn(trace.file.catalogue.losses, asked, cell);
  const picture = (): Timeline => ({
    ...described(shown.map(({ pid, lane }) => sketch.threads.get(pid, lane))),
    losses,
  });

  if (!filter && whole.isWhole && cell >= LEAST_FINENESS * whole.cell) {
    for (const { pid, lane } of shown) yield void sketch.coarsen(whole.threads.get(pid, lane));
  } else if (asked.of === "calls") {
    yield* walkWindow(trace, asked, matching, new CallSketcher(sketch, trace.sites, filter), picture);
  } else {
    yield* trace.scan(asked, (columns, row) => markRow(sketch, trace.sites, columns, row), picture);
  }
  return picture();
}
