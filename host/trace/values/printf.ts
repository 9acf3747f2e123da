// The conversions of C's printf.

import { libc } from "../../system/libc.js";

/** `%-8.3f` has the flags `-`, the width 8, the precision 3 and the letter `f`. */
export interface ConversionSpec {
  readonly flags: string;
  readonly width: number;
  readonly precision: number | undefined;
  readonly letter: string;
}

const RADIXES: Record<string, number> = { o: 8, x: 16, X: 16 };
/** The digits of the largest double, with room for a sign, a point and the usual precision. */
const LONGEST_FLOAT = 320;

const snprintf = libc.func("int snprintf(void *text, size_t size, str format, ...)");

export function textField(text: string, { flags, width }: ConversionSpec): string {
  return flags.includes("-") ? text.padEnd(width) : text.padStart(width);
}

/** For `d`, `i`, `u`, `o`, `x` and `X`. Only the first two take a negative value. */
export function integerField(value: bigint, conversion: ConversionSpec): string {
  const { flags, width, precision, letter } = conversion;
  const bare = value === 0n && precision === 0 ? "" : (value < 0n ? -value : value).toString(RADIXES[letter]);
  const digits = bare.padStart(precision ?? 0, "0");
  const sign = value < 0n ? "-" : (["+", " "].find((flag) => flags.includes(flag)) ?? "");
  let prefix = "di".includes(letter) ? sign : "";
  if (flags.includes("#") && letter === "o" && !digits.startsWith("0")) prefix = "0";
  if (flags.includes("#") && "xX".includes(letter) && value !== 0n) prefix = "0x";
  const isFilled = precision === undefined && flags.includes("0") && !flags.includes("-");
  const text = textField(prefix + digits.padStart(isFilled ? width - prefix.length : 0, "0"), conversion);
  return letter === "X" ? text.toUpperCase() : text;
}

/** For `e`, `f`, `g` and their capitals. C rounds a tie to even, which `toFixed` does not, so libc does the work. */
export function floatField(value: number, { flags, width, precision = -1, letter }: ConversionSpec): string {
  const text = Buffer.allocUnsafe(LONGEST_FLOAT + width + precision);
  const format = `%${flags.replace(/[^-+ #0]/g, "")}*.*${letter}`;
  // A NaN's sign is not shown.
  const number = Number.isNaN(value) ? NaN : value;
  return text.toString(
    "latin1",
    0,
    snprintf(text, text.length, format, "int", width, "int", precision, "double", number),
  );
}
