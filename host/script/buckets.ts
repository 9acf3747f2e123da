// How the three kinds of histogram divide the numbers. Buckets are numbered from 0, lowest first.

import { firstIndexWhere } from "../model/search.js";
import { errors } from "./errors.js";
import type { Position } from "./syntax.js";

export interface Buckets {
  /** The value that each is shown by. A power of two stands for the numbers from it away from zero. */
  readonly values: readonly bigint[];
  /** The first bucket takes all that is below the second, and the last all that is left. */
  readonly isOpenEnded: boolean;
  /** Those that are shown while all are empty. */
  readonly whenEmpty: readonly [first: number, last: number];
  indexOf(value: bigint): number;
}

const MAX_BUCKETS = 65535;
const POWERS = Array.from({ length: 63 }, (_, power) => 1n << BigInt(power));
const ZERO_BUCKET = POWERS.length;
const HALF_BITS = 32;
const LOW_HALF = 0xffff_ffffn;

function bitLength(value: bigint): number {
  if (value <= LOW_HALF) return HALF_BITS - Math.clz32(Number(value));
  return Math.min(POWERS.length, HALF_BITS + bitLength(value >> BigInt(HALF_BITS)));
}

export const POWERS_OF_TWO: Buckets = {
  values: [...POWERS.map((it) => -it).reverse(), 0n, ...POWERS],
  isOpenEnded: false,
  whenEmpty: [ZERO_BUCKET - 1, ZERO_BUCKET + 1],
  indexOf: (value) => (value < 0n ? ZERO_BUCKET - bitLength(-value) : ZERO_BUCKET + bitLength(value)),
};

function openEnded(bounds: readonly bigint[], lastWhenEmpty: number): Buckets {
  return {
    values: [bounds[0]! - 1n, ...bounds],
    isOpenEnded: true,
    whenEmpty: [0, lastWhenEmpty],
    indexOf: (value) => firstIndexWhere(bounds, (bound) => bound > value),
  };
}

export function linearBuckets([low, high, step = 1n]: readonly bigint[], at: Position): Buckets {
  if (step <= 0n) throw errors.badBuckets(at, "the step must be more than zero");
  const levels = Number((high! - low!) / step);
  if (levels < 1) throw errors.badBuckets(at, "the upper bound must be a step or more above the lower one");
  if (levels > MAX_BUCKETS) throw errors.badBuckets(at, `there are more than ${MAX_BUCKETS}`);
  return openEnded(
    Array.from({ length: levels + 1 }, (_, level) => low! + BigInt(level) * step),
    2,
  );
}

/** From `factor` to the power `low`, through the power `high`, with `steps` for each. */
export function logLinearBuckets(parameters: readonly bigint[], at: Position): Buckets {
  const [factor, low, high, steps] = parameters as [bigint, bigint, bigint, bigint];
  if (factor < 2n || steps < factor || steps % factor !== 0n) {
    throw errors.badBuckets(at, "the factor must be 2 or more, and divide the number of steps");
  }
  if (low < 0n || low >= high) throw errors.badBuckets(at, "the magnitudes must rise from zero or more");
  if (high > POWERS.length || factor ** (high + 1n) > 2n * POWERS.at(-1)! || steps * (high - low) > MAX_BUCKETS) {
    throw errors.badBuckets(at, `they pass 64 bits, or there are more than ${MAX_BUCKETS}`);
  }
  const bounds: bigint[] = [];
  for (let order = low; order <= high; order++) {
    const end = factor ** (order + 1n);
    for (let bound = end / factor; bound < end; bound += end > steps ? end / steps : 1n) bounds.push(bound);
  }
  return openEnded([...bounds, factor ** (high + 1n)], 1);
}
