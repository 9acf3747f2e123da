// The conversions of C's printf.

import { bitsOfF64 } from "../../model/arithmetic.js";

/** `%-8.3f` has the flags `-`, the width 8, the precision 3 and the letter `f`. */
export interface ConversionSpec {
  readonly flags: string;
  readonly width: number;
  readonly precision: number | undefined;
  readonly letter: string;
}

const RADIXES: Record<string, number> = { o: 8, x: 16, X: 16 };
const DEFAULT_PRECISION = 6;
/** Below this power of ten, `%g` writes an exponent. */
const LEAST_PLAIN_POWER = -4;
/** So many that no double is rounded up to the next power of ten. */
const EXACT_DIGITS = 40;
const F64 = { fractionBits: 52n, exponentMask: 0x7ffn, bias: 1075 };

export function textField(text: string, { flags, width }: ConversionSpec): string {
  return flags.includes("-") ? text.padEnd(width) : text.padStart(width);
}

function signOf(isNegative: boolean, flags: string): string {
  return isNegative ? "-" : flags.includes("+") ? "+" : flags.includes(" ") ? " " : "";
}

function numberField(prefix: string, digits: string, conversion: ConversionSpec, mayFill: boolean): string {
  const { flags, width, letter } = conversion;
  const isFilled = mayFill && flags.includes("0") && !flags.includes("-");
  const text = textField(prefix + digits.padStart(isFilled ? width - prefix.length : 0, "0"), conversion);
  return letter === letter.toUpperCase() ? text.toUpperCase() : text;
}

/** For `d`, `i`, `u`, `o`, `x` and `X`. Only the first two take a negative value. */
export function integerField(value: bigint, conversion: ConversionSpec): string {
  const { flags, precision, letter } = conversion;
  const bare = value === 0n && precision === 0 ? "" : (value < 0n ? -value : value).toString(RADIXES[letter]);
  const digits = bare.padStart(precision ?? 0, "0");
  let prefix = "di".includes(letter) ? signOf(value < 0n, flags) : "";
  if (flags.includes("#") && letter === "o" && !digits.startsWith("0")) prefix = "0";
  if (flags.includes("#") && "xX".includes(letter) && value !== 0n) prefix = "0x";
  return numberField(prefix, digits, conversion, precision === undefined);
}

/** The digits of `magnitude` × 10 ^ `places`. C rounds a tie to even, which `toFixed` does not. */
function scaledDigits(magnitude: number, places: number): string {
  const bits = bitsOfF64(magnitude);
  const exponent = Number((bits >> F64.fractionBits) & F64.exponentMask);
  const mantissa = BigInt.asUintN(Number(F64.fractionBits), bits) | (exponent > 0 ? 1n << F64.fractionBits : 0n);
  const twos = Math.max(exponent, 1) - F64.bias;
  const power = (base: bigint, count: number): bigint => base ** BigInt(Math.max(count, 0));
  const above = mantissa * power(2n, twos) * power(10n, places);
  const below = power(2n, -twos) * power(10n, -places);
  const [whole, twiceRest] = [above / below, 2n * (above % below)];
  return String(twiceRest > below || (twiceRest === below && whole % 2n === 1n) ? whole + 1n : whole);
}

function withPoint(digits: string, places: number): string {
  const all = digits.padStart(places + 1, "0");
  return `${all.slice(0, all.length - places)}.${all.slice(all.length - places)}`;
}

/** The power of ten of the first digit, once `places` more are kept. */
function powerOf(magnitude: number, places: number): number {
  const power = Number(magnitude.toExponential(EXACT_DIGITS).split("e")[1]);
  return scaledDigits(magnitude, places - power).length > places + 1 ? power + 1 : power;
}

function floatDigits(magnitude: number, { flags, precision = DEFAULT_PRECISION, letter }: ConversionSpec): string {
  const style = letter.toLowerCase();
  const places = style === "g" ? Math.max(precision - 1, 0) : precision;
  const power = style === "f" ? 0 : powerOf(magnitude, places);
  const isPlain = style === "f" || (style === "g" && power >= LEAST_PLAIN_POWER && power <= places);
  let digits = withPoint(scaledDigits(magnitude, places - power), isPlain ? places - power : places);
  if (!flags.includes("#")) digits = digits.replace(style === "g" ? /\.?0*$/ : /\.$/, "");
  return isPlain ? digits : `${digits}e${power < 0 ? "-" : "+"}${String(Math.abs(power)).padStart(2, "0")}`;
}

/** For `e`, `f`, `g` and their capitals. */
export function floatField(value: number, conversion: ConversionSpec): string {
  const sign = signOf(value < 0 || Object.is(value, -0), conversion.flags);
  if (!Number.isFinite(value)) return numberField(sign, Number.isNaN(value) ? "nan" : "inf", conversion, false);
  return numberField(sign, floatDigits(Math.abs(value), conversion), conversion, true);
}
