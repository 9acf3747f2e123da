import { StringDecoder } from "node:string_decoder";
import { BYTE_BITS, isSigned } from "../../compile/expression/types.js";
import { hex } from "../../model/address.js";
import type { EnumType, Type } from "../../model/type.js";
import { floatText } from "./floats.js";

/** What the bits of a scalar mean. A `float` is given in decimal digits, since it may have more than a number holds. */
export type Meaning =
  | { readonly kind: "integer"; readonly value: bigint }
  | { readonly kind: "float"; readonly digits: string }
  | { readonly kind: "boolean"; readonly value: boolean }
  /** An address, an enumerator, or a float that is no number. */
  | { readonly kind: "word"; readonly text: string }
  | { readonly kind: "character"; readonly text: string };

const MAX_CODE_POINT = 0x10ffffn;
const SURROGATES = { first: 0xd800n, last: 0xdfffn };

export function integerOf(type: Type, bits: bigint): bigint {
  return isSigned(type) ? BigInt.asIntN(type.size * BYTE_BITS, bits) : bits;
}

/** As strace shows them. A flag of several bits is listed before the flags that it includes. */
function flagsText({ enumerators }: EnumType, { field, radix }: NonNullable<EnumType["flags"]>, bits: bigint): string {
  const parts: string[] = [];
  let rest = bits;
  for (const { name, value } of enumerators) {
    const isInField = field !== 0n && (value & ~field) === 0n;
    const holds = isInField ? (bits & field) === value : value === 0n ? bits === 0n : (rest & value) === value;
    if (!holds) continue;
    parts.push(name);
    rest &= ~value;
  }
  if (rest !== 0n) parts.push(radix === 8 ? `0${rest.toString(radix)}` : hex(rest));
  return parts.join("|");
}

/** An enumerator, or several joined by `|` where each enumerator is one bit. */
function enumText(type: EnumType, bits: bigint): string | undefined {
  const { enumerators, size, flags } = type;
  if (flags) return flagsText(type, flags, bits) || undefined;
  const exact = enumerators.find(({ value }) => BigInt.asUintN(size * BYTE_BITS, value) === bits);
  if (exact) return exact.name;
  if (!enumerators.every(({ value }) => value >= 0n && (value & (value - 1n)) === 0n)) return undefined;
  const names: string[] = [];
  let rest = bits;
  for (const { name, value } of enumerators) {
    if ((rest & value) !== 0n) names.push(name);
    rest &= ~value;
  }
  return rest === 0n && names.length > 0 ? names.join(" | ") : undefined;
}

export function meaningOf(type: Type, bits: bigint): Meaning {
  if (type.kind === "pointer" || type.kind === "reference") return { kind: "word", text: hex(bits) };
  if (type.kind === "float") {
    const digits = floatText(type.format, bits);
    return /\d/.test(digits) ? { kind: "float", digits } : { kind: "word", text: digits };
  }
  const name = type.kind === "enum" ? enumText(type, bits) : undefined;
  if (name !== undefined) return { kind: "word", text: name };
  const role = type.kind === "integer" ? type.role : "number";
  if (role === "boolean" && bits <= 1n) return { kind: "boolean", value: bits === 1n };
  if (role === "unicode" && bits <= MAX_CODE_POINT && (bits < SURROGATES.first || bits > SURROGATES.last)) {
    return { kind: "character", text: String.fromCodePoint(Number(bits)) };
  }
  return { kind: "integer", value: integerOf(type, bits) };
}

/** What stands in for bytes that are not UTF-8. */
export const REPLACEMENT_CHARACTER = "\uFFFD";

const decoder = new StringDecoder("utf8");

/** A character that a cut has split is left out. */
export function decoded({ bytes, cut }: { bytes: Uint8Array; cut: boolean }): string {
  const whole = decoder.write(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
  const split = decoder.end();
  return cut ? whole : whole + split;
}
