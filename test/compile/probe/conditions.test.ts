import { beforeAll, describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { choosing, traced } from "../../trace/values/tracing.js";

/** A condition, the calls that it holds for, and how many it cannot decide. */
const CONDITIONS: [string, number[], number][] = [
  ["id % 2 == 1", [1, 3], 0],
  ["id - 2 < 0u", [], 0],
  ["6 / id == 3", [2], 1],
  ["order->price > 1.5", [2], 0],
  ["order->price != order->price", [3], 0],
  ["order->price * order->price > 1e308", [4], 0],
  // Each of these would differ in the program's own rounding mode, or trap, or be flushed to zero.
  ["rate + 0.7 == 0.7999999999999999", [0], 0],
  ["1 / rate > 1e308", [3, 4], 0],
  ["rate / 3 > 0 && rate < 1e-300", [3], 0],
  ["share == 0.1f", [0], 0],
  ["share == 0.1", [], 0],
  ["exact > 1e308", [1], 0],
  ["exact < 0.1", [0, 2], 0],
  ["order->next", [0, 1, 4], 0],
  ["order == &orders[2] || order->next == orders", [2, 4], 0],
  ["order->next->id == 2", [1], 2],
  ["order->next && order->next->id == 2", [1], 0],
  ['order->name == "bob"', [1], 1],
  ['order->name && order->name >= "bob"', [1, 2], 0],
  ['"" == order->name', [4], 1],
  ['order->code == "abcd"', [1], 0],
  ['order->code < "abc"', [0, 3], 0],
  ["$seen++ == 3", [3], 0],
];

const THINNED = "charge every 2 if id > 0 collect id";
const STATE =
  "charge collect $n++, $n, id ? ($a += 5) : ($b += 7), !id && ++$c, order->next->id + $d++, sizeof($e++), $a + $b, $c, $d, $e";

describe.each(["gcc -O0", "gcc -O2", "clang -O2"])("in a program built by %s", (build) => {
  let run: ReturnType<typeof traced>;
  beforeAll(() => {
    const tracepoints = CONDITIONS.map(([condition]) => choosing("charge", condition, "id"));
    run = traced([...tracepoints, THINNED, STATE], compile("values/conditions.c", `${build} -g -lm`));
  });
  const ids = (tracepoint: string) => run.of(tracepoint).map(({ values }) => values.id);

  test.each(CONDITIONS)("`if %s` holds for %j", (condition, chosen, undecided) => {
    const tracepoint = choosing("charge", condition, "id");
    expect([ids(tracepoint), run.counts(tracepoint).undecided]).toEqual([chosen, undecided]);
  });

  test("floats in conditions leave registers, rounding, traps and flags as they were", () => {
    expect(run.stdout).toBe("untouched 0.1 0.3\n");
  });

  test("`every` thins out the hits that pass `if`", () => {
    expect(run.counts(THINNED)).toMatchObject({ hits: 4, frames: 2 });
    expect(ids(THINNED)).toEqual([1, 3]);
  });

  test("state variables change once a hit, in order, and only in the branch that is taken", () => {
    expect(Object.values(run.of(STATE)[2].values)).toEqual([2, 3, 10, 0, null, 8, 17, 1, 3, 0]);
  });
});
