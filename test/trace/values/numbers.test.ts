// The reader holds words as halves and spells numbers itself. Bigints and `String` say what it must come to.

import fc from "fast-check";
import { expect, test } from "vitest";
import { applyBinary, applyUnary, bitsOfF64 } from "../../../host/model/arithmetic.js";
import { textOf } from "../../../host/model/byte-writer.js";
import { Escapes } from "../../../host/model/escapes.js";
import { constant } from "../../../host/model/term.js";
import { Machine } from "../../../host/trace/values/machine.js";
import { shortestF32 } from "../../../host/trace/values/scalars.js";
import { forTerminal, UNSAFE_CHARACTERS } from "../../../host/trace/values/terminal.js";

const SEEDED = { seed: 20270102, numRuns: 400 };
const nearPower = fc.tuple(fc.nat(64), fc.integer({ min: -2, max: 2 }), fc.constantFrom(1n, -1n));
const word = fc
  .oneof(
    fc.bigInt({ min: 0n, max: 2n ** 64n - 1n }),
    fc.maxSafeInteger().map(BigInt),
    fc.integer({ min: -70, max: 70 }).map(BigInt),
    nearPower.map(([power, near, sign]) => sign * 2n ** BigInt(power) + BigInt(near)),
    fc.double({ noNaN: true }).map(bitsOfF64),
  )
  .map((value) => BigInt.asUintN(64, value));

const evaluated = (term) => {
  const result = new Machine(undefined).evaluate(term);
  return typeof result === "bigint" ? result : undefined;
};

// prettier-ignore
test.each([
  "add", "subtract", "multiply", "and", "or", "xor", "divideSigned", "divideUnsigned", "remainderSigned",
  "remainderUnsigned", "shiftLeft", "shiftRightSigned", "shiftRightUnsigned", "equal", "lessSigned", "lessUnsigned",
  "addF64", "subtractF64", "multiplyF64", "divideF64", "equalF64", "lessF64", "lessOrEqualF64",
] as const)("%s on halves is as on bigints", (operator) => {
  const agrees = (left: bigint, right: bigint) =>
    evaluated({ op: "binary", operator, left: constant(left), right: constant(right) }) === applyBinary(operator, left, right);
  fc.assert(fc.property(word, word, agrees), SEEDED);
});

test.each(["signExtend8", "signExtend16", "signExtend32", "f32ToF64", "signedToF64"] as const)(
  "%s on halves is as on bigints",
  (operator) => {
    const agrees = (it: bigint) =>
      evaluated({ op: "unary", operator, operand: constant(it) }) === applyUnary(operator, it);
    fc.assert(fc.property(word, agrees), SEEDED);
  },
);

test("numbers are spelt as String spells them", () => {
  const number = fc.oneof(
    fc.double(),
    fc.integer(),
    fc.maxSafeInteger(),
    fc.maxSafeInteger().map((it) => it / 1000),
    fc.integer().map((it) => it / 1000),
    fc.tuple(fc.maxSafeInteger(), fc.nat(22)).map(([digits, places]) => digits / 10 ** places),
    fc.tuple(fc.integer(), fc.nat(16)).map(([digits, places]) => digits / 10 ** places),
    fc.tuple(fc.maxSafeInteger(), fc.nat(70)).map(([bits, places]) => bits / 2 ** places),
    fc
      .tuple(fc.integer({ min: -7, max: 16 }), fc.integer({ min: -4, max: 4 }))
      .map(([power, near]) => 10 ** power * (1 + near * 2 ** -53)),
    fc.tuple(fc.nat(16), fc.integer({ min: -1, max: 1 })).map(([power, near]) => 10 ** power + near),
  );
  const agrees = (value: number) => textOf((out) => out.decimal(value)) === String(value);
  fc.assert(fc.property(number, agrees), { ...SEEDED, numRuns: 5000 });
});

test("words are spelt in hex, and in decimal with either sign", () => {
  const nearBillions = fc
    .tuple(fc.bigInt(1n, 18n * 10n ** 9n), fc.bigInt(-2n, 2n))
    .map(([it, near]) => it * 10n ** 9n + near);
  const agrees = (it: bigint) => {
    const [low, high] = [Number(BigInt.asIntN(32, it)), Number(BigInt.asIntN(32, it >> 32n))];
    expect(textOf((out) => out.hex(low, high))).toBe(`0x${it.toString(16)}`);
    expect(textOf((out) => out.integer(low, high, false))).toBe(String(it));
    expect(textOf((out) => out.integer(low, high, true))).toBe(String(BigInt.asIntN(64, it)));
  };
  fc.assert(fc.property(fc.oneof(word, nearBillions), agrees), { ...SEEDED, numRuns: 2000 });
});

test("bytes are escaped as their text is, or else refused with nothing written", () => {
  const escapes = new Escapes(forTerminal);
  const piece = fc.oneof(
    fc.string({ unit: "binary-ascii" }).map((it) => Buffer.from(it)),
    fc.string({ unit: "binary", maxLength: 2 }).map((it) => Buffer.from(it)),
    fc.constantFrom("c3", "c080", "eda080", "efbfbd", "e280ae", "c285", "f4908080").map((it) => Buffer.from(it, "hex")),
  );
  const agrees = (pieces: Buffer[]) => {
    const source = Buffer.concat(pieces);
    const [text, view] = [source.toString(), new DataView(source.buffer, source.byteOffset, source.length)];
    const isRefused = /\uFFFD/.test(text) || (text.match(UNSAFE_CHARACTERS) ?? []).some((it) => it > "\x7f");
    const written = textOf((out) =>
      expect(escapes.writeBytes(out, { source, view, start: 0, end: source.length })).toBe(!isRefused),
    );
    expect(written).toBe(isRefused ? "" : forTerminal(text));
  };
  fc.assert(fc.property(fc.array(piece, { maxLength: 4 }), agrees), { ...SEEDED, numRuns: 2000 });
});

test("a float of 32 bits has the fewest digits that give it back", () => {
  const float = fc.oneof(
    fc.float({ noNaN: true, noDefaultInfinity: true }),
    fc.tuple(fc.integer(), fc.nat(12)).map(([digits, places]) => Math.fround(digits / 10 ** places)),
  );
  const fewest = (value: number) =>
    Array.from({ length: 9 }, (_, at) => Number(value.toPrecision(at + 1))).find((it) => Math.fround(it) === value);
  fc.assert(
    fc.property(float, (value) => shortestF32(value) === fewest(value)),
    { ...SEEDED, numRuns: 5000 },
  );
});
