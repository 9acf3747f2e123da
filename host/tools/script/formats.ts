// The formats of `printf` and `printa`.

import type { Type } from "../../model/type.js";
import { NS_A_MS } from "../../model/time.js";
import { type ConversionSpec as Field, floatField, integerField, textField } from "../../trace/values/printf.js";
import { errors, faults } from "./errors.js";
import { stackText } from "./output.js";
import type { Position } from "./syntax.js";
import { isText, STACK, UNKNOWN } from "./types.js";
import { asInteger, asNumber, asString, type DValue } from "./values.js";
import { escaped, harmless } from "./strings.js";

/** A `width` or `precision` of `*` comes from an argument. */
export interface Conversion {
  readonly text: string;
  readonly flags: string;
  readonly width: number | "*";
  readonly precision: number | "*" | undefined;
  readonly letter: string;
  /** Where `h` or `hh` cuts an integer down. Otherwise its type says how large it is. */
  readonly size: number | undefined;
  /** The conversion has `@`, and so takes the value of an aggregation. */
  readonly isResult: boolean;
}

const CONVERSION = /%([-+ #0'@]*)(\*|\?|\d*)(?:\.(\*|\d*))?(@?)([hlLjzt]*)(.?)/gs;
const LETTERS = "diuoxXpcCsSYTAkeEfgG";
const SHORT_SIZES: Record<string, number> = { h: 2, hh: 1 };
const MAX_WIDTH = 1 << 16;
/** `%?x` has room for any pointer. */
const POINTER_WIDTH = 16;

export function parseFormat(format: string, at: Position): (string | Conversion)[] {
  const parts: (string | Conversion)[] = [];
  let end = 0;
  for (const match of format.matchAll(CONVERSION)) {
    const [text, flags = "", width = "", precision, late, length = "", letter = ""] = match;
    parts.push(format.slice(end, match.index));
    end = match.index + text.length;
    if (letter === "%") {
      parts.push("%");
      continue;
    }
    if (letter === "" || !LETTERS.includes(letter))
      throw errors.badFormat(at, `has \`${text}\`, which is no conversion`);
    if (Math.max(Number(width) || 0, Number(precision) || 0) > MAX_WIDTH)
      throw errors.badFormat(at, `has a width over ${MAX_WIDTH}`);
    parts.push({
      text,
      flags,
      width: width === "*" ? width : width === "?" ? POINTER_WIDTH : Number(width),
      precision: precision === "*" || precision === undefined ? precision : Number(precision),
      letter,
      size: SHORT_SIZES[length],
      isResult: flags.includes("@") || late === "@",
    });
  }
  return [...parts, format.slice(end)].filter((part) => part !== "");
}

/** `star` gives the next argument. */
export function fieldOf({ flags, width, precision, letter }: Conversion, star: () => number): Field {
  const wide = width === "*" ? star() : width;
  const exact = precision === "*" ? star() : precision;
  if (Math.max(Math.abs(wide), exact ?? 0) > MAX_WIDTH) throw faults.tooWide(MAX_WIDTH);
  return {
    letter,
    flags: wide < 0 ? `${flags}-` : flags,
    width: Math.abs(wide),
    precision: exact !== undefined && exact >= 0 ? exact : undefined,
  };
}

function integerText(size: number, value: bigint, field: Field): string {
  const { letter, flags } = field;
  const number = "di".includes(letter) ? value : BigInt.asUintN(8 * size, value);
  if (flags.includes("'") && "diu".includes(letter)) return textField(number.toLocaleString("en"), field);
  return integerField(number, letter === "p" ? { ...field, letter: "x" } : field);
}

/** In local time: `2026 Mar  4 09:05:00` for `%Y`, and as in mail for `%T`. */
function timeText(letter: string, nanoseconds: bigint): string {
  const date = new Date(Number(nanoseconds / BigInt(NS_A_MS)));
  const [weekday, month, day, year, time, zone] = date.toString().split(" ");
  return letter === "Y"
    ? `${year} ${month} ${day!.replace(/^0/, " ")} ${time}`
    : `${weekday}, ${day} ${month} ${year} ${time} ${zone!.slice("GMT".length)}`;
}

export const wantsText = ({ letter }: Conversion): boolean => "sSAk".includes(letter);

/** `isTrusted` says that the text is the script's own, which may steer a terminal. */
export function converterOf(
  conversion: Conversion,
  type: Type,
  at: Position,
  isTrusted = false,
): (value: DValue, field: Field) => string {
  const clean = isTrusted ? (bytes: string): string => bytes : harmless;
  const { letter, text } = conversion;
  const isForText = wantsText(conversion);
  if (type !== UNKNOWN && isForText !== isText(type)) {
    const hints = isForText ? ["copyinstr(ADDRESS) reads a string of the program"] : [];
    throw errors.wrongType(at, `for \`${text}\`, ${isForText ? "a string" : "a number"}`, type.name, ...hints);
  }
  if (type === STACK) return (value, { flags, width }) => stackText(asString(value), flags.includes("-") ? width : 0);
  if (isForText) {
    const spell = letter === "S" ? escaped : clean;
    return (value, field) => textField(spell(asString(value).slice(0, field.precision)), field);
  }
  if ("cC".includes(letter)) {
    const spell = letter === "C" ? escaped : clean;
    return (value, field) => textField(spell(String.fromCharCode(Number(BigInt.asUintN(8, asInteger(value))))), field);
  }
  if ("YT".includes(letter)) return (value, field) => textField(timeText(letter, asInteger(value)), field);
  if ("eEfgG".includes(letter)) return (value, field) => floatField(Number(asNumber(value)), field);
  const { size } = conversion;
  if (size === undefined) return (value, field) => integerText(type.size, asInteger(value), field);
  return (value, field) => integerText(size, BigInt.asIntN(8 * size, asInteger(value)), field);
}
