// The members that a printer shows, for expressions to name.

import { select } from "../../model/arithmetic.js";
import type { Term } from "../../model/term.js";
import type { Member, Type } from "../../model/type.js";
import { inMemory, type Value } from "../../model/value.js";
import { type NamedValue, printedOf, viewOf } from "../../model/view.js";
import { reasons } from "./errors.js";
import { unqualified } from "./layout.js";
import { chosenWords, placeProvided } from "./places.js";
import { isZero } from "./terms.js";
import { ELEMENTS, OPERAND, type PlacedView, viewAt } from "./views.js";

/** The fields of what a printer's `variant` names. They lie nowhere but in its view. */
export const isPrintersVariant = (type: Type): boolean =>
  type.kind === "struct" && type.members.length === 0 && viewOf(type)?.kind === "record";

/** Those that an expression calls by name. */
export function namedMethods(type: Type): NamedValue[] {
  const methods = Array.from(printedOf(type)?.methods ?? [], ([name, value]) => ({ name, value }));
  return methods.filter(({ name }) => name !== OPERAND && name !== ELEMENTS);
}

/** Private classes of two files may have one name. */
export function isAlike(a: Type, b: Type): boolean {
  if (a === b) return true;
  const [own, others] = [a, b].map((it) => ("members" in it ? it.members : [])) as [Member[], Member[]];
  const isLike = ({ name, offset, type }: Member, index: number): boolean =>
    name === others[index]!.name && offset === others[index]!.offset && isAlike(type, others[index]!.type);
  return unqualified(a) === unqualified(b) && a.size === b.size && own.length === others.length && own.every(isLike);
}

export const provided = (condition: Term, value: Value, why = reasons.notShown): Value => ({
  ...value,
  place: placeProvided(condition, value.place, value.type.size, why),
});

export function chosen(condition: Term, then: Value, otherwise: Value): Value {
  const [a, b] = [then.place, otherwise.place];
  const areInMemory = a.kind === "memory" && b.kind === "memory";
  const place = areInMemory
    ? inMemory(select(condition, a.address, b.address))
    : chosenWords(condition, a, b, then.type.size);
  return { type: then.type, place };
}

/** Each is missing at a hit that does not show it. A name comes once for each type that it has. */
export function shownMembers(view: PlacedView | undefined): NamedValue[] {
  switch (view?.kind) {
    case "record":
      return [...view.members];
    case "value": {
      const { type, place } = view.value;
      const [only, second] = type.kind === "variants" ? type.variants : [];
      const value = only && !second && isPrintersVariant(only.type) ? { type: only.type, place } : undefined;
      return value ? [{ name: only!.name, value }, ...shownMembers(viewAt(value))] : [];
    }
    case "choice": {
      const { condition } = view;
      const others = new Set(shownMembers(view.otherwise));
      const first = shownMembers(view.then).map(({ name, value }) => {
        const other = [...others].find((it) => it.name === name && isAlike(it.value.type, value.type));
        if (other) others.delete(other);
        return { name, value: other ? chosen(condition, value, other.value) : provided(condition, value) };
      });
      return [...first, ...[...others].map(({ name, value }) => ({ name, value: provided(isZero(condition), value) }))];
    }
    default:
      return [];
  }
}

/** For a name that several of `shown` have: it within each variant, or where it is a variant's own, that variant's members. */
export function waysTo(name: string, shown: readonly NamedValue[]): string[] {
  const ways = shown.flatMap((outer) =>
    shownMembers(viewAt(outer.value)).flatMap((inner) => {
      if (outer.name === name) return inner.name;
      return inner.name === name ? `${outer.name}.${name}` : [];
    }),
  );
  return [...new Set(ways)];
}
