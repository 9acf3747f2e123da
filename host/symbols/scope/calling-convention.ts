import { roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { constant, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import type { Place, SourceLanguage } from "../../model/value.js";
import { ABI, REGISTER } from "../../x86/index.js";
import { TAG } from "../dwarf/constants.js";
import { entryOf } from "../types/type-reader.js";
import { alignmentOf, classify, classifyForRust, type Passing, type WordClass } from "./argument-classes.js";
import { bytesOf, inMemory, inRegister, inWords, offsetBy, registerWord } from "./places.js";

/** Above this size, no release of rustc returns a value in registers. */
const LARGEST_RUST_RESULT = 4 * WORD;

export function carriesArguments(register: number): boolean {
  return ABI.arguments.integers.includes(register) || ABI.arguments.vectors.includes(register);
}

/** Whether the caller passes a pointer for the result ahead of the arguments. Undefined where that is not sure. */
function hasHiddenPointer(result: Type, language: SourceLanguage): boolean | undefined {
  if (result.kind === "void" || (language === "rust" && result.size <= WORD)) return false;
  if (language === "rust" && result.size > LARGEST_RUST_RESULT) return true;
  const passing = language === "rust" ? classifyForRust(result) : classify(result);
  if (passing === "unknown") return undefined;
  // The one large base type, a complex long double, comes back in x87 registers.
  return passing === "indirect" || (passing === "memory" && entryOf(result)?.tag !== TAG.baseType);
}

/** Takes the registers that it uses out of `free`. */
function inRegisters(
  size: number,
  words: readonly WordClass[],
  free: { integers: number[]; vectors: number[] },
  when = (register: Term): Term => register,
): Place {
  let number = 0;
  return inWords(size, (index) => {
    const word = words[index] ?? "none";
    if (word === "none") return constant(0);
    if (word !== "upper") number = (word === "integer" ? free.integers : free.vectors).shift() ?? number;
    return when(registerWord(number, word === "upper" ? 1 : 0));
  });
}

/** Hands out registers and stack slots to the arguments of one call, in order. */
class Assignment {
  readonly integers = [...ABI.arguments.integers];
  readonly #vectors = [...ABI.arguments.vectors];
  #stackOffset = 0;

  constructor(
    private readonly frameAddress: Term,
    private readonly atEntry: (register: Term) => Term,
  ) {}

  place(type: Type, passing: Exclude<Passing, "unknown">): Place {
    if (passing === "indirect") {
      return inMemory(
        bytesOf(this.fits(["integer"]) ? this.#inRegisters(WORD, ["integer"]) : this.#onStack(WORD, WORD), 0, WORD),
      );
    }
    const inRegisters = passing !== "memory" && this.fits(passing);
    return inRegisters ? this.#inRegisters(type.size, passing) : this.#onStack(type.size, alignmentOf(type));
  }

  fits(words: readonly WordClass[]): boolean {
    const count = (wanted: WordClass): number => words.filter((it) => it === wanted).length;
    return count("x87") === 0 && count("integer") <= this.integers.length && count("vector") <= this.#vectors.length;
  }

  #inRegisters(size: number, words: readonly WordClass[]): Place {
    return inRegisters(size, words, { integers: this.integers, vectors: this.#vectors }, this.atEntry);
  }

  #onStack(size: number, alignment: number): Place {
    const offset = roundUp(this.#stackOffset, Math.max(WORD, alignment));
    this.#stackOffset = offset + size;
    return inMemory(offsetBy(this.frameAddress, offset));
  }
}

export interface Signature {
  readonly language: SourceLanguage;
  readonly result: Type;
  readonly parameters: readonly Type[];
}

/** Where a caller puts the arguments. The list ends before the first whose place is not sure. */
export function argumentPlaces(signature: Signature, frameAddress: Term, atEntry: (register: Term) => Term): Place[] {
  const { language } = signature;
  const hidden = language === "other" || language === "go" ? undefined : hasHiddenPointer(signature.result, language);
  if (hidden === undefined) return [];
  const assignment = new Assignment(frameAddress, atEntry);
  if (hidden) assignment.integers.shift();
  const places: Place[] = [];
  for (const type of signature.parameters) {
    const passing = language === "rust" ? classifyForRust(type) : classify(type);
    if (passing === "unknown") break;
    // LLVM may split these between the last register and the stack, which the ABI forbids.
    const isPair = type.size > WORD && (language === "rust" || type.kind === "integer");
    if (isPair && typeof passing !== "string" && !assignment.fits(passing)) break;
    places.push(assignment.place(type, passing));
  }
  return places;
}

/** Where a result is at a `ret`. Undefined where that is not sure. `pointer` leads to one that is in memory. */
export function resultPlace(type: Type, language: SourceLanguage, pointer: Term): Place | undefined {
  const hidden = hasHiddenPointer(type, language);
  if (hidden) return inMemory(pointer);
  const passing = language === "rust" ? classifyForRust(type) : classify(type);
  if (hidden === undefined || typeof passing === "string") return undefined;
  if (passing.includes("x87")) return inRegister(REGISTER.st0, type.size);
  return inRegisters(type.size, passing, { integers: [...ABI.results.integers], vectors: [...ABI.results.vectors] });
}
