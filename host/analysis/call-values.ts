// The values of a call, of which some come from its entry and some from its return.

import type { RawSnapshot } from "../model/raw-snapshot.js";
import { type Reading, readingsOf } from "../trace/values/reading.js";

export type NamedReading = readonly [string, Reading];

export const RESULT = "$retval";

/** A call has its duration already. */
export function valuesAt(frame: RawSnapshot | undefined): NamedReading[] {
  return frame ? readingsOf(frame).filter(([name]) => name !== "$duration") : [];
}
