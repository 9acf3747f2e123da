// Aggregations and their functions. Sums are exact, however large they grow.

import { isNegative, negated, shiftedRight } from "../../compile/expression/terms.js";
import { WORD_BITS } from "../../compile/expression/types.js";
import { binary, select, unary } from "../../model/arithmetic.js";
import type { Aggregator } from "../../model/statement.js";
import { constant, plus, splitOffset, type Term, ZERO } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { errors } from "./errors.js";
import type { ScriptOptions } from "./options.js";
import type { Position } from "./syntax.js";
import { type Allowance, comparePlain, type DValue, entryBytes, keyOf } from "./values.js";

// How the three kinds of histogram divide the numbers. Buckets are numbered from 0, lowest first.

export interface Buckets {
  /** The label of each bucket. A power of two stands for the numbers from it away from zero. */
  readonly values: readonly bigint[];
  /** The first bucket takes all that is below the second, and the last all that is left. */
  readonly isOpenEnded: boolean;
  /** The buckets that are shown while all are empty. */
  readonly whenEmpty: readonly [first: number, last: number];
  /** Of the bucket that a signed number falls in. */
  indexOf(value: Term): Term;
}

const MAX_BUCKETS = 65535;
const POWERS = Array.from({ length: 63 }, (_, power) => 1n << BigInt(power));
const ZERO_BUCKET = POWERS.length;

/** The least number is the only one of 64 bits, and goes with those of 63. */
function powerOf(magnitude: Term): Term {
  const length = unary("bitLength", magnitude);
  return binary("subtract", length, shiftedRight(length, Math.log2(WORD_BITS)));
}

const POWERS_OF_TWO: Buckets = {
  values: [...POWERS.map((it) => -it).reverse(), 0n, ...POWERS],
  isOpenEnded: false,
  whenEmpty: [ZERO_BUCKET - 1, ZERO_BUCKET + 1],
  indexOf: (value) => plus(select(isNegative(value), negated(powerOf(negated(value))), powerOf(value)), ZERO_BUCKET),
};

/** Buckets of one width, from `start` up to `end`. */
interface Stretch {
  readonly start: bigint;
  readonly end: bigint;
  readonly step: bigint;
}

/** Each stretch starts where the last ends. */
function openEnded(stretches: readonly Stretch[], lastWhenEmpty: number): Buckets {
  const values = [stretches[0]!.start - 1n];
  const firsts = stretches.map(({ start, end, step }) => {
    const first = values.length;
    for (let bound = start; bound < end; bound += step) values.push(bound);
    return first;
  });
  values.push(stretches.at(-1)!.end);
  const indexOf = (value: Term): Term => {
    const within = stretches.reduceRight(
      (beyond, { start, end, step }, index) => {
        const bucket = plus(binary("divideUnsigned", plus(value, -start), constant(step)), firsts[index]!);
        return select(binary("lessSigned", constant(end - 1n), value), beyond, bucket);
      },
      constant(values.length - 1),
    );
    return select(binary("lessSigned", value, constant(stretches[0]!.start)), ZERO, within);
  };
  return { values, isOpenEnded: true, whenEmpty: [0, lastWhenEmpty], indexOf };
}

function linearBuckets([low, high, step = 1n]: readonly bigint[], at: Position): Buckets {
  if (step <= 0n) throw errors.badBuckets(at, "the step must be more than zero");
  const levels = Number((high! - low!) / step);
  if (levels < 1) throw errors.badBuckets(at, "the upper bound must be a step or more above the lower one");
  if (levels > MAX_BUCKETS) throw errors.badBuckets(at, `there are more than ${MAX_BUCKETS}`);
  return openEnded([{ start: low!, end: low! + BigInt(levels) * step, step }], 2);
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
  const stretches = Array.from({ length: Number(high - low) + 1 }, (_, order): Stretch => {
    const end = factor ** (low + BigInt(order) + 1n);
    return { start: end / factor, end, step: end > steps ? end / steps : 1n };
  });
  return openEnded(stretches, 1);
}

/** Some values, added up. For `min` and `max`, `sum` is the least or the greatest. */
export interface Totals {
  readonly count: bigint;
  readonly sum: bigint;
  readonly squares: bigint;
}

/** The value of one row. */
export interface Accumulator {
  add(totals: Totals, bucket: number): void;
  /** Divided by `normal`. For a histogram, the total by which it is sorted. */
  result(normal: bigint): bigint;
}

class Sum implements Accumulator {
  #sum = 0n;

  add({ sum }: Totals): void {
    this.#sum += sum;
  }

  result(normal: bigint): bigint {
    return this.#sum / normal;
  }
}

class Extreme implements Accumulator {
  #best: bigint | undefined;

