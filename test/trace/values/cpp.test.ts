import { beforeAll, describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { choosing, collecting, type Expectation, traced } from "./tracing.js";

const ITEM = { name: "bob", "shop::Named::id": 1, price: 1.5, id: 2, color: "Green" };

const EXPECTED: Record<string, Expectation> = {
  "an object with its bases, and its members by their bare names": [
    "Item::restock",
    { "*this": ITEM, id: 2, "Named::id": 1, name: "bob", amount: 10, made: 3, opened: 9, "color == Green": true },
  ],
  "virtual bases": [
    "inherits",
    {
      diamond: expect.objectContaining({ root: 4, left: 5, right: 6, own: 7 }),
      "*right": expect.objectContaining({ root: 4, right: 6 }),
      "right->root": 4,
    },
  ],
  "casts that move a pointer within its object": [
    "inherits",
    {
      "((Priced *)item)->price": 1.5,
      "(Priced)*item": { price: 1.5 },
      "*(Item *)priced": ITEM,
      "((Root *)right)->root": 4,
      "((Diamond *)right)->own": 7,
      "(Priced *)none": "0x0",
      "item == priced && priced == item": true,
    },
  ],
  "atomics as operands": ["refers", { "shop::visitors + 1": 13, "!shop::closing": false }],
  references: ["refers", { number: 11, text: "referred", temporary: 2.5, "*&number + 1": 12 }],
  vectors: [
    "holds",
    {
      numbers: [1, 2, 3],
      names: ["short", "l".repeat(20)],
      items: [ITEM, ITEM],
      rows: [[1], [], [2, 3]],
      "rows[2][numbers[0]]": 3,
      "many.size()": 1000,
      "many[999]": 8,
      "fixed[1] + fixed.size()": 8,
    },
  ],
  "what smart pointers hold": [
    "owns",
    { "*owned": ITEM, "owned->name": "bob", "shared->root": 4, "*freed": 8, "!empty": true, "owned != nullptr": true },
  ],
};

const CONDITIONS: [string, number[]][] = [
  ['text == "bob"', [0]],
  ['copy == "a\\0b" || view == "xx"', [1, 2]],
  ["text == view", [3]],
  ["!text.empty() && text.size() < 4", [0, 2]],
  ['text > "xx"', [1, 4]],
  ["text.size() > 3 && text[3] == 'y'", [4]],
];

const BEYOND = "holds collect many, tree, numbers[3]";

describe.each(["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2"])("C++ built by %s", (build) => {
  let run: ReturnType<typeof traced>;
  beforeAll(() => {
    const conditions = CONDITIONS.map(([condition]) => choosing("texts", condition, "n"));
    const program = compile("values/classes.cpp", `${build} -g -std=c++17`);
    run = traced([...Object.values(EXPECTED).map(collecting), ...conditions, "texts", BEYOND], program);
  });

  test.each(Object.entries(EXPECTED))("shows %s", (_, expectation) => {
    const [{ values, missing, truncated }] = run.of(collecting(expectation));
    expect({ values, missing, truncated }).toEqual({ values: expectation[1] });
  });

  test("shows strings and views of every length", () => {
    const texts = ["bob", "x".repeat(40), "a\0b", "", "y".repeat(256)];
    const hits = run.of("texts");
    expect(hits.map(({ values }) => values)).toEqual(
      texts.map((text, n) => ({ n, text, view: text.slice(0, 2), copy: text })),
    );
    expect(hits.flatMap(({ truncated = [] }) => truncated)).toEqual(["text", "copy"]);
  });

  test.each(CONDITIONS)("finds that `%s` holds for %j", (condition, chosen) => {
    expect(run.of(choosing("texts", condition, "n")).map(({ values }) => values.n)).toEqual(chosen);
  });

  test("says where a container is too long, too deep or too short", () => {
    const [{ values, truncated, missing }] = run.of(BEYOND);
    expect([values.many, truncated]).toEqual([Array(200).fill(8), ["many"]]);
    expect(missing).toEqual({
      [`tree${".children[0]".repeat(8)}.children`]: "containers are not followed this deep",
      "numbers[3]": "index out of range",
    });
  });
});
