// Go takes a value apart into numbers and pointers, both to pass it and to keep it in registers.

import type { Type } from "../../model/type.js";
import { OPTIMIZED_OUT, type Place } from "../../model/value.js";
import { absent, inPieces } from "../scope/places.js";

export interface Leaf {
  readonly offset: number;
  readonly size: number;
  readonly isFloat: boolean;
}

/** Undefined for a value that stays whole, because it holds an array of several elements. */
export function leavesOf(type: Type, offset = 0): Leaf[] | undefined {
  if (type.size === 0) return [];
  if (type.kind === "array") return type.length === 1 ? leavesOf(type.element, offset) : undefined;
  if (type.kind !== "struct") return [{ offset, size: type.size, isFloat: type.kind === "float" }];
  const parts = type.members.map((it) => leavesOf(it.type, offset + it.offset));
  return parts.every((it) => it !== undefined) ? parts.flat() : undefined;
}

/** Puts padding between the leaves. */
export function assembled(type: Type, leaves: readonly (Leaf & { place: Place })[]): Place {
  const pieces = leaves.flatMap(({ offset, size, place }, index) => {
    const padding = (leaves[index + 1]?.offset ?? type.size) - offset - size;
    return [{ size, place }, ...(padding > 0 ? [{ size: padding, place: absent(OPTIMIZED_OUT) }] : [])];
  });
  return inPieces(pieces);
}

/**
 * Go's DWARF has a piece for each leaf, and may leave out the padding, which would shift every later field. It may also
 * leave out a leaf that is never used, and then nothing says which the others are.
 */
export function placedLeaves(type: Type, places: readonly Place[]): Place {
  const leaves = leavesOf(type);
  if (leaves?.length !== places.length) return absent(OPTIMIZED_OUT);
  return assembled(
    type,
    leaves.map((leaf, index) => ({ ...leaf, place: places[index] as Place })),
  );
}
