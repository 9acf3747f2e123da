// Aggregations and their functions. Sums are exact, however large they grow.

import { firstIndexWhere } from "../../model/search.js";
import { errors } from "./errors.js";
import type { ScriptOptions } from "./options.js";
import type { Position } from "./syntax.js";
import type { DType } from "./types.js";
import { type Allowance, comparePlain, entryBytes, keyOf, type Plain } from "./values.js";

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

/** About what a row takes besides its entry, and a histogram for each bucket that is in use. */
const ROW_BYTES = 160;
const BUCKET_BYTES = 64;

interface Row {
  readonly keys: readonly Plain[];
  value: Accumulator;
}

/** A row of several aggregations that have the same keys. */
export interface JoinedRow {
  readonly keys: readonly Plain[];
  readonly values: readonly Accumulator[];
}

/** Settled by the first statement that assigns to an aggregation. */
export interface AggregationType {
  /** The function with its constants, as in `lquantize(0, 10, 1)`. */
  readonly function: string;
  readonly keyTypes: readonly DType[];
  readonly at: Position;
  create(): Accumulator;
}

const bucketsIn = (value: Accumulator): number => (value instanceof Histogram ? value.counts.size : 0);

export class Aggregation {
  signature: AggregationType | undefined;
  normal = 1n;
  /** Once `printa` has printed it, it is not printed at the end. */
  wasPrinted = false;
  readonly rows = new Map<Plain, Row>();

  constructor(
    readonly name: string,
    private readonly allowance: Allowance,
  ) {}

  add(keys: readonly Plain[], value: bigint, weight: bigint): void {
    const key = keyOf(keys);
    let row = this.rows.get(key);
    if (!row) {
      if (!this.allowance.take(ROW_BYTES + entryBytes(key, key))) return;
      row = { keys, value: this.signature!.create() };
      this.rows.set(key, row);
    }
    const accumulator = row.value;
    const isNewBucket = accumulator instanceof Histogram && !accumulator.counts.has(accumulator.buckets.indexOf(value));
    if (!isNewBucket || this.allowance.take(BUCKET_BYTES)) accumulator.add(value, weight);
  }

  /** The keys stay. */
  clear(): void {
    for (const row of this.rows.values()) {
      this.allowance.release(BUCKET_BYTES * bucketsIn(row.value));
      row.value = this.signature!.create();
    }
  }

  /** Keeps that many of the highest rows, or of the lowest if it is negative. */
  truncate(kept: number): void {
    const rising = sortedRows([this], BY_VALUE);
    const dropped = kept < 0 ? rising.slice(-kept) : rising.slice(0, Math.max(0, rising.length - kept));
    for (const { keys, values } of dropped) {
      const key = keyOf(keys);
      this.rows.delete(key);
      this.allowance.release(ROW_BYTES + entryBytes(key, key) + BUCKET_BYTES * bucketsIn(values[0]!));
    }
  }
}

type Order = Pick<ScriptOptions, "aggsortkey" | "aggsortrev" | "aggsortpos" | "aggsortkeypos">;

const BY_VALUE: Order = { aggsortkey: false, aggsortrev: false, aggsortpos: 0, aggsortkeypos: 0 };

/** From the one at `first` round to the one before it. */
function rotated<T>(items: readonly T[], first: number): T[] {
  return [...items.slice(first), ...items.slice(0, first)];
}

/** Histograms with the same total differ by how many zeros they hold. */
function ranksOf(value: Accumulator): bigint[] {
  if (!(value instanceof Histogram)) return [value.result(1n)];
  return [value.result(), value.counts.get(value.buckets.indexOf(0n)) ?? 0n];
}

/** A key that one of them lacks has an empty value there. */
export function sortedRows(aggregations: readonly Aggregation[], order: Order): JoinedRow[] {
  const everyKey = new Map(aggregations.flatMap(({ rows }) => [...rows]));
  const ranked = [...everyKey].map(([key, { keys }]) => {
    const values = aggregations.map(({ rows, signature }) => rows.get(key)?.value ?? signature!.create());
    const [byKey, byValue] = [rotated(keys, order.aggsortkeypos), rotated(values, order.aggsortpos).flatMap(ranksOf)];
    return { keys, values, ranks: order.aggsortkey ? byKey : [...byValue, ...byKey] };
  });
  const direction = order.aggsortrev ? -1 : 1;
  return ranked.sort((a, b) => {
    const differing = a.ranks.findIndex((rank, index) => rank !== b.ranks[index]);
    return differing < 0 ? 0 : direction * comparePlain(a.ranks[differing]!, b.ranks[differing]!);
  });
}
