import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { jsonLines, tracepin } from "../../support/tracepin.js";
import { traced } from "../../trace/values/tracing.js";

const COMPARISONS = {
  'it.wide == L"naïve 😀"': true,
  'it.wide == "naïve"': false,
  '"π😀" == it.utf16': true,
  'it.pointer == "ends"': true,
  'it.pointer != "end"': true,
  'it.array == "arr"': true,
  'it.full == "ok"': true,
  'it.full == "oko"': false,
  'it.counts["é"]': 1,
  "it.utf16.size()": 3,
};

test("wide strings are text", () => {
  const program = compile("containers/wide.cpp", "g++ -std=c++17 -g");
  const tracepoints = ["look", `look collect ${Object.keys(COMPARISONS).join(", ")}`];
  const run = traced(tracepoints, program, ["--redact", "password"]);
  const [whole, compared] = run.snapshots;
  const most = "x".repeat(256);
  expect(whole.values.it).toEqual({
    ...{ wide: "naïve 😀", utf16: "π😀", zero: "a\0b", view: "view", pointer: "ends", null: "0x0", bad: null },
    ...{ array: "arr", full: "ok", damaged: expect.stringMatching(/^a\uFFFD+$/) },
    ...{ fits: most, over: most, pointerFits: most, pointerOver: most, split: most.slice(1) },
    ...{ numbers: [1, 2], list: ["one", ""], counts: { é: 1 }, password: null },
  });
  expect(whole.truncated).toEqual(["it.over", "it.pointerOver", "it.split"]);
  expect(Object.keys(whole.missing!)).toEqual(["it.bad", "it.password"]);
  expect(whole.bytes).toEqual({ "it.damaged": "61eda080" });
  expect(compared.values).toEqual(COMPARISONS);
  const query = "select it.wide, it.pointer from tp1";
  expect(jsonLines(tracepin(["query", "--json", run.file, query]).stdout)).toEqual([
    { wide: "naïve 😀", pointer: "ends" },
  ]);
});
