// The functions that give a value.

import { posix } from "node:path";
import {
  INT,
  LONG,
  UNSIGNED_INT,
  UNSIGNED_LONG,
  UNSIGNED_SHORT,
  VOID,
  VOID_POINTER,
  WORD_BITS,
  BYTE_BITS,
} from "../../compile/expression/types.js";
import { extended, shiftedLeft, shiftedRight } from "../../compile/expression/terms.js";
import { hex } from "../../model/address.js";
import { binary } from "../../model/arithmetic.js";
import { DEFAULT_LIMITS } from "../../model/collection.js";
import { ZERO } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { inWord } from "../../model/value.js";
import type { CodeName } from "../../symbols/symboliser.js";
import type { Context } from "./context.js";
import { faults } from "./errors.js";
import type { DHit } from "./hit.js";
import { type Operand, termOf, type TextOperand, type WordOperand } from "./instructions.js";
import { addressIn, allocated, copyBytes, copyin } from "./memory.js";
import { NETWORK_SUBROUTINES } from "./network.js";
import { codeNameAt, codeText } from "./processes.js";
import { speculation } from "./speculation.js";
import { bytesOf } from "./strings.js";
import type { Position } from "./syntax.js";
import { lengthOf, readText, textAt, textOf } from "./texts.js";
import { constantInteger, constantOf, numberOf, stringOf, type Typed, wordOf } from "./typed.js";
import { isText, STACK, STRING, SYMBOL } from "./types.js";
import type { DValue } from "./values.js";

const RADIXES = { least: 2, most: 36 };
const RADIX_PREFIXES = new Map([
  [8, "0"],
  [16, "0x"],
]);

const isRadix = (base: Operand): boolean => typeof base === "bigint" && base >= RADIXES.least && base <= RADIXES.most;

