// The arguments of a USDT probe are assembler operands, each after its size: `-4@%edi 8f@%xmm0 8@total+8(%rip)`.

import { binary } from "../../model/arithmetic.js";
import { constant, missing, register, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, inMemory, inWord, type Place, type Scope, type Value } from "../../model/value.js";
import { builtin } from "../expression/builtins.js";
import { integerOf } from "../expression/scalars.js";
import { BYTE_BITS, DOUBLE, FLOAT, LONG, LONG_DOUBLE, wellKnownType, WORD_BYTES } from "../expression/types.js";
import { extended, negated, scaled, ZERO } from "../expression/terms.js";
import { WHY } from "./errors.js";

const SIZE = /^(?<sign>-?)(?<bytes>\d+)(?<float>f?)@/;
const REGISTER = /^%(\w+)$/;
const MEMORY =
  /^(?<segment>%fs:)?(?<offset>[^%()$]*)(?:\((?:%(?<base>\w+))?(?:,%(?<index>\w+)(?:,(?<scale>[1248]))?)?\))?$/;
const NUMBER = /^(0x[\da-f]+|\d+)$/i;
const THREAD_OFFSET = /@tpoff$/i;

/** What an operand's names mean at the probe. */
export interface OperandNames {
  readonly scope: Scope;
  /** A thread-local's is its offset from the thread pointer. */
  addressOf(symbol: string, isThreadLocal: boolean): Term;
}

function typeOf(operand: string): Type | undefined {
  const { sign, bytes, float } = SIZE.exec(operand)?.groups ?? {};
  if (bytes === undefined) return LONG;
  if (float) return [FLOAT, DOUBLE, LONG_DOUBLE].find(({ size }) => size === Number(bytes));
  return wellKnownType(`${sign ? "" : "u"}int${Number(bytes) * BYTE_BITS}_t`);
}

/** Numbers and symbols, added up. */
function sumOf(text: string, names: OperandNames): Term {
  const parts = Array.from(text.matchAll(/([+-]?)([^+-]+)/g), ([, sign, word = ""]) => {
    const term = NUMBER.test(word)
      ? constant(BigInt(word))
      : names.addressOf(word.replace(THREAD_OFFSET, ""), THREAD_OFFSET.test(word));
    return sign === "-" ? negated(term) : term;
  });
  return parts.reduce((sum, part) => binary("add", sum, part), ZERO);
}

function registerNamed(name: string, { scope }: OperandNames): Value | undefined {
  return /^([re]?([abcd]x|[sd]i|[sb]p)|([abcd]|[sd]i|[sb]p)l|[abcd]h|r\d+[dwbl]?|xmm\d+)$/.test(name)
    ? builtin(name, scope)
    : undefined;
}

function addressPart(name: string | undefined, names: OperandNames): Term {
  // Beside rip, the symbol alone is the address.
  if (name === undefined || name === "rip") return ZERO;
  const value = registerNamed(name, names);
  if (value?.place.kind !== "word") return missing(WHY.strangeOperand(`%${name}`));
  return extended(value.place.term, value.type.size * BYTE_BITS, false);
}

function placeOf(operand: string, type: Type, names: OperandNames): Place | undefined {
  if (operand.startsWith("$")) return type.size > WORD_BYTES ? undefined : inWord(sumOf(operand.slice(1), names));
  const [, name] = REGISTER.exec(operand) ?? [];
  if (name !== undefined) {
    const held = registerNamed(name, names);
    const isNarrow = held?.place.kind === "word" && held.type.kind === "integer" && held.type.size < type.size;
    return isNarrow && type.kind === "integer"
      ? inWord(integerOf({ type: { ...type, size: held.type.size }, place: held.place }))
      : held?.place;
  }
  const memory = MEMORY.exec(operand)?.groups;
  if (!memory) return undefined;
  const { segment, offset = "", base, index, scale = "1" } = memory;
  const parts = [
    segment ? register("fs_base") : ZERO,
    addressPart(base, names),
    scaled(addressPart(index, names), Number(scale)),
  ];
  return inMemory([...parts, sumOf(offset, names)].reduce((sum, part) => binary("add", sum, part)));
}

/** Operands are parted by spaces, and may hold spaces too. Old headers give no sizes. */
export function splitOperands(operands: string): string[] {
  const text = operands.trim();
  return text === "" ? [] : text.split(SIZE.test(text) ? /\s+(?=-?\d+f?@)/ : /\s+/);
}

export function operandValue(operand: string, names: OperandNames): Value {
  const type = typeOf(operand);
  const place = type && placeOf(operand.replace(SIZE, "").replaceAll(/\s/g, ""), type, names);
  return { type: type ?? LONG, place: place ?? absent(WHY.strangeOperand(operand)) };
}

export function argumentTypes(operands: string): string[] {
  return splitOperands(operands).map((operand) => (typeOf(operand) ?? LONG).name);
}