  constructor(private readonly isLargest: boolean) {}

  add({ sum: value }: Totals): void {
    if (this.#best === undefined || value > this.#best === this.isLargest) this.#best = value;
  }

  result(normal: bigint): bigint {
    return (this.#best ?? 0n) / normal;
  }
}

class Average implements Accumulator {
  protected count = 0n;
  #sum = 0n;

  add({ count, sum }: Totals): void {
    this.count += count;
    this.#sum += sum;
  }

  result(normal: bigint): bigint {
    return this.count === 0n ? 0n : this.#sum / normal / this.count;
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

  override add(totals: Totals): void {
    super.add(totals);
    this.#squares += totals.squares;
  }

  override result(normal: bigint): bigint {
    if (this.count === 0n) return 0n;
    return squareRoot(this.#squares / (normal * normal) / this.count - super.result(normal) ** 2n);
  }
}

export class Histogram implements Accumulator {
  /** By bucket. Most are never used. */
  readonly counts = new Map<number, bigint>();

  constructor(readonly buckets: Buckets) {}

  add({ sum }: Totals, bucket: number): void {
    this.counts.set(bucket, (this.counts.get(bucket) ?? 0n) + sum);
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
  /** What a thread keeps of the values. A histogram keeps the sum of its weights. */
  readonly aggregator: Aggregator;
  prepare(constants: readonly bigint[], at: Position): Pick<AggregationType, "create" | "buckets">;
}

const simple = (aggregator: Aggregator, create: () => Accumulator): AggregatingFunction => {
  const operands = aggregator === "count" ? 0 : 1;
  return { least: operands, most: operands, constants: 0, aggregator, prepare: () => ({ create }) };
};

function histogram(least: number, constants: number, divide: typeof linearBuckets): AggregatingFunction {
  const prepare: AggregatingFunction["prepare"] = (parameters, at) => {
    const buckets = divide(parameters, at);
    return { buckets, create: () => new Histogram(buckets) };
  };
  return { least, most: constants + 2, constants, aggregator: "sum", prepare };
}

/** `count` sums ones. */
export const AGGREGATING_FUNCTIONS = new Map<string, AggregatingFunction>([
  ["count", simple("count", () => new Sum())],
  ["sum", simple("sum", () => new Sum())],
  ["avg", simple("sum", () => new Average())],
  ["min", simple("min", () => new Extreme(false))],
  ["max", simple("max", () => new Extreme(true))],
  ["stddev", simple("squares", () => new Deviation())],
  ["quantize", histogram(1, 0, () => POWERS_OF_TWO)],
  ["lquantize", histogram(3, 3, linearBuckets)],
  ["llquantize", histogram(5, 4, logLinearBuckets)],
]);

/** About what a row takes besides its entry, and a histogram for each bucket that is in use. */
const ROW_BYTES = 160;
const BUCKET_BYTES = 64;

interface Row {
  readonly keys: readonly DValue[];
  value: Accumulator;
}

/** A row of several aggregations that have the same keys. */
export interface JoinedRow {
  readonly keys: readonly DValue[];
  readonly values: readonly Accumulator[];
}

/** Settled by the first statement that assigns to an aggregation. */
export interface AggregationType {
  /** The function with its constants, as in `lquantize(0, 10, 1)`. */
  readonly function: string;
  readonly keyTypes: readonly Type[];
  readonly buckets?: Buckets;
  readonly at: Position;
  create(): Accumulator;
}

const bucketsIn = (value: Accumulator): number => (value instanceof Histogram ? value.counts.size : 0);

export class Aggregation {
  signature: AggregationType | undefined;
  /** Whether threads may add to rows of their own. They may not where it is printed or cut between two hits. */
  isInProgram = false;
  normal = 1n;
  /** Once `printa` has printed it, it is not printed at the end. */
  wasPrinted = false;
  readonly rows = new Map<DValue, Row>();

  constructor(
    readonly name: string,
    private readonly allowance: Allowance,
  ) {}

  add(keys: readonly DValue[], totals: Totals, bucket: number): void {
    const updates = Number(totals.count);
    const key = keyOf(keys);
    let row = this.rows.get(key);
    if (!row) {
      if (!this.allowance.take(ROW_BYTES + entryBytes(key, key), updates)) return;
      row = { keys, value: this.signature!.create() };
      this.rows.set(key, row);
    }
    const accumulator = row.value;
    const isNewBucket = accumulator instanceof Histogram && !accumulator.counts.has(bucket);
    if (!isNewBucket || this.allowance.take(BUCKET_BYTES, updates)) accumulator.add(totals, bucket);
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
  return [value.result(), value.counts.get(Number(splitOffset(value.buckets.indexOf(ZERO)).offset)) ?? 0n];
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
