// Finds an item of a container that takes a walk: m["key"], list[3] and set.contains(5).

import { binary, select, substituted } from "../../model/arithmetic.js";
import { DEFAULT_LIMITS } from "../../model/collection.js";
import { WORD } from "../../model/record-layout.js";
import { missing, ONE, type Search, type Term, variable } from "../../model/term.js";
import { inMemory, inWord, type Value } from "../../model/value.js";
import { compared } from "./compare.js";
import { converted } from "./operators.js";
import { Misuse, reasons } from "./errors.js";
import { type Container, itemsOf, searchIn, sequenceOf } from "./layout.js";
import { termsOfPlace } from "./places.js";
import { countOf } from "./scalars.js";
import { shapeOf } from "./shape.js";
import { provided as valueProvided } from "./shown-members.js";
import { both, isZero, provided, ZERO } from "./terms.js";
import { isIntegral, isSigned, isWide } from "./types.js";
import { type Items, readsVariables, termAt } from "./views.js";
import { walkOverElements } from "./walks.js";

/** A printer's own variables would be taken for the item's. */
function refuseVariables({ place }: Value): void {
  if (termsOfPlace(place).some(readsVariables)) throw new Misuse("a printer can look up only a constant");
}

/** C++ would narrow a key that does not fit, unless the comparison is transparent, and other languages refuse one. */
function fitsKey({ item, finder }: Items, sought: Value): Term {
  const { type } = item.key ?? item.value;
  const isNarrowed = isIntegral(type) && isIntegral(sought.type) && type.size < WORD && !isWide(sought.type);
  const isSame = type.size === sought.type.size && isSigned(type) === isSigned(sought.type);
  if (!isNarrowed || isSame || !(item.key ?? finder)) return ONE;
  return compared("==", converted(sought, type), sought);
}

/** Gives the search that has this result. */
type Searching = (result: Pick<Search, "gives"> | Pick<Search, "isTest">) => Search;

/** `test` is in terms of the item. Its parts that are of the site are worked out once, before the walk. */
function matching(items: Items, test: Term, key: Value | undefined): Searching {
  const sought: Term[] = [];
  const matches = substituted(test, (part) => {
    if (part.op === "constant" || part.op === "missing" || readsVariables(part)) return undefined;
    return variable(items.walk.words + sought.push(part));
  });
  const { finder, size } = items;
  const lookUp = finder?.link.load?.(key);
  const given = lookUp?.arguments.map((term) => termAt(term, finder!.object.place));
  return (result) => {
    const whole = { ...searchIn(items), sought, matches, ...result };
    const recorded = size ? { ...whole, size } : whole;
    return lookUp ? { ...whole, walk: lookUp.walk, arguments: given!, standsFor: recorded } : recorded;
  };
}

function valueFound({ item: { value } }: Items, search: Searching, isNull: Term | undefined, why: string): Value {
  const where = (holds: Term, term: Term): Term => provided(isNull ? both(isZero(isNull), holds) : holds, term, why);
  const word = (term: Term): Term =>
    substituted(term, (part) => (part.op === "variable" ? search({ gives: part.index }) : undefined));
  const { type, place, length } = value;
  if (place.kind === "word") return { type, place: inWord(where(search({ isTest: true }), word(place.term))) };
  if (place.kind !== "memory") return value;
  // An item's address is never zero, so one search tells both whether it is there and where.
  const address = word(place.address);
  const found = provided(address, address, why);
  const checked = isNull ? select(isNull, missing(why), found) : found;
  return { type, place: inMemory(checked), ...(length && { length: word(length) }) };
}

/** By its key, or in a container that has none by its position. */
export function lookedUp({ view, isNull }: Container<Items>, sought: Value): Value {
  const { key } = view.item;
  refuseVariables(sought);
  const test = key ? compared("==", key, sought) : binary("equal", variable(view.walk.words), countOf(sought));
  const found = valueFound(
    view,
    matching(view, test, key && sought),
    isNull,
    key ? reasons.noSuchKey : reasons.outOfRange,
  );
  const fits = key ? fitsKey(view, sought) : ONE;
  return fits === ONE ? found : valueProvided(fits, found, reasons.keyDoesNotFit);
}

/** The items of any container but a text, those of an array too. */
export function searchable(value: Value): Container<Items> | undefined {
  const shape = sequenceOf(value) && shapeOf(value, DEFAULT_LIMITS);
  if (shape?.kind !== "sequence") return itemsOf(value);
  const call = walkOverElements(shape);
  return call && { view: { kind: "items", ...call } };
}

/** 0 or 1: whether a map has this key, or another container this item. */
export function holdsItem({ view, isNull }: Container<Items>, sought: Value): Term {
  refuseVariables(sought);
  const search = matching(view, compared("==", view.item.key ?? view.item.value, sought), sought);
  return provided(fitsKey(view, sought), select(isNull ?? ZERO, ZERO, search({ isTest: true })), reasons.keyDoesNotFit);
}
