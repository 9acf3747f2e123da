// The System V ABI for x86-64, with C++'s addition: how arguments and results are classified, and where they go.

import { roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { constant, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { inMemory, type Place, type SourceLanguage } from "../../model/value.js";
import { ABI, REGISTER } from "../../x86/index.js";
import { AT, CC, DEFAULTED_IN_CLASS, TAG } from "../dwarf/constants.js";
import { type Die, follow } from "../dwarf/die.js";
import { withoutTemplateArguments } from "../names/source-name.js";
import { alignmentOf, entryOf, isVector, partsOf } from "../types/origins.js";
import { bytesOf, inRegister, inWords, offsetBy, registerWord } from "./places.js";

// The classes into which the System V ABI for x86-64 sorts what is passed and returned, with C++'s addition to it.

/** `upper` is the second word of the vector register before it. */
type WordClass = "none" | "integer" | "vector" | "upper" | "x87";

/** `indirect` is passed as a pointer to a copy. */
type Passing = readonly WordClass[] | "memory" | "indirect" | "unknown";

const LARGEST_IN_REGISTERS = 2 * WORD;

export function anyPart(type: Type, holds: (part: Type) => boolean): boolean {
  return holds(type) || partsOf(type).some((it) => anyPart(it, holds));
}

function copiesOrMoves(constructor: Die, record: Die): boolean {
  const parameters = constructor.childrenTagged(TAG.formalParameter).filter((it) => !it.flag(AT.artificial));
  const reference = parameters[0]?.type;
  if (parameters.length !== 1 || !reference?.type) return false;
  if (reference.tag !== TAG.referenceType && reference.tag !== TAG.rvalueReferenceType) return false;
  const isAlias = (die: Die): boolean => [TAG.constType, TAG.volatileType, TAG.typedef].some((it) => it === die.tag);
  return follow(reference.type, (it) => (isAlias(it) ? it.type : undefined)).name === record.name;
}

/** Whether an object must stay where it was constructed. clang says so; for gcc it follows from the members. */
function isPinned(type: Type): boolean {
  if (type.kind === "array") return isPinned(type.element);
  const record = entryOf(type);
  if (!record || (type.kind !== "struct" && type.kind !== "union") || record.unit.language() === "c") return false;
  const stated = record.number(AT.callingConvention);
  if (stated !== undefined) return stated === CC.passByReference;
  // The only class that is known without its definition is std::string.
  if (record.isDeclaration || record.children().some((it) => it.number(AT.virtuality))) return true;
  const name = withoutTemplateArguments(record.name ?? "");
  const methods = record.childrenTagged(TAG.subprogram);
  const copiers = methods.filter((it) => it.name === name && copiesOrMoves(it, record));
  const isWritten = (method: Die): boolean =>
    !method.flag(AT.artificial) && !method.flag(AT.deleted) && method.number(AT.defaulted) !== DEFAULTED_IN_CLASS;
  if ([...copiers, ...methods.filter((it) => it.name?.startsWith("~"))].some(isWritten)) return true;
  return (copiers.length > 0 && copiers.every((it) => it.flag(AT.deleted))) || partsOf(type).some(isPinned);
}

/** Merges the classes of a part into `words`. False where that sends the whole to memory. */
function mark(words: WordClass[], type: Type, offset: number): boolean {
  const merge = (from: number, size: number, first: WordClass, rest = first): boolean => {
    for (let index = Math.floor(from / WORD); index * WORD < from + size && index < words.length; index++) {
      const [old, added] = [words[index], index * WORD <= from ? first : rest];
      if (old === "none" || old === added) words[index] = added;
      else if (old === "integer" || added === "integer") words[index] = "integer";
      else if (old === "x87" || added === "x87") return false;
      else words[index] = "vector";
    }
    return true;
  };
  if (type.kind === "struct" || type.kind === "union") {
    return type.members.every(({ type: inner, offset: at, bits }) =>
      bits ? merge(offset + at, Math.ceil((bits.shift + bits.size) / 8), "integer") : mark(words, inner, offset + at),
    );
  }
  if (type.kind === "array" && !isVector(type)) {
    const { element } = type;
    const count = type.size === 0 ? 0 : type.size / element.size;
    return Array.from({ length: count }).every((_, index) => mark(words, element, offset + index * element.size));
  }
  if (offset % type.size !== 0) return false;
  if (type.kind === "float" && type.format === "x87") return merge(offset, type.size, "x87");
  if (type.kind === "float" || type.kind === "array") return merge(offset, type.size, "vector", "upper");
  return merge(offset, type.size, "integer");
}

/** A wide vector travels in a register only if the compiler was told of AVX, which DWARF does not say. */
function isUnsure(type: Type): boolean {
  const oddVector = isVector(type) && type.size !== WORD && type.size !== LARGEST_IN_REGISTERS;
  return oddVector || type.kind === "opaque" || type.kind === "variants";
}

function classify(type: Type): Passing {
  if (isPinned(type)) return "indirect";
  if (anyPart(type, isUnsure)) return "unknown";
  if (type.size > LARGEST_IN_REGISTERS) return "memory";
  const words = Array<WordClass>(Math.ceil(type.size / WORD)).fill("none");
  if (!mark(words, type, 0) || (words.includes("x87") && words.some((it) => it !== "x87"))) return "memory";
  return words.map((it, index) => (it === "upper" && words[index - 1] !== "vector" ? "vector" : it));
}

/** Rust promises no convention. But rustc passes numbers and pointers as C does, and a fat pointer as two words. */
function classifyForRust(type: Type): Passing {
  if (type.size === 0 && type.kind === "struct") return [];
  const isFatPointer = type.kind === "struct" && type.size === 2 * WORD && /^[&*]/.test(type.name);
  const isScalar = type.size <= WORD && ["integer", "float", "enum", "pointer"].includes(type.kind);
  return isFatPointer || isScalar ? classify(type) : "unknown";
}

/** Above this size, no release of rustc returns a value in registers. */
const LARGEST_RUST_RESULT = 4 * WORD;

export function carriesArguments(register: number): boolean {
  return ABI.arguments.integers.includes(register) || ABI.arguments.vectors.includes(register);
}

/** Whether the caller passes a pointer for the result ahead of the arguments. Undefined where that is not sure. */
function hasHiddenPointer(result: Type, language: SourceLanguage): boolean | undefined {
  // Fortran lists the pointer to an array or a string among the parameters.
  if (language === "fortran" && result.kind === "array") return false;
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
      const pointer = this.fits(["integer"]) ? this.#inRegisters(WORD, ["integer"]) : this.#onStack(WORD, WORD);
      return inMemory(bytesOf(pointer, 0, WORD));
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

interface Signature {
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

/** Where a result is at a `ret`, in any language but Rust and Go. Undefined where that is not sure. `pointer` leads to one that is in memory. */
export function resultPlace(type: Type, language: SourceLanguage, pointer: Term): Place | undefined {
  if (language === "fortran" && type.kind === "array") return undefined;
  const hidden = hasHiddenPointer(type, language);
  if (hidden) return inMemory(pointer);
  const passing = classify(type);
  if (hidden === undefined || typeof passing === "string") return undefined;
  if (passing.includes("x87")) return inRegister(REGISTER.st0, type.size);
  return inRegisters(type.size, passing, { integers: [...ABI.results.integers], vectors: [...ABI.results.vectors] });
}
