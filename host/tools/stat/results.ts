// A reading as results: scaled, with rates and ratios. They are what `--json` prints.

import { TextTable } from "../../command/table.js";
import { durationText, NS_A_MS, NS_A_SECOND } from "../../model/time.js";
import { count } from "../../model/words.js";
import { isClock } from "../../system/perf/events.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { type Count, type Readout, scaled } from "./counts.js";
import type { Measure } from "./measures.js";
import type { CountedRegion } from "./region.js";

interface Result {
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

function resultOf({ name, event }: Measure, count: Count | undefined, { elapsed, region }: Readout): Result {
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

export function resultsOf(measures: readonly Measure[], reading: Readout): Result[] {
  const results = measures.map((measure, index) => resultOf(measure, reading.counts[index], reading));
  return results.map((result) => withRatio(result, results));
}

// The results of `stat`, for people.

const MODIFIERS = { user: ":u", kernel: ":k" } as const;

const decimal = (value: number, digits = 0): string =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const rate = (value: number): string => decimal(value, value < 100 ? 2 : 0);
const percent = (share: number): string => `${decimal(100 * share, 2)}%`;
export const seconds = (nanoseconds: number): string => `${decimal(nanoseconds / NS_A_SECOND, 3)} s`;

const passWord = ({ kind }: CountedRegion): string => (kind === "calls" ? "call" : "pass");

function describePasses(passes: number, region: CountedRegion): string {
  return `${decimal(passes)} ${passes === 1 ? passWord(region) : region.kind === "calls" ? "calls" : "passes"}`;
}

function describeValue({ value, missing, unit }: Result): string {
  if (value === null) return missing!;
  return unit === "ns" ? `${decimal(value / NS_A_MS, 3)} ms` : decimal(value);
}

function describeRate({ value, unit, perSecond, passes }: Result, region?: CountedRegion): string | undefined {
  if (value === null || perSecond === undefined || passes === 0) return undefined;
  if (region) return `${rate(value / passes!)}${unit ? ` ${unit}` : ""} a ${passWord(region)}`;
  return unit === "ns" ? `${decimal(perSecond / NS_A_SECOND, 3)} CPUs` : `${rate(perSecond)} a second`;
}

function rowOf(result: Result, region: CountedRegion | undefined): string[] {
  const { event, mode, ratio, counted, samples, lost } = result;
  const notes = [
    describeRate(result, region),
    ratio && `${ratio.name.startsWith("of ") ? percent(ratio.value) : decimal(ratio.value, 2)} ${ratio.name}`,
    counted && `scaled from ${percent(counted)} of the time`,
    samples !== undefined && `estimated from ${count(samples, "sample")}`,
    lost && `not exact: ${count(lost, "record")} lost`,
  ];
  const name = mode && !event.includes(":") ? event + MODIFIERS[mode] : event;
  return [describeValue(result), name, notes.filter(Boolean).join(", ")];
}

export class ResultTable {
  readonly #table = new TextTable((column) => column === 0);

  constructor(readonly region: CountedRegion | undefined) {}

  /** `heading` says which stretch of time they are of. */
  lines(heading: string, results: readonly Result[]): string[] {
    const { region } = this;
    const [{ passes = 0, inside = 0 } = {}] = results;
    const title = region
      ? `${heading}; ${forTerminal(region.words)}: ${describePasses(passes, region)}, for ${durationText(Math.round(inside)).trim()}`
      : heading;
    return [title, ...this.#table.lines(results.map((result) => rowOf(result, region))).map((line) => `  ${line}`)];
  }
}
