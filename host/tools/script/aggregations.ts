import { type Accumulator, Histogram } from "./accumulators.js";
import type { ScriptOptions } from "./options.js";
import type { Position } from "./syntax.js";
import type { Type } from "./types.js";
import { type Allowance, comparePlain, entryBytes, keyOf, type Plain } from "./values.js";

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
export interface Signature {
  /** The function with its constants, as in `lquantize(0, 10, 1)`. */
  readonly function: string;
  readonly keyTypes: readonly Type[];
  readonly at: Position;
  create(): Accumulator;
}

const bucketsIn = (value: Accumulator): number => (value instanceof Histogram ? value.counts.size : 0);

export class Aggregation {
  signature: Signature | undefined;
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
