import { expect, test } from "vitest";
import { keywordType, pointerTo } from "../../host/expression/types.js";
import type { StructType } from "../../host/model/type.js";
import { inRegister, scopeWith, SimulatedTarget, struct, variable } from "../probe/simulated.js";
import { askGcc, comparable, randomExpressions } from "./random-c.js";

const type = (name: string) => keywordType(name)!;

/** `struct operands`, whose whole members need no padding. */
function operandsType(): StructType {
  const whole = struct("struct operands", {
    i128: type("__int128"),
    u128: type("unsigned __int128"),
    f80: type("long double"),
    f64: type("double"),
    i64: type("long"),
    u64: type("unsigned long"),
    f32: type("float"),
    i32: type("int"),
    u32: type("unsigned"),
    i16: type("short"),
    u16: type("unsigned short"),
    i8: type("signed char"),
    u8: type("unsigned char"),
    flag: type("_Bool"),
  });
  const bitFields = [
    { name: "bits3", type: type("int"), offset: 91, bits: { shift: 0, size: 3 } },
    { name: "ubits7", type: type("unsigned"), offset: 92, bits: { shift: 0, size: 7 } },
    { name: "ubits32", type: type("unsigned"), offset: 96, bits: { shift: 0, size: 32 } },
  ];
  return { ...whole, size: 112, members: [...whole.members, ...bitFields] };
}

test("random expressions have the values that gcc gives them", () => {
  const texts = randomExpressions(400, 1);
  const scope = scopeWith([variable("o", pointerTo(operandsType()), inRegister("rdi"))]);
  for (const [round, { operands, results }] of askGcc(texts).rounds.entries()) {
    const target = new SimulatedTarget({ rdi: 0x1000 }, { 0x1000: operands });
    texts.forEach((text, index) => {
      const value = target.collect(text, scope).values[text];
      expect(comparable(value, results[index]), `${text} in round ${round}`).toBe(results[index]);
    });
  }
});
