// A script's aggregations as Prometheus's metrics.

import { cached } from "../../model/memo.js";
import type { SecretNames } from "../../trace/secrets/names.js";
import { REDACTED_TEXT, secretsIn, withoutStretches } from "../../trace/secrets/texts.js";
import type { Aggregation, Buckets, Histogram } from "./aggregations.js";
import type { AggregationFacts } from "./metric-keys.js";
import { harmless, textOf } from "./strings.js";
import { type DValue, UNREADABLE } from "./values.js";

interface Series {
  readonly metricName?: string;
  readonly labels: Record<string, string>;
  readonly value: number;
}

export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly type: "counter" | "gauge" | "histogram";
  readonly values: readonly Series[];
}

export const PREFIX = "tracepin_";
/** Prometheus gives these a meaning of its own. */
const RESERVED_LABELS = ["le", "quantile", "job", "instance"];

const identifier = (name: string): string => name.replace(/[^a-zA-Z0-9]+/g, "_").replace(/^_|_$/g, "");

/** The second `x` is `x_2`. Each name takes these suffixes with it. */
export function uniqueIn(taken: Set<string>, name: string, suffixes = [""]): string {
  let unique = name;
  for (let count = 2; suffixes.some((it) => taken.has(unique + it)); count++) unique = `${name}_${count}`;
  for (const suffix of suffixes) taken.add(unique + suffix);
  return unique;
}

/** The greatest number in a bucket. A negative power of two stands for the numbers from it downwards. */
function upperBound({ values, isOpenEnded }: Buckets, index: number): bigint | undefined {
  if (!isOpenEnded && values[index]! < 0n) return values[index];
  return index + 1 < values.length ? values[index + 1]! - 1n : undefined;
}

export class AggregationMetric {
  readonly #name: string;
  readonly #type: Metric["type"];
  /** By key, then by its value: the label of each masked one. Rows must stay apart, so each has a number. */
  #aliases: Map<DValue, string>[] = [];
  #aliasCount = 0;

  /** `taken` has the names of the other metrics. */
  constructor(
    private readonly aggregation: Aggregation,
    private readonly secrets: SecretNames,
    taken: Set<string>,
  ) {
    const { function: name, buckets } = aggregation.signature!;
    this.#type = buckets ? "histogram" : name.startsWith("count") ? "counter" : "gauge";
    const base = PREFIX + (identifier(aggregation.name) || "value");
    const suffixes = { counter: ["_total"], gauge: [""], histogram: ["", "_bucket", "_count"] }[this.#type];
    this.#name =
      uniqueIn(taken, this.#type === "counter" ? base.replace(/(?<=_.+)_total$/, "") : base, suffixes) + suffixes[0];
  }

  read({ keyNames, secretKeys }: AggregationFacts): Metric {
    const { name, signature, rows } = this.aggregation;
    const taken = new Set(RESERVED_LABELS);
    const labelNames = keyNames.map((it, at) =>
      uniqueIn(taken, identifier(it ?? "").replace(/^\d*$|^(?=\d)/, `key${at + 1}`)),
    );
    const earlier = this.#aliases;
    this.#aliases = labelNames.map(() => new Map<DValue, string>());
    const labelled = Array.from(rows.values(), ({ keys, value }) => {
      const texts = keys.map((key, at) => this.#label(key, secretKeys.has(at), earlier[at], this.#aliases[at]!));
      return { labels: Object.fromEntries(texts.map((text, at) => [labelNames[at]!, text])), value };
    });
    const values = signature!.buckets
      ? this.#buckets(signature!.buckets, labelled as { labels: Series["labels"]; value: Histogram }[])
      : labelled.map(({ labels, value }) => ({ labels, value: Number(value.result(1n)) }));
    return { name: this.#name, help: `@${name.replace(/^@/, "")} = ${signature!.function}`, type: this.#type, values };
  }

  #label(key: DValue, isSecret: boolean, earlier: Map<DValue, string> | undefined, now: Map<DValue, string>): string {
    if (key === UNREADABLE) return "<unreadable>";
    const text = typeof key === "string" ? textOf(harmless(key)) : String(key);
    const { isSuspect, masksByLooks } = this.secrets;
    const found =
      typeof key === "string" && masksByLooks ? secretsIn(text, { inUrls: isSuspect, anywhere: isSuspect }) : [];
    if (!isSecret && found.length === 0) return text;
    const masked = isSecret ? REDACTED_TEXT : withoutStretches(text, found);
    return cached(now, key, () => earlier?.get(key) ?? `${masked} #${++this.#aliasCount}`);
  }

  /** Every row has the same buckets, from the lowest in use to the highest, so that rows can be added up. */
  #buckets(buckets: Buckets, rows: readonly { labels: Series["labels"]; value: Histogram }[]): Series[] {
    let [first, last] = [Infinity, -Infinity];
    for (const { value } of rows)
      for (const index of value.counts.keys()) [first, last] = [Math.min(first, index), Math.max(last, index)];
    const metricName = `${this.#name}_bucket`;
    return rows.flatMap(({ labels, value }) => {
      const series: Series[] = [];
      let total = 0n;
      // The empty bucket below gives the lowest its lower bound.
      for (let index = Math.max(0, first - 1); index <= last; index++) {
        total += value.counts.get(index) ?? 0n;
        const bound = upperBound(buckets, index);
        if (bound !== undefined)
          series.push({ metricName, labels: { ...labels, le: String(bound) }, value: Number(total) });
      }
      series.push({ metricName, labels: { ...labels, le: "+Inf" }, value: Number(total) });
      return [...series, { metricName: `${this.#name}_count`, labels, value: Number(total) }];
    });
  }
}
