import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { arrayOf, CHAR, FLOAT, INT, LONG, pointerTo, UNSIGNED_LONG } from "../../host/expression/types.js";
import { bitsOfF32, f32FromBits } from "../../host/model/arithmetic.js";
import { register } from "../../host/model/term.js";
import { Lazy, type StructType } from "../../host/model/type.js";
import type { Place } from "../../host/model/value.js";
import { floatText } from "../../host/values/floats.js";
import { frameFilter, snapshotJson, snapshotOf, snapshotText } from "../../host/values/snapshot.js";
import { forTerminal } from "../../host/values/terminal.js";
import { at, inRegister, scopeWith, SimulatedTarget, struct, variable, words } from "../probe/simulated.js";

const TEXT = pointerTo(CHAR);
const GONE: Place = { kind: "missing", why: "optimized out" };
const named = scopeWith([variable("name", TEXT, inRegister("rdi"))]);
const holding = (text: string | Buffer) => new SimulatedTarget({ rdi: 0x100 }, { 0x100: Buffer.from(text) });

test("a snapshot has the documented keys, and JSON keeps every digit", () => {
  const scope = scopeWith([
    variable("big", UNSIGNED_LONG, inRegister("rdi")),
    variable("p", pointerTo(INT), inRegister("rsi")),
  ]);
  const frame = new SimulatedTarget({ rdi: -1 }).frame("f collect big, $rdi, *p", scope);
  expect(snapshotJson(frame)).toBe(
    '{"frame":0,"tracepoint":1,"time":0,"pid":1,"tid":1,"function":"f","file":"f.c","line":1,"pc":"0x1000",' +
      '"values":{"big":18446744073709551615,"$rdi":-1,"*p":null},"missing":{"*p":"unreadable at 0x0"}}',
  );
  expect(snapshotOf(frame).values).toEqual({ big: 2n ** 64n - 1n, $rdi: -1, "*p": null });
  expect(snapshotText(frame)).toBe(
    "#0 0.000000000s [1] f at f.c:1: big = 18446744073709551615, $rdi = -1, *p = <unreadable at 0x0>",
  );
});

describe("a text", () => {
  test.each([
    ["that just fits is whole", `${"a".repeat(256)}\0`, "a".repeat(256), undefined],
    ["that is one byte longer is cut", `${"a".repeat(257)}\0`, "a".repeat(256), ["name"]],
    ["is not cut inside a character", `a${"é".repeat(200)}\0`, `a${"é".repeat(127)}`, ["name"]],
    ["that runs into unreadable memory is cut", "abc", "abc", ["name"]],
    ["keeps its byte order mark", "\uFEFFa\0", "\uFEFFa", undefined],
  ])("%s", (_, stored, shown, truncated) => {
    const snapshot = holding(stored).collect("name", named);
    expect([snapshot.values.name, snapshot.truncated, snapshot.bytes]).toEqual([shown, truncated, undefined]);
  });

  test("that is not UTF-8 comes with its exact bytes", () => {
    expect(holding(Buffer.of(0x61, 0xff, 0xc3, 0)).collect("name", named)).toMatchObject({
      values: { name: "a\uFFFD\uFFFD" },
      bytes: { name: "61ffc3" },
    });
  });

  test("cannot steer a terminal", () => {
    const hostile = '\x1b[2J\x07\r\n\x7f\u009b\u202e\u2028"\\';
    const frame = holding(`${hostile}\0`).frame("f", named);
    expect(snapshotJson(frame) + snapshotText(frame) + forTerminal(hostile)).toMatch(/^[ -~]*$/);
    expect(JSON.parse(snapshotJson(frame)).values.name).toBe(hostile);
  });
});

test("a member named __proto__ is an ordinary key", () => {
  const scope = scopeWith([variable("__proto__", struct("s", { ["__proto__"]: LONG }), inRegister("rdi"))]);
  const { values } = snapshotOf(new SimulatedTarget({ rdi: 7 }).frame("f", scope));
  expect(JSON.stringify(values)).toBe('{"__proto__":{"__proto__":7}}');
});

