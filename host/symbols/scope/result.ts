// Where a function's result is when it returns.

import { cached } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { atEntry, register, subterms, type Term } from "../../model/term.js";
import type { Type, VariantsType } from "../../model/type.js";
import { absent, inWord, type Place, type Value } from "../../model/value.js";
import { ABI } from "../../x86/index.js";
import { AT, CC, OP, TAG } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { Unit } from "../dwarf/unit.js";
import type { ElfSymbol } from "../elf/symbols.js";
import { WHY } from "../errors.js";
import { hasOwnConvention, isMangled } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import { resultPlace } from "./calling-convention.js";
import { lowBits, registerNumber, registerWord, withPadding } from "./places.js";
import { isUsed } from "./result-uses.js";
import { locationsOf } from "./variable-reader.js";

const optimizedUnits = new WeakMap<Unit, boolean>();

/** Unoptimised code keeps no parameter in a register, and LLVM describes none of its calls. */
export function isOptimized(module: ObjectFile, unit: Unit): boolean {
  const showsIt = ({ die, entry }: FunctionCopy): boolean =>
    (!unit.isByGcc() && die.flag(AT.callAllCalls)) ||
    die
      .childrenTagged(TAG.formalParameter)
      .some((it) => entry && locationsOf(it)?.at(entry)?.operations[0]?.code === OP.regx);
  return cached(optimizedUnits, unit, () => module.debugInfo()?.functionsOf(unit).some(showsIt) ?? true);
}

// Rust promises no convention. But rustc has always treated a type that is made of one or two scalars as just those, and
// returned each in a register of its own.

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

/** Undefined for any other type. */
function scalarResult(type: Type): Place | undefined {
  const scalars = scalarsOf(type, 0)?.sort((a, b) => a.offset - b.offset);
  const [first, second, third] = scalars ?? [];
  // A float in a wrapper comes back in either kind of register, by a `repr` that DWARF does not give.
  if (!scalars || !first || third || (!second && first.kind === "float") || type.size > 2 * WORD) return undefined;
  const free = { integer: [...ABI.results.integers], float: [...ABI.results.vectors] };
  const registers = scalars.map(({ kind }) => free[kind === "float" ? kind : "integer"].shift()!);
  const parts = scalars.map((scalar, index) => {
    const word = registerWord(registers[index]!);
    return { ...scalar, place: inWord(scalar.kind === "bit" ? lowBits(word, 1) : word) };
  });
  return withPadding(type.size, parts);
}

const symbolsOf = (module: ObjectFile, copy: FunctionCopy): readonly ElfSymbol[] =>
  module.symbols().startingAt(copy.entry?.address ?? 0);

/** The callee hands back the pointer that it was given, unless LLVM sees every caller and leaves that out. */
function resultPointer(module: ObjectFile, copy: FunctionCopy, isEntry: boolean): Term {
  if (copy.unit.isByGcc() || symbolsOf(module, copy).some(({ local }) => !local)) return register("rax");
  return atEntry(isEntry ? register("rdi") : atEntry(register("rdi")));
}

/** Undefined where no convention says. */
function placeOfResult(module: ObjectFile, copy: FunctionCopy, type: Type, isEntry: boolean): Place | undefined {
  const language = copy.die.abstract.unit.language() ?? copy.unit.language() ?? "other";
  const place = resultPlace(type, language, resultPointer(module, copy, isEntry));
  if (place || language !== "rust") return place;
  // A function that keeps its own name is meant to be called from C.
  return symbolsOf(module, copy).every(({ name }) => isMangled(name)) ? scalarResult(type) : undefined;
}

/** gcc renames a function whose result it drops. LLVM drops that of any private function, and seldom says so. */
function mayBeDropped(module: ObjectFile, copy: FunctionCopy): boolean {
  const symbols = symbolsOf(module, copy);
  if (symbols.some(({ name }) => hasOwnConvention(name)) || copy.die.number(AT.callingConvention) === CC.nocall)
    return true;
  return !copy.unit.isByGcc() && symbols.every(({ local }) => local) && isOptimized(module, copy.unit);
}

/** By their DWARF numbers. */
function registersIn(place: Place): number[] {
  if (place.kind === "pieces") return place.pieces.flatMap((it) => registersIn(it.place));
  const terms = place.kind === "word" ? [place.term] : place.kind === "memory" ? [place.address] : [];
  return [...subterms(terms)].flatMap((it) => registerNumber(it) ?? []);
}

/** How many callers deep a result is followed, while each hands it on. */
const LONGEST_RELAY = 3;

/** The registers in which a function is sure to return something. */
function keptRegisters(module: ObjectFile, copy: FunctionCopy, depth = 0): number[] {
  const type = module.types().typeOf(copy.die.type);
  const place = type.kind === "void" ? undefined : placeOfResult(module, copy, type, true);
  const registers = place ? registersIn(place) : [];
  if (registers.length === 0 || !mayBeDropped(module, copy)) return registers;
  const handedOn = (caller: FunctionCopy): number[] =>
    depth < LONGEST_RELAY && caller !== copy ? keptRegisters(module, caller, depth + 1) : [];
  return isUsed(module, copy, registers, handedOn) ? registers : [];
}

/** The result of an out-of-line function, at a `ret`. `isEntry`: the entry probe is on its first instruction. */
export function resultOf(module: ObjectFile, copy: FunctionCopy, isEntry: boolean): Value {
  const type = module.types().typeOf(copy.die.type);
  if (type.kind === "void") return { type, place: absent(WHY.noResult) };
  const place = placeOfResult(module, copy, type, isEntry);
  if (!place) return { type, place: absent(WHY.unknownResultPlace) };
  // An optimiser may drop one part of a result and move the other, so every part must be used.
  const isDropped = registersIn(place).length > 0 && keptRegisters(module, copy).length === 0;
  return { type, place: isDropped ? absent(WHY.resultRemoved) : place };
}