/** `signature` has `s` for a string, `n` for a number and `r` for a radix, and `?` before those that may be left out. */
function pure(type: Type, signature: string, apply: (...values: never[]) => DValue): Subroutine {
  const kinds = signature.replace("?", "");
  const check: Subroutine["check"] = (context, given, at) => {
    const { strsize } = context.shared.options;
    const operands = given.map((it, index) => (kinds[index] === "s" ? textOf(context, it) : context.long(it)));
    const run = (...values: DValue[]): DValue => {
      const result = apply(
        ...(values.map((it) => (typeof it === "bigint" ? BigInt.asIntN(WORD_BITS, it) : it)) as never[]),
      );
      return typeof result === "string" ? result.slice(0, strsize) : BigInt.asUintN(WORD_BITS, BigInt(result));
    };
    const mayFault = operands.some((it, index) => kinds[index] === "r" && !isRadix(it));
    const result = context.compute(operands, run, { givesText: isText(type), mayFault });
    return isText(type) ? stringOf(at, result as TextOperand) : wordOf(at, type, result as WordOperand);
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
  if (!isRadix(base)) throw faults.badBase(base);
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

function swapped(type: Type): Subroutine {
  const check: Subroutine["check"] = (context, [operand], at) => {
    const word = termOf(context.long(operand!));
    const bytes = Array.from({ length: type.size }, (_, index) =>
      extended(shiftedRight(word, index * BYTE_BITS), BYTE_BITS, false),
    );
    return {
      at,
      type,
      place: inWord(bytes.reduce((all, byte) => binary("or", shiftedLeft(all, BYTE_BITS), byte), ZERO)),
    };
  };
  return { least: 1, most: 1, check };
}

/** The functions of strings and numbers, whose values depend on their arguments alone. */
const PURE_SUBROUTINES = new Map<string, Subroutine>([
  [
    "strlen",
    {
      least: 1,
      most: 1,
      check: (context, [text], at) => wordOf(at, UNSIGNED_LONG, lengthOf(context, textOf(context, text!))),
    },
  ],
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
  ["lltostr", pure(STRING, "n?r", numberToString)],
  ["strtoll", pure(LONG, "s?r", stringToNumber)],
  ...["hton", "ntoh"].flatMap((stem): [string, Subroutine][] => [
    [`${stem}s`, swapped(UNSIGNED_SHORT)],
    [`${stem}l`, swapped(UNSIGNED_INT)],
    [`${stem}ll`, swapped(UNSIGNED_LONG)],
  ]),
]);

export interface Subroutine {
  readonly least: number;
  readonly most: number;
  check(context: Context, operands: readonly Typed[], at: Position): Typed;
}

const RANDOM_RANGE = 2 ** 31;

function codeNamer(spell: (name: CodeName, address: bigint) => string): Subroutine {
  const check: Subroutine["check"] = (context, [operand], at) => {
    context.shared.namesCode = true;
    const run = (hit: DHit, address: bigint): string => spell(codeNameAt(hit, address), address);
    return stringOf(at, context.call({ operands: [context.long(operand!)], run, nature: "pure" }, true), SYMBOL);
  };
  return { least: 1, most: 1, check };
}

const functionNamer = codeNamer((name, address) => codeText({ ...name, offset: 0n }, address));

const ustack: Subroutine["check"] = (context, [frames], at) => {
  const { shared, probe } = context;
  const asked = frames ? Number(constantInteger(frames)) : 0;
  const depth = (): number => Math.min(asked > 0 ? asked : shared.options.ustackframes, shared.options.maxframes);
  shared.namesCode = true;
  // A row does not say where a watchpoint's hit was.
  const nature = probe.family === "watch" ? "varying" : "pure";
  const stackDepth = Math.min(depth(), DEFAULT_LIMITS.stackDepth);
  return stringOf(
    at,
    context.call({ operands: [], run: (hit) => shared.stacks.of(hit, depth()), nature, stackDepth }, true),
    STACK,
  );
};

const alloca: Subroutine["check"] = (context, [size], at) =>
  wordOf(at, VOID_POINTER, allocated(context, context.long(size!)));

function copied(context: Context, from: Typed, to: Typed, size: Typed): Typed {
  copyBytes(context, addressIn(context, from), context.long(to), context.long(size));
  return { ...numberOf(from.at, INT, 0), type: VOID };
}

const random: Subroutine["check"] = (context, _, at) =>
  wordOf(
    at,
    INT,
    context.call({ operands: [], run: () => BigInt(Math.floor(Math.random() * RANDOM_RANGE)), nature: "varying" }),
  );

/** With NULL, `strtok` goes on in the string that it was last given. */
const strtok: Subroutine["check"] = (context, [string, delimiters], at) => {
  const goesOn = constantOf(string!) === 0n;
  const run = (hit: DHit, fresh: string, between: string): string => {
    const rest = [...(goesOn ? hit.locals.untokenized : fresh)];
    while (rest.length > 0 && between.includes(rest[0]!)) rest.shift();
    const end = rest.findIndex((it) => between.includes(it));
    const token = rest.splice(0, end < 0 ? rest.length : end).join("");
    hit.locals.untokenized = rest.join("");
    return token;
  };
  const operands = [textOf(context, string!), textOf(context, delimiters!)];
  return stringOf(at, context.call({ operands, run, nature: "acting" }, true));
};

const copyinstr: Subroutine["check"] = (context, [pointer, limit], at) => {
  const own = pointer!.type.kind === "array" && pointer!.type.length ? BigInt(pointer!.type.length) : undefined;
  return stringOf(at, readText(context, context.long(pointer!), limit ? context.long(limit) : own));
};

export const SUBROUTINES = new Map<string, Subroutine>([
  ["copyinstr", { least: 1, most: 2, check: copyinstr }],
  ["copyin", { least: 2, most: 2, check: (context, [pointer, size], at) => copyin(context, pointer!, size!, at) }],
  ["copyinto", { least: 3, most: 3, check: (context, [from, size, to]) => copied(context, from!, to!, size!) }],
  ["bcopy", { least: 3, most: 3, check: (context, [from, to, size]) => copied(context, from!, to!, size!) }],
  ["alloca", { least: 1, most: 1, check: alloca }],
  ["stringof", { least: 1, most: 1, check: (context, [operand], at) => stringOf(at, textAt(context, operand!)) }],
  ["ustack", { least: 0, most: 2, check: ustack }],
  ["jstack", { least: 0, most: 2, check: ustack }],
  ["ufunc", functionNamer],
  ["usym", functionNamer],
  ["uaddr", codeNamer(codeText)],
  ["umod", codeNamer(({ module }, address) => bytesOf(module ?? hex(address)))],
  ["strtok", { least: 2, most: 2, check: strtok }],
  ["rand", { least: 0, most: 0, check: random }],
  ["speculation", { least: 0, most: 0, check: (context, _, at) => speculation(context, at) }],
  ...PURE_SUBROUTINES,
  ...NETWORK_SUBROUTINES,
]);
