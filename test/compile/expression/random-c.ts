// Random C expressions without undefined behaviour (given -fwrapv), and what gcc makes of them.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { PROGRAMS, scratchDirectory } from "../../support/compile.js";

/** Members of `struct operands` in programs/values/operands.c. */
const members = (...names: string[]) => fc.constantFrom(...names.map((name) => `o->${name}`));

const INTEGER_TYPES = [
  "_Bool",
  "char",
  "unsigned char",
  "short",
  "unsigned short int",
  "int",
  "unsigned",
  "long",
  "unsigned long long",
];

const spaced = (...parts: (fc.Arbitrary<string> | string)[]) =>
  fc.tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part))).map((all) => all.join(" "));
const grouped = (...parts: (fc.Arbitrary<string> | string)[]) => spaced(...parts).map((text) => `(${text})`);
const oneOf = fc.constantFrom<string[]>;

const integerLeaf = fc.oneof(
  members("flag", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "bits3", "ubits7", "ubits32"),
  oneOf("0", "1", "7", "017", "'a'", "255", "2147483647", "2147483648", "0x80000000", "3u", "5L", "0xffffffffffffffff"),
);
const floatLeaf = fc.oneof(members("f32", "f64"), oneOf("0.0", "0.1", "0.1f", "1e30f", "16777217.0", "2.5e-310"));
const comparison = oneOf("==", "!=", "<", ">", "<=", ">=");
const wideLeaf = fc.oneof(members("i128", "u128"), spaced("-", members("i128")), spaced("(__int128)", integerLeaf));
const wideOperation = (operand: fc.Arbitrary<string>) =>
  fc.oneof(
    grouped(operand, oneOf("+", "-", "*", "*", "&", "|", "^"), fc.oneof(wideLeaf, integerLeaf)),
    grouped(operand, oneOf("<<", ">>"), grouped(integerLeaf, "& 127")),
    grouped("~", operand),
  );
const wideInteger = fc.oneof(wideLeaf, wideOperation(wideLeaf));
const longDouble = fc.oneof(members("f80"), spaced("-", members("f80")), spaced("(long double)", floatLeaf));

function expressions(depth: number): { integer: fc.Arbitrary<string>; float: fc.Arbitrary<string> } {
  if (depth === 0) return { integer: integerLeaf, float: floatLeaf };
  const { integer, float } = expressions(depth - 1);
  const number = fc.oneof(integer, float);
  const harmless = fc.oneof(oneOf("+", "-", "*", "&", "|", "^", "&&", "||"), comparison);
  const inRange = (real: fc.Arbitrary<string>) =>
    real.chain((x) =>
      oneOf(
        `(${x} > -2e9 && ${x} < 2e9 ? (int)${x} : 0)`,
        `(${x} > -9e18 && ${x} < 9e18 ? (long)${x} : 0)`,
        `(${x} >= 0 && ${x} < 1.8e19 ? (unsigned long)${x} : 0)`,
      ),
    );
  return {
    integer: fc.oneof(
      integerLeaf,
      grouped(integer, harmless, integer),
      // Without parentheses, so that precedence counts.
      grouped(integer, harmless, integerLeaf, harmless, integerLeaf, harmless, integerLeaf),
      // The divisor is never 0 or -1.
      grouped(integer, oneOf("/", "%"), grouped(integer, "& ~1 | 2")),
      grouped(integer, oneOf("<<", ">>"), grouped(integer, "& 31")),
      grouped(oneOf("-", "+", "~", "!"), integer),
      grouped(grouped(oneOf(...INTEGER_TYPES)), fc.oneof(integer, wideInteger)),
      grouped(number, "?", integer, ":", integer),
      grouped(number, comparison, number),
      grouped(oneOf("!", "(_Bool)"), fc.oneof(float, longDouble, wideInteger)),
      grouped(wideInteger, comparison, fc.oneof(wideInteger, integerLeaf)),
      grouped(longDouble, comparison, fc.oneof(longDouble, floatLeaf, members("i32", "u32"))),
      grouped("(long)", grouped(wideOperation(wideInteger), oneOf(">> 0", ">> 64"))),
      inRange(fc.oneof(floatLeaf, members("f80"))),
      grouped("sizeof", grouped(number, "+", number)),
    ),
    float: fc.oneof(
      floatLeaf,
      grouped(float, oneOf("+", "-", "*", "/"), number),
      grouped(integer, oneOf("+", "-", "*", "/"), float),
      grouped("-", float),
      grouped(oneOf("(float)", "(double)"), fc.oneof(number, members("f80"))),
      grouped(integer, "?", float, ":", number),
    ),
  };
}

export function randomExpressions(count: number, seed: number): string[] {
  const { integer, float } = expressions(3);
  return [...new Set(fc.sample(fc.oneof(integer, integer, float), { seed, numRuns: count, unbiased: true }))];
}

/** Each expression's value for one set of operands: a bigint, or a number for a float. */
export type Round = readonly (bigint | number)[];

function parseResult(text: string): bigint | number {
  return text.startsWith("f") ? Buffer.from(text.slice(1), "hex").readDoubleLE() : BigInt(text);
}

/** Builds operands.c with the expressions compiled in, and runs it. */
export function askGcc(texts: readonly string[]): { program: string; rounds: Round[] } {
  const directory = scratchDirectory();
  const program = join(directory, "operands");
  writeFileSync(join(directory, "expressions.inc"), texts.map((text) => `SHOW(${text});\n`).join(""));
  // Without -frounding-math gcc folds `0.0 - n` to `-n`, which gives a zero the wrong sign.
  execFileSync("gcc", [
    "-g",
    "-w",
    "-fwrapv",
    "-frounding-math",
    "-I",
    directory,
    join(PROGRAMS, "values/operands.c"),
    "-o",
    program,
  ]);
  const lines = execFileSync(program, { encoding: "utf8" }).trim().split("\n");
  return { program, rounds: lines.map((line) => line.trim().split(" ").map(parseResult)) };
}

/** A value of a snapshot, in the form of a `Round`. A float is shown short, so `like` gives its precision. */
export function comparable(value: unknown, like: bigint | number): unknown {
  if (typeof like === "bigint") return value === null ? null : BigInt(value as bigint | number | boolean);
  const number = typeof value === "string" ? Number(value.replace("inf", "Infinity")) : value;
  return typeof number === "number" && Object.is(Math.fround(number), like) ? like : number;
}
