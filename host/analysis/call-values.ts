// The values of a call, of which some come from its entry and some from its return.

import type { RawSnapshot } from "../model/raw-snapshot.js";
import { readingsOf } from "../trace/values/reader.js";
import type { NamedReading } from "../trace/values/reading.js";

export const RESULT = "$retval";

const isDuration = (named: NamedReading): boolean => named[0] === "$duration";

/** A call has its duration already. */
export function callValues(readings: readonly NamedReading[]): readonly NamedReading[] {
  for (let at = 0; at < readings.length; at++) if (isDuration(readings[at]!)) return readings.toSpliced(at, 1);
  return readings;
}

export const valuesAt = (frame: RawSnapshot | undefined): readonly NamedReading[] =>
  frame ? callValues(readingsOf(frame)) : [];
