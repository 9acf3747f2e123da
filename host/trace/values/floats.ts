// The shortest decimal that reads back as the same float.

import { f32FromBits, f64FromBits } from "../../model/arithmetic.js";
import type { FloatType } from "../../model/type.js";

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

function f32Text(value: number): string {
  if (value === 0 || !Number.isFinite(value)) return numberText(value);
  for (let digits = 1; ; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
}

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
