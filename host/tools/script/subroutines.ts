// The functions that give a value.

import { posix } from "node:path";
import { hex } from "../../model/address.js";
import type { CodeName } from "../../symbols/symboliser.js";
import { fetchStack } from "./builtins.js";
import type { Context } from "./context.js";
import { faults } from "./errors.js";
import { bytesAt, copyin, stringAt } from "./memory.js";
import { converted } from "./operators.js";
import { codeNameAt, codeText } from "./processes.js";
import type { Position } from "./syntax.js";
import { constantInteger, derived, integerRun, type Eval, stringRun, type Typed } from "./typed.js";
import {
  INT,
  isText,
  LONG,
  pointerTo,
  STACK,
  STRING,
  SYMBOL,
  type DType,
  UNSIGNED,
  UNSIGNED_LONG,
  VOID,
} from "./types.js";
import type { DValue } from "./values.js";
import { bytesOf } from "./strings.js";

const UNSIGNED_SHORT: DType = { kind: "integer", name: "unsigned short", size: 2, isSigned: false };
const RADIXES = { least: 2, most: 36 };
const RADIX_PREFIXES = new Map([
  [8, "0"],
  [16, "0x"],
]);

/** `signature` has `s` for a string and `n` for a number, and `?` before those that may be left out. */
function pure(type: DType, signature: string, apply: (...values: never[]) => DValue): Subroutine {
  const kinds = signature.replace("?", "");
  const check: Subroutine["check"] = ({ shared: { options } }, operands, at) => {
    const make = (): Eval => {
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

function swapped(type: DType, size: number): Subroutine {
  const swap = (value: bigint): bigint =>
    BigInt(`0x${Buffer.from(BigInt64Array.of(value).buffer).toString("hex", 0, size)}`);
  return pure(type, "n", swap);
}

/** The functions of strings and numbers, whose values depend on their arguments alone. */
const PURE_SUBROUTINES = new Map<string, Subroutine>([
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

export interface Subroutine {
  readonly least: number;
  readonly most: number;
  check(context: Context, operands: readonly Typed[], at: Position): Typed;
}

const RANDOM_RANGE = 2 ** 31;

function codeNamer(spell: (name: CodeName, address: bigint) => string): Subroutine {
  const check: Subroutine["check"] = ({ shared }, [operand], at) => {
    const make = (): Eval => {
      shared.namesCode = true;
      const run = integerRun(converted(operand!, UNSIGNED_LONG));
      return (hit) => {
        const address = run(hit);
        return spell(codeNameAt(hit, address), address);
      };
    };
    return { at, type: SYMBOL, make };
  };
  return { least: 1, most: 1, check };
}

const functionNamer = codeNamer((name, address) => codeText({ ...name, offset: 0n }, address));

const ustack: Subroutine["check"] = (context, [frames], at) => {
  const { stacks, options } = context.shared;
  const asked = frames ? Number(constantInteger(frames)) : 0;
  const make = (): Eval => {
    fetchStack(context, at);
    return (hit) => stacks.of(hit, asked > 0 ? asked : options.ustackframes);
  };
  return { at, type: STACK, make };
};

export function stringOfValue(context: Context, operand: Typed): Typed {
  return isText(operand.type) ? { ...operand, type: STRING } : stringAt(context, operand, undefined, false);
}

const alloca: Subroutine["check"] = (_, [size], at) => {
  const make = (): Eval => {
    const run = integerRun(size!);
    return (hit) => hit.locals.scratch.allocate(run(hit));
  };
  return { at, type: pointerTo(VOID), make };
};

function copied(context: Context, from: Typed, to: Typed, size: Typed): Typed {
  const make = (): Eval => {
    const [read, where] = [bytesAt(context, from, size), integerRun(converted(to, UNSIGNED_LONG))];
    return (hit) => (hit.locals.scratch.write(where(hit), read(hit).bytes), 0n);
  };
  return { at: from.at, type: VOID, make };
}

const random: Subroutine["check"] = (_context, _operands, at) => ({
  at,
  type: INT,
  make: () => () => BigInt(Math.floor(Math.random() * RANDOM_RANGE)),
});

/** With NULL, `strtok` goes on in the string that it was last given. */
const strtok: Subroutine["check"] = (_, [string, delimiters], at) => {
  const make = (): Eval => {
    const [fresh, separators] = [string!.constant === 0n ? undefined : stringRun(string!), stringRun(delimiters!)];
    return (hit) => {
      const [rest, between] = [[...(fresh?.(hit) ?? hit.locals.untokenized)], separators(hit)];
      while (rest.length > 0 && between.includes(rest[0]!)) rest.shift();
      const end = rest.findIndex((it) => between.includes(it));
      const token = rest.splice(0, end < 0 ? rest.length : end).join("");
      hit.locals.untokenized = rest.join("");
      return token;
    };
  };
  return { at, type: STRING, make };
};

export const SUBROUTINES = new Map<string, Subroutine>([
  ["copyinstr", { least: 1, most: 2, check: (context, [pointer, limit]) => stringAt(context, pointer!, limit, true) }],
  ["copyin", { least: 2, most: 2, check: (context, [pointer, size], at) => copyin(context, pointer!, size!, at) }],
  ["copyinto", { least: 3, most: 3, check: (context, [from, size, to]) => copied(context, from!, to!, size!) }],
  ["bcopy", { least: 3, most: 3, check: (context, [from, to, size]) => copied(context, from!, to!, size!) }],
  ["alloca", { least: 1, most: 1, check: alloca }],
  ["stringof", { least: 1, most: 1, check: (context, [operand]) => stringOfValue(context, operand!) }],
  ["ustack", { least: 0, most: 2, check: ustack }],
  ["jstack", { least: 0, most: 2, check: ustack }],
  ["ufunc", functionNamer],
  ["usym", functionNamer],
  ["uaddr", codeNamer(codeText)],
  ["umod", codeNamer(({ module }, address) => bytesOf(module ?? hex(address)))],
  ["strtok", { least: 2, most: 2, check: strtok }],
  ["rand", { least: 0, most: 0, check: random }],
  ...PURE_SUBROUTINES,
]);
