import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { hitsOf, named } from "./support/hits.js";
import { Missing } from "./support/stopped-thread.js";

const SOURCE = "debuginfo/passed.c";
const HIGH = 1n << 64n;
const WIDE = { a: HIGH + 2n, b: 3n * HIGH + 4n, c: 5, d: 6n * HIGH + 7n };
const PARTLY_USED = { unused: 11, half_used: { x: 2.5, y: 3.5 }, used: 21 };
const COMPLEX = { z: { real: 1, imag: 2 }, w: { real: 3, imag: 4 } };

/** `expected`, with the gaps that `found` has. */
function withGapsOf(found: unknown, expected: unknown): unknown {
  if (found instanceof Missing) return found;
  if (typeof expected !== "object") return expected;
  const parts = found as Record<string, unknown>;
  return Object.fromEntries(Object.entries(expected!).map(([name, it]) => [name, withGapsOf(parts[name], it)]));
}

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
  const path = compile(SOURCE, "gcc -O2 -g");
  const listing = execFileSync("gdb", ["-nx", "-batch", "-ex", "disassemble wide", path], { encoding: "utf8" });
  const offsets = Array.from(listing.matchAll(/<\+(\d+)>:/g), (it) => it[1]);
  const requests = offsets.map((it) => [it, { kind: "offset", name: "wide", offset: BigInt(it) }] as const);
  const hits = Object.values(hitsOf([path], Object.fromEntries(requests))).flat();
  expect(hits).toHaveLength(offsets.length);
  expect(hits).toEqual(hits.map((it) => withGapsOf(it, WIDE)));
});
