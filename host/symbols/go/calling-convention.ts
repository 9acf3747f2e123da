// Go's register convention, ABIInternal, as cmd/compile/abi-internal.md defines it.

import { roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import type { Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import type { Place } from "../../model/value.js";
import { ABI } from "../../x86/index.js";
import { alignmentOf } from "../scope/argument-classes.js";
import { inMemory, inWord, offsetBy, registerWord } from "../scope/places.js";
import { assembled, type Leaf, leavesOf } from "./leaves.js";

class Registers {
  readonly #integers = [...ABI.goArguments.integers];
  readonly #floats = [...ABI.goArguments.vectors];

  /** A value gets a register for each of its parts, or none. */
  take(type: Type): Place | undefined {
    const leaves = type.size === 0 ? undefined : leavesOf(type);
    const floats = leaves?.filter((it) => it.isFloat).length ?? 0;
    if (!leaves || floats > this.#floats.length || leaves.length - floats > this.#integers.length) return undefined;
    const next = ({ isFloat }: Leaf): number => (isFloat ? this.#floats : this.#integers).shift() as number;
    return assembled(
      type,
      leaves.map((leaf) => ({ ...leaf, place: inWord(registerWord(next(leaf))) })),
    );
  }
}

export interface GoCall {
  readonly places: readonly Place[];
  readonly resultPlaces: readonly Place[];
  /** Of all that the caller sets aside on the stack. */
  readonly size: number;
}

export interface GoSignature {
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
