// A task is what calls nest in: a goroutine, or else a thread. A task of tokio's is recorded as a goroutine is.
// A goroutine and a thread may have the same id, so readers
// tell tasks apart by their lanes. native/host/calls.h has the same rule for columns.

import { NATIVE } from "../generated/layout.js";
import { isSampled, type ProbeDescription } from "./raw-snapshot.js";

/** A thread's lane is its id. A goroutine's is this plus its `goroutine` metadata field, which is zero for none. */
const GOROUTINE_LANES = 2 ** NATIVE.GOROUTINE_LANE_BITS;
/** That field is the goroutine's id, or where the id cannot be read, this plus its address. */
export const UNNAMED_GOROUTINES = 2 ** NATIVE.UNNAMED_GOROUTINE_BITS;

export const isGoroutineLane = (lane: number): boolean => lane >= GOROUTINE_LANES;

/** In format 3, a hit in Go code does not say which goroutine made it. */
export function lacksGoroutine(probe: ProbeDescription): boolean {
  const { scope, metadata } = probe.collection;
  return scope.language === "go" && metadata?.goroutine === undefined && !isSampled(probe);
}

export function laneOf(goroutine: number, tid: number): number {
  return goroutine > 0 ? GOROUTINE_LANES + goroutine : tid;
}

/** NaN for a goroutine whose id is not known. */
export function taskOfLane(lane: number): number {
  if (!isGoroutineLane(lane)) return lane;
  return lane - GOROUTINE_LANES < UNNAMED_GOROUTINES ? lane - GOROUTINE_LANES : NaN;
}

/** Of a hit of `probe` in that lane. NaN where it is not known. */
export function taskAt(probe: ProbeDescription, lane: number): number {
  return lacksGoroutine(probe) ? NaN : taskOfLane(lane);
}

/** What a trace's tasks that are no threads are called. */
export function taskNoun(probes: readonly ProbeDescription[]): "goroutine" | "task" {
  return probes.some(({ collection }) => collection.scope.language === "go") ? "goroutine" : "task";
}

/** What tells a goroutine from others, for people: its id, or else its address. */
export function goroutineName(lane: number): string {
  return String(taskOfLane(lane) || `at 0x${(lane - GOROUTINE_LANES - UNNAMED_GOROUTINES).toString(16)}`);
}

/** The first fields of a record that `--within` makes where a goroutine or a C++ coroutine is made. Each is a word of the new one. */
export const GOROUTINE_START_FIELDS = ["address", "id", "parent"] as const;
