// What a profile tells of each thread over time. In these summaries the marks are samples, and the levels are waits.

import { Columns } from "../../analysis/columns.js";
import { flameFramesOf } from "../../tools/profile/samples.js";
import type { Wait, Window } from "./protocol.js";
import type { Progress, Scan } from "./scan.js";
import type { Cluster, Summary, ThreadTrack } from "./summary.js";
import type { Matching, ViewedTrace } from "./viewed-trace.js";

const LEVELS = { blocked: 0, preempted: 1 };
/** A wait of fewer cells has no room for a label, so its stack is not read. */
const LABELLED_CELLS = 16;
const LABELLED_LEVELS = 8;

/** Takes in a chunk's samples and waits. Gives the start of its first wait, or Infinity. */
export function summariseSampled(summary: Summary, trace: ViewedTrace, columns: Columns, filter?: Matching): number {
  const { sampled, sites } = trace;
  let earliest = Infinity;
  for (let row = 0; row < columns.count; row++) {
    const kind = sampled.kindOf(columns, row);
    if (!kind) continue;
    const track = summary.threads.get(columns.pid[row]!, columns.tid[row]!);
    const [end, frame] = [columns.time[row]!, columns.firstFrame + row];
    const matches = filter?.has(frame) ?? true;
    track.frames++;
    if (kind === "sample") {
      if (matches && summary.needsMark(track, end))
        summary.addMark(track, end, sites.functionOfRow(columns, row), frame);
      continue;
    }
    const length = sampled.weightOf(columns, row);
    const start = end - length;
    earliest = Math.min(earliest, start);
    if (!summary.shows(track, start, end)) continue;
    const level = (track.levels[sampled.isPreempted(columns, row) ? LEVELS.preempted : LEVELS.blocked] ??= []);
    const example = { function: sites.sites[columns.probe[row]!]!.function, frame, duration: length, length, matches };
    summary.join(level, { start, end, count: 1, filled: length, example });
  }
  summary.earliest = Math.min(summary.earliest, earliest);
  return earliest;
}

/**
 * Shows `visit` each chunk that may have a sample or a wait in a window, once it has been filtered. A wait is recorded
 * at its end, so for each thread one chunk beyond the window may have one that reaches into it.
 */
export function* scanSampled(
  trace: ViewedTrace,
  window: Window,
  matching: Matching,
  visit: (columns: Columns) => Scan<void> | void,
  soFar?: Progress["soFar"],
): Scan<void> {
  const { waitStarts } = yield* trace.threadIndex.result();
  const { first, end } = trace.chunksIn(window);
  const columns = new Columns(trace.file);
  for (let chunk = first; chunk < waitStarts.length; chunk++) {
    if (chunk >= end && waitStarts[chunk]! > window.to) continue;
    yield { fraction: Math.min(1, (chunk - first) / (end - first + 1)), soFar };
    yield* matching.countIn(chunk);
    yield* visit(columns.load(chunk)) ?? [];
  }
}

/** Innermost first, as in the report. */
function placeOf(trace: ViewedTrace, frame: number): string {
  const frames = flameFramesOf(trace.frame(frame)).slice(0, LABELLED_LEVELS);
  return frames.map((each) => each.function).join(" < ");
}

/** `nameOf` gives the index of a text among the timeline's names. */
export function waitsOf(
  trace: ViewedTrace,
  track: ThreadTrack,
  cell: number,
  nameOf: (text: string) => number,
): Wait[] {
  return Object.values(LEVELS).flatMap((level) =>
    (track.levels[level] ?? []).map(({ start, end, count, filled, example }: Cluster): Wait => {
      const isPreempted = level === LEVELS.preempted;
      const isLabelled = !isPreempted && example.length >= LABELLED_CELLS * cell;
      const place = isLabelled ? nameOf(placeOf(trace, example.frame)) : null;
      return [start, end, place, example.frame, filled, count, example.matches, isPreempted];
    }),
  );
}
