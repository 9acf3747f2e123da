// What a script emits and logs.

import { LIMITS, TAG } from "../../host/agent/script/protocol.js";
import { floatText } from "../../host/trace/values/scalars.js";
import { bitsOfF64 } from "../../host/model/arithmetic.js";
import { report } from "./channel.js";
import { origin } from "./hits.js";

const LONGEST_LOGGED = 64 << 10;

/** For the values that JSON would lose without a word. */
function forJson(value: unknown): unknown {
  if (typeof value === "number") return Number.isFinite(value) ? value : floatText("f64", bitsOfF64(value));
  if (typeof value !== "object") return value;
  if (value instanceof Map) return Object.fromEntries(value as Map<string, unknown>);
  if (value instanceof ArrayBuffer) return [...new Uint8Array(value)];
  if (value instanceof Set || ArrayBuffer.isView(value)) return Array.from(value as Iterable<unknown>);
  return value instanceof Error ? String(value) : value;
}

function tagged(_: string, value: unknown): unknown {
  if (typeof value === "bigint") return `${TAG.bigint}${value}`;
  if (typeof value === "string") return value.startsWith("\0") ? TAG.string + value : value;
  return forJson(value);
}

export function emit(values: object): void {
  const json = JSON.stringify(values, tagged) as string | undefined;
  if (!json?.startsWith("{")) throw new TypeError("emit takes an object, such as { total }");
  if (json.length > LIMITS.emitted) throw new RangeError(`at most ${LIMITS.emitted >> 10}K can be emitted at once`);
  report({ is: "emit", values: json, origin: origin() }, json.length);
}

function textOf(value: unknown): string {
  if (value instanceof ArrayBuffer) return hexdump(value);
  if (typeof value !== "object" || value === null || value instanceof Error || value instanceof NativePointer)
    return String(value);
  try {
    return JSON.stringify(value, (_, part: unknown) => (typeof part === "bigint" ? String(part) : forJson(part)));
  } catch {
    return "[an object that JSON cannot show]";
  }
}

export function log(...values: unknown[]): void {
  const text = values.map(textOf).join(" ").slice(0, LONGEST_LOGGED);
  report({ is: "log", text }, text.length);
}
