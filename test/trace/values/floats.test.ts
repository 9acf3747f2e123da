import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { bitsOfF32, f32FromBits } from "../../../host/model/arithmetic.js";
import { floatText } from "../../../host/trace/values/scalars.js";

describe("floats", () => {
  test("of 32 bits read back the same", () => {
    const readsBack = (bits: bigint) => Object.is(Math.fround(Number(floatText("f32", bits))), f32FromBits(bits));
    fc.assert(fc.property(fc.float({ noNaN: true, noDefaultInfinity: true }).map(bitsOfF32), readsBack), { seed: 1 });
  });

  test.each([
    ["x87", 0x3ffbcccccccccccccccdn, "0.1"],
    ["x87", 0xc005c800000000000000n, "-100"],
    ["x87", 0x4000c90fdaa22168c235n, "3.1415926535897932385"],
    ["x87", 0x7ffeffffffffffffffffn, "1.189731495357231765e+4932"],
    ["x87", 1n, "4e-4951"],
    ["x87", 0xffff8000000000000000n, "-inf"],
    ["f128", 0x3ffd5555555555555555555555555555n, "0.3333333333333333333333333333333333"],
    ["f64", 1n << 63n, "-0"],
    ["f32", 0x7fc00000n, "nan"],
  ] as const)("%s %s is %s", (format, bits, text) => expect(floatText(format, bits)).toBe(text));
});
