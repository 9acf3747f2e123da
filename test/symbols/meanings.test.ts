// Values that could pass for others: leftovers in registers, namesakes, and the part of a buffer before a zero byte.

import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { record, tracepin } from "../support/tracepin.js";
import { lineWith } from "./support/hits.js";

function at(source: string, text: string) {
  const { file, line } = lineWith(source, text);
  return `${file}:${line}`;
}

const DROPPABLE = { ignored: 1007, constant: 1007, half_used: { first: 8, second: 9 }, jumped_to: 2007 };
const KEPT = { used: 8, printed: 3.5, handed_on: 10, pointed_to: 11 };

test.each(["clang -O2 -g", "gcc -O2 -g"])("a result or an argument that %s removes is missing", (command) => {
  const returns = Object.keys({ ...DROPPABLE, ...KEPT }).map((it) => `${it}%return collect $retval`);
  const { snapshots } = record(
    [...returns, "shifted collect $arg0, $arg1, $arg2"],
    compile("debuginfo/dropped.c", command),
  );
  const values = Object.fromEntries(snapshots.map((it) => [it.function, it.values]));
  for (const [name, right] of Object.entries(DROPPABLE))
    expect([right, null], name).toContainEqual(values[name].$retval);
  for (const [name, right] of Object.entries(KEPT)) expect(values[name].$retval, name).toEqual(right);
  expect(values.shifted).toEqual({ $arg0: null, $arg1: 8, $arg2: 9 });
});

const NAMES = "debuginfo/names.cpp";

test.each(["g++ -O2 -g", "clang++ -O0 -g"])("a name means what it does in the source, by %s", (command) => {
  const tracepoints = [
    "nested collect level, ::level",
    "Derived::method collect depth, ::depth",
    `${at(NAMES, "// in imports")} collect level`,
    `${at(NAMES, "// in the lambda")} collect calls`,
    `${at(NAMES, "// in the constructor")} collect wanted`,
    `${at(NAMES, "// in the loop")} collect n, most`,
  ];
  const { snapshots } = record(tracepoints, compile(NAMES, command));
  expect(snapshots.map((it) => Object.values(it.values))).toEqual([
    [10, 1],
    [20, 2],
    [10],
    [40],
    [43],
    [43, 14],
    [21, 14],
  ]);
});

test.each([
  ["puts", "a local that is out of scope"],
  ["total", "a static member of another class"],
  ["width", "a method of another class"],
])("`%s` is refused, being only %s", (name) => {
  const tracepoint = `${at(NAMES, "// after the block")} collect ${name}`;
  const { status, stderr } = tracepin(["trace", "-e", tracepoint, "--", compile(NAMES, "g++ -O2 -g")]);
  expect([status, stderr]).toEqual([1, expect.stringContaining(`no variable \`${name}\` here`)]);
});

test("a buffer has all its bytes, and an array all its variable dimensions", () => {
  const source = "debuginfo/buffers.c";
  const { snapshots } = record(
    [
      'lookup collect *key@length, *key@length == "ab", *key@length == "ab\\0two", *key@length == *other@length',
      `${at(source, "// filled")} collect cells, cells[1][2]`,
    ],
    compile(source, "gcc -O0 -g"),
  );
  // prettier-ignore
  expect(snapshots.map((it) => Object.values(it.values))).toEqual([
    ["ab", 1, 0, 1],
    ["ab\0one", 0, 0, 1],
    ["ab\0two", 0, 1, 0],
    [[[0, 1, 2], [3, 4, 5]], 5],
  ]);
});
