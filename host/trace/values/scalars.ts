import { StringDecoder } from "node:string_decoder";
import { BYTE_BITS, IP_SIZES, isSigned } from "../../compile/expression/types.js";
import { hex } from "../../model/address.js";
import { f32FromBits, f64FromBits } from "../../model/arithmetic.js";
import type { EnumType, FloatType, Type } from "../../model/type.js";
import { timeText } from "./calendar.js";
import { ipText } from "./ip-address.js";

/** What the bits of a scalar mean. A `float` is given in decimal digits, since it may have more than a number holds. */
type Meaning =
  | { readonly kind: "integer"; readonly value: bigint }
  | { readonly kind: "float"; readonly digits: string }
  | { readonly kind: "boolean"; readonly value: boolean }
  /** An address, an enumerator, a time, an IP address, or a float that is no number. */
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
  const time = role === "time" ? timeText(integerOf(type, bits)) : undefined;
  if (time !== undefined) return { kind: "word", text: time };
  if (role === "ip" && IP_SIZES.includes(type.size))
    return { kind: "word", text: ipText(Buffer.from(bits.toString(16).padStart(2 * type.size, "0"), "hex").reverse()) };
  if (role === "boolean" && bits <= 1n) return { kind: "boolean", value: bits === 1n };
  if (role === "unicode" && bits <= MAX_CODE_POINT && (bits < SURROGATES.first || bits > SURROGATES.last)) {
    return { kind: "character", text: String.fromCodePoint(Number(bits)) };
  }
  return { kind: "integer", value: integerOf(type, bits) };
}

const decoder = new StringDecoder("utf8");

/** A character that a cut has split is left out. */
export function decoded({ bytes, cut }: { bytes: Uint8Array; cut: boolean }): string {
  const buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return cut ? withoutSplit(buffer) : buffer.toString();
}

function withoutSplit(bytes: Buffer): string {
  const whole = decoder.write(bytes);
  decoder.end();
  return whole;
}

// The shortest decimal that reads back as the same float.

const EXPONENT_BITS = 15n;
const EXPONENT_BIAS = 16383;
const SPECIAL_EXPONENT = (1n << EXPONENT_BITS) - 1n;

/** `stored` bits of mantissa lie under the exponent, of which `fraction` are after the binary point. */
const WIDE_FORMATS = { x87: { stored: 64n, fraction: 63n }, f128: { stored: 112n, fraction: 112n } };

/** From these powers of ten on, JavaScript writes an exponent. Wide floats are written alike. */
const PLAIN_POWERS = { least: -6, most: 20 };

function numberText(value: number): string {
  if (Number.isNaN(value)) return "nan";
  if (!Number.isFinite(value)) return value < 0 ? "-inf" : "inf";
  return Object.is(value, -0) ? "-0" : String(value);
}

/** Within this range 12 decimal places are enough, and a float times 10 ^ 12 is exact as a double. */
const SCALED_F32 = { least: 1e-3, below: 2 ** 24 };

/** For a finite float: the double whose digits are the fewest that give the float back. */
export function shortestF32(value: number): number {
  if (value <= 0) return value === 0 ? value : -shortestF32(-value);
  const isScalable = value >= SCALED_F32.least && value < SCALED_F32.below;
  for (let digits = 1, scale = 1; ; digits++, scale *= 10) {
    const short = isScalable ? Math.round(value * scale) / scale : Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
}

const f32Text = (value: number): string => numberText(Number.isFinite(value) ? shortestF32(value) : value);

/** `digits` × 10 ^ `scale` */
function decimalText(digits: string, scale: number): string {
  const power = digits.length - 1 + scale;
  const withPoint = (text: string, whole: number): string =>
    `${text.slice(0, whole).padEnd(whole, "0")}.${text.slice(whole)}`.replace(/\.?0*$/, "");
  if (power < PLAIN_POWERS.least || power > PLAIN_POWERS.most) {
    return `${withPoint(digits, 1)}e${power < 0 ? "" : "+"}${power}`;
  }
  return power < 0 ? withPoint("0".repeat(-power) + digits, 1) : withPoint(digits, power + 1);
}

/** `mantissa` × 2 ^ `exponent`. At a power of two the next float below is only half as far as the next above. */
function shortestDecimal(mantissa: bigint, exponent: number, isPowerOfTwo: boolean): string {
  // All in quarters of the last place, times 10 ^ `scale`, so that they are whole numbers.
  const quarterExponent = exponent - 2;
  const quarter = quarterExponent < 0 ? 5n ** BigInt(-quarterExponent) : 1n << BigInt(quarterExponent);
  const scale = Math.min(quarterExponent, 0);
  const exact = 4n * mantissa * quarter;
  const [low, high] = [exact - (isPowerOfTwo ? quarter : 2n * quarter), exact + 2n * quarter];
  for (let dropped = exact.toString().length - 1; ; dropped--) {
    const unit = 10n ** BigInt(dropped);
    const digits = (exact + unit / 2n) / unit;
    if (low < digits * unit && digits * unit < high) return decimalText(digits.toString(), scale + dropped);
  }
}

function wideText(bits: bigint, { stored, fraction }: (typeof WIDE_FORMATS)["x87"]): string {
  const sign = ((bits >> (stored + EXPONENT_BITS)) & 1n) === 1n ? "-" : "";
  const biased = (bits >> stored) & SPECIAL_EXPONENT;
  const afterPoint = BigInt.asUintN(Number(fraction), bits);
  if (biased === SPECIAL_EXPONENT) return afterPoint === 0n ? `${sign}inf` : "nan";
  const impliedBit = stored === fraction && biased > 0n ? 1n << fraction : 0n;
  const mantissa = impliedBit | BigInt.asUintN(Number(stored), bits);
  if (mantissa === 0n) return `${sign}0`;
  const exponent = Math.max(Number(biased), 1) - EXPONENT_BIAS - Number(fraction);
  return sign + shortestDecimal(mantissa, exponent, afterPoint === 0n && biased > 1n);
}

/** A JSON number, or `nan`, `inf` or `-inf`. */
export function floatText(format: FloatType["format"], bits: bigint): string {
  if (format === "f64") return numberText(f64FromBits(bits));
  return format === "f32" ? f32Text(f32FromBits(bits)) : wideText(bits, WIDE_FORMATS[format]);
}
