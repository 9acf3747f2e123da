// Values, rows and histograms, in DTrace's columns.

import { type Accumulator, Histogram } from "./accumulators.js";
import type { Aggregation, JoinedRow } from "./aggregations.js";
import type { ProbeName } from "./hit.js";
import type { ScriptOptions } from "./options.js";
import { framesOfStack } from "./stacks.js";
import { harmless } from "./strings.js";
import { type Type, wordType } from "./types.js";
import type { Plain } from "./values.js";

const VALUE_WIDTH = 16;
/** By the integer's size. */
const INTEGER_WIDTHS: Record<number, number> = { 1: 3, 2: 5, 4: 8, 8: VALUE_WIDTH };
const KEY_WIDTH = 50;
const TRACED_STRING_WIDTH = 33;
const MEMORY_WIDTHS = { offset: 10, byte: 3 };
const RECORD_WIDTHS = { cpu: 3, id: 6, name: 32, flow: 41 };
const LISTING_WIDTHS = { id: 5, provider: 10, module: 17, function: 33 };
const BAR_WIDTH = 40;
const COUNT_WIDTH = 9;
const HISTOGRAM_HEADING = `\n${"value".padStart(VALUE_WIDTH)}  ------------- Distribution ------------- ${"count".padEnd(COUNT_WIDTH)}\n`;
const BYTES_A_LINE = 16;

export const right = (value: Plain, width: number): string => String(value).padStart(width);

export function stackText(stack: string, indent: number): string {
  return `\n${framesOfStack(harmless(stack))
    .map((frame) => `${" ".repeat(indent)}${frame}\n`)
    .join("")}`;
}

function column(value: Plain, type: Type, stringWidth: number, { stackindent }: ScriptOptions): string {
  if (typeof value !== "string") return ` ${right(value, INTEGER_WIDTHS[wordType(type).size]!)}`;
  if (type.kind === "stack") return stackText(value, stackindent);
  return `  ${harmless(value).padEnd(type.kind === "symbol" ? KEY_WIDTH : stringWidth)}`;
}

export function tracedText(value: Plain, type: Type, options: ScriptOptions): string {
  const isBare = options.quiet && type.kind !== "stack" && type.kind !== "symbol";
  return isBare ? harmless(String(value)) : column(value, type, TRACED_STRING_WIDTH, options);
}

const magnitude = (value: bigint): bigint => (value < 0n ? -value : value);

/** Negative counts run to the left of the line, and take half the room if there are positive ones too. */
function barMaker(counts: readonly bigint[]): (count: bigint) => string {
  const total = counts.reduce((sum, count) => sum + magnitude(count), 0n) || 1n;
  const leftWidth = counts.some((it) => it < 0n) ? BAR_WIDTH / (counts.some((it) => it > 0n) ? 2 : 1) : 0;
  const rightWidth = BAR_WIDTH - leftWidth;
  const bar = (count: bigint, width: number): string =>
    "@".repeat(count > 0n ? Number((2n * count * BigInt(width) + total) / (2n * total)) : 0);
  return (count) => `${bar(-count, leftWidth).padStart(leftWidth)}|${bar(count, rightWidth).padEnd(rightWidth)}`;
}

/** From the empty bucket before the first that is used, to the one after the last. */
export function histogramText({ buckets, counts }: Histogram, normal: bigint): string {
  const { values, isOpenEnded, whenEmpty } = buckets;
  const used = [...counts].flatMap(([index, count]) => (count === 0n ? [] : [index])).sort((a, b) => a - b);
  const end = values.length - 1;
  const [first, last] = used.length > 0 ? [Math.max(0, used[0]! - 1), Math.min(end, used.at(-1)! + 1)] : whenEmpty;
  const shown = Array.from({ length: last - first + 1 }, (_, index) => counts.get(first + index) ?? 0n);
  const bar = barMaker(shown);
  const label = (index: number): Plain =>
    isOpenEnded && index === 0 ? `< ${values[1]}` : isOpenEnded && index === end ? `>= ${values[end]}` : values[index]!;
  const lines = shown.map(
    (count, index) =>
      `${right(label(first + index), VALUE_WIDTH)} ${bar(count)} ${String(count / normal).padEnd(COUNT_WIDTH)}\n`,
  );
  return HISTOGRAM_HEADING + lines.join("");
}

function resultText(value: Accumulator, normal: bigint): string {
  return value instanceof Histogram ? histogramText(value, normal) : ` ${right(value.result(normal), VALUE_WIDTH)}`;
}

export function rowText(
  { keys, values }: JoinedRow,
  aggregations: readonly Aggregation[],
  options: ScriptOptions,
): string {
  const { keyTypes } = aggregations[0]!.signature!;
  const columns = keys.map((key, index) => column(key, keyTypes[index]!, KEY_WIDTH, options));
  return `${columns.join("")}${values.map((value, index) => resultText(value, aggregations[index]!.normal)).join("")}\n`;
}

export function memoryText(bytes: Uint8Array): string {
  const { offset, byte } = MEMORY_WIDTHS;
  const digits = Array.from({ length: BYTES_A_LINE }, (_, index) => index.toString(16));
  let text = `\n${" ".repeat(offset + ":".length)}${digits.map((it) => right(it, byte)).join("")}  ${digits.join("")}\n`;
  for (let start = 0; start < bytes.length; start += BYTES_A_LINE) {
    const line = Buffer.from(bytes.subarray(start, start + BYTES_A_LINE));
    const pairs = line
      .toString("hex")
      .replace(/../g, " $&")
      .padEnd(byte * BYTES_A_LINE);
    text += `${right(start.toString(16), offset)}:${pairs}  ${line.toString("latin1").replace(/[^ -~]/g, ".")}\n`;
  }
  return text;
}

export function recordColumns(cpu: Plain, id: Plain, name: string): string {
  return `${right(cpu, RECORD_WIDTHS.cpu)} ${right(id, RECORD_WIDTHS.id)} ${right(harmless(name), RECORD_WIDTHS.name)}`;
}

export function flowColumns(cpu: Plain, name: string): string {
  return `${right(cpu, RECORD_WIDTHS.cpu)} ${harmless(name).padEnd(RECORD_WIDTHS.flow)}`;
}

export function listingColumns(id: Plain, it: ProbeName): string {
  const fields = (["provider", "module", "function"] as const).map((key) => right(it[key], LISTING_WIDTHS[key]));
  return harmless([right(id, LISTING_WIDTHS.id), ...fields, it.name].join(" "));
}
