import { unicodeEscape, UNSAFE_CHARACTERS } from "../values/terminal.js";
import { type Accumulator, Histogram } from "./accumulators.js";
import type { Aggregation } from "./aggregations.js";
import { framesOfStack } from "./stacks.js";
import { textOf } from "./strings.js";
import type { Plain } from "./values.js";

const quoted = (text: string): string => JSON.stringify(text).replace(UNSAFE_CHARACTERS, unicodeEscape);

function plainJson(value: Plain): string {
  if (typeof value === "string") return quoted(textOf(value));
  if (typeof value === "bigint" || Number.isFinite(value)) return String(value);
  return quoted(Number.isNaN(value) ? "nan" : value < 0 ? "-inf" : "inf");
}

const stackJson = (stack: string): string => `[${framesOfStack(stack).map(plainJson).join()}]`;

function valueJson(value: Accumulator, normal: bigint): string {
  if (!(value instanceof Histogram)) return String(value.result(normal));
  const { values, isOpenEnded } = value.buckets;
  const used = [...value.counts].filter(([, count]) => count !== 0n).sort(([a], [b]) => a - b);
  const members = used.map(
    ([index, count]) => `"${isOpenEnded && index === 0 ? "-inf" : values[index]}":${count / normal}`,
  );
  return `{${members.join()}}`;
}

/** One line, with every digit of every number. */
export function rowJson({ name, signature, normal }: Aggregation, keys: readonly Plain[], value: Accumulator): string {
  const isStack = (index: number): boolean => signature!.keyTypes[index]!.kind === "stack";
  const parts = keys.map((key, index) => (isStack(index) ? stackJson(key as string) : plainJson(key)));
  return `{"aggregation":${quoted(name)},"keys":[${parts.join()}],"value":${valueJson(value, normal)}}\n`;
}
