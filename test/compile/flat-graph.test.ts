// Plans are stored flat, and relocated, whatever graph of plain data they hold.

import fc from "fast-check";
import { deserialize, serialize } from "node:v8";
import { expect, test } from "vitest";
import { relocate, relocatorOf } from "../../host/model/relocation.js";
import { constant, load, plus } from "../../host/model/term.js";
import { flatten, unflatten } from "../../host/system/flat-graph.js";

const stored = (value) => deserialize(serialize(flatten(value)));

test("any plain data is read back as it was, and a lazy member is like any other", () => {
  const key = fc.constantFrom("a", "b", "lazy", "0", "");
  const values = fc.anything({ key, withBigInt: true, withMap: true, withSet: true, withTypedArray: true });
  fc.assert(
    fc.property(fc.array(values), (value) => {
      const read = unflatten(stored(value), { lazy: new Set(["lazy"]) });
      expect(structuredClone(read)).toEqual(structuredClone(value));
    }),
  );
  const edges = [/a+/g, new Date(5), 0, -0, NaN, 2 ** 29 - 1, 2 ** 29, -(2 ** 29), -(2 ** 29) - 1, 2 ** 32, 0.5];
  expect(unflatten(stored(edges), { lazy: new Set() })).toEqual(edges);
});

test("a chain of any length is read", () => {
  let chain = { depth: 0 };
  for (let depth = 1; depth <= 50_000; depth++) chain = { depth, target: chain };
  let link = unflatten(stored(chain), { lazy: new Set() });
  for (let step = 0; step < 49_999; step++) link = link.target;
  expect(link).toEqual({ depth: 1, target: { depth: 0 } });
});

const modules = [{ key: "shop", bias: 0x1000n }];

test.each([
  ["in memory", (root) => relocate(root, modules)],
  ["as they are read", (root) => unflatten(stored(root), { lazy: new Set(["next"]), revive: relocatorOf(modules) })],
])("parts that are shared or run in circles stay so when they are relocated %s", (_, relocated) => {
  const term = load(plus({ op: "loadBias", module: "shop" }, 8));
  const first = { term, others: [], byName: new Map() };
  const second = { term, next: first, others: first.others, byName: first.byName };
  first.others.push(second);
  first.byName.set("second", second);

  const moved = relocated(first);
  const [other] = moved.others;
  expect(moved.term).toEqual(load(constant(0x1008)));
  expect(other.term).toBe(moved.term);
  expect(other.next).toBe(moved);
  expect(other.others).toBe(moved.others);
  expect(other.byName.get("second")).toBe(other);
  expect(first.term).toBe(term);
});
