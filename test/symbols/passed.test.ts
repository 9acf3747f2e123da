import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { hitsAtEveryInstruction, hitsOf, named, withGapsOf } from "./support/hits.js";
import { Missing } from "./support/stopped-thread.js";

const SOURCE = "debuginfo/passed.c";
const HIGH = 1n << 64n;
const WIDE = { a: HIGH + 2n, b: 3n * HIGH + 4n, c: 5, d: 6n * HIGH + 7n };
const PARTLY_USED = { unused: 11, half_used: { x: 2.5, y: 3.5 }, used: 21 };
const COMPLEX = { z: { real: 1, imag: 2 }, w: { real: 3, imag: 4 } };

function firstHits(command: string) {
  const names = ["wide", "wide_static", "complex_sum", "ignores", "reshaped"];
  const hits = hitsOf([compile(SOURCE, command)], Object.fromEntries(names.map((it) => [it, named(it)])));
  return Object.fromEntries(names.map((it) => [it, hits[it][0]]));
}

test("gcc's arguments are whole, and their halves in order", () => {
  const { reshaped, ...others } = firstHits("gcc -O2 -g");
  expect(others).toEqual({ wide: WIDE, wide_static: WIDE, complex_sum: COMPLEX, ignores: PARTLY_USED });
  expect(reshaped).toEqual({ ...(withGapsOf(reshaped, PARTLY_USED) as object), used: 21 });
});

test("clang's arguments are recovered where they are used, and not where a caller may have left them out", () => {
  const hits = firstHits("clang -O2 -g");
  const unset = { unused: expect.any(Missing), half_used: { x: expect.any(Missing), y: 3.5 }, used: 21 };
  expect(hits).toMatchObject({ wide: { a: WIDE.a, b: WIDE.b }, complex_sum: COMPLEX, ignores: unset, reshaped: unset });
  for (const hit of [hits.wide, hits.wide_static]) expect(hit).toEqual(withGapsOf(hit, WIDE));
});

test("no instruction shows the halves of an argument swapped", () => {
  const { hits, instructions } = hitsAtEveryInstruction(compile(SOURCE), "wide");
  expect(hits).toHaveLength(instructions);
  expect(hits).toEqual(hits.map((it) => withGapsOf(it, WIDE)));
});
