// Where a function's result is when it returns.

import { cached } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { atEntry, register, type Term } from "../../model/term.js";
import type { Type, VariantsType } from "../../model/type.js";
import { absent, inWord, type Place, type SourceLanguage, type Value } from "../../model/value.js";
import { ABI, liveRegisters, REGISTER } from "../../x86/index.js";
import { AT, CC, OP, TAG } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { Unit } from "../dwarf/unit.js";
import { WHY } from "../errors.js";
import { isMangled } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import { resultPlace } from "./calling-convention.js";
import { lowBits, registerWord, withPadding } from "./places.js";
import { locationsOf } from "./variable-reader.js";

const optimizedUnits = new WeakMap<Unit, boolean>();

/** Unoptimised code keeps no parameter in a register. */
export function isOptimized(module: ObjectFile, unit: Unit): boolean {
  const hasParameterInRegister = ({ die, entry }: FunctionCopy): boolean =>
    die
      .childrenTagged(TAG.formalParameter)
      .some((it) => entry && locationsOf(it)?.at(entry)?.operations[0]?.code === OP.regx);
  return cached(optimizedUnits, unit, () => module.debugInfo()?.functionsOf(unit).some(hasParameterInRegister) ?? true);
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

/** `registers` are by their DWARF numbers. Undefined for any other type. */
function scalarResult(type: Type): { place: Place; registers: number[] } | undefined {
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
  return { place: withPadding(type.size, parts), registers };
}

const CALL = { opcode: 0xe8, size: 5, displacement: 1 };
const MOST_CALLERS_ASKED = 16;

const returnAddresses = new WeakMap<ObjectFile, Map<number, number[]>>();

/** By callee. Bytes that only look like a call seldom name a function's start. */
function findReturnAddresses(module: ObjectFile): Map<number, number[]> {
  const found = new Map(module.code().functions.map(({ start }): [number, number[]] => [Number(start), []]));
  for (const segment of module.code().segments.filter((it) => it.executable)) {
    const bytes = Buffer.from(segment.bytes.buffer, segment.bytes.byteOffset, segment.bytes.length);
    for (let at = -1; (at = bytes.indexOf(CALL.opcode, at + 1)) >= 0 && at + CALL.size <= bytes.length;) {
      const after = Number(segment.address) + at + CALL.size;
      found.get(after + bytes.readInt32LE(at + CALL.displacement))?.push(after);
    }
  }
  return found;
}

/** For each of some callers, the registers that it is seen to read after the call. */
function usesOfResult(module: ObjectFile, entry: number): Set<number>[] {
  const callers = cached(returnAddresses, module, () => findReturnAddresses(module)).get(entry) ?? [];
  return callers.slice(0, MOST_CALLERS_ASKED).flatMap((after) => {
    const caller = module.debugInfo()?.functionAt(after);
    return caller ? [liveRegisters(module.file, caller, after)] : [];
  });
}

/** An optimiser may drop a result that no caller uses, and still describe it. */
function mayBeDropped(module: ObjectFile, copy: FunctionCopy, entry: number): boolean {
  const atStart = module.symbols().startingAt(entry);
  const isReshaped = atStart.some(({ name }) => /\.isra\b/.test(name));
  if (!isReshaped && copy.die.number(AT.callingConvention) !== CC.nocall) return false;
  return !usesOfResult(module, entry).some((used) =>
    [...ABI.results.integers, REGISTER.xmm0].some((it) => used.has(it)),
  );
}

/** Of a private function, the optimiser may drop one scalar and move the other, unless some caller uses both. */
function rustResultPlace(module: ObjectFile, copy: FunctionCopy, type: Type): Place | undefined {
  const entry = copy.entry?.address ?? 0;
  const symbols = module.symbols().startingAt(entry);
  // One that keeps its own name is meant to be called from C.
  const found = symbols.every(({ name }) => isMangled(name)) ? scalarResult(type) : undefined;
  if (!found || symbols.some(({ local }) => !local) || !isOptimized(module, copy.unit)) return found?.place;
  return usesOfResult(module, entry).some((used) => found.registers.every((it) => used.has(it)))
    ? found.place
    : undefined;
}

/** The callee hands back the pointer that it was given, unless LLVM sees every caller and leaves that out. */
function resultPointer(module: ObjectFile, copy: FunctionCopy, isEntry: boolean): Term {
  const symbols = module.symbols().startingAt(copy.entry?.address ?? 0);
  if (copy.unit.isByGcc() || symbols.some(({ local }) => !local)) return register("rax");
  return atEntry(isEntry ? register("rdi") : atEntry(register("rdi")));
}

/** The result of an out-of-line function, at a `ret`. `isEntry`: the entry probe is on its first instruction. */
export function resultOf(module: ObjectFile, copy: FunctionCopy, language: SourceLanguage, isEntry: boolean): Value {
  const type = module.types().typeOf(copy.die.type);
  if (type.kind === "void") return { type, place: absent(WHY.noResult) };
  if (mayBeDropped(module, copy, copy.entry?.address ?? 0)) return { type, place: absent(WHY.resultRemoved) };
  const place =
    resultPlace(type, language, resultPointer(module, copy, isEntry)) ??
    (language === "rust" ? rustResultPlace(module, copy, type) : undefined);
  return { type, place: place ?? absent(WHY.unknownResultPlace) };
}
