// The variables that a closure has captured. Its caller passes the closure in rdx, and since Go 1.23 DWARF says where
// in it each variable is.

import { once } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { load, register, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, inMemory, type Place } from "../../model/value.js";
import { instructionsIn, pointerUses, REGISTER } from "../../x86/index.js";
import { AT, OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { WHY } from "../errors.js";
import type { ObjectFile } from "../object-file.js";
import { offsetBy } from "../scope/places.js";
import { locationsOf } from "../scope/variable-reader.js";
import type { GoFunction } from "./function-table.js";

/** Go captures anything larger by reference. */
const LARGEST_COPIED = 128;

export const isCaptured = (die: Die): boolean => die.has(AT.goClosureOffset);
const offsetOf = (die: Die): number => die.number(AT.goClosureOffset) ?? 0;

/** Go never works on the address of such a value unless the source does, and then it captures it by reference. */
const staysInRegisters = (type: Type): boolean =>
  type.kind === "struct"
    ? ["str", "array"].includes(type.members[0]?.name ?? "") && type.members[1]?.name === "len"
    : type.kind !== "array";

export class Captures {
  constructor(
    private readonly module: ObjectFile,
    private readonly copy: FunctionCopy,
    private readonly go: GoFunction,
  ) {}

  readonly #uses = once(() => pointerUses(this.module.file, this.go, REGISTER.rdx));

  /** The closure, where rdx still holds it. A copy from the entry would not do: the collector may free it, or its stack move. */
  closureAt(address: number): Term | undefined {
    if (address > this.#uses().end) return undefined;
    const { start, end } = this.go;
    const comesBack = instructionsIn(this.module.file, { start: address, end }).some(
      ({ flow, target }) => target !== undefined && flow !== "call" && target > start && target <= address,
    );
    return comesBack ? undefined : register("rdx");
  }

  /** `isAddress`: DWARF describes the variable as `&name`. */
  placeIn(closure: Term, die: Die, type: Type, isAddress: boolean): Place {
    const field = offsetBy(closure, offsetOf(die));
    const isReference = isAddress && this.#isReference(die, type);
    if (isReference === undefined) return absent(WHY.unknownCapture);
    return inMemory(isReference ? load(field) : field);
  }

  /** `&name` is also a value that was copied into the closure, and is used there. Undefined where nothing tells which. */
  #isReference(die: Die, type: Type): boolean | undefined {
    const offset = offsetOf(die);
    const later = this.copy.die.childrenTagged(TAG.variable).filter((it) => isCaptured(it) && offsetOf(it) > offset);
    const room = Math.min(...later.map(offsetOf)) - offset;
    if (type.size > Math.min(room, LARGEST_COPIED)) return true;
    // Only its first word counts: the next may be another variable's, which DWARF leaves out.
    const uses = this.#uses().uses.filter((it) => it.offset >= offset && it.offset < offset + WORD);
    if (uses.some((it) => it.offset !== offset || it.loadsInto === undefined)) return false;
    if (staysInRegisters(type)) return true;
    // One word was loaded. It is the address if DWARF says so, or if the code is unoptimised and so reads no part ahead.
    const locations = locationsOf(die);
    const isAddress = uses.some(({ end, loadsInto }) => {
      const [first] = locations?.at({ address: end, view: 0 })?.operations ?? [];
      return first?.code === OP.regx ? first.number === loadsInto : first !== undefined && !!locations?.single;
    });
    return isAddress || undefined;
  }
}
