// The classes into which the System V ABI for x86-64 sorts what is passed and returned, with C++'s addition to it.

import { WORD } from "../../model/record-layout.js";
import type { Type } from "../../model/type.js";
import { AT, CC, DEFAULTED_IN_CLASS, TAG } from "../dwarf/constants.js";
import { type Die, follow } from "../dwarf/die.js";
import { withoutTemplateArguments } from "../names/source-name.js";
import { entryOf } from "../types/type-reader.js";

/** `upper` is the second word of the vector register before it. */
export type WordClass = "none" | "integer" | "vector" | "upper" | "x87";

/** `indirect` is passed as a pointer to a copy. */
export type Passing = readonly WordClass[] | "memory" | "indirect" | "unknown";

const LARGEST_IN_REGISTERS = 2 * WORD;

function isVector(type: Type): boolean {
  return type.kind === "array" && (entryOf(type)?.flag(AT.gnuVector) ?? false);
}

function partsOf(type: Type): Type[] {
  if (type.kind === "struct" || type.kind === "union") return type.members.map((it) => it.type);
  return type.kind === "array" ? [type.element] : [];
}

function anyPart(type: Type, holds: (part: Type) => boolean): boolean {
  return holds(type) || partsOf(type).some((it) => anyPart(it, holds));
}

export function alignmentOf(type: Type): number {
  const parts = isVector(type) ? [] : partsOf(type);
  const natural = parts.length > 0 ? Math.max(...parts.map(alignmentOf)) : Math.max(1, type.size);
  return entryOf(type)?.number(AT.alignment) ?? natural;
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

export function classify(type: Type): Passing {
  if (isPinned(type)) return "indirect";
  if (anyPart(type, isUnsure)) return "unknown";
  if (type.size > LARGEST_IN_REGISTERS) return "memory";
  const words = Array<WordClass>(Math.ceil(type.size / WORD)).fill("none");
  if (!mark(words, type, 0) || (words.includes("x87") && words.some((it) => it !== "x87"))) return "memory";
  return words.map((it, index) => (it === "upper" && words[index - 1] !== "vector" ? "vector" : it));
}

/** Rust promises no convention. But rustc passes numbers and pointers as C does, and a fat pointer as two words. */
export function classifyForRust(type: Type): Passing {
  if (type.size === 0 && type.kind === "struct") return [];
  const isFatPointer = type.kind === "struct" && type.size === 2 * WORD && /^[&*]/.test(type.name);
  const isScalar = type.size <= WORD && ["integer", "float", "enum", "pointer"].includes(type.kind);
  return isFatPointer || isScalar ? classify(type) : "unknown";
}
