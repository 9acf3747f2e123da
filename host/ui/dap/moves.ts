// What each of an editor's buttons does. None ends the session: at either end of the trace one can still turn back.

import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { placeQuery } from "../replay/places.js";
import { type Direction, FORWARDS } from "../replay/timeline.js";
import type { Wish } from "./breakpoint-requests.js";
import type { Playback } from "./playback.js";

export interface Stop {
  readonly frame: RawSnapshot;
  readonly reason: "entry" | "step" | "breakpoint" | "function breakpoint" | "pause" | "goto";
  /** For the debug console. */
  readonly remark?: string;
  readonly hits?: readonly Wish[];
}

export type Move = (playback: Playback) => Promise<Stop>;

const endWord = (direction: Direction): string => (direction === FORWARDS ? "last" : "first");

function stepTo(frame: RawSnapshot | undefined, playback: Playback, remark: string): Stop {
  return frame ? { frame, reason: "step" } : { frame: playback.frame, reason: "step", remark };
}

export function step(direction: Direction): Move {
  return async (playback) =>
    stepTo(await playback.search(direction), playback, `This is the ${endWord(direction)} snapshot.`);
}

export function stepIn(direction: Direction): Move {
  return async (playback) => {
    const frame = await playback.search(direction, { tid: playback.frame.tid });
    return stepTo(frame, playback, `This is the thread's ${endWord(direction)} snapshot.`);
  };
}

export const stepOut: Move = async (playback) => {
  const { tid, position: own } = playback.frame;
  const frame = await playback.search(FORWARDS, {
    tid,
    ...placeQuery((position) => position.function !== own.function),
  });
  return stepTo(frame, playback, "The thread has no later snapshot in another function.");
};

function stopAtBreakpoint(frame: RawSnapshot, playback: Playback, wishes: readonly Wish[]): Stop {
  const hits = playback.breakpoints.hitsAt(frame, wishes);
  return { frame, hits, reason: hits.every((hit) => "name" in hit) ? "function breakpoint" : "breakpoint" };
}

export function run(direction: Direction, wishes: readonly Wish[]): Move {
  return async (playback) => {
    const found = await playback.search(direction, playback.breakpoints.queryFor(wishes));
    if (found) return stopAtBreakpoint(found, playback, wishes);
    const { timeline } = playback.session;
    const end = await (direction === FORWARDS ? timeline.last() : timeline.first());
    return {
      frame: end ?? playback.frame,
      reason: "step",
      remark: `No breakpoint was met. This is the ${endWord(direction)} snapshot.`,
    };
  };
}

/** To the first breakpoint, or else the first snapshot. */
export function runFromStart(wishes: readonly Wish[]): Move {
  return async (playback) => {
    const { timeline } = playback.session;
    const found = await timeline.find(0, FORWARDS, playback.breakpoints.queryFor(wishes));
    return found
      ? stopAtBreakpoint(found, playback, wishes)
      : { frame: (await timeline.first()) ?? playback.frame, reason: "entry" };
  };
}
