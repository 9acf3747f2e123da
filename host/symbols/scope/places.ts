// Constructors of places. They pass a missing part on, and share what does not depend on a site.

import { binary } from "../../model/arithmetic.js";
import { cached } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { GENERAL_REGISTERS } from "../../model/registers.js";
import { constant, load, missing, plus, register, splitOffset, subterms, type Term } from "../../model/term.js";
import { absent, inWord, OPTIMIZED_OUT, type Place } from "../../model/value.js";
import { REGISTER } from "../../x86/index.js";
import { WHY } from "../errors.js";

const WORDS_IN_YMM = 4;
/** The size of a long double. The two formats of float that are smaller would need converting. */
const X87_SIZE = 16;

const registerTerms = new Map<number, Term>();
const registerPlaces = new Map<number, Place>();
const offsetTerms = new WeakMap<Term, Map<bigint, Term>>();

export function inPieces(pieces: readonly { size: number; place: Place }[]): Place {
  const [first] = pieces;
  if (!first) return absent(OPTIMIZED_OUT);
  const whole = pieces.length === 1 || pieces.every((it) => it.place.kind === "missing");
  return whole ? first.place : { kind: "pieces", pieces };
}

/** A value of `total` bytes, of which `parts` are known, in order of offset. What lies between them is padding. */
export function withPadding(total: number, parts: readonly { offset: number; size: number; place: Place }[]): Place {
  const pieces = parts.flatMap(({ offset, size, place }, index) => {
    const padding = (parts[index + 1]?.offset ?? total) - offset - size;
    return [{ size, place }, ...(padding > 0 ? [{ size: padding, place: absent(OPTIMIZED_OUT) }] : [])];
  });
  return inPieces(pieces);
}

/** A value of `size` bytes, of which `word` gives eight at a time. */
export function inWords(size: number, word: (index: number) => Term): Place {
  const count = Math.max(1, Math.ceil(size / WORD));
  return inPieces(
    Array.from({ length: count }, (_, index) => ({
      size: Math.min(WORD, size - index * WORD),
      place: inWord(word(index)),
    })),
  );
}

export function offsetBy(term: Term, bytes: bigint | number): Term {
  if (term.op === "missing") return term;
  const sum = plus(term, bytes);
  const { base, offset } = splitOffset(sum);
  if (base?.op !== "register") return sum;
  const known = cached(offsetTerms, base, () => new Map<bigint, Term>());
  return cached(known, offset, () => sum);
}

/** One word of a register, by its DWARF number. */
export function registerWord(number: number, word = 0): Term {
  return cached(registerTerms, number * WORD + word, (): Term => {
    if (number >= REGISTER.xmm0 && number <= REGISTER.xmm15 && word < WORDS_IN_YMM) {
      return { op: "vector", index: number - REGISTER.xmm0, word };
    }
    if (number >= REGISTER.st0 && number <= REGISTER.st7 && word * WORD < X87_SIZE) {
      return { op: "x87", index: number - REGISTER.st0, word };
    }
    if (word > 0) return missing(OPTIMIZED_OUT);
    const name = number === REGISTER.eflags ? "eflags" : GENERAL_REGISTERS[number];
    return name ? register(name) : missing(WHY.register(number));
  });
}

/** DWARF's number for the register that a term is a word of. */
export function registerNumber(term: Term | undefined): number | undefined {
  if (term?.op === "vector") return REGISTER.xmm0 + term.index;
  if (term?.op === "x87") return REGISTER.st0 + term.index;
  return term?.op === "register" ? GENERAL_REGISTERS.findIndex((it) => it === term.register) : undefined;
}

/** By their DWARF numbers. */
export function registersIn(place: Place): number[] {
  if (place.kind === "pieces") return place.pieces.flatMap((it) => registersIn(it.place));
  const terms = place.kind === "word" ? [place.term] : place.kind === "memory" ? [place.address] : [];
  return [...subterms(terms)].flatMap((it) => registerNumber(it) ?? []);
}

/** `when` turns the term of a register into that of its value at some other time. */
export function inRegister(number: number, size: number, when?: (term: Term) => Term): Place {
  if (registerWord(number).op === "x87" && size <= WORD) return absent(WHY.narrowInX87);
  if (size <= WORD && !when) return cached(registerPlaces, number, () => inWord(registerWord(number)));
  return inWords(Math.min(size, (WORDS_IN_YMM + 1) * WORD), (word) => {
    const term = registerWord(number, word);
    return term.op === "missing" || !when ? term : when(term);
  });
}

export function lowBits(term: Term, bits: number): Term {
  return bits >= 8 * WORD ? term : binary("and", term, constant((1n << BigInt(bits)) - 1n));
}

export function shifted(term: Term, bits: number): Term {
  if (bits === 0) return term;
  return bits > 0 ? binary("shiftLeft", term, constant(bits)) : binary("shiftRightUnsigned", term, constant(-bits));
}

/** Reads no byte but the `size` that are asked for. */
export function loadBytes(address: Term, size: number): Term {
  if (address.op === "missing") return address;
  if (size === 1 || size === 2 || size === 4 || size === WORD) return load(address, size);
  if (size < 1 || size > WORD) return missing(WHY.wideArithmetic);
  const low = size > 4 ? 4 : 2;
  return binary("or", load(address, low), shifted(loadBytes(offsetBy(address, low), size - low), 8 * low));
}

/** Up to eight bytes of a value, from `offset` on, zero-extended. */
export function bytesOf(place: Place, offset: number, size: number): Term {
  switch (place.kind) {
    case "memory":
      return loadBytes(offsetBy(place.address, offset), size);
    case "word":
      return offset + size > WORD ? missing(OPTIMIZED_OUT) : lowBits(shifted(place.term, -8 * offset), 8 * size);
    case "bytes":
      return constant(
        place.bytes.subarray(offset, offset + size).reduceRight((all, it) => (all << 8n) | BigInt(it), 0n),
      );
    case "pieces": {
      let start = 0;
      for (const piece of place.pieces) {
        if (offset >= start && offset + size <= start + piece.size) return bytesOf(piece.place, offset - start, size);
        start += piece.size;
      }
      return missing(OPTIMIZED_OUT);
    }
    case "implicitPointer":
      return missing(OPTIMIZED_OUT);
    case "missing":
      return missing(place.why);
  }
}

/** A known value. Bytes beyond those given repeat `fill`. */
export function inBytes(given: Uint8Array, size: number, fill = 0): Place {
  const LARGEST_PADDED = 1 << 16;
  if (size > Math.max(given.length, LARGEST_PADDED)) return absent(OPTIMIZED_OUT);
  const bytes = new Uint8Array(size || given.length).fill(fill);
  bytes.set(given.subarray(0, bytes.length));
  return { kind: "bytes", bytes };
}
