import fc from "fast-check";
import { expect, test } from "vitest";
import { Machine } from "../../../host/trace/values/machine.js";
import { compileActions, compileCondition } from "../../../host/ui/gdb/live/compile.js";
import { Download } from "../../../host/ui/gdb/live/download.js";
import { framed, PacketReader } from "../../../host/ui/gdb/server/packets.js";
import { Malformed } from "../../../host/ui/gdb/format/hex.js";

const SEEDED = { seed: 6, numRuns: 600 };
const CONTEXT = { pc: 0x1000n, nameOf: String };

const expression = (digits: string) => `X${(digits.length / 2).toString(16)},${digits}`;
const compiled = (spaced: string) => compileCondition(expression(spaced.replaceAll(" ", "")), CONTEXT);

function outcomeOf(work: () => unknown) {
  try {
    work();
    return "taken";
  } catch (error) {
    return error instanceof Malformed ? "refused" : error;
  }
}

// The values follow from the table of bytecodes in GDB's manual.
test.each([
  ["2207 2202 03 27", 5n],
  ["22f9 1608 2202 05 27", -3n],
  ["22f9 1608 2202 07 27", -1n],
  ["22f9 1608 2201 0a 27", -4n],
  ["22f9 1608 2a04 27", 9n],
  ["2201 2202 2203 33 03 03 27", 4n],
  ["2209 2202 2203 3202 27", 9n],
  ["2201 2202 2b 14 27", 0n],
  ["2200 12 27", -1n],
  ["2201 20000a 2205 21000c 2206 27", 6n],
  ["2200 20000a 2205 21000c 2206 27", 5n],
  ["260010 27", 0x1000n],
  [`${"2201".repeat(100)} ${"02".repeat(99)} 27`, 100n],
])("%s gives %d", (code, value) => {
  expect(new Machine(undefined).evaluate(compiled(code))).toBe(BigInt.asUintN(64, value));
});

test.each([
  ["a loop", "2201 210000 27", /forwards/],
  ["a jump into an instruction", "210004 2201 27", /forwards/],
  ["an empty stack", "2201 02 27", /takes more/],
  ["a deep stack", `${"2201".repeat(101)} 27`, /stack may hold/],
  ["a term that doubles", `260000 ${"2804".repeat(40)} 27`, /too complex/],
  ["a cut operand", "25 0000", /within an instruction/],
  ["no end", "2201", /lacks/],
  ["floating point", "2201 1e 27", /not supported/],
  ["an unknown register", "26ffff 27", /no register/],
  ["uneven branches", "2201 260000 20000a 2202 27", /different stacks/],
  ["an assignment that is used twice", "2201 2d0002 28 02 27", /just once/],
  ["a division by zero", "2201 2200 05 27", /zero/],
])("%s is refused", (_, code, message) => {
  expect(() => compiled(code)).toThrow(message);
});

test("any bytecode is compiled or refused", () => {
  const pieces = "02 04 05 09 0c 0d08 0e 13 1608 1a 2200 2208 260006 27 28 29 2b 2c0002 2d0002 2e0002 2f 3201 33";
  const jump = fc
    .tuple(fc.constantFrom("20", "21"), fc.nat(40))
    .map(([op, to]) => op + to.toString(16).padStart(4, "0"));
  const byte = fc.nat(255).map((it) => it.toString(16).padStart(2, "0"));
  const piece = fc.oneof({ arbitrary: fc.constantFrom(...pieces.split(" ")), weight: 12 }, jump, byte);
  const outcomes = new Set();
  const check = (parts: string[]) => {
    const text = expression(`2600052600042201${parts.join("")}27`);
    outcomes
      .add(outcomeOf(() => compileCondition(text, CONTEXT)))
      .add(outcomeOf(() => compileActions([text], CONTEXT)));
  };
  fc.assert(fc.property(fc.array(piece, { maxLength: 14 }), check), SEEDED);
  expect(outcomes).toEqual(new Set(["taken", "refused"]));
});

test("any damaged definition is taken or refused", () => {
  const packets = [
    "2:1000:E:2:0:F5:X3,220127-",
    "-2:1000:R60-",
    "-2:1000:M-1,8010,4M6,10,8X5,2600060d08-",
    "-2:1000:SR01",
  ];
  const slip = fc.tuple(
    fc.nat(packets.length - 1),
    fc.nat(40),
    fc.nat(2),
    fc.stringMatching(/^[-:,0-9a-fXMRS]{0,18}$/),
  );
  const outcomes = new Set();
  const check = ([which, at, cut, added]: [number, number, number, string]) => {
    const download = new Download();
    packets.forEach((packet, index) => {
      const text = index === which ? packet.slice(0, at) + added + packet.slice(at + cut) : packet;
      outcomes.add(outcomeOf(() => download.define(text, () => undefined)));
    });
  };
  fc.assert(fc.property(slip, check), SEEDED);
  expect(outcomes).toEqual(new Set(["taken", "refused"]));
});

test("a packet is found after any noise, however it is split", () => {
  const check = (noise: Uint8Array, cut: number) => {
    const bytes = Buffer.concat([noise, framed("qTStatus")]);
    const reader = new PacketReader();
    const found = [bytes.subarray(0, cut), bytes.subarray(cut)].flatMap((part) => [...reader.read(part)]);
    expect(found.at(-1)).toEqual({ kind: "packet", payload: "qTStatus" });
  };
  fc.assert(fc.property(fc.uint8Array({ maxLength: 40 }), fc.nat(52), check), SEEDED);
});

test("the greeting that GDB repeats while it waits is taken once", () => {
  const greeting = framed("qSupported:swbreak+");
  expect([...new PacketReader().read(Buffer.concat([greeting, greeting]))]).toHaveLength(1);
});
