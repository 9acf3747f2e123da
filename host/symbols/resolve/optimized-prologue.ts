// The end of an optimised Rust function's prologue may show arguments that its first instruction cannot. But it may
// also be in a loop, on one branch only, or ahead of a store that the scheduler has moved.

import { splitOffset, type Term } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import { type FrameStore, prologueStores } from "../../x86/index.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { WHY } from "../errors.js";
import type { ObjectFile } from "../object-file.js";
import { hasGap } from "../scope/optimized-arguments.js";
import { registerWord } from "../scope/places.js";
import type { Site } from "../site.js";
import { covers } from "../span.js";
import { flowGraphOf } from "./executions.js";

export function isWaiting({ place }: Value): boolean {
  return place.kind === "missing" && place.why === WHY.unknownConvention;
}

/** Whether the value's slot is the caller's, or has had all its first stores before `address`. */
function isFilled({ place, type }: Value, frameAddress: Term, stores: readonly FrameStore[], address: number): boolean {
  if (place.kind !== "memory") return true;
  const [slot, frame] = [splitOffset(place.address), splitOffset(frameAddress)];
  if (slot.base === frame.base && slot.offset >= frame.offset) return true;
  const [start, end] = [Number(slot.offset), Number(slot.offset) + type.size];
  const own = stores.filter((it) => registerWord(it.base) === slot.base && it.start < end && it.end > start);
  const done = own.filter((it) => it.address < address);
  const isStored = (offset: number): boolean => done.some((it) => covers(it, offset));
  return type.size === 0 || (isStored(start) && own.every((it) => isStored(it.start) && isStored(it.end - 1)));
}

/** Whether each call passes `later` just once, and finds there all that `atEntry` has, with nothing false. */
export function readsBetter(module: ObjectFile, copy: FunctionCopy, atEntry: readonly Value[], later: Site): boolean {
  const [entry, address] = [copy.entry?.address, Number(later.address)];
  const range = copy.ranges.find((it) => covers(it, address));
  if (entry === undefined || !range || !covers(range, entry)) return false;
  const { stores, end } = prologueStores(module.file, { start: entry, end: range.end });
  if (end < address || flowGraphOf(module, copy)?.loopsAt(address) !== false) return false;
  const { parameters, frameAddress } = later.scope();
  return atEntry.every((before, index) => {
    const after = parameters[index];
    if (!after || (hasGap(after.place) && !hasGap(before.place))) return false;
    return !isWaiting(before) || isFilled(after, frameAddress, stores, address);
  });
}
