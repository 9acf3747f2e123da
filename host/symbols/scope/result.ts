// Where a function's result is when it returns.

import { cached } from "../../model/memo.js";
import { atEntry, register, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, type Place, type Value } from "../../model/value.js";
import { registersLeftIn } from "../../x86/index.js";
import { AT, CC, OP, TAG } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { Unit } from "../dwarf/unit.js";
import type { ElfSymbol } from "../elf/symbols.js";
import { WHY } from "../errors.js";
import { hasOwnConvention, isMangled } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import { rustResultPlace } from "../rust/results.js";
import { resultPlace } from "./calling-convention.js";
import { registersIn } from "./places.js";
import { hasOnlyDirectCallers, isUsed, registersReadByCallers } from "./result-uses.js";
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

const symbolsOf = (module: ObjectFile, copy: FunctionCopy): readonly ElfSymbol[] =>
  module.symbols().startingAt(copy.entry?.address ?? 0);

/** ThinLTO gives a private function a global name once it has been optimised. */
const isPublic = ({ local, name }: ElfSymbol): boolean => !local && !name.includes(".llvm.");

const passedPointer = (isEntry: boolean): Term => atEntry(isEntry ? register("rdi") : atEntry(register("rdi")));

/** The callee hands back the pointer that it was given, unless LLVM sees every caller and leaves that out. */
function resultPointer(module: ObjectFile, copy: FunctionCopy, isEntry: boolean): Term {
  return copy.unit.isByGcc() || symbolsOf(module, copy).some(isPublic) ? register("rax") : passedPointer(isEntry);
}

/** Undefined where no convention says. */
function placeOfResult(module: ObjectFile, copy: FunctionCopy, type: Type, isEntry: boolean): Place | undefined {
  const language = copy.die.abstract.unit.language() ?? copy.unit.language() ?? "other";
  const pointer = resultPointer(module, copy, isEntry);
  if (language !== "rust") return resultPlace(type, language, pointer);
  return rustResultPlace(type, {
    unit: copy.unit,
    isForeign: !symbolsOf(module, copy).every(({ name }) => isMangled(name)),
    pointer,
    passedPointer: passedPointer(isEntry),
    handsPointerBack: () =>
      symbolsOf(module, copy).some(isPublic) || !isOptimized(module, copy.unit) || !hasOnlyDirectCallers(module, copy),
    seenRegisters: () => {
      const left = copy.ranges.flatMap((range) => [...registersLeftIn(module.file, range)]);
      return new Set([...left, ...registersReadByCallers(module, copy)]);
    },
  });
}

/** gcc renames a function whose result it drops. LLVM drops that of any private function, and seldom says so. */
function mayBeDropped(module: ObjectFile, copy: FunctionCopy): boolean {
  const symbols = symbolsOf(module, copy);
  if (symbols.some(({ name }) => hasOwnConvention(name)) || copy.die.number(AT.callingConvention) === CC.nocall)
    return true;
  return !copy.unit.isByGcc() && !symbols.some(isPublic) && isOptimized(module, copy.unit);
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
  const isDropped =
    place.kind !== "memory" && registersIn(place).length > 0 && keptRegisters(module, copy).length === 0;
  return { type, place: isDropped ? absent(WHY.resultRemoved) : place };
}
