// Where things are on the timeline's canvas, and what is under a point.

import type {
  Details,
  Mark,
  Slice,
  ThreadPicture,
  ThreadSummary,
  Timeline,
  Wait,
  Window,
} from "../host/ui/view/protocol.js";
import { counted, durationText, secondsText } from "./format.js";

export const GUTTER = 96;
export const AXIS_HEIGHT = 22;
export const LEVEL_HEIGHT = 17;
export const MARKS_HEIGHT = 12;
export const PADDING = 4;
const STRIP_HEIGHT = 18;
const LEAST_HEIGHT = 34;
/** How near a pointer must come to something thin. */
const REACH = 4;

export interface Track {
  readonly thread: ThreadSummary;
  readonly index: number;
  /** From the top of the first track. */
  readonly top: number;
  readonly height: number;
}

/** `first` is the index of its first thread. */
export type Picture = Timeline & { readonly first: number };

/** The height of the strip that has a thread's samples and waits, above all else. */
export const stripHeight = ({ isSampled }: ThreadSummary): number => (isSampled ? STRIP_HEIGHT : 0);

export function layOutTracks(threads: readonly ThreadSummary[]): Track[] {
  let bottom = 0;
  return threads.map((thread, index) => {
    const height = Math.max(
      LEAST_HEIGHT,
      stripHeight(thread) + MARKS_HEIGHT + thread.levels * LEVEL_HEIGHT + 2 * PADDING,
    );
    bottom += height;
    return { thread, index, top: bottom - height, height };
  });
}

export const isGoroutine = ({ frames }: ThreadSummary): boolean => frames === 0;
export const taskNounOf = ({ isAsyncTask }: ThreadSummary): string => (isAsyncTask ? "task" : "goroutine");

/** Two short lines. */
export function namesOf(thread: ThreadSummary): [string, string] {
  const { pid, lane, name } = thread;
  if (isGoroutine(thread)) return [taskNounOf(thread), name ?? ""];
  return [String(lane), name || (pid === lane ? "main" : `of ${pid}`)];
}

export function trackOf(tracks: readonly Track[], snapshot: Details): Track | undefined {
  const withLane = (lane: number): Track | undefined =>
    tracks.find(({ thread }) => thread.pid === snapshot.pid && thread.lane === lane);
  return withLane(snapshot.lane) ?? withLane(snapshot.tid);
}

export interface Hit {
  readonly text: string;
  readonly frame?: number;
  readonly call?: Window;
}

function nearest<T>(items: readonly T[], distanceTo: (item: T) => number): T | undefined {
  return items.filter((item) => distanceTo(item) <= REACH).sort((a, b) => distanceTo(a) - distanceTo(b))[0];
}

function sliceHit([from, to, name, frame, duration, calls]: Slice, names: readonly string[]): Hit {
  const lead = calls > 1 ? `${counted(calls, "call")}, such as\n` : "";
  const took = duration === null ? "one of its ends is not in the trace" : durationText(duration);
  return { text: `${lead}${names[name]}\n${took}`, frame, call: { from, to } };
}

function threadHit(thread: ThreadSummary): Hit {
  const { pid, lane, name, frames } = thread;
  if (isGoroutine(thread)) return { text: `${taskNounOf(thread)} ${name} of process ${pid}` };
  return { text: `${name ? `${name}\n` : ""}thread ${lane} of process ${pid}\n${counted(frames, "snapshot")}` };
}

function waitHit([from, to, place, frame, waited, waits, , isPreempted]: Wait, names: readonly string[]): Hit {
  const what = `${isPreempted ? "preempted" : "blocked"}${waits > 1 ? ` ${counted(waits, "time")},` : ""}`;
  const where = place === null ? "" : `\n${names[place]}`;
  return { text: `${what} for ${durationText(waited)}${where}`, frame, call: { from, to } };
}

function markHit([time, name, frame, count]: Mark, names: readonly string[], noun: string): Hit {
  const lead = count > 1 ? `${counted(count, noun)}, from\n` : "";
  return { text: `${lead}#${frame} ${names[name]}\n${secondsText(time)} s`, frame };
}

/** One moment's view of the tracks. Its picture may be of another window, until the right one has come. */
export class Scene {
  /** The tracks in sight. */
  readonly tracks: readonly Track[];

  constructor(
    allTracks: readonly Track[],
    readonly window: Window,
    readonly size: { readonly width: number; readonly height: number; readonly scrollTop: number },
    readonly picture: Picture | undefined,
  ) {
    const bottom = size.scrollTop + size.height - AXIS_HEIGHT;
    this.tracks = allTracks.filter(({ top, height }) => top + height > size.scrollTop && top < bottom);
  }

  get plotWidth(): number {
    return Math.max(1, this.size.width - GUTTER);
  }

  xOf(time: number): number {
    return GUTTER + ((time - this.window.from) / (this.window.to - this.window.from)) * this.plotWidth;
  }

  timeAt(x: number): number {
    return this.window.from + ((x - GUTTER) / this.plotWidth) * (this.window.to - this.window.from);
  }

  topOf(track: Track): number {
    return AXIS_HEIGHT + track.top - this.size.scrollTop;
  }

  /** A track's marks are above its first level. */
  levelTop(track: Track, level: number): number {
    return this.topOf(track) + PADDING + stripHeight(track.thread) + MARKS_HEIGHT + level * LEVEL_HEIGHT;
  }

  contentsOf(track: Track): ThreadPicture {
    return this.picture?.threads[track.index - this.picture.first] ?? { levels: [], marks: [], samples: [], waits: [] };
  }

  hitAt(x: number, y: number): Hit | undefined {
    const track = y < AXIS_HEIGHT ? undefined : this.tracks.find((track) => y < this.topOf(track) + track.height);
    if (x >= GUTTER) return (track && this.#hitInTrack(track, x, y)) ?? this.#lossAt(x);
    return track && threadHit(track.thread);
  }

  #distance(x: number, from: number, to: number): number {
    return Math.max(0, this.xOf(from) - x, x - this.xOf(to));
  }

  #hitInTrack(track: Track, x: number, y: number): Hit | undefined {
    const { levels, marks, samples, waits } = this.contentsOf(track);
    const names = this.picture?.names ?? [];
    if (track.thread.isSampled && y < this.topOf(track) + PADDING + STRIP_HEIGHT) {
      const toWait = ([start, end]: Wait): number => this.#distance(x, start, end);
      const toSample = ([time]: Mark): number => this.#distance(x, time, time);
      const [wait, sample] = [nearest(waits, toWait), nearest(samples, toSample)];
      if (sample && (!wait || toSample(sample) < toWait(wait))) return markHit(sample, names, "sample");
      return wait && waitHit(wait, names);
    }
    const level = Math.floor((y - this.levelTop(track, 0)) / LEVEL_HEIGHT);
    if (level < 0 || track.thread.levels === 0) {
      const mark = nearest(marks, ([time]) => this.#distance(x, time, time));
      return mark && markHit(mark, names, "snapshot");
    }
    const slice = nearest(levels[level] ?? [], ([start, end]) => this.#distance(x, start, end));
    return slice && sliceHit(slice, names);
  }

  #lossAt(x: number): Hit | undefined {
    const loss = nearest(this.picture?.losses ?? [], ({ from, to }) => this.#distance(x, from, to));
    return (
      loss && {
        text: `${counted(loss.lost, "snapshot")} lost\nbetween ${secondsText(loss.from)} s and ${secondsText(loss.to)} s`,
      }
    );
  }
}
