// The functions of strings and numbers, whose values depend on their arguments alone.

import { posix } from "node:path";
import { faults } from "./faults.js";
import { converted } from "./operators.js";
import type { Subroutine } from "./subroutines.js";
import { derived, integerRun, type Run, stringRun } from "./typed.js";
import { INT, LONG, STRING, type Type, UNSIGNED, UNSIGNED_LONG } from "./types.js";
import type { Value } from "./values.js";

const UNSIGNED_SHORT: Type = { kind: "integer", name: "unsigned short", size: 2, isSigned: false };
const RADIXES = { least: 2, most: 36 };
const RADIX_PREFIXES = new Map([
  [8, "0"],
  [16, "0x"],
]);

/** `signature` has `s` for a string and `n` for a number, and `?` before those that may be left out. */
function pure(type: Type, signature: string, apply: (...values: never[]) => Value): Subroutine {
  const kinds = signature.replace("?", "");
  const check: Subroutine["check"] = ({ shared: { options } }, operands, at) => {
    const make = (): Run => {
      const runs = operands.map((it, index) =>
        kinds[index] === "s" ? stringRun(it) : integerRun(converted(it, LONG)),
      );
      return (hit) => {
        const result = apply(...(runs.map((run) => run(hit)) as never[]));
        return typeof result === "string" ? result.slice(0, options.strsize) : result;
      };
    };
    return derived({ at, type, make }, operands);
  };
  return { least: signature.split("?")[0]!.length, most: kinds.length, check };
}

/** A negative start counts from the end, and a negative length leaves that many off. */
function substring(text: string, from: bigint, length?: bigint): string {
  const start = Number(from) + (from < 0n ? text.length : 0);
  const end = length === undefined ? text.length : Number(length) + (length < 0n ? text.length : start);
  return text.slice(Math.max(0, start), Math.max(0, end));
}

function radixOf(base: bigint): number {
  if (base < RADIXES.least || base > RADIXES.most) throw faults.badBase(base);
  return Number(base);
}

function numberToString(value: bigint, base = 10n): string {
  const radix = radixOf(base);
  if (radix === 10) return String(value);
  return (
    (value === 0n && radix === 8 ? "" : (RADIX_PREFIXES.get(radix) ?? "")) + BigInt.asUintN(64, value).toString(radix)
  );
}

function stringToNumber(text: string, base = 10n): bigint {
  const radix = radixOf(base);
  const [, sign, digits = ""] = (radix === 16 ? /^\s*([-+]?)(?:0x)?(\w*)/i : /^\s*([-+]?)(\w*)/).exec(text)!;
  let value = 0n;
  for (const digit of [...digits].map((it) => parseInt(it, radix))) {
    if (Number.isNaN(digit)) break;
    value = value * base + BigInt(digit);
  }
  return BigInt.asIntN(64, sign === "-" ? -value : value);
}

function lastIndex(text: string, part: string, from = BigInt(text.length)): bigint {
  return from < 0n && part !== "" ? -1n : BigInt(text.lastIndexOf(part, Number(from)));
}

const character = (code: bigint): string => String.fromCharCode(Number(BigInt.asUintN(8, code)));
const tail = (text: string, start: number): string => (start < 0 ? "" : text.slice(start));

function swapped(type: Type, size: number): Subroutine {
  const swap = (value: bigint): bigint =>
    BigInt(`0x${Buffer.from(BigInt64Array.of(value).buffer).toString("hex", 0, size)}`);
  return pure(type, "n", swap);
}

export const PURE_SUBROUTINES = new Map<string, Subroutine>([
  ["strlen", pure(UNSIGNED_LONG, "s", (text: string) => BigInt(text.length))],
  ["strjoin", pure(STRING, "ss", (a: string, b: string) => a + b)],
  ["substr", pure(STRING, "sn?n", substring)],
  ["index", pure(INT, "ss?n", (text: string, part: string, from = 0n) => BigInt(text.indexOf(part, Number(from))))],
  ["rindex", pure(INT, "ss?n", lastIndex)],
  ["strstr", pure(STRING, "ss", (text: string, part: string) => tail(text, text.indexOf(part)))],
  ["strchr", pure(STRING, "sn", (text: string, code: bigint) => tail(text, text.indexOf(character(code))))],
  ["strrchr", pure(STRING, "sn", (text: string, code: bigint) => tail(text, text.lastIndexOf(character(code))))],
  ["toupper", pure(STRING, "s", (text: string) => text.replace(/[a-z]+/g, (it) => it.toUpperCase()))],
  ["tolower", pure(STRING, "s", (text: string) => text.replace(/[A-Z]+/g, (it) => it.toLowerCase()))],
  ["basename", pure(STRING, "s", (path: string) => posix.basename(path) || (path === "" ? "." : "/"))],
  ["dirname", pure(STRING, "s", (path: string) => posix.dirname(path).replace(/(?<=.)\/+$/, ""))],
  ["cleanpath", pure(STRING, "s", (path: string) => path && posix.normalize(path))],
  ["lltostr", pure(STRING, "n?n", numberToString)],
  ["strtoll", pure(LONG, "s?n", stringToNumber)],
  ...["hton", "ntoh"].flatMap((stem): [string, Subroutine][] => [
    [`${stem}s`, swapped(UNSIGNED_SHORT, 2)],
    [`${stem}l`, swapped(UNSIGNED, 4)],
    [`${stem}ll`, swapped(UNSIGNED_LONG, 8)],
  ]),
]);
