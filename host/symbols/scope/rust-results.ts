// Rust promises no convention. But rustc has always treated a type that is made of one or two scalars as just those, and
// returned each in a register of its own.

import { WORD } from "../../model/record-layout.js";
import type { Type, VariantsType } from "../../model/type.js";
import { OPTIMIZED_OUT, type Place } from "../../model/value.js";
import { ABI } from "../../x86/index.js";
import { absent, inPieces, inWord, lowBits, registerWord } from "./places.js";

interface Scalar {
  readonly offset: number;
  readonly size: number;
  /** Only the lowest bit of a `bit`'s register is defined. */
  readonly kind: "integer" | "float" | "bit";
}

function scalarsOfEnum({ tag, variants }: VariantsType, offset: number): Scalar[] | undefined {
  const filled = variants.map(({ type }) => scalarsOf(type, offset)).filter((it) => it?.length !== 0);
  const [first] = filled;
  if (!first || filled.some((it) => JSON.stringify(it) !== JSON.stringify(first))) return undefined;
  if (!tag) return first;
  const at = offset + tag.offset;
  // A tag that lies in the data uses values that the data cannot have.
  if (first.some((it) => it.offset === at))
    return first.map((it) => (it.offset === at && it.kind === "bit" ? { ...it, kind: "integer" } : it));
  return [{ offset: at, size: tag.size, kind: tag.size === 1 && variants.length === 2 ? "bit" : "integer" }, ...first];
}

/** Undefined where the type holds anything else, such as an array. */
function scalarsOf(type: Type, offset: number): Scalar[] | undefined {
  const { size } = type;
  if (size === 0) return [];
  if (type.kind === "variants") return scalarsOfEnum(type, offset);
  if (type.kind === "struct") {
    const members = type.members.map((member) => scalarsOf(member.type, offset + member.offset));
    return members.includes(undefined) ? undefined : (members as Scalar[][]).flat();
  }
  if (size > WORD || !["integer", "float", "enum", "pointer"].includes(type.kind)) return undefined;
  const isBit =
    type.kind === "integer"
      ? type.role === "boolean"
      : type.kind === "enum" &&
        size === 1 &&
        type.enumerators.length === 2 &&
        type.enumerators.every(({ value }) => value <= 1n);
  return [{ offset, size, kind: type.kind === "float" ? "float" : isBit ? "bit" : "integer" }];
}

/** `registers` are by their DWARF numbers. Undefined for any other type. */
export function scalarResult(type: Type): { place: Place; registers: number[] } | undefined {
  const scalars = scalarsOf(type, 0)?.sort((a, b) => a.offset - b.offset);
  const [first, second, third] = scalars ?? [];
  // A float in a wrapper comes back in either kind of register, by a `repr` that DWARF does not give.
  if (!scalars || !first || third || (!second && first.kind === "float") || type.size > 2 * WORD) return undefined;
  const free = { integer: [...ABI.results.integers], float: [...ABI.results.vectors] };
  const registers = scalars.map(({ kind }) => free[kind === "float" ? kind : "integer"].shift()!);
  const pieces = scalars.flatMap(({ offset, size, kind }, index) => {
    const word = registerWord(registers[index]!);
    const padding = (scalars[index + 1]?.offset ?? type.size) - offset - size;
    const own = { size, place: inWord(kind === "bit" ? lowBits(word, 1) : word) };
    return padding > 0 ? [own, { size: padding, place: absent(OPTIMIZED_OUT) }] : [own];
  });
  return { place: inPieces(pieces), registers };
}
