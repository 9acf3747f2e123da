// What the parts of the page share. They change it with `update`, and never call each other to redraw.

import type { Details, FlameLine, Outline, Overview, Window } from "../host/ui/view/protocol.js";

export const TABS = ["snapshots", "plot", "latency", "flame", "tracepoints"] as const;
export type Tab = (typeof TABS)[number];

/** What the page's address keeps. */
export interface Place {
  readonly tab: Tab;
  /** A filter that the server has accepted. */
  readonly where: string;
  /** Undefined for the whole run. */
  readonly zoom: Window | undefined;
  readonly frame: number | undefined;
  /** Of the frame's stack. This and the kinds of flame graph and of latency are undefined until one is chosen. */
  readonly level: number | undefined;
  readonly flame: string | undefined;
  readonly latency: string | undefined;
  /** The names from the flame graph's root to the box that fills its width. */
  readonly focus: readonly string[];
  readonly plots: readonly string[];
  readonly watches: readonly string[];
}

/** The flame graph's box in focus, line by line. */
export interface BoxLines {
  readonly name: string;
  readonly value: number;
  readonly lines: readonly FlameLine[];
  readonly amountText: (value: number) => string;
}

export interface State extends Place {
  readonly theme: "light" | "dark";
  readonly overview: Overview | undefined;
  /** The details of `frame`, once they have come. */
  readonly details: Details | undefined;
  readonly box: BoxLines | undefined;
  readonly outline: Outline | undefined;
  readonly wholeRun: Window;
}

export const FIRST_PLACE: Place = {
  ...{ tab: "snapshots", where: "", zoom: undefined, frame: undefined, level: undefined },
  ...{ flame: undefined, latency: undefined, focus: [], plots: [], watches: [] },
};

export const state: State = {
  ...FIRST_PLACE,
  theme: "light",
  overview: undefined,
  details: undefined,
  box: undefined,
  outline: undefined,
  wholeRun: { from: 0, to: 1 },
};

/** No part of the page that needs it starts before it has come. It changes as the trace grows. */
export const overview = (): Overview => state.overview!;

/** `given` has all that was set together, changed or not. */
type Watcher = (given: Partial<State>) => void;

const watchers: { keys: readonly (keyof State)[]; react: Watcher }[] = [];

export function update(given: Partial<State>): void {
  // A level belongs to its frame.
  const changes = "frame" in given ? { level: undefined, ...given } : given;
  const changed = (Object.keys(changes) as (keyof State)[]).filter((key) => changes[key] !== state[key]);
  Object.assign(state, changes);
  for (const { keys, react } of watchers) if (keys.some((key) => changed.includes(key))) react(given);
}

export function onChange(keys: readonly (keyof State)[], react: Watcher): void {
  watchers.push({ keys, react });
}

/** Calls `react` now, and after each change to one of these. */
export function watch(keys: readonly (keyof State)[], react: Watcher): void {
  onChange(keys, react);
  react(state);
}
