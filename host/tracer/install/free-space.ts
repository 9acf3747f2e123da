import { liveAddress, type LiveAddress, type Range } from "../../model/address.js";
import type { Mapping } from "../../system/maps.js";

/** A 32-bit displacement reaches 2 GB. This leaves a margin, and is a whole number of pages. */
const REACH = (1n << 31n) - (1n << 20n);
/** Below this, a null pointer with an offset must go on faulting. */
const LOWEST = 1n << 20n;
const MOST_PLACES = 8;

const min = (a: bigint, b: bigint): bigint => (a < b ? a : b);

/**
 * Free places for `size` bytes from which all of `module` is in reach, nearest first. Each is as high in its gap as it
 * can be, since the heap grows up into a gap. None is under the stack, which grows down.
 */
export function placesNear(mappings: readonly Mapping[], module: Range<LiveAddress>, size: number): LiveAddress[] {
  const ceiling = mappings.find(({ end }) => end > module.start)!.start + REACH;
  const distance = (place: bigint): number => Math.abs(Number(place - module.start));
  return mappings
    .flatMap((above, index) => {
      const place = min(above.start, ceiling) - BigInt(size);
      const fits = place >= (mappings[index - 1]?.end ?? LOWEST) && place >= module.end - REACH;
      const isGrownInto = above.path === "[stack]" && above.start <= ceiling + REACH;
      return fits && !isGrownInto ? [liveAddress(place)] : [];
    })
    .sort((a, b) => distance(a) - distance(b))
    .slice(0, MOST_PLACES);
}
