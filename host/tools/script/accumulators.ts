// The aggregating functions. Sums are exact, however large they grow.

import { firstIndexWhere } from "../../model/search.js";
import { errors } from "./errors.js";
import type { Position } from "./syntax.js";

// How the three kinds of histogram divide the numbers. Buckets are numbered from 0, lowest first.

export interface Buckets {
  /** The label of each bucket. A power of two stands for the numbers from it away from zero. */
  readonly values: readonly bigint[];
  /** The first bucket takes all that is below the second, and the last all that is left. */
  readonly isOpenEnded: boolean;
  /** The buckets that are shown while all are empty. */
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

const POWERS_OF_TWO: Buckets = {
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

function linearBuckets([low, high, step = 1n]: readonly bigint[], at: Position): Buckets {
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
function logLinearBuckets(parameters: readonly bigint[], at: Position): Buckets {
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

/** The value of one row. */
export interface Accumulator {
  add(value: bigint, weight: bigint): void;
  /** Divided by `normal`. For a histogram, the total by which it is sorted. */
  result(normal: bigint): bigint;
}

class Sum implements Accumulator {
  #sum = 0n;

  add(value: bigint): void {
    this.#sum += value;
  }

  result(normal: bigint): bigint {
    return this.#sum / normal;
  }
}

class Extreme implements Accumulator {
  #best: bigint | undefined;

  constructor(private readonly isLargest: boolean) {}

  add(value: bigint): void {
    if (this.#best === undefined || value > this.#best === this.isLargest) this.#best = value;
  }

  result(normal: bigint): bigint {
    return (this.#best ?? 0n) / normal;
  }
}

class Average implements Accumulator {
  protected count = 0;
  #sum = 0n;

  add(value: bigint): void {
    this.count++;
    this.#sum += value;
  }

  result(normal: bigint): bigint {
    return this.count === 0 ? 0n : this.#sum / normal / BigInt(this.count);
  }
}

/** Rounded down. */
function squareRoot(value: bigint): bigint {
  let root = value;
  while (root * root > value) root = (root + value / root) / 2n;
  return root;
}

/** As DTrace has it: the mean of the squares less the square of the mean, each rounded down. */
class Deviation extends Average {
  #squares = 0n;

  override add(value: bigint): void {
    super.add(value);
    this.#squares += value * value;
  }

  override result(normal: bigint): bigint {
    if (this.count === 0) return 0n;
    return squareRoot(this.#squares / (normal * normal) / BigInt(this.count) - super.result(normal) ** 2n);
  }
}

export class Histogram implements Accumulator {
  /** By bucket. Most are never used. */
  readonly counts = new Map<number, bigint>();

  constructor(readonly buckets: Buckets) {}

  add(value: bigint, weight: bigint): void {
    const index = this.buckets.indexOf(value);
    this.counts.set(index, (this.counts.get(index) ?? 0n) + weight);
  }

  result(): bigint {
    return [...this.counts].reduce((total, [index, count]) => total + count * this.buckets.values[index]!, 0n);
  }
}

export interface AggregatingFunction {
  /** How many arguments it takes. The first is the value. */
  readonly least: number;
  readonly most: number;
  /** How many after the value are constants. One more is a weight. */
  readonly constants: number;
  prepare(constants: readonly bigint[], at: Position): () => Accumulator;
}

const simple = (operands: number, create: () => Accumulator): AggregatingFunction => ({
  least: operands,
  most: operands,
  constants: 0,
  prepare: () => create,
});

function histogram(least: number, constants: number, divide: typeof linearBuckets): AggregatingFunction {
  const prepare: AggregatingFunction["prepare"] = (parameters, at) => {
    const buckets = divide(parameters, at);
    return () => new Histogram(buckets);
  };
  return { least, most: constants + 2, constants, prepare };
}

/** `count` sums ones. */
export const AGGREGATING_FUNCTIONS = new Map<string, AggregatingFunction>([
  ["count", simple(0, () => new Sum())],
  ["sum", simple(1, () => new Sum())],
  ["avg", simple(1, () => new Average())],
  ["min", simple(1, () => new Extreme(false))],
  ["max", simple(1, () => new Extreme(true))],
  ["stddev", simple(1, () => new Deviation())],
  ["quantize", histogram(1, 0, () => POWERS_OF_TWO)],
  ["lquantize", histogram(3, 3, linearBuckets)],
  ["llquantize", histogram(5, 4, logLinearBuckets)],
]);
