import { expect, test } from "vitest";
import { buildGo } from "../support/go.js";
import { expectValues, marked } from "./support.js";

const window = (low: number, high = 0, step = 0, turns = 0, spare = 0) => ({ low, high, step, turns, spare });
const COPIED = { tenant: "north", quota: 250, rate: 1.5, fixed: window(2, 3, 4, 5, 6), near: { from: 7, to: 8 } };

test.each([[[]], [["-gcflags=-N -l"]]])("a closure's captured variables are read, built with %j", (flags) => {
  const locals = "main.limiter.func1 collect $locals";
  const copied = "main.lastCopied.func1 collect $locals";
  const run = expectValues(
    [
      ["main.limiter.func1", { ...COPIED, "large.cells[1]": 41, calls: 0, moving: window(1), used: 10 }],
      ["main.limiter.func1%return", { "$entry(calls)": 0, "$entry(quota)": 250 }],
      [marked("closures.go", "first"), { tenant: "north", quota: 250, calls: 0, "fixed.high": 3 }],
      [marked("closures.go", "last"), { tenant: "north", quota: 250, calls: 1, "moving.low": 11 }],
      [marked("closures.go", "adding"), { sum: 0, step: 5 }],
      ["main.lastShared.func1", { shared: window(12) }],
    ],
    buildGo("names/closures.go", ...flags),
    [],
    [locals, copied],
  );
  expect(run.of(locals)[1].values).toMatchObject({ ...COPIED, calls: 1, moving: window(11) });
  // Its first word is loaded just as a reference would be. DWARF calls it `&fixed`, or leaves it out.
  expect([{ fixed: window(11) }, { fixed: null }, {}]).toContainEqual(run.of(copied)[0].values);
});

test("a cast names a type of any package", () => {
  const casts = [
    "((errors.errorString *)value.data)->s",
    "(('main.Box[int]' *)value.data)->item",
    "*(string *)value.data",
  ];
  const tracepoints = casts.map((it) => `main.show collect ${it}`);
  const sizes = {
    "sizeof(fs.PathError)": 48,
    "sizeof('io/fs.PathError')": 48,
    "sizeof('[]string')": 24,
    "(value.data) != nil": true,
  };
  const run = expectValues([["main.show", sizes]], buildGo("names/closures.go"), [], tracepoints);
  expect(casts.map((it, index) => run.of(tracepoints[index])[index].values[it])).toEqual([
    "disk 2 is full",
    9,
    "plain 3",
  ]);
});
