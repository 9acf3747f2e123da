import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { hitsOf, lineWith, named, open, variables } from "./support/hits.js";

const SOURCE = "debuginfo/copies.c";
const column = (hits: Record<string, unknown>[], name: string) => hits.map((it) => it[name]);

test("gcc makes the clones and pieces that these tests are about", () => {
  const symbols = execFileSync("nm", [compile(SOURCE, "gcc -O2 -g")], { encoding: "utf8" });
  for (const name of ["scaled.constprop", "weigh.isra", "guarded.part", "checked.cold"])
    expect(symbols).toContain(name);
});

test.each(["gcc -O2 -g", "gcc -O2 -gdwarf-4", "gcc -O3 -g -flto", "gcc -O0 -g", "clang -O0 -g"])(
  "one call or one execution of a line is one hit, built by %s",
  (command) => {
    const hits = hitsOf([compile(SOURCE, command)], {
      scaled: named("scaled"),
      weigh: named("weigh"),
      guarded: named("guarded"),
      checked: named("checked"),
      tick: named("tick"),
      cold: lineWith(SOURCE, "// cold line"),
      unrolled: { at: lineWith(SOURCE, "// unrolled line"), read: variables },
      macro: lineWith(SOURCE, "// macro line"),
    });
    expect(column(hits.scaled, "value")).toEqual([1, 2, 3, 4]);
    expect(column(hits.weigh, "extra")).toEqual([1, 2, 3, 4]);
    expect(column(hits.guarded, "level")).toEqual([1, -1, 2, -2, 3, -3, 4, -4]);
    expect(column(hits.checked, "code")).toEqual([1, 2, 3, 4]);
    expect(column(hits.tick, "step")).toEqual([20, 21, 22]);
    expect(hits.cold).toEqual([{ code: 3 }]);
    expect(column(hits.unrolled, "round")).toEqual([0, 1, 2]);
    expect(hits.macro).toEqual([{ base: 20 }]);
  },
);

test.each(["gcc -O2 -g", "gcc -O2 -gdwarf-4", "gcc -O2 -g -gsplit-dwarf", "gcc -O2 -gdwarf-4 -gsplit-dwarf"])(
  "variables that exist only as expressions are worked out, built by %s",
  (command) => {
    const hits = hitsOf([compile(SOURCE, command)], {
      forgotten: lineWith(SOURCE, "// forgotten line"),
      derived: { at: lineWith(SOURCE, "// derived line"), read: variables },
      implicit: lineWith(SOURCE, "// implicit line"),
    });
    expect(hits.forgotten).toEqual([{ given: 41, ratio: 2.5 }]);
    expect(hits.derived).toEqual([
      // prettier-ignore
      {
        n: 6, x: 1.25, halves: { low: 7, high: 18 }, small: { a: 6, b: 106 }, least: 4, twice: 2.5, narrow: 6,
        remainder: 1, limit: -7, hidden: 11,
      },
    ]);
    // In a split file, gcc 12 leaves out which variable an implicit pointer points to.
    if (!command.includes("split")) expect(hits.implicit).toEqual([{ through: 11 }]);
  },
);

test.each(["gcc -O2 -g", "clang -O1 -g", "clang -O1 -gdwarf-4 -fno-pie -no-pie", "gcc -O2 -g -flto"])(
  "a name stands for its inlined copies and its static twin, built by %s",
  (command) => {
    const path = compile("cases/same_name.c", `${command} -w same_name_other.c`);
    const hits = hitsOf([path], {
      all: named("scale"),
      one: { kind: "function", file: "same_name_other.c", name: "scale" },
    });
    expect(column(hits.all, "x")).toEqual([1, 11, 21, 31, 41, 2, 12, 22, 32, 42]);
    expect(column(hits.one, "x")).toEqual([41, 42]);
  },
);

test.each(["gcc -O2 -g", "gcc -O2"])("a cold piece belongs to its function's frame, built by %s", (command) => {
  const path = compile(SOURCE, command);
  const symbols = execFileSync("nm", [path], { encoding: "utf8" });
  const addressOf = (name: string) => BigInt(`0x${new RegExp(`(\\w+) . ${name}\n`).exec(symbols)![1]}`);
  const program = open(path);
  const [cold] = program.resolve({ kind: "address", address: addressOf("checked.cold") });
  expect(cold.functionEntry()).toBe(addressOf("checked"));
  expect(cold.scope().atCall).toBe(false);
  expect(program.resolve(named("check*")).map((it) => it.address)).toEqual([addressOf("checked")]);
});

test.each(["-O2", "-O2 -flto"])("a call through a fortified wrapper is one hit, with %s", (flags) => {
  const path = compile("debuginfo/fortified.c", `gcc ${flags} -g -D_FORTIFY_SOURCE=2`);
  const hits = hitsOf([path], { read: named("read"), printf: named("printf") });
  expect(column(hits.read, "fd")).toEqual([-3, -2, -1]);
  expect(hits.printf).toHaveLength(3);
});

test("each copy that clang makes of a line or an inlined call has a site, where no execution passes two", () => {
  const source = "debuginfo/threaded.c";
  const path = compile(source, "clang -O3 -g");
  const duplicated = {
    threaded: lineWith(source, "// threaded line"),
    tally: named("tally"),
    unswitched: lineWith(source, "// unswitched line"),
  };
  const program = open(path);
  expect(Object.values(duplicated).map((it) => program.resolve(it).length)).toEqual([2, 2, 2]);
  const hits = hitsOf([path], { ...duplicated, branching: lineWith(source, "// branching line") });
  expect(Object.values(hits).map((it) => it.length)).toEqual([4, 4, 5, 1]);
});
