// DWARF gives a parameter's stack slot for the whole function. Until the prologue has stored the parameter, it is
// still where the caller left it.

import { unary } from "../../model/arithmetic.js";
import { once } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import type { Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, inMemory, inWord, type Place, type Value } from "../../model/value.js";
import { liveRegisters } from "../../x86/index.js";
import { AT, CC, OP } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { CodeView } from "../dwarf/line-table.js";
import { WHY } from "../errors.js";
import { hasOwnConvention, withoutCopySuffix } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import { argumentPlaces } from "./calling-convention.js";
import { bytesOf, inPieces, registerNumber, registerWord } from "./places.js";
import type { SiteFrame } from "./site-frame.js";
import { valueAtEntry } from "./stack-machine.js";
import { locationsOf, type VariableReader } from "./variable-reader.js";
import type { Declared } from "./visible-variables.js";

const DOUBLE: Type = { kind: "float", name: "double", size: WORD, format: "f64" };
export const LONG: Type = { kind: "integer", name: "long", size: WORD, signed: true, role: "number" };

export interface Call {
  readonly module: ObjectFile;
  readonly copy: FunctionCopy;
  readonly frame: SiteFrame;
  readonly point: CodeView;
  readonly declared: readonly Declared[];
  /** Reads variables as they are at the function's first instruction. */
  readerAtEntry(): VariableReader;
}

function isPending({ place }: Value): boolean {
  return place.kind === "missing" && place.why === WHY.notYetLive;
}

/** Fortran passes an address, but for a `value` argument. Only the location tells: it is then a register, or a slot. */
function isByReference(die: Die): boolean {
  const locations = locationsOf(die);
  const operations = (locations?.single ?? locations?.first)?.operations ?? [];
  return operations.length !== 1 || operations[0]!.code === OP.bregx;
}

export function passedPlaces(
  { module, copy, declared }: Call,
  types: readonly Type[],
  frameAddress: Term,
  isEntry: boolean,
): Place[] {
  const { abstract } = copy.die;
  const language = abstract.unit.language() ?? copy.unit.language() ?? "other";
  // Without a prototype, C passes a float as a double.
  const isPromoted = (type: Type | undefined): boolean =>
    type?.kind === "float" && type.format === "f32" && language === "c" && !copy.die.flag(AT.prototyped);
  const isAddress = (index: number): boolean => language === "fortran" && isByReference(declared[index]!.die);
  const parameters = types.map((it, index) => (isAddress(index) ? LONG : isPromoted(it) ? DOUBLE : it));
  const signature = { language, result: module.types().typeOf(copy.die.type), parameters };
  return argumentPlaces(signature, frameAddress, (term) => valueAtEntry(term, { isEntry })).map((place, index) => {
    if (isAddress(index)) return inMemory(bytesOf(place, 0, WORD));
    return isPromoted(types[index]) ? inWord(unary("f64ToF32", bytesOf(place, 0, WORD))) : place;
  });
}

/** An optimiser may drop or reshape the parameters of a function whose callers it knows. Each sign of that counts. */
function followsConvention(call: Call): boolean {
  const { module, copy, declared } = call;
  const symbols = module.symbols().startingAt(copy.entry?.address ?? 0);
  if (symbols.some((it) => hasOwnConvention(it.name))) return false;
  if ((copy.die.number(AT.callingConvention) ?? CC.normal) !== CC.normal) return false;
  // A closure's first argument is not among its parameters.
  if (copy.unit.language() === "rust" && copy.source.isNested) return false;
  const reader = call.readerAtEntry();
  const values = declared.map((it) => reader.read(it.die, true));
  const isLost = ({ die }: Declared): boolean => locationsOf(die) === undefined && reader.typeOf(die).size > 1;
  if (symbols.every((it) => it.local) && declared.some(isLost)) return false;
  const types = values.map((it) => it.type);
  return passedPlaces(call, types, reader.frameAddress(), true).every((place, index) => {
    const described = values[index]?.place;
    if (!described || isUnfilled(call, index)) return true;
    return registersOf(described).every((it) => registersOf(place).includes(it));
  });
}

function isUnfilled({ declared, frame }: Call, index: number): boolean {
  const die = declared[index]?.die;
  const single = die && locationsOf(die)?.single;
  return single !== undefined && frame.isUnfilledRegister(single);
}

/** clang may first mention a parameter a few instructions in, while it is still in the register that it came in. */
function lateRegister({ declared, frame }: Call, value: Value, index: number): Term | undefined {
  const die = declared[index]?.die;
  if (!die || !frame.isEntry || value.place.kind !== "missing") return undefined;
  const [only, ...more] = locationsOf(die)?.first?.operations ?? [];
  return only?.code === OP.regx && more.length === 0 ? registerWord(only.number) : undefined;
}

function beforeStoring(call: Call, values: readonly Value[]): readonly Value[] {
  const pending = values.map((it, index) => isPending(it) || isUnfilled(call, index));
  const late = values.map((it, index) => lateRegister(call, it, index));
  if (!pending.includes(true) && late.every((it) => it === undefined)) return values;
  const { frame } = call;
  const types = values.map((it) => it.type);
  const places = followsConvention(call) ? passedPlaces(call, types, frame.address(), frame.isEntry) : [];
  return values.map((value, index) => {
    const isPassed = pending[index] || (late[index] !== undefined && late[index] === registerOf(places[index]));
    return isPassed ? { type: value.type, place: places[index] ?? absent(WHY.unknownConvention) } : value;
  });
}

