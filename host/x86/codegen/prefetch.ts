// Fetches the part of the buffer that will be written next. The host was the last to read it, and stores would wait for it.

import { type HitFrame, RECORD_REGISTER } from "./hit-frame.js";
import { at } from "./operands.js";

const DISTANCE = 512;
const CACHE_LINE = 64;
/** Most records that could be longer are not. */
const MOST_PREFETCHED = 3 * CACHE_LINE;

/** For a record or an item of up to `size` bytes, which starts at the record register. */
export function emitPrefetch({ code, surroundings }: HitFrame, size: number): void {
  // Under a condition of --within, most records are written over the last ones.
  if (!surroundings.cpuFlags.has("3dnowprefetch") || surroundings.within?.hasCondition) return;
  for (let ahead = 0; ahead < Math.min(size, MOST_PREFETCHED); ahead += CACHE_LINE)
    code.emit("Prefetchw_m8", at(RECORD_REGISTER, DISTANCE + ahead));
}
