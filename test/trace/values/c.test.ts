import { spawnSync } from "node:child_process";
import { beforeAll, describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { attachTo, Started, tracepin } from "../../support/tracepin.js";
import { ADDRESS, C_BUILDS, collecting, type Expectation, lineMarked, readExactly, traced } from "./tracing.js";

const at = (comment: string) => `types.c:${lineMarked("types.c", comment)}`;

const ORDER = {
  id: 1,
  price: 1.75,
  name: "bob",
  state: "RUNNING",
  change: -3,
  urgent: 1,
  serial: 0xfedcba9876,
  code: 0x04030201,
  octets: [1, 2, 3, 4],
  items: [
    { sku: "nut", count: 5 },
    { sku: "12345678", count: -6 },
  ],
  next: ADDRESS,
};

const EXPECTED: Record<string, Expectation> = {
  "integers and enums, in registers and on the stack": [
    "integers",
    {
      c: -128,
      s: 65535,
      i: -(2 ** 31),
      u: 2n ** 64n - 1n,
      b: true,
      e: "FAILED",
      seventh: -(2n ** 63n),
      eighth: -8,
      rights: "READ | RUN",
    },
  ],
  "arguments by their position": [
    "integers",
    {
      "(char)$arg0": -128,
      $arg3: -1,
      $arg6: -(2n ** 63n),
      "(int)$arg7": -8,
      "(enum access)$arg8": "READ | RUN",
      $edx: -(2 ** 31),
    },
  ],
  floats: [
    "floats",
    { f: 0.1, d: -2.5e-310, x: 3.25, nan: "nan", infinite: "-inf", "$xmm0.v4_float[0]": 0.1, "(int)x": 3 },
  ],
  "128-bit integers": [
    at("wide"),
    {
      big: -(2n ** 100n),
      most: 2n ** 128n - 1n,
      "big * 3 + 1": 1n - 3n * 2n ** 100n,
      "most >> 60": 2n ** 68n - 1n,
      "~big": 2n ** 100n - 1n,
    },
  ],
  "structs passed by value": [
    "by_value",
    {
      pair: { a: 1, b: -2 },
      "mixed.n + mixed.d": 8.5,
      "point.z": 8,
      large: { words: [9, 10, 11, 12] },
      lanes: { lane: [-1, 2, -3, 4, -5, 6, -7] },
      vector: [13, 14, 15, 16],
    },
  ],
  "an element that a variable picks, in memory or not": [
    "by_value",
    {
      "large.words[index]": 11,
      "lanes.lane[index * 3]": -7,
      "vector[index]": 15,
      '"abc"[index]': 99,
      "$picked = lanes.lane[index + 3]": 6,
    },
  ],
  "a text in a register": [
    "coded",
    {
      "code.letters": "abc",
      'code.letters == "abc"': 1,
      'code.letters == "ab"': 0,
      'code.letters < "abcd"': 1,
      '"abb" < code.letters': 1,
    },
  ],
  "a choice of texts": [
    "by_value",
    {
      'index ? "yes" : "no"': "yes",
      'index == 0 ? "a longer text" : index == 1 ? "one" : "two"': "two",
      '(index ? "yes" : "no") == "yes"': 1,
    },
  ],
  "an argument after a hidden one": ["returns_large", { seed: 17 }],
  "structs behind pointers": [
    "by_pointer",
    {
      "*order": ORDER,
      "order->next->name": "eve",
      "order.next.state": "FAILED",
      "order->items[index].count": -6,
      "order->next->next": "0x0",
    },
  ],
  globals: [
    "by_pointer",
    {
      first: ORDER,
      message: { size: 5, text: "hello" },
      packed: { tag: 112, n: -2, low: 5, wide: 0x7000000000000001n },
      grid: [
        [1, 2, 3],
        [4, 5, 6],
      ],
      words: ["one", "two", "0x0"],
      file_private: 41,
      odd: { ["__proto__"]: 7 },
      "callback == main": 1,
      "sizeof(struct item)": 10,
    },
  ],
  "casts and @": [
    "by_pointer",
    {
      "((struct order *)$rdi)->price": 1.75,
      "*(int *)anything@4": [1, 2, 3, 4],
      "grid[1][0]@(index + 1)": [4, 5],
      "((int (*)[3])anything)[index]": [4, 5, 6],
      "*(int (*)[2][2])anything": [
        [1, 2],
        [3, 4],
      ],
      "*(char (*)[2])order->name": "bo",
      "(short [2])order->code": [0x0201, 0x0403],
      "sizeof(int *[3])": 24,
      "*(unsigned char *)order->name@2": [98, 111],
    },
  ],
  "locals, a static, an array of variable length and a shadowed name": [
    at("locals"),
    { n: 99, calls: 1, squares: [0, 1, 4, 9], "sizeof squares": 16, label: "local", item: { sku: "bolt", count: 4 } },
  ],
};

const FORGOTTEN = `${at("forgotten")} collect depth, ticket`;
const REMOVED = `${at("pointer removed")} collect address, *address, address[0] + 1`;
const PIECES = "by_value collect mixed, point";
const REGISTERS = "integers collect $regs, $sp";
const DEFAULTS = ["integers", at("locals"), "integers+0"];

/** Clang's assignment tracking, which clang 14 lacks, leaves an array of variable length without a location. */
function withoutAssignmentTracking(build: string) {
  const flags = ["-Xclang", "-fexperimental-assignment-tracking=disabled"];
  const isKnown = () => spawnSync("clang", [...flags, "-fsyntax-only", "-xc", "/dev/null"]).status === 0;
  return build.startsWith("clang") && isKnown() ? [build, ...flags].join(" ") : build;
}

test("the size of an array of variable length is missing where its length is", () => {
  const tracepoint = "locals collect sizeof squares";
  const [{ values, missing }] = traced([tracepoint], compile("values/types.c", "clang -O2 -g")).of(tracepoint);
  expect([values, missing]).toEqual([{ "sizeof squares": null }, { "sizeof squares": "optimized out" }]);
});

describe.each(C_BUILDS)("C built by %s", (build) => {
  let run: ReturnType<typeof traced>;
  beforeAll(() => {
    const tracepoints = [
      ...Object.values(EXPECTED).map(collecting),
      FORGOTTEN,
      REMOVED,
      PIECES,
      REGISTERS,
      ...DEFAULTS,
    ];
    run = traced(tracepoints, compile("values/types.c", `${withoutAssignmentTracking(build)} -g`));
  });

  test.each(Object.entries(EXPECTED))("shows %s", (_, expectation) => {
    const [{ values, missing, truncated }] = run.of(collecting(expectation));
    expect({ values, missing, truncated }).toEqual({ values: expectation[1] });
  });

  test("shows parameters whose registers have been reused, in each frame of a recursion", () => {
    expect(run.of(FORGOTTEN).map(({ values }) => values)).toEqual([
      { depth: 0, ticket: 102 },
      { depth: 1, ticket: 101 },
      { depth: 2, ticket: 100 },
    ]);
  });

  test("shows structs that are passed in registers", () => {
    expect(run.of(PIECES)[0].values).toEqual({ mixed: { n: 3, f: 4.5, d: 5.5 }, point: { x: 6, y: 7, z: 8 } });
  });

  test("follows a pointer that the compiler has removed, where it says what it pointed to", () => {
    const expected = { "gcc -O2": [null, 21, 22], "clang -O2": [null, null, null] }[build] ?? [ADDRESS, 21, 22];
    expect(Object.values(run.of(REMOVED)[0].values)).toEqual(expected);
  });

  test("shows the registers", () => {
    const [{ values, pc }] = run.of(REGISTERS);
    expect(values).toMatchObject({ $rcx: -1, $rip: pc, $rsp: expect.stringMatching(/8$/), $sp: values.$rsp });
  });

  test("collects by the kind of location where `collect` is left out", () => {
    const [atCall, atLine, atAddress] = DEFAULTS.map((location) => Object.keys(run.of(location)[0].values));
    expect(atCall).toEqual(["c", "s", "i", "u", "b", "e", "seventh", "eighth", "rights"]);
    expect(atLine).toEqual(expect.arrayContaining(["n", "calls", "squares", "label", "item", "half"]));
    expect(atAddress).toEqual(expect.arrayContaining(["$rax", "$r15", "$rip", "$eflags"]));
  });
});

test("a parameter that only its call's entry held is missing where the call began before the run", async () => {
  const target = await new Started([compile("values/waits.c")]).printed("waiting");
  const run = await attachTo(target.pid, `waits.c:${lineMarked("waits.c", "served")} collect ticket`);
  target.send("\n\n");
  await run.ended;
  expect(readExactly(run.file).snapshots).toMatchObject([
    { values: { ticket: null }, missing: { ticket: expect.stringContaining("the call began before the run") } },
    { values: { ticket: 2 } },
  ]);
});

test("a program without debug information is told once what still works", () => {
  const program = compile("values/types.c", "gcc -O0");
  for (const expression of ["$args", "count"]) {
    const { stderr } = tracepin(["trace", "-e", `main collect ${expression}`, "--", program]);
    expect(stderr.match(/\$regs/g)).toHaveLength(1);
  }
});
