import type { TracedFunction } from "../analysis/call-sites.js";
import type { Loss } from "../trace/catalogue.js";
import { forTerminal } from "../values/terminal.js";
import type { Asks, Mark, Slice, Timeline, Window } from "./protocol.js";
import type { Scan } from "./scan.js";
import { type Run, Sketch, type Track } from "./sketch.js";
import { walkWindow } from "./survey.js";
import type { ViewedTrace } from "./viewed-trace.js";

/** Calls and snapshots that share a cell of this many pixels are drawn as one. */
const CELL_PIXELS = 2;
/** The survey's sketch serves where at least this many of its cells fit in one of the picture's. */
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
  const nameOf = (run: Run): number => {
    if (!indexes.has(run.function)) indexes.set(run.function, indexes.size);
    return indexes.get(run.function)!;
  };
  const sliceOf = (run: Run): Slice => {
    const { start, end, frame, duration, count, matches } = run;
    return [start, end, nameOf(run), frame, Number.isNaN(duration) ? null : duration, count, matches];
  };
  const threads = tracks.map(({ lanes, marks }) => ({
    lanes: Array.from(lanes, (lane = []) => lane.map(sliceOf)),
    marks: marks.map((run): Mark => [run.start, nameOf(run), run.frame, run.count]),
  }));
  return { threads, names: Array.from(indexes.keys(), ({ name }) => forTerminal(name)) };
}

export function* timelineOf(trace: ViewedTrace, asked: Asks<"timeline">): Scan<Timeline> {
  const matching = trace.matching(asked.where);
  const survey = yield* trace.survey.result();
  const cell = ((asked.to - asked.from) / asked.width) * CELL_PIXELS;
  const filter = matching.isFiltered ? matching : undefined;
  const sketch = new Sketch(survey.calls.sites, asked, cell, filter, (track) => wanted.has(track));
  const shown = survey.tracks.slice(asked.first, asked.first + asked.count);
  const wanted: Set<Track> = new Set(shown.map((track) => sketch.trackOf(track)));
  const losses = lossesIn(trace.file.catalogue.losses, asked, cell);
  const picture = (): Timeline => ({ ...described([...wanted]), losses });

  if (!filter && survey.sketch.isKept && cell >= LEAST_FINENESS * survey.sketch.cell) {
    for (const track of shown) yield void sketch.coarsen(track);
  } else yield* walkWindow(trace, asked, matching, sketch, picture);
  return picture();
}
