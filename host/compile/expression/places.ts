// Parts of places, and the terms that read them.

import { binary, select } from "../../model/arithmetic.js";
import { constant, load, missing, type Term, type WordSize } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, inMemory, inWord, OPTIMIZED_OUT, type Place, type Value } from "../../model/value.js";
import { reasons } from "./errors.js";
import { BYTE_BITS, pointerTo, WORD_BYTES } from "./types.js";
import { extended, offsetBy, provided, shiftedLeft, shiftedRight } from "./terms.js";

type Piece = Extract<Place, { kind: "pieces" }>["pieces"][number];

const LOAD_SIZES: readonly WordSize[] = [8, 4, 2, 1];

/** Lowest first. */
export function inWords(terms: readonly Term[]): Place {
  const pieces = terms.map((term) => ({ size: WORD_BYTES, place: inWord(term) }));
  return pieces.length === 1 && pieces[0] ? pieces[0].place : { kind: "pieces", pieces };
}

export function computed(type: Type, ...words: Term[]): Value {
  return { type, place: inWords(words) };
}

/** A pointer to a value, which can be followed even where the value has no address. */
export function pointerAt(type: Type, place: Place): Value {
  if (place.kind === "memory") return computed(pointerTo(type), place.address);
  const removed: Place = { kind: "implicitPointer", target: place, offset: 0 };
  return { type: pointerTo(type), place: place.kind === "missing" ? place : removed };
}

function slicePieces(pieces: readonly Piece[], offset: number, size: number): Place {
  const kept: Piece[] = [];
  let start = 0;
  for (const piece of pieces) {
    const from = Math.max(offset, start);
    const to = Math.min(offset + size, start + piece.size);
    if (from < to) kept.push({ size: to - from, place: slice(piece.place, from - start, to - from) });
    start += piece.size;
  }
  const uncovered = offset + size - Math.max(start, offset);
  if (uncovered > 0) kept.push({ size: uncovered, place: absent(OPTIMIZED_OUT) });
  return kept.length === 1 && kept[0] ? kept[0].place : { kind: "pieces", pieces: kept };
}

/** Where `size` bytes are, from `offset` bytes into `place`. */
export function slice(place: Place, offset: number, size: number): Place {
  if (place.kind === "memory") return offset === 0 ? place : inMemory(offsetBy(place.address, offset));
  if (place.kind === "missing") return place;
  if (offset < 0) return absent(reasons.outOfRange);
  switch (place.kind) {
    case "word":
      return offset < WORD_BYTES ? inWord(shiftedRight(place.term, offset * BYTE_BITS)) : absent(OPTIMIZED_OUT);
    case "bytes":
      return { kind: "bytes", bytes: place.bytes.subarray(offset, offset + size) };
    case "pieces":
      return slicePieces(place.pieces, offset, size);
    case "implicitPointer":
      return offset === 0 ? place : absent(OPTIMIZED_OUT);
  }
}

/** All of a place from `offset` on, however much that is. */
export function onwards(place: Place, offset: number): Place {
  return offset === 0 ? place : slice(place, offset, Number.MAX_SAFE_INTEGER - Math.abs(offset));
}

function joined(low: Term, lowSize: number, high: Term): Term {
  return binary("or", extended(low, lowSize * BYTE_BITS, false), shiftedLeft(high, lowSize * BYTE_BITS));
}

/** The first `size` bytes of a place, at most a word. The bytes above them are arbitrary. */
export function wordAt(place: Place, size: number): Term {
  const split = (lowSize: number): Term =>
    joined(
      wordAt(slice(place, 0, lowSize), lowSize),
      lowSize,
      wordAt(slice(place, lowSize, size - lowSize), size - lowSize),
    );
  switch (place.kind) {
    case "memory": {
      const loadSize = LOAD_SIZES.find((candidate) => candidate <= size) ?? 1;
      return loadSize >= size ? load(place.address, loadSize) : split(loadSize);
    }
    case "word":
      return place.term;
    case "bytes":
      if (place.bytes.length < size) return missing(OPTIMIZED_OUT);
      return constant(place.bytes.subarray(0, size).reduceRight((word, byte) => word * 256n + BigInt(byte), 0n));
    case "pieces": {
      const [first] = place.pieces;
      if (!first) return missing(OPTIMIZED_OUT);
      return first.size >= size ? wordAt(first.place, size) : split(first.size);
    }
    case "implicitPointer":
      return missing(reasons.syntheticPointer);
    case "missing":
      return missing(place.why);
  }
}

/** The first `size` bytes of a place, a word at a time. */
export function wordsAt(place: Place, size: number): Term[] {
  return Array.from({ length: Math.ceil(size / WORD_BYTES) }, (_, index) => {
    const part = Math.min(WORD_BYTES, size - index * WORD_BYTES);
    return wordAt(slice(place, index * WORD_BYTES, part), part);
  });
}

/** Where the pointer at `pointer` points, to something of `size` bytes. */
export function pointee(pointer: Place, size: number): Place {
  const whole = slice(pointer, 0, WORD_BYTES);
  if (whole.kind === "implicitPointer") return slice(whole.target, whole.offset, size);
  return inMemory(wordAt(whole, WORD_BYTES));
}

/** `place` where `condition` holds; elsewhere, reading it fails. */
export function placeProvided(condition: Term, place: Place, size: number, why: string): Place {
  if (place.kind === "memory") return inMemory(provided(condition, place.address, why));
  return inWords(wordsAt(place, size).map((word) => provided(condition, word, why)));
}

/** One of two values of `size` bytes, a word at a time. */
export function chosenWords(condition: Term, then: Place, otherwise: Place, size: number): Place {
  const others = wordsAt(otherwise, size);
  return inWords(wordsAt(then, size).map((word, index) => select(condition, word, others[index] ?? word)));
}

/** How many bytes a place holds, where it says. */
export function sizeOfPlace(place: Place): number | undefined {
  if (place.kind === "bytes") return place.bytes.length;
  if (place.kind !== "pieces") return undefined;
  // What is known to be absent at the end may be of any size.
  const last = place.pieces.findLastIndex((piece) => piece.place.kind !== "missing");
  return place.pieces.slice(0, last + 1).reduce((sum, piece) => sum + piece.size, 0);
}

/** Every term that a place is made of. */
export function termsOfPlace(place: Place): Term[] {
  switch (place.kind) {
    case "memory":
      return [place.address];
    case "word":
      return [place.term];
    case "pieces":
      return place.pieces.flatMap((piece) => termsOfPlace(piece.place));
    case "implicitPointer":
      return termsOfPlace(place.target);
    default:
      return [];
  }
}