function afterOptimizing(call: Call, values: readonly Value[]): readonly Value[] {
  const { module, copy, frame, point, declared } = call;
  // After the first view, a gap may stand for a new value that the source has assigned.
  const isFillable = ({ place }: Value): boolean => frame.isEntry && point.view === 0 && hasGap(place);
  const entry = copy.entry;
  if (!entry || !values.some((it) => isFillable(it) || registersOf(it.place).length > 1)) return values;
  const callers = new Callers(module, copy, entry.address);
  if (!callers.keepConvention || !followsConvention(call)) return values;
  const types = values.map((it) => it.type);
  const places = passedPlaces(call, types, call.readerAtEntry().frameAddress(), true);
  return values.map((value, index) => {
    const [{ type, place }, passed, die] = [value, places[index], declared[index]?.die];
    if (!passed || !die) return value;
    const locations = locationsOf(die);
    // The program itself may swap them later on, and then the location is a new one.
    if (isSwapped(place, passed) && locations?.at(point, true) === locations?.at(entry, true))
      return { type, place: frame.isEntry ? passed : absent(WHY.misdescribed) };
    return isFillable(value) ? { ...value, place: callers.completed(place, passed, type.size) } : value;
  });
}

/** Mends `values`, which are the parameters of an out-of-line function as DWARF describes them. */
export function asPassed(call: Call, values: readonly Value[]): readonly Value[] {
  return afterOptimizing(call, beforeStoring(call, values));
}

// An optimiser's account of the arguments at a function's first instruction has gaps, and gcc may swap the halves of
// one. The ABI knows better, as far as every caller is sure to keep to it.

type Piece = Extract<Place, { kind: "pieces" }>["pieces"][number];

function registerOf(place: Place | undefined): Term | undefined {
  const isRegister = place?.kind === "word" && (place.term.op === "register" || place.term.op === "vector");
  return isRegister ? place.term : undefined;
}

function registersOf(place: Place): Term[] {
  return place.kind === "pieces"
    ? place.pieces.flatMap((it) => registersOf(it.place))
    : [registerOf(place) ?? []].flat();
}

export function hasGap(place: Place): boolean {
  return place.kind === "missing" || (place.kind === "pieces" && place.pieces.some((it) => hasGap(it.place)));
}

/** Whether `described` has the registers that the argument came in, but in another order. */
function isSwapped(described: Place, passed: Place): boolean {
  const [some, all] = [registersOf(described), registersOf(passed)];
  return (
    all.length > 1 && some.length === all.length && some.every((it, index) => it !== all[index] && all.includes(it))
  );
}

/** The pieces of `place` from byte `start` up to `end`. Undefined where one straddles a bound. */
export function piecesWithin(place: Place, size: number, start: number, end: number): Piece[] | undefined {
  const found: Piece[] = [];
  let offset = 0;
  for (const piece of place.kind === "pieces" ? place.pieces : [{ size, place }]) {
    const overlap = Math.min(end, offset + piece.size) - Math.max(start, offset);
    offset += piece.size;
    if (overlap <= 0) continue;
    if (overlap < piece.size && piece.place.kind !== "missing") return undefined;
    found.push({ size: overlap, place: piece.place });
  }
  return found;
}

/** What the callers of one function are sure to pass. */
class Callers {
  /** The function is a global symbol, so it has its parameters as the source declares them. */
  readonly #isPublic: boolean;
  /** gcc gives a new name to any function whose parameters it changes. LLVM does not. */
  readonly #isUnchanged: boolean;
  /** Within a unit LLVM leaves out what a function does not use, unless the linker may replace that function. */
  readonly #passAll: boolean;

  constructor(
    private readonly module: ObjectFile,
    private readonly copy: FunctionCopy,
    private readonly entry: number,
  ) {
    const atStart = module.symbols().startingAt(entry);
    const symbols = atStart.filter((it) => withoutCopySuffix(it.name) === it.name);
    const isC = copy.unit.language() === "c" || copy.unit.language() === "c++";
    this.#isPublic = isC && symbols.some((it) => !it.local);
    this.#isUnchanged = this.#isPublic || (isC && copy.unit.isByGcc() && symbols.length > 0);
    this.#passAll = this.#isPublic && (copy.unit.isByGcc() || symbols.every((it) => it.weak));
  }

  get keepConvention(): boolean {
    return this.#isUnchanged;
  }

  /** A function that reads a register before writing it can rely on every caller to have set it. */
  readonly #incoming = once(() => liveRegisters(this.module.file, this.copy, this.entry));

  /** Fills the gaps in `described`, a value of `size` bytes, from the registers of `passed` that are sure to be set. */
  completed(described: Place, passed: Place, size: number): Place {
    if (this.#passAll) return passed;
    const pieces: Piece[] = [];
    let start = 0;
    for (const word of passed.kind === "pieces" ? passed.pieces : [{ size, place: passed }]) {
      const register = registerNumber(registerOf(word.place));
      const isSet = register !== undefined && this.#incoming().has(register);
      const parts = isSet ? [word] : piecesWithin(described, size, start, start + word.size);
      if (!parts) return described;
      pieces.push(...parts);
      start += word.size;
    }
    return inPieces(pieces);
  }
}
