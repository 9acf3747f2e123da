// Counts as they are read, and the arithmetic that makes them fit to show.

import { readSync } from "node:fs";

/** The kernel shares the processor's counters in turns, so an event may be `running` for part of the time `enabled`. */
export interface Count {
  readonly raw: number;
  readonly enabled: number;
  readonly running: number;
  /** Of an estimate: how many samples it is made from. */
  readonly samples?: number | undefined;
  /** Records that the kernel had no room for, and that may belong in it. */
  readonly lost?: number | undefined;
}

/** What has been counted since the start. Times are nanoseconds. */
export interface Reading {
  readonly elapsed: number;
  /** One for each measure; undefined where it is not supported. */
  readonly counts: readonly (Count | undefined)[];
  /** Where only a region counts: how often threads have been through it, and for how long. */
  readonly region?: { readonly passes: number; readonly time: number } | undefined;
}

export const READ_FORMAT = { enabled: 1, running: 2, lost: 16 } as const;
export const WITH_TIMES = READ_FORMAT.enabled | READ_FORMAT.running;

/** For a count that had no counter to wait for. */
export const NEVER_SHARED = { enabled: 0, running: 0 } as const;

/** Sums the events, and every copy of them that a thread has inherited. They were opened `WITH_TIMES`. */
export function readCounters(descriptors: readonly number[]): Count {
  const words = new BigUint64Array(4);
  const sum = { raw: 0, enabled: 0, running: 0, lost: 0 };
  for (const descriptor of descriptors) {
    readSync(descriptor, words.fill(0n));
    const [raw, enabled, running, lost] = words;
    sum.raw += Number(raw);
    sum.enabled += Number(enabled);
    sum.running += Number(running);
    sum.lost += Number(lost);
  }
  return sum;
}

/** As if it had run all the time. Undefined where it never had a turn. */
export function scaled({ raw, enabled, running }: Count): number | undefined {
  if (running >= enabled) return raw;
  return running === 0 ? undefined : Math.round((raw * enabled) / running);
}

function countBetween(before: Count, after: Count): Count {
  return {
    // A call that was under way is taken back if it turns out to have been left unseen.
    raw: Math.max(0, after.raw - before.raw),
    enabled: after.enabled - before.enabled,
    running: after.running - before.running,
    samples: after.samples && Math.max(0, after.samples - before.samples!),
    lost: after.lost && after.lost - before.lost!,
  };
}

export function between(before: Reading, after: Reading): Reading {
  return {
    elapsed: after.elapsed - before.elapsed,
    counts: after.counts.map((count, index) => count && countBetween(before.counts[index]!, count)),
    region: after.region && {
      passes: after.region.passes - before.region!.passes,
      time: Math.max(0, after.region.time - before.region!.time),
    },
  };
}
