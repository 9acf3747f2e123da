// The stretch of time that the timeline, the plot, the histograms and the flame graph all show.

import type { Window } from "../host/ui/view/protocol.js";
import { clamp } from "./format.js";
import { state, update } from "./state.js";

const SHORTEST_NS = 20;
const MARGIN = 0.01;
const CALL_MARGIN = 0.1;
/** How much of the window is left after zooming to a snapshot that is no call. */
const POINT_ZOOM = 0.1;
const ZOOM_A_WHEEL_PIXEL = 1.003;

export const ZOOM_KEYS = ["zoom", "wholeRun"] as const;

export const shownWindow = (): Window => state.zoom ?? state.wholeRun;

export function withMargin({ from, to }: Window, fraction = MARGIN): Window {
  const margin = Math.max((to - from) * fraction, SHORTEST_NS / 2);
  return { from: from - margin, to: to + margin };
}

export function zoomTo({ from, to }: Window): void {
  const whole = state.wholeRun;
  const length = Math.max(to - from, SHORTEST_NS);
  const start = clamp((from + to - length) / 2, whole.from, whole.to - length);
  // Rounding must not make a move of the whole run into a zoom.
  update({ zoom: length + 1 < whole.to - whole.from ? { from: start, to: start + length } : undefined });
}

/** The time `about` keeps its place. By default that is the chosen snapshot, if it is in sight. */
export function zoomBy(factor: number, about = state.details?.time): void {
  const { from, to } = shownWindow();
  const fixed = about !== undefined && about >= from && about <= to ? about : (from + to) / 2;
  const allowed = Math.max(factor, SHORTEST_NS / (to - from));
  zoomTo({ from: fixed - (fixed - from) * allowed, to: fixed + (to - fixed) * allowed });
}

export function panBy(fraction: number): void {
  const { from, to } = shownWindow();
  const shift = (to - from) * fraction;
  zoomTo({ from: from + shift, to: to + shift });
}

/** `width` is the window's in pixels, and `time` is what the pointer is over. */
export function followWheel(event: WheelEvent, width: number, time: number): void {
  event.preventDefault();
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) panBy(event.deltaX / width);
  else zoomBy(ZOOM_A_WHEEL_PIXEL ** event.deltaY, time);
}

/** Moves to the end of a stretch, unless some of it is in sight already. */
export function bringIntoSight(stretch: Window): void {
  const { from, to } = shownWindow();
  if (stretch.to < from || stretch.from > to) panBy((stretch.to - (from + to) / 2) / (to - from));
}

export function zoomToCall(call: Window): void {
  zoomTo(withMargin(call, CALL_MARGIN));
}

export function zoomToChosen(): void {
  if (!state.details) return;
  const { time, call } = state.details;
  if (call) return zoomToCall(call);
  bringIntoSight({ from: time, to: time });
  zoomBy(POINT_ZOOM, time);
}
