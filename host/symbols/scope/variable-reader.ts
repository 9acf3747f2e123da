// Turns a variable's DWARF location description into a place.

import { binary, select, unary } from "../../model/arithmetic.js";
import { TracepinError } from "../../model/error.js";
import { cached, RecentCache } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { constant, missing, type Term } from "../../model/term.js";
import { type ArrayType, type Dimension, linkedType, type Type } from "../../model/type.js";
import { absent, inMemory, inWord, OPTIMIZED_OUT, type Place, type Value } from "../../model/value.js";
import { AT, OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { CodeView } from "../dwarf/line-table.js";
import { Locations } from "../dwarf/locations.js";
import type { DwarfExpression } from "../dwarf/operations.js";
import { WHY } from "../errors.js";
import { placedScalars } from "../go/calling-convention.js";
import type { ObjectFile } from "../object-file.js";
import type { ThreadLocals } from "../process/thread-locals.js";
import { dimensionsOf, type Evaluate, needsSite, propertyOf } from "../types/arrays.js";
import { entryOf } from "../types/origins.js";
import { INT, opaque } from "../types/type-reader.js";
import { bytesOf, inBytes, inPieces, inRegister, lowBits, offsetBy, shifted } from "./places.js";
import type { SiteFrame } from "./site-frame.js";
import { compute, type DwarfContext } from "./stack-machine.js";

/** `size` bits of a value, from bit `start` on, which are found at bit `skip` of `place`. */
interface Piece {
  readonly start: number;
  readonly size: number;
  readonly skip: number;
  readonly place: Place;
}

function simplePlace({ operations, unit }: DwarfExpression, size: number, site: DwarfContext): Place {
  const last = operations.at(-1);
  if (!last) return absent(OPTIMIZED_OUT);
  if (last.code === OP.gnuUninit) return simplePlace({ operations: operations.slice(0, -1), unit }, size, site);
  if (last.code === OP.regx && operations.length === 1) return inRegister(last.number, size);
  if (last.code === OP.call4 && operations.length === 1) {
    const die = unit?.findDie(unit.offset + last.number);
    return die ? site.placeOf(die) : absent(OPTIMIZED_OUT);
  }
  if (last.code === OP.implicitValue && last.bytes) return inBytes(last.bytes, size);
  if (last.code === OP.implicitPointer) {
    const die = unit?.findDie(last.number);
    const target = die ? site.placeOf(die) : absent(OPTIMIZED_OUT);
    return target.kind === "missing" ? target : { kind: "implicitPointer", target, offset: Number(last.value) };
  }
  if (last.code !== OP.stackValue) return inMemory(compute({ operations, unit }, site).term);
  const { term, wide } = compute({ operations: operations.slice(0, -1), unit }, site);
  if (wide) return wide;
  if (size <= WORD) return inWord(term);
  return inPieces([
    { size: WORD, place: inWord(term) },
    { size: size - WORD, place: absent(term.op === "missing" ? term.why : WHY.wideArithmetic) },
  ]);
}

function readPieces({ operations, unit }: DwarfExpression, site: DwarfContext): Piece[] {
  const pieces: Piece[] = [];
  let [from, start] = [0, 0];
  operations.forEach(({ code, number, value }, index) => {
    if (code !== OP.piece && code !== OP.bitPiece) return;
    const [size, skip] = code === OP.piece ? [8 * number, 0] : [number, Number(value)];
    const place = simplePlace({ operations: operations.slice(from, index), unit }, Math.ceil((skip + size) / 8), site);
    pieces.push({ start, size, skip, place });
    [from, start] = [index + 1, start + size];
  });
  return pieces;
}

function holdsData(type: Type, from: number, to: number): boolean {
  if (type.kind !== "struct") return from < 8 * type.size && to > 0;
  return type.members.some(({ type: inner, offset, bits }) => {
    const start = 8 * offset + (bits?.shift ?? 0);
    return bits ? from < start + bits.size && to > start : holdsData(inner, from - start, to - start);
  });
}

/** The byte at bit `start`, from pieces that do not end on its bounds. Padding that nothing describes reads as zero. */
function assembleByte(pieces: readonly Piece[], start: number, type: Type): Term {
  let byte = constant(0);
  for (const piece of pieces) {
    const [from, to] = [Math.max(start, piece.start), Math.min(start + 8, piece.start + piece.size)];
    if (from >= to || (piece.place.kind === "missing" && !holdsData(type, from, to))) continue;
    const source = piece.skip + from - piece.start;
    const bytes = bytesOf(piece.place, Math.floor(source / 8), Math.ceil(((source % 8) + to - from) / 8));
    const bits = shifted(lowBits(shifted(bytes, -(source % 8)), to - from), from - start);
    byte = byte.op === "constant" && byte.value === 0n ? bits : binary("or", byte, bits);
  }
  return byte;
}

/** Bit pieces are for small things. A larger one is taken to be lost, and not spelled out byte by byte. */
const LONGEST_BIT_PIECE = 8 * 64;

function joinPieces(described: readonly Piece[], type: Type): Place {
  const end = described.reduce((sum, it) => sum + it.size, 0);
  const rest = { start: end, size: 8 * type.size - end, skip: 0, place: absent(OPTIMIZED_OUT) };
  const pieces = rest.size > 0 ? [...described, rest] : described;
  const parts: { size: number; place: Place }[] = [];
  let done = 0;
  const add = (size: number, place: Place): void => {
    parts.push({ size, place });
    done += 8 * size;
  };
  for (const { start, size, skip, place } of pieces) {
    const whole = Math.floor((start + size - done) / 8);
    if (whole > 0 && (place.kind === "missing" || (start === done && skip === 0))) add(whole, place);
    else if (size > LONGEST_BIT_PIECE) add(whole, absent(OPTIMIZED_OUT));
    else if (whole > 0 && start === done && skip % 8 === 0 && whole <= WORD) {
      add(whole, inWord(bytesOf(place, skip / 8, whole)));
    }
    while (done < start + size) add(1, inWord(assembleByte(pieces, done, type)));
  }
  return inPieces(parts);
}

/** Where a location description puts a value of `type`. */
function describedPlace(expression: DwarfExpression, type: Type, site: DwarfContext): Place {
  const pieces = readPieces(expression, site);
  const place = pieces.length === 0 ? simplePlace(expression, type.size, site) : joinPieces(pieces, type);
  const isWhole =
    (place.kind === "memory" && pieces.length === 0) || pieces.reduce((sum, it) => sum + it.size, 0) === 8 * type.size;
  if (isWhole || expression.unit?.language() !== "go") return place;
  return placedScalars(type, pieces.length > 0 ? pieces.map((it) => it.place) : [place]);
}

const locationsByDie = new RecentCache<Die, Locations | undefined>(300);
const staticPlaces = new WeakMap<Die, Place>();

export function locationsOf(die: Die): Locations | undefined {
  return cached(locationsByDie, die, () => Locations.of(die, AT.location));
}

/** Whether the variable has one address for the whole run, or one in each thread. */
function isStatic(locations: Locations): boolean {
  const operations = locations.single?.operations;
  return isThreadLocal(locations) || (operations?.length === 1 && operations[0]!.code === OP.addr);
}

const isThreadLocal = ({ single }: Locations): boolean =>
  !!single?.operations.some((it) => it.code === OP.formTlsAddress);

export function constantPlace(die: Die, type: Type): Place | undefined {
  const found = die.attribute(AT.constValue);
  if (found?.kind === "block") return inBytes(found.bytes, type.size);
  if (found?.kind === "string") {
    const text = Buffer.from(`${found.text}\0`);
    if (type.kind !== "pointer") return inBytes(text, type.size);
    return { kind: "implicitPointer", target: inBytes(text, 0), offset: 0 };
  }
  if (found?.kind !== "constant") return undefined;
  if (type.size <= WORD) return inWord(constant(found.value));
  const low = Buffer.alloc(WORD);
  low.writeBigUInt64LE(BigInt.asUintN(8 * WORD, found.value));
  return inBytes(low, type.size, found.value < 0n ? 0xff : 0);
}

/** gfortran describes an allocatable string as a pointer to one. */
function behindDeferredLength(value: Value): Value {
  const type = value.type.kind === "pointer" ? linkedType(value.type.target) : undefined;
  if (type?.kind !== "array" || !type.counted) return value;
  const address = bytesOf(value.place, 0, WORD);
  return { type, place: inMemory(select(address, address, missing(WHY.unallocated))) };
}

/** Works out where the variables of one module are, at one site. */
export class VariableReader implements DwarfContext {
  readonly pc: Term;
  readonly bias: Term;
  readonly isEntry: boolean;
  /** Set for each bound of an array, before it is worked out. */
  objectAddress: Term | undefined;
  /** Where the parameters are, once the calling convention has corrected DWARF. Bounds may refer to them. */
  readonly passed = new Map<Die, Place>();
  /** Variables may refer to each other. */
  readonly #reading: Die[] = [];

  /** `concrete` finds the entry that stands here for one of an abstract function. */
  constructor(
    private readonly module: ObjectFile,
    private readonly threadLocals: ThreadLocals,
    private readonly frame: SiteFrame,
    private readonly point: CodeView,
    private readonly concrete: (die: Die) => Die = (die) => die,
  ) {
    this.pc = module.addressTerm(point.address);
    this.bias = module.loadBias;
    this.isEntry = frame.isEntry;
  }

  frameAddress(): Term {
    return this.frame.address();
  }

  frameBase(): Term {
    return this.frame.base();
  }

  threadLocal(offset: Term): Term {
    return binary("add", this.threadLocals.blockOf(this.module), offset);
  }

  placeOf(die: Die): Place {
    const variable = this.concrete(die);
    return this.passed.get(variable) ?? this.#place(variable, this.typeOf(variable), false);
  }

  valueOf(die: Die): Term {
    return bytesOf(this.placeOf(die), 0, Math.min(WORD, this.typeOf(die).size || WORD));
  }

  typeOf(die: Die): Type {
    return this.module.types().typeOf(die.type ?? die.abstract.type);
  }

  /** Damage to what describes one variable costs only that one. For `orLater`, see `Locations.at`. */
  read(die: Die, orLater = false): Value {
    let type = opaque("?");
    try {
      type = this.typeOf(die);
      const place = this.#place(die, type, orLater);
      const length =
        type.kind === "array" && type.length === undefined && !type.dimensions ? this.#length(type) : undefined;
      if (length?.op === "missing" && place.kind !== "missing")
        return { type, place: absent(WHY.unknownLength), length };
      return length ? { type, place, length } : { type, place };
    } catch (error) {
      if (!(error instanceof TracepinError)) throw error;
      return { type, place: absent(error.message) };
    }
  }

  /** Gives an array the bounds that its type leaves to the site. */
  withBounds(die: Die, value: Value): Value {
    const { type, place } = die.unit.language() === "fortran" ? behindDeferredLength(value) : value;
    if (type.kind !== "array" || !type.dimensions) return value;
    if (!needsSite(type) || place.kind === "missing") return { type, place };
    try {
      const address = place.kind === "memory" ? place.address : missing(WHY.unknownLength);
      return { type, place, dimensions: this.#dimensions(type, address) };
    } catch (error) {
      if (!(error instanceof TracepinError)) throw error;
      return { type, place: absent(error.message) };
    }
  }

  /** The address that DWARF gives a variable for its whole scope, whether or not it is there yet. */
  homeOf(die: Die): Term | undefined {
    const single = locationsOf(die)?.single;
    const place = single && describedPlace(single, this.typeOf(die), this);
    return place?.kind === "memory" ? place.address : undefined;
  }

  readLocal(die: Die): Value {
    const value = this.withBounds(die, this.read(die));
    const single = value.place.kind === "missing" ? undefined : locationsOf(die)?.single;
    return single && this.frame.isUnfilledRegister(single)
      ? { type: value.type, place: absent(WHY.notYetLive) }
      : value;
  }

  #place(die: Die, type: Type, orLater: boolean): Place {
    if (this.#reading.includes(die)) return absent(OPTIMIZED_OUT);
    this.#reading.push(die);
    try {
      const own = locationsOf(die);
      const locations = own ?? locationsOf(die.abstract);
      const single = locations?.single;
      // A thread-local's place differs between processes, which share their DIEs.
      if (single && isThreadLocal(locations)) return describedPlace(single, type, this);
      if (single && isStatic(locations)) return cached(staticPlaces, die, () => describedPlace(single, type, this));
      if (!own) return constantPlace(die, type) ?? absent(OPTIMIZED_OUT);
      const expression = own.at(this.point, orLater);
      if (!expression) return absent(OPTIMIZED_OUT);
      const why = this.frame.whyInvalid(expression, single !== undefined);
      return why === undefined ? describedPlace(expression, type, this) : absent(why);
    } finally {
      this.#reading.pop();
    }
  }

  /** The number of elements of one of C's variable-length arrays. */
  #length(type: ArrayType): Term | undefined {
    const [subrange] = entryOf(type)?.childrenTagged(TAG.subrangeType) ?? [];
    const bound = (code: number): Term | undefined => subrange && propertyOf(subrange, code, this.#evaluator());
    const upper = bound(AT.upperBound);
    return upper ? offsetBy(upper, 1) : bound(AT.count);
  }

  #dimensions(type: ArrayType, objectAddress: Term): Dimension[] {
    const die = entryOf(type)!;
    const element = this.module.types().typeOf(die.type);
    const inner =
      element.kind === "array" && element.length === undefined ? this.#dimensions(element, objectAddress) : [];
    return dimensionsOf(die, element.size, inner, this.#evaluator(objectAddress));
  }

  #evaluator(objectAddress?: Term): Evaluate {
    return (owner, code) => {
      const found = owner.attribute(code);
      if (found?.kind === "reference") return this.#bound(found.die);
      const expression = Locations.of(owner, code)?.at(this.point);
      if (!expression) return missing(WHY.unknownLength);
      const why = this.frame.whyInvalid(expression, true);
      if (why !== undefined) return missing(why);
      this.objectAddress = objectAddress;
      if (code !== AT.stringLength) return compute(expression, this).term;
      // This attribute says where the length is, and not what it is.
      const size = owner.number(AT.stringLengthByteSize) ?? owner.number(AT.byteSize) ?? WORD;
      return bytesOf(simplePlace(expression, size, this), 0, size);
    };
  }

  /** A bound is set once, so a later view of the same instruction serves as well. */
  #bound(die: Die): Term {
    const [variable, type] = [this.concrete(die), this.typeOf(die)];
    const place = this.passed.get(variable) ?? this.#place(variable, type, true);
    if (place.kind === "missing") return missing(place.why);
    const size = Math.min(WORD, type.size || WORD);
    const word = bytesOf(place, 0, size);
    return type.kind === "integer" && type.signed && size === INT.size ? unary("signExtend32", word) : word;
  }
}
