// Where a Rust function leaves its result. The type says where by rustc's own rules, but DWARF shows neither a `repr`
// nor an `extern "C"`. Where one of those would change the answer, the code has to tell.

import { binary, select } from "../../model/arithmetic.js";
import { WORD } from "../../model/record-layout.js";
import { missing, register, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { inMemory, inWord, type Place } from "../../model/value.js";
import { ABI } from "../../x86/index.js";
import { AT } from "../dwarf/constants.js";
import type { Unit } from "../dwarf/unit.js";
import { WHY } from "../errors.js";
import { anyPart, resultPlace } from "../scope/calling-convention.js";
import { inRegister, inWords, lowBits, registersIn, registerWord, withPadding } from "../scope/places.js";
import { isStandard, Representations, type Scalar } from "./representation.js";

/** Earlier releases return a pair that has a 128-bit integer in as many registers as it takes. */
const FIRST_WITH_WIDE_PAIRS_IN_MEMORY = 84;
/** Earlier releases return up to two words of memory as one integer, and later ones might again. */
const TWO_WORDS_IN_MEMORY = { first: 62, last: 97 };
const RAX = ABI.results.integers[0]!;

/** What is known of one function, besides the type of its result. */
export interface RustFunction {
  readonly unit: Unit;
  /** It keeps its own name, and so is meant to be called from C. */
  readonly isForeign: boolean;
  /** The address of a result that is in memory. */
  readonly pointer: Term;
  /** The same, as the caller passed it. */
  readonly passedPointer: Term;
  /** Whether it would hand that address back in rax. */
  handsPointerBack(): boolean;
  /** The registers in which it, or a caller, is seen to have a result. */
  seenRegisters(): ReadonlySet<number>;
}

/** Zero where the unit does not say. */
export const releaseOf = ({ root }: Unit): number =>
  Number(/rustc version 1\.(\d+)/.exec(root.string(AT.producer) ?? "")?.[1] ?? 0);

/** Each scalar has a register of its own, and a 128-bit integer two. */
function inScalarRegisters(scalars: readonly Scalar[], size: number): Place {
  const [integers, vectors] = [[...ABI.results.integers], [...ABI.results.vectors]];
  const placeOf = ({ kind, size }: Scalar): Place => {
    if (kind === "float") return inRegister(vectors.shift()!, size);
    if (kind === "bit") return inWord(lowBits(registerWord(integers.shift()!), 1));
    return inWords(size, () => registerWord(integers.shift()!));
  };
  return withPadding(
    size,
    scalars.map((it) => ({ ...it, place: placeOf(it) })),
  );
}

const asIntegers = (size: number): Place => inWords(size, (index) => registerWord(ABI.results.integers[index]!));

/** `repr(C)` keeps fields in the order of the source. */
const isReordered = (type: Type): boolean =>
  type.kind === "struct" && type.members.some((it, index) => it.offset < (type.members[index - 1]?.offset ?? 0));

/** Where an `extern "C"` function would leave it. C takes an enum with data for a tag and a union of integers. */
function asInC(type: Type, { isForeign, pointer }: RustFunction): Place | undefined {
  if (!isForeign && (isStandard(type) || isReordered(type))) return undefined;
  return resultPlace(type, "c", pointer) ?? asIntegers(type.size);
}

/** The registers and what each holds, where places that differ only in how they are cut up compare equal. */
function signatureOf(place: Place): string {
  if (place.kind !== "pieces") return place.kind === "memory" ? "memory" : `0:${registersIn(place).join()}`;
  let end = 0;
  const starts = place.pieces.map(({ size }) => (end += size) - size);
  return place.pieces
    .flatMap((it, index) => registersIn(it.place).map((number) => `${starts[index]}:${number}`))
    .join();
}

/** The first of `places` is the likeliest. */
function chosenByCode(places: readonly Place[], described: RustFunction): Place | undefined {
  const seen = described.seenRegisters();
  const usedBy = (place: Place): number[] => (place.kind === "memory" ? [RAX] : registersIn(place));
  const possible = places.filter((place) => [...seen].every((it) => usedBy(place).includes(it)));
  const [first, second] = possible;
  if (!second) return first;
  if (first!.kind !== "memory") return undefined;
  // Only memory explains a function whose callers are all known, and which leaves nothing in any register.
  if (seen.size === 0 && !described.handsPointerBack()) return first;
  const isHandedBack = binary("equal", register("rax"), described.passedPointer);
  return inMemory(select(isHandedBack, register("rax"), missing(WHY.unknownResultPlace)));
}

/** Undefined where that is not sure. */
export function rustResultPlace(type: Type, described: RustFunction): Place | undefined {
  const { size } = type;
  if (anyPart(type, (it) => it.kind === "opaque" && (it === type || it.size > 0)) && size <= 2 * WORD) return undefined;
  if (size === 0) return { kind: "bytes", bytes: new Uint8Array() };
  const release = releaseOf(described.unit);
  const { scalars, mayBeMemory } = new Representations(release).of(type);
  const behindPointer = inMemory(described.pointer);
  if (size > 2 * WORD) return scalars && release < FIRST_WITH_WIDE_PAIRS_IN_MEMORY ? undefined : behindPointer;
  const isKnown = release >= TWO_WORDS_IN_MEMORY.first && release <= TWO_WORDS_IN_MEMORY.last;
  const asMemory = [...(size > WORD ? [behindPointer] : []), ...(size > WORD && isKnown ? [] : [asIntegers(size)])];
  const asRust = scalars ? [inScalarRegisters(scalars, size), ...(mayBeMemory ? asMemory.slice(0, 1) : [])] : asMemory;
  const all = [...asRust, asInC(type, described) ?? []].flat();
  const distinct = all.filter((it) => all.find((other) => signatureOf(other) === signatureOf(it)) === it);
  return distinct.length === 1 ? distinct[0] : chosenByCode(distinct, described);
}
