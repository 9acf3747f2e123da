// Go's register convention, ABIInternal, as cmd/compile/abi-internal.md defines it.

import { roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import type { Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, inMemory, inWord, OPTIMIZED_OUT, type Place } from "../../model/value.js";
import { ABI } from "../../x86/index.js";
import { alignmentOf } from "../types/origins.js";
import { offsetBy, registerWord, withPadding } from "../scope/places.js";

class Registers {
  readonly #integers = [...ABI.goArguments.integers];
  readonly #floats = [...ABI.goArguments.vectors];

  /** A value gets a register for each of its parts, or none. */
  take(type: Type): Place | undefined {
    const scalars = type.size === 0 ? undefined : scalarPartsOf(type);
    const floats = scalars?.filter((it) => it.isFloat).length ?? 0;
    if (!scalars || floats > this.#floats.length || scalars.length - floats > this.#integers.length) return undefined;
    const next = ({ isFloat }: ScalarPart): number => (isFloat ? this.#floats : this.#integers).shift() as number;
    const parts = scalars.map((scalar) => ({ ...scalar, place: inWord(registerWord(next(scalar))) }));
    return withPadding(type.size, parts);
  }
}

interface GoCall {
  readonly places: readonly Place[];
  readonly resultPlaces: readonly Place[];
  /** The bytes that the caller reserves on the stack: for stack arguments, results and spills. */
  readonly size: number;
}

interface GoSignature {
  readonly parameters: readonly Type[];
  readonly results: readonly Type[];
  /** The older convention, ABI0, is the same but for having no registers. */
  readonly usesRegisters: boolean;
}

export function goCall({ parameters, results, usesRegisters }: GoSignature, frameAddress: Term): GoCall {
  let size = 0;
  const onStack = (type: Type): Place => {
    const offset = roundUp(size, alignmentOf(type));
    size = offset + type.size;
    return inMemory(offsetBy(frameAddress, offset));
  };
  const assign = (types: readonly Type[]): Place[] => {
    const registers = usesRegisters ? new Registers() : undefined;
    const places = types.map((it) => registers?.take(it) ?? onStack(it));
    size = roundUp(size, WORD);
    return places;
  };
  const places = assign(parameters);
  const resultPlaces = assign(results);
  const spilled = parameters.filter((_, index) => places[index]?.kind !== "memory");
  spilled.forEach(onStack);
  return { places, resultPlaces, size: roundUp(size, WORD) };
}

// Go takes a value apart into numbers and pointers, both to pass it and to keep it in registers.

interface ScalarPart {
  readonly offset: number;
  readonly size: number;
  readonly isFloat: boolean;
}

/** Undefined for a value that stays whole, because it holds an array of several elements. */
export function scalarPartsOf(type: Type, offset = 0): ScalarPart[] | undefined {
  if (type.size === 0) return [];
  if (type.kind === "array") return type.length === 1 ? scalarPartsOf(type.element, offset) : undefined;
  if (type.kind !== "struct") return [{ offset, size: type.size, isFloat: type.kind === "float" }];
  const parts = type.members.map((it) => scalarPartsOf(it.type, offset + it.offset));
  return parts.every((it) => it !== undefined) ? parts.flat() : undefined;
}

/**
 * Go's DWARF has a piece for each scalar, and may leave out the padding, which would shift every later field. It may
 * also omit a scalar that is never used, and then nothing says which the others are.
 */
export function placedScalars(type: Type, places: readonly Place[]): Place {
  const scalars = scalarPartsOf(type);
  if (scalars?.length !== places.length) return absent(OPTIMIZED_OUT);
  const parts = scalars.map((scalar, index) => ({ ...scalar, place: places[index] as Place }));
  return withPadding(type.size, parts);
}
