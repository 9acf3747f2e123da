// The host's part of --max-overhead, under which threads sample their own hits down.

import type { Tracepoints } from "../compile/tracepoints.js";
import { COUNTDOWN, NATIVE, THROTTLE, WRITER } from "../generated/layout.js";
import { advance, type LiveAddress } from "../model/address.js";
import { NS_A_MS } from "../model/time.js";
import { packStruct } from "../system/struct.js";
import type { Throttle, ProbeAtSite } from "../x86/index.js";
import { nanosecondsATick } from "./buffer/clock.js";
import { CELL, COUNTDOWNS_A_WRITER, type SharedBuffer } from "./buffer/shared-buffer.js";

/** What a hit cannot time of itself, in nanoseconds, from `npm run bench`. */
const COST_NS = { jump: 4, trap: 5000, openCall: 30, timing: 30, step: 5000 };
/** The rest is for what the program loses in its caches. */
const SHARE_SPENT = 0.8;
const COUNTDOWN_LIFE_MS = 50;

/** Writers' countdowns lie in tables that have the writers' own stride, so that each is at a fixed distance. */
function countdownOffset({ layout }: SharedBuffer, tracepoint: number): number {
  const table = layout.countdowns + Math.floor(tracepoint / COUNTDOWNS_A_WRITER) * layout.writerCount * WRITER.size;
  return table - layout.writers + (tracepoint % COUNTDOWNS_A_WRITER) * COUNTDOWN.size;
}

/** Undefined for a probe whose every hit is needed. `start` is where the process has the buffer. */
export function throttleOf(
  probe: ProbeAtSite,
  share: number,
  tracepoints: Tracepoints,
  buffer: SharedBuffer,
  start: LiveAddress,
): Throttle | undefined {
  const { tracepoint, hasVaryingPc, isTrap, call, stepping } = probe;
  if (hasVaryingPc || tracepoints.isPartOfWithin(tracepoint)) return undefined;
  const ticks = (nanoseconds: number): bigint => BigInt(Math.ceil(nanoseconds / nanosecondsATick()));
  const countdown = countdownOffset(buffer, tracepoint);
  const bytes = packStruct(THROTTLE, {
    counters: advance(start, buffer.countersOf(tracepoint)),
    overruns: advance(start, buffer.layout.overruns),
    ticks_a_ms: ticks(NS_A_MS),
    passing_ticks: ticks((isTrap ? COST_NS.trap : COST_NS.jump) + (call ? COST_NS.openCall : 0)),
    untimed_ticks: ticks(COST_NS.timing + (stepping?.count ?? 0) * COST_NS.step),
    stretch: Math.ceil(2 ** NATIVE.STRETCH_BITS / (share * SHARE_SPENT)),
    countdown,
    tracepoint,
    tracepoint_count: tracepoints.specs.length,
  });
  return { countdown, bytes };
}

/** Visits each countdown that has hits left, with its offset in the buffer. */
function forRunning(buffer: SharedBuffer, tracepoint: number, visit: (left: number, offset: number) => void): void {
  if (buffer.counter(tracepoint, "unsampled") === 0) return;
  const { writers, writerCount } = buffer.layout;
  const first = writers + countdownOffset(buffer, tracepoint);
  for (let offset = first; offset < first + writerCount * WRITER.size; offset += WRITER.size) {
    const left = buffer.cells[(offset + COUNTDOWN.left) / CELL]!;
    if (left > 0) visit(left, offset);
  }
}

/** Threads count the hits that they will let by in advance, so those still to come are taken off. */
export function unsampledHits(buffer: SharedBuffer, tracepoint: number): number {
  let hits = buffer.counter(tracepoint, "unsampled");
  forRunning(buffer, tracepoint, (left) => (hits -= left));
  return Math.max(0, hits);
}

/** Ends countdowns now and then, so that the slow hits after a burst are not let by. */
export class CountdownExpiry {
  #dueAt = 0;

  constructor(readonly buffer: SharedBuffer) {}

  tend(tracepointCount: number): void {
    if (performance.now() < this.#dueAt) return;
    const { buffer } = this;
    for (let tracepoint = 1; tracepoint <= tracepointCount; tracepoint++)
      forRunning(buffer, tracepoint, (_, offset) => (buffer.cells[(offset + COUNTDOWN.is_stale) / CELL] = 1));
    this.#dueAt = performance.now() + COUNTDOWN_LIFE_MS;
  }
}
