import type { Type } from "../../model/type.js";
import type { Reading } from "../../trace/values/reading.js";
import { integerOf, meaningOf } from "../../trace/values/scalars.js";

export function isNumeric({ kind }: Type): boolean {
  return kind === "integer" || kind === "float" || kind === "enum";
}

/** The nearest double. Undefined for what has no place on an axis. */
export function numberIn(reading: Reading): number | undefined {
  if (reading.kind !== "scalar" || !isNumeric(reading.type)) return undefined;
  if (reading.type.kind !== "float") return Number(integerOf(reading.type, reading.bits));
  const meaning = meaningOf(reading.type, reading.bits);
  const number = meaning.kind === "float" ? Number(meaning.digits) : NaN;
  return Number.isFinite(number) ? number : undefined;
}
