// What the parts of the page share. They change it with `update`, and never call each other to redraw.

import type { Details, Outline, Window } from "../host/ui/view/protocol.js";

export const TABS = ["snapshots", "plot", "latency", "flame", "tracepoints"] as const;
export type Tab = (typeof TABS)[number];

export interface State {
  readonly theme: "light" | "dark";
  readonly tab: Tab;
  /** A filter that the server has accepted. */
  readonly where: string;
  /** Undefined for the whole run. */
  readonly zoom: Window | undefined;
  readonly frame: number | undefined;
  /** Undefined until one is chosen. */
  readonly flame: string | undefined;
  readonly plots: readonly string[];
  /** The details of `frame`, once they have come. */
  readonly details: Details | undefined;
  readonly outline: Outline | undefined;
  readonly wholeRun: Window;
}

/** Browsers refuse to change the address too often. */
const ADDRESS_DELAY_MS = 300;

/** The address keeps the place, so that it survives a reload. */
const saved = new URLSearchParams(location.hash.slice(1));
export const savedFilter = saved.get("where") ?? "";
export const savedTab = TABS.find((tab) => tab === saved.get("tab"));
const savedNumber = (name: string): number => Number(saved.get(name) ?? NaN);
const [from, to] = [savedNumber("from"), savedNumber("to")];

export const state: State = {
  theme: matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light",
  tab: savedTab ?? "snapshots",
  where: "",
  zoom: from < to && Number.isFinite(to - from) ? { from, to } : undefined,
  frame: Number.isSafeInteger(savedNumber("frame")) ? savedNumber("frame") : undefined,
  flame: saved.get("flame") ?? undefined,
  plots: saved.getAll("plot"),
  details: undefined,
  outline: undefined,
  wholeRun: { from: 0, to: 1 },
};

const watchers: { keys: readonly (keyof State)[]; react: () => void }[] = [];
let addressTimer: number | undefined;

function saveInAddress(): void {
  const { tab, where, frame, flame, zoom, plots } = state;
  const entries = [
    ...Object.entries({ tab, where, frame, flame, ...zoom }),
    ...plots.map((plot) => ["plot", plot] as const),
  ];
  const given = entries.filter(([, value]) => value !== undefined && value !== "");
  history.replaceState(null, "", `#${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`);
}

export function update(changes: Partial<State>): void {
  const changed = (Object.keys(changes) as (keyof State)[]).filter((key) => changes[key] !== state[key]);
  Object.assign(state, changes);
  for (const { keys, react } of watchers) if (keys.some((key) => changed.includes(key))) react();
  clearTimeout(addressTimer);
  addressTimer = setTimeout(saveInAddress, ADDRESS_DELAY_MS);
}

export function onChange(keys: readonly (keyof State)[], react: () => void): void {
  watchers.push({ keys, react });
}

/** Calls `react` now, and after each change to one of these. */
export function watch(keys: readonly (keyof State)[], react: () => void): void {
  onChange(keys, react);
  react();
}
