import { binary } from "../../model/arithmetic.js";
import { TracepinError } from "../../model/error.js";
import { cached, RecentCache } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { constant, missing, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { OPTIMIZED_OUT, type Place, type Value } from "../../model/value.js";
import { AT, OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { Point } from "../dwarf/line-table.js";
import { Locations } from "../dwarf/locations.js";
import { decodeExpression } from "../dwarf/operations.js";
import { WHY } from "../errors.js";
import type { ObjectFile } from "../object-file.js";
import type { ThreadLocals } from "../process/thread-locals.js";
import { opaque } from "../types/base-types.js";
import { entryOf } from "../types/type-reader.js";
import { describedPlace } from "./location-description.js";
import { absent, bytesOf, inBytes, inWord, offsetBy } from "./places.js";
import type { SiteFrame } from "./site-frame.js";
import { compute, type Surroundings } from "./stack-machine.js";

const locationsByDie = new RecentCache<Die, Locations | undefined>(300);
const staticPlaces = new WeakMap<Die, Place>();

export function locationsOf(die: Die): Locations | undefined {
  return cached(locationsByDie, die, () => Locations.of(die, AT.location));
}

/** Whether the variable has one address for the whole run, or one in each thread. */
function isStatic(locations: Locations): boolean {
  const codes = locations.single?.operations.map((it) => it.code);
  return codes !== undefined && (codes.includes(OP.formTlsAddress) || (codes.length === 1 && codes[0] === OP.addr));
}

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

/** Works out where the variables of one module are, at one site. */
export class VariableReader implements Surroundings {
  readonly pc: Term;
  readonly bias: Term;
  readonly isEntry: boolean;
  /** Variables may refer to each other. */
  readonly #reading = new Set<Die>();

  /** `concrete` finds the entry that stands here for one of an abstract function. */
  constructor(
    private readonly module: ObjectFile,
    private readonly threadLocals: ThreadLocals,
    private readonly frame: SiteFrame,
    private readonly point: Point,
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
    return this.#place(variable, this.typeOf(variable), false);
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
      const length = type.kind === "array" && type.length === undefined ? this.#length(type) : undefined;
      if (length?.op === "missing")
        return { type, place: place.kind === "missing" ? place : absent(WHY.unknownLength) };
      return length ? { type, place, length } : { type, place };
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
    const value = this.read(die);
    const single = value.place.kind === "missing" ? undefined : locationsOf(die)?.single;
    return single && this.frame.isUnfilledRegister(single)
      ? { type: value.type, place: absent(WHY.notYetLive) }
      : value;
  }

  #place(die: Die, type: Type, orLater: boolean): Place {
    if (this.#reading.has(die)) return absent(OPTIMIZED_OUT);
    this.#reading.add(die);
    try {
      const own = locationsOf(die);
      const locations = own ?? locationsOf(die.abstract);
      const single = locations?.single;
      if (single && isStatic(locations)) return cached(staticPlaces, die, () => describedPlace(single, type, this));
      if (!own) return constantPlace(die, type) ?? absent(OPTIMIZED_OUT);
      const expression = own.at(this.point, orLater);
      if (!expression) return absent(OPTIMIZED_OUT);
      const doubt = this.frame.doubt(expression, single !== undefined);
      return doubt === undefined ? describedPlace(expression, type, this) : absent(doubt);
    } finally {
      this.#reading.delete(die);
    }
  }

  /** Of a variable-length array. */
  #length(type: Type): Term | undefined {
    const [subrange] = entryOf(type)?.childrenTagged(TAG.subrangeType) ?? [];
    const bound = (code: number): Term | undefined => {
      const found = subrange?.attribute(code);
      if (found?.kind === "reference") return this.valueOf(found.die);
      if (found?.kind !== "block") return undefined;
      const expression = decodeExpression(found.bytes, found.unit);
      const doubt = this.frame.doubt(expression, true);
      return doubt === undefined ? compute(expression, this).term : missing(doubt);
    };
    const upper = bound(AT.upperBound);
    return upper ? offsetBy(upper, 1) : bound(AT.count);
  }
}
