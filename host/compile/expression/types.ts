// The types that C has without debug information, and those that expressions make.

import type { ArrayType, EmptyType, FloatType, IntegerType, PointerType, Type } from "../../model/type.js";

export const BYTE_BITS = 8;
export const WORD_BYTES = 8;
export const WORD_BITS = 64;

export function integerType(name: string, size: number, signed: boolean): IntegerType {
  return { kind: "integer", name, size, signed, role: "number" };
}

export function pointerTo(target: Type): PointerType {
  const plain = target.name.endsWith("*") ? `${target.name}*` : `${target.name} *`;
  const name =
    target.kind === "array" && target.name.endsWith("]") ? target.name.replace(/(\[\d*\])+$/, "(*)$&") : plain;
  return { kind: "pointer", name, size: WORD_BYTES, target: { type: target } };
}

export function arrayOf(element: Type, length: number | undefined): ArrayType {
  const name = element.name.replace(/ ?((?:\[\d*\])*)$/, ` [${length ?? ""}]$1`);
  return { kind: "array", name, size: element.size * (length ?? 0), element, length };
}

export const VOID: EmptyType = { kind: "void", name: "void", size: 0 };
export const BOOL: IntegerType = { ...integerType("bool", 1, false), role: "boolean" };
export const CHAR: IntegerType = { ...integerType("char", 1, true), role: "char" };
export const CODE_POINT: IntegerType = { ...integerType("char32_t", 4, false), role: "unicode" };
export const SIGNED_CHAR = integerType("signed char", 1, true);
export const UNSIGNED_CHAR = integerType("unsigned char", 1, false);
export const SHORT = integerType("short", 2, true);
export const UNSIGNED_SHORT = integerType("unsigned short", 2, false);
export const INT = integerType("int", 4, true);
export const UNSIGNED_INT = integerType("unsigned int", 4, false);
export const LONG = integerType("long", 8, true);
export const UNSIGNED_LONG = integerType("unsigned long", 8, false);
export const INT128 = integerType("__int128", 16, true);
export const UNSIGNED_INT128 = integerType("unsigned __int128", 16, false);
export const FLOAT: FloatType = { kind: "float", name: "float", size: 4, format: "f32" };
export const DOUBLE: FloatType = { kind: "float", name: "double", size: 8, format: "f64" };
export const LONG_DOUBLE: FloatType = { kind: "float", name: "long double", size: 16, format: "x87" };
/** Of IPv4 and IPv6 addresses. */
export const IP_SIZES = [4, 16];

export const VOID_POINTER = pointerTo(VOID);

/** By their words in any order, without the `int` and `signed` that change nothing. */
const KEYWORD_TYPES = new Map(
  // prettier-ignore
  [
    VOID, BOOL, CHAR, SIGNED_CHAR, UNSIGNED_CHAR, SHORT, UNSIGNED_SHORT, INT, UNSIGNED_INT, LONG, UNSIGNED_LONG,
    { ...LONG, name: "long long" }, { ...UNSIGNED_LONG, name: "unsigned long long" }, { ...BOOL, name: "_Bool" },
    INT128, UNSIGNED_INT128, FLOAT, DOUBLE, LONG_DOUBLE,
  ].map((type): [string, Type] => [essentialWords(type.name), type]),
);

function essentialWords(name: string): string {
  const words = name.split(" ");
  const isImplied = (word: string): boolean => word === "int" || (word === "signed" && !words.includes("char"));
  return words
    .filter((word) => !isImplied(word))
    .sort()
    .join(" ");
}

const WELL_KNOWN_TYPES = new Map(
  [
    ...[1, 2, 4, 8, 16].flatMap((size) => {
      const bits = size * BYTE_BITS;
      return [
        ...[`int${bits}_t`, `i${bits}`].map((name) => integerType(name, size, true)),
        ...[`uint${bits}_t`, `u${bits}`].map((name) => integerType(name, size, false)),
      ];
    }),
    ...["ssize_t", "intptr_t", "ptrdiff_t", "off_t", "isize"].map((name) => ({ ...LONG, name })),
    ...["size_t", "uintptr_t", "usize"].map((name) => ({ ...UNSIGNED_LONG, name })),
    ...[{ ...INT, name: "wchar_t" }, { ...UNSIGNED_SHORT, name: "char16_t" }, CODE_POINT].map((type): Type => ({
      ...type,
      isWideChar: true,
    })),
    { ...FLOAT, name: "f32" },
    { ...DOUBLE, name: "f64" },
  ].map((type): [string, Type] => [type.name, type]),
);

/** `unsigned long` and its kin, which no program can redefine. */
export function keywordType(name: string): Type | undefined {
  return KEYWORD_TYPES.get(essentialWords(name));
}

/** `uint32_t` and its kin, for where the program does not define them. */
export function wellKnownType(name: string): Type | undefined {
  return WELL_KNOWN_TYPES.get(name);
}

/** Only declared, or an array whose length is not fixed. */
export function isIncomplete(type: Type): boolean {
  return type.kind === "array" ? type.length === undefined || isIncomplete(type.element) : type.kind === "opaque";
}

/** Whether a zero byte ends the text that a value of this type holds or points to. */
export function isTerminated(type: Type): boolean {
  return type.kind === "array" ? !type.counted : type.kind !== "struct";
}

export function isChar(type: Type): boolean {
  return type.kind === "integer" && type.role === "char";
}

export function isWideChar(type: Type): boolean {
  return type.kind === "integer" && type.isWideChar === true;
}

export function isDuration(type: Type): boolean {
  return type.kind === "integer" && type.role === "duration";
}

export function isIntegral(type: Type): type is Extract<Type, { kind: "integer" | "enum" }> {
  return type.kind === "integer" || type.kind === "enum";
}

export function isSigned(type: Type): boolean {
  return isIntegral(type) && type.signed;
}

export function isArithmetic(type: Type): boolean {
  return isIntegral(type) || type.kind === "float";
}

export function isScalar(type: Type): boolean {
  return isArithmetic(type) || type.kind === "pointer";
}

/** A number that one term cannot hold. */
export function isWide(type: Type): boolean {
  return isArithmetic(type) && type.size > WORD_BYTES;
}

/** C's integer promotions. */
export function promoted(type: Type): Type {
  if (!isIntegral(type)) return type;
  if (type.size < INT.size) return INT;
  if (type.size === INT.size) return type.signed ? INT : UNSIGNED_INT;
  if (type.size <= LONG.size) return type.signed ? LONG : UNSIGNED_LONG;
  return type.signed ? INT128 : UNSIGNED_INT128;
}

/** C's usual arithmetic conversions. */
export function commonType(left: Type, right: Type): Type {
  const [a, b] = [promoted(left), promoted(right)];
  if ((a.kind === "float") !== (b.kind === "float")) return a.kind === "float" ? a : b;
  if (a.size !== b.size) return a.size > b.size ? a : b;
  return isSigned(a) ? b : a;
}
