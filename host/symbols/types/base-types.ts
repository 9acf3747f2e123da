import type { EnumType, FloatType, IntegerType, Type } from "../../model/type.js";
import { AT, ATE, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";

export const VOID: Type = { kind: "void", name: "void", size: 0 };
export const INT: IntegerType = { kind: "integer", name: "int", size: 4, signed: true, role: "number" };
export const CHAR: IntegerType = { kind: "integer", name: "char", size: 1, signed: true, role: "char" };
export const BYTE: IntegerType = { kind: "integer", name: "u8", size: 1, signed: false, role: "number" };

const WIDEST_INTEGER = 16;

export function opaque(name: string, size = 0): Type {
  return { kind: "opaque", name, size };
}

function floatType(name: string, size: number): Type {
  const formats: Partial<Record<number, FloatType["format"]>> = {
    4: "f32",
    8: "f64",
    // Only the name tells the two 16-byte formats apart.
    16: name.includes("128") ? "f128" : "x87",
  };
  const format = formats[size];
  return format ? { kind: "float", name, size, format } : opaque(name, size);
}

function complexType(name: string, size: number): Type {
  const part = floatType(
    size === 8 ? "float" : size === 16 ? "double" : name.includes("128") ? "_Float128" : "long double",
    size / 2,
  );
  const members = ["real", "imag"].map((member, index) => ({ name: member, type: part, offset: index * part.size }));
  return { kind: "struct", name, size, members };
}

export function baseType(die: Die, name: string): Type {
  const size = die.number(AT.byteSize) ?? 0;
  // Rust's `()` and `!`.
  if (size === 0) return { kind: "struct", name, size, members: [] };
  const integer = (signed: boolean, role: IntegerType["role"]): Type =>
    size <= WIDEST_INTEGER ? { kind: "integer", name, size, signed, role } : opaque(name, size);
  const role = name === "char" || name === "char8_t" ? "char" : "number";
  switch (die.number(AT.encoding)) {
    case ATE.boolean:
      return integer(false, "boolean");
    case ATE.signed:
    case ATE.signedChar:
      return integer(true, role);
    case ATE.unsigned:
    case ATE.unsignedChar:
      return integer(false, role);
    case ATE.utf:
      return integer(false, size === 4 ? "unicode" : role);
    case ATE.float:
      return floatType(name, size);
    case ATE.complexFloat:
      return complexType(name, size);
    default:
      return opaque(name, size);
  }
}

/** The bits of a constant attribute. What they mean depends on a type. */
export function constantBits(die: Die, code: number): bigint | undefined {
  const found = die.attribute(code);
  if (found?.kind === "block") return found.bytes.reduceRight((value, byte) => (value << 8n) | BigInt(byte), 0n);
  return found?.kind === "constant" ? found.value : undefined;
}

export function enumType(die: Die, name: string, underlying: Type): EnumType {
  const size = Math.min(die.number(AT.byteSize) ?? underlying.size, WIDEST_INTEGER);
  const written = die
    .childrenTagged(TAG.enumerator)
    .map((it) => ({ name: it.name ?? "", value: constantBits(it, AT.constValue) ?? 0n }));
  const signed = underlying.kind === "integer" ? underlying.signed : written.some((it) => it.value < 0n);
  const fit = (value: bigint): bigint => (signed ? BigInt.asIntN(8 * size, value) : BigInt.asUintN(8 * size, value));
  return { kind: "enum", name, size, signed, enumerators: written.map((it) => ({ ...it, value: fit(it.value) })) };
}