test("a struct in pieces shows those that there are", () => {
  const pieces = [
    { size: 8, place: inRegister("rdi") },
    { size: 4, place: GONE },
    { size: 2, place: { kind: "bytes", bytes: Uint8Array.of(1, 0) } as const },
    { size: 2, place: at(0x100) },
  ];
  const type = struct("s", { a: INT, b: FLOAT, lost: INT, split: INT, past: INT });
  const target = new SimulatedTarget({ rdi: (bitsOfF32(0.1) << 32n) | 0xffffffffn }, { 0x100: Uint8Array.of(2, 0) });
  expect(target.collect("s", scopeWith([variable("s", type, { kind: "pieces", pieces })]))).toMatchObject({
    values: { s: { a: -1, b: 0.1, lost: null, split: 0x20001, past: null } },
    missing: { "s.lost": "optimized out", "s.past": "optimized out" },
  });
});

test("a pointer that the compiler removed can still be followed", () => {
  const p = variable("p", pointerTo(INT), { kind: "implicitPointer", target: inRegister("rdi"), offset: 4 });
  const bytes = Buffer.from("hello\0");
  const s = variable("s", TEXT, { kind: "implicitPointer", target: { kind: "bytes", bytes }, offset: 1 });
  const { values } = new SimulatedTarget({ rdi: (9n << 32n) | 4n }).collect(
    'p, *p, p[-1], s, s == "ello"',
    scopeWith([p, s]),
  );
  expect(values).toEqual({ p: null, "*p": 9, "p[-1]": 4, s: "ello", 's == "ello"': 1 });
});

test("an array of more texts than a probe follows is cut where they end", () => {
  const scope = scopeWith([variable("s", struct("s", { list: arrayOf(TEXT, 190), last: TEXT }), at(0x1000))]);
  const pointers = Array.from({ length: 191 }, (_, index) => 0x10000 + 2 * index);
  const memory = { 0x1000: words(...pointers), 0x10000: Buffer.from("x\0".repeat(191)) };
  expect(new SimulatedTarget({}, memory).collect("s", scope)).toMatchObject({
    values: { s: { list: Array<string>(126).fill("x"), last: "x" } },
    truncated: ["s.list"],
  });
});

test("a container that holds itself is shown to a bounded depth", () => {
  const contents = {
    element: new Lazy(() => tree),
    text: false,
    pointerOffset: 0,
    extent: { kind: "count", offset: 8 },
  } as const;
  const tree: StructType = { kind: "struct", name: "Tree", size: 16, members: [], contents };
  const target = new SimulatedTarget({}, { 0x100: words(0x100, 1) });
  expect(target.collect("t", scopeWith([variable("t", tree, at(0x100))])).missing).toEqual({
    t: "containers are not followed this deep",
  });
});

test("an entry value that was never seen says so", () => {
  const scope = scopeWith([variable("n", INT, { kind: "word", term: { op: "atEntry", value: register("rdi") } })]);
  expect(new SimulatedTarget().collect("n + 1", scope).missing?.["n + 1"]).toContain("the call began before the run");
});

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

describe("a filter", () => {
  const frame = holding(`bob${"b".repeat(300)}\0`).frame("f collect name, ++$n", named);

  test.each([
    ["name > \"bob\" && name[1] == 'o'", true],
    ['name != "alice" && $n == 1 && $trace_frame == 0 && $tid == 1', true],
    ['name == "bob"', false],
    ["$rsi == 0", false],
    ["$rsi != 0", false],
    [`name == "bob${"b".repeat(254)}"`, false],
  ])("decides from what was collected (%#)", (where, holds) => expect(frameFilter(where)(frame)).toBe(holds));

  test("that makes sense at no probe is an error", () => {
    expect(() => frameFilter("nmae", [frame.probe])).toThrow("no variable `nmae`");
  });
});
