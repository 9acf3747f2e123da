import { describe, expect, test } from "vitest";
import type { Scope } from "../../host/model/value.js";
import { compile } from "../support/compile.js";
import { hitsAtEveryInstruction, hitsOf, lineWith, named, open, variables } from "./support/hits.js";
import { Missing } from "./support/stopped-thread.js";

const SOURCE = "debuginfo/arguments.c";
const BITS = { low: 5, middle: -200, high: 2 ** 39 };
const SCALARS = { c: 120, s: -2, i: 300000, l: -4000000000, b: 1, e: "BLUE", text: "seven", f: 1.5, d: -2.25 };

// prettier-ignore
const BUILDS = [
  "gcc -O0 -g", "gcc -O2 -g", "gcc -O0 -gdwarf-4 -no-pie -fstack-protector-all", "gcc -O0 -gdwarf-2",
  "clang -O0 -g", "clang -O2 -g", "clang -O0 -gdwarf-4 -fomit-frame-pointer",
];

describe.each(BUILDS)("built by %s", (command) => {
  test("arguments are right at the first instruction, and locals in the body", () => {
    const hits = hitsOf([compile(SOURCE, command)], {
      scalars: named("scalars"),
      structs: named("small_structs"),
      memory: named("in_memory"),
      spilled: named("out_of_registers"),
      wide: named("wide"),
      entry: { at: named("with_locals"), read: variables },
      shadowed: { at: lineWith(SOURCE, "// shadowed"), read: variables },
    });
    expect(hits.scalars).toEqual([SCALARS]);
    expect(hits.structs).toEqual([
      {
        p: { a: 1, b: -2 },
        m: { weight: 0.5, count: 6 },
        f: { x: 1, y: 2, z: 3 },
        u: { real: 2, whole: 0x40000000 },
        bits: BITS,
      },
    ]);
    expect(hits.memory).toEqual([
      { first: 11, b: { cells: [1, 2, 3, 4] }, p: { tag: 112, value: 77 }, wide: 0.375, last: 12 },
    ]);
    expect(hits.spilled).toEqual([
      { a: 1, b: 2, c: 3, d: 4, e: 5, fits: BITS, spilled: { weight: 8.5, count: 9 }, x: 10.5 },
    ]);
    expect(hits.wide).toEqual([{ huge: -(1n << 100n), z: { real: 1.5, imag: -2.5 }, lanes: [1, 2, 3, 4], after: 5 }]);
    expect(hits.entry).toMatchObject([{ seed: 3, calls: 40, grid: expect.any(Missing), sized: expect.any(Missing) }]);
    // prettier-ignore
    expect(hits.shadowed).toMatchObject([{ seed: 99, doubled: 6, calls: 40, grid: [[1, 2, 3], [4, 5, 3]] }]);
    if (command.includes("-O0")) expect(hits.shadowed[0].sized).toEqual([0, 1, 4]);
  });
});

test.each(["gcc -O0 -g", "clang -O0 -g", "clang -O0 -g -fomit-frame-pointer"])(
  "no instruction of a function built by %s shows a stale argument",
  (command) => {
    const { hits, instructions } = hitsAtEveryInstruction(compile(SOURCE, command), "scalars");
    expect(hits).toHaveLength(instructions);
    const whole = hits.filter((it) => !Object.values(it).some((value) => value instanceof Missing));
    expect(whole).toEqual(whole.map(() => SCALARS));
    // Only after the frame is taken down may they be missing.
    expect(hits.length - whole.length).toBeLessThanOrEqual(2);
  },
);

test("types are named as in the source, and one type is one object", () => {
  const program = open(compile(SOURCE));
  const scopeOf = (name: string): Scope => program.resolve(named(name))[0].scope();
  const scope = scopeOf("scalars");
  expect(scope.parameters.map((it) => it.type.name).join()).toBe(
    "char,short,int,long,_Bool,enum colour,const char *,float,double",
  );
  expect(variables(scopeOf("with_locals")).grid.type).toMatchObject({ name: "int [2][3]", size: 24 });
  expect(scope.type("struct flags")).toBe(variables(scopeOf("small_structs")).bits.type);
  expect(scope.type("quad")).toMatchObject({ kind: "array", name: "quad", length: 4 });
  expect(scope.type("union flags")).toBeUndefined();
  expect(scope.global("BLUE")).toMatchObject({ type: { name: "enum colour" }, place: { term: { value: 7n } } });
  expect(scope.global("wide")?.type.kind).toBe("function");
  expect(scope.global("calls")).toBeUndefined();
});
