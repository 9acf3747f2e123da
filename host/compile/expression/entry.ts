// Values as they were when a call began, asked for where it ends.

import { atEntry } from "../../model/term.js";
import { OPTIMIZED_OUT, type Place, type Value } from "../../model/value.js";
import { reasons } from "./errors.js";
import { inWord, inWords, nowhere, wordsAt } from "./places.js";

/** Each word of it is kept for every open call. */
const LARGEST_KEPT_VALUE = 512;

function placeAtEntry(place: Place, size: number): Place {
  switch (place.kind) {
    case "memory":
      return size > LARGEST_KEPT_VALUE ? nowhere(reasons.tooLargeToKeep) : inWords(wordsAt(place, size).map(atEntry));
    case "word":
      return inWord(atEntry(place.term));
    case "pieces":
      return { ...place, pieces: place.pieces.map((it) => ({ ...it, place: placeAtEntry(it.place, it.size) })) };
    case "implicitPointer":
      return nowhere(OPTIMIZED_OUT);
    default:
      return place;
  }
}

/** The value's own bytes are from the entry. What they point to is read later. */
export function keptFromEntry({ type, place, length }: Value): Value {
  if (length && length.op !== "constant") return { type, place: nowhere(reasons.tooLargeToKeep) };
  return { type, place: placeAtEntry(place, type.size), ...(length && { length }) };
}
