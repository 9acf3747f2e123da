// A reading as results: scaled, with rates and ratios. They are what `--json` prints.

import { NS_A_SECOND } from "../../model/time.js";
import { isClock } from "../../system/perf/events.js";
import { type Count, type Reading, scaled } from "./counts.js";
import type { Measure } from "./measures.js";

export interface Result {
  readonly event: string;
  /** Null where `missing` says why. */
  readonly value: number | null;
  readonly missing?: "not supported" | "not counted" | undefined;
  readonly unit?: "ns" | undefined;
  /** Where it was counted in one mode only. */
  readonly mode?: "user" | "kernel" | undefined;
  readonly perSecond?: number | undefined;
  readonly ratio?: { readonly name: string; readonly value: number } | undefined;
  /** Of a value that is scaled: the share of the time for which it was counted. */
  readonly counted?: number | undefined;
  readonly samples?: number | undefined;
  readonly lost?: number | undefined;
  readonly elapsed: number;
  readonly passes?: number | undefined;
  readonly inside?: number | undefined;
}

/** By event: the one that it is divided by, and what that gives. */
const RATIOS = new Map<string, readonly [divisor: string, name: string]>([
  ["cycles", ["task-clock", "GHz"]],
  ["instructions", ["cycles", "instructions a cycle"]],
  ["branch-misses", ["branches", "of branches"]],
  ["cache-misses", ["cache-references", "of cache references"]],
]);

const withoutModifier = ({ event }: Result): string => event.split(":")[0]!;

function resultOf({ name, event }: Measure, count: Count | undefined, { elapsed, region }: Reading): Result {
  const times = { elapsed, passes: region?.passes, inside: region?.time };
  const value = count && scaled(count);
  if (value === undefined)
    return { event: name, value: null, missing: count ? "not counted" : "not supported", ...times };
  const { enabled, running, samples, lost } = count!;
  const isTime = event !== undefined && isClock(event);
  return {
    event: name,
    value,
    unit: isTime ? "ns" : undefined,
    // A clock's counter runs in both modes whatever is asked, and only its samples keep to one.
    mode: isTime && samples === undefined ? undefined : event?.mode,
    perSecond: elapsed > 0 ? (value * NS_A_SECOND) / elapsed : undefined,
    counted: running < enabled ? running / enabled : undefined,
    samples,
    lost: lost === 0 ? undefined : lost,
    ...times,
  };
}

function withRatio(result: Result, all: readonly Result[]): Result {
  const [divisorName, name] = RATIOS.get(withoutModifier(result)) ?? [];
  const divisor = all.find((other) => withoutModifier(other) === divisorName && other.mode === result.mode);
  if (result.value === null || !divisor?.value) return result;
  return { ...result, ratio: { name: name!, value: result.value / divisor.value } };
}

export function resultsOf(measures: readonly Measure[], reading: Reading): Result[] {
  const results = measures.map((measure, index) => resultOf(measure, reading.counts[index], reading));
  return results.map((result) => withRatio(result, results));
}
