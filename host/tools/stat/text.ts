// The results of `stat`, for people.

import { durationText } from "../../analysis/durations.js";
import { TextTable } from "../../command/table.js";
import { NS_A_MS, NS_A_SECOND } from "../../model/time.js";
import { count } from "../../model/words.js";
import { forTerminal } from "../../trace/values/terminal.js";
import type { Region } from "./region.js";
import type { Result } from "./results.js";

const MODIFIERS = { user: ":u", kernel: ":k" } as const;

const decimal = (value: number, digits = 0): string =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const rate = (value: number): string => decimal(value, value < 100 ? 2 : 0);
const percent = (share: number): string => `${decimal(100 * share, 2)}%`;
export const seconds = (nanoseconds: number): string => `${decimal(nanoseconds / NS_A_SECOND, 3)} s`;

const passWord = ({ kind }: Region): string => (kind === "calls" ? "call" : "pass");

function describePasses(passes: number, region: Region): string {
  return `${decimal(passes)} ${passes === 1 ? passWord(region) : region.kind === "calls" ? "calls" : "passes"}`;
}

function describeValue({ value, missing, unit }: Result): string {
  if (value === null) return missing!;
  return unit === "ns" ? `${decimal(value / NS_A_MS, 3)} ms` : decimal(value);
}

function describeRate({ value, unit, perSecond, passes }: Result, region: Region | undefined): string | undefined {
  if (value === null || perSecond === undefined || passes === 0) return undefined;
  if (region) return `${rate(value / passes!)}${unit ? ` ${unit}` : ""} a ${passWord(region)}`;
  return unit === "ns" ? `${decimal(perSecond / NS_A_SECOND, 3)} CPUs` : `${rate(perSecond)} a second`;
}

function rowOf(result: Result, region: Region | undefined): string[] {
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

  constructor(readonly region: Region | undefined) {}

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
