// The aggregating functions. Sums are exact, however large they grow.

import { type Buckets, linearBuckets, logLinearBuckets, POWERS_OF_TWO } from "./buckets.js";
import type { Position } from "./syntax.js";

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
