// What a type's entry says that the type itself does not hold.

import type { Type } from "../../model/type.js";
import { AT } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";

export const origins = new WeakMap<Type, Die>();

/** The entry that a type was read from, behind any typedefs and qualifiers. */
export function entryOf(type: Type): Die | undefined {
  return origins.get(type);
}

export function isVector(type: Type): boolean {
  return type.kind === "array" && (entryOf(type)?.flag(AT.gnuVector) ?? false);
}

export function partsOf(type: Type): Type[] {
  if (type.kind === "struct" || type.kind === "union") return type.members.map((it) => it.type);
  return type.kind === "array" ? [type.element] : [];
}

export function alignmentOf(type: Type): number {
  const parts = isVector(type) ? [] : partsOf(type);
  const natural = parts.length > 0 ? Math.max(...parts.map(alignmentOf)) : Math.max(1, type.size);
  return entryOf(type)?.number(AT.alignment) ?? natural;
}
