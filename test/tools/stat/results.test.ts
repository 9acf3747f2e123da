import { describe, expect, test } from "vitest";
import { parseEvent } from "../../../host/system/perf/events.js";
import { TimeQueue } from "../../../host/tools/stat/activity.js";
import { between } from "../../../host/tools/stat/counts.js";
import { chooseMeasures } from "../../../host/tools/stat/measures.js";
import { SLOT, ThreadPasses } from "../../../host/tools/stat/passes.js";
import { regionOf } from "../../../host/tools/stat/region.js";
import { resultsOf, ResultTable } from "../../../host/tools/stat/results.js";

const SECOND = 1e9;
const measuresOf = (...names: string[]) => names.map((name) => ({ name, event: parseEvent(name) }));
const count = (raw: number, share = 1) => ({ raw, enabled: SECOND, running: share * SECOND });

describe("counters that the kernel has shared out", () => {
  const measures = measuresOf("task-clock", "cycles", "instructions", "branches", "branch-misses", "cache-misses");
  const counts = [count(SECOND), count(1.5e9, 0.5), count(1.5e9, 0.25), count(0, 0), count(7), undefined];
  const results = resultsOf(measures, { elapsed: 2 * SECOND, counts });

  test("are scaled before they are divided, and one that never ran is not 0", () => {
    expect(new ResultTable(undefined).lines("all", results)).toEqual([
      "all",
      "   1,000.000 ms  task-clock     0.500 CPUs",
      "  3,000,000,000  cycles         1,500,000,000 a second, 3.00 GHz, scaled from 50.00% of the time",
      "  6,000,000,000  instructions   3,000,000,000 a second, 2.00 instructions a cycle, scaled from 25.00% of the time",
      "    not counted  branches",
      "              7  branch-misses  3.50 a second",
      "  not supported  cache-misses",
    ]);
    expect(results[3]).toMatchObject({ value: null, missing: "not counted" });
  });

  test("are scaled by each interval's own share", () => {
    const before = { elapsed: SECOND, counts: [count(1000)] };
    const after = { elapsed: 2 * SECOND, counts: [{ raw: 1100, enabled: 2 * SECOND, running: 1.1 * SECOND }] };
    expect(resultsOf(measuresOf("cycles"), between(before, after))).toMatchObject([{ value: 1000, counted: 0.1 }]);
  });

  test("give no ratio across modes", () => {
    const reading = { elapsed: SECOND, counts: [count(10), count(20)] };
    expect(resultsOf(measuresOf("cycles", "instructions:u"), reading)[1].ratio).toBeUndefined();
    expect(resultsOf(measuresOf("cycles:u", "instructions:u"), reading)[1].ratio.value).toBe(2);
  });
});

test("a count that lacks records says so", () => {
  const results = resultsOf(chooseMeasures(["wakeups"]), { elapsed: SECOND, counts: [{ ...count(5), lost: 3 }] });
  expect(new ResultTable(undefined).lines("all", results)[1]).toContain("not exact: 3 records lost");
});

test("a call whose end was not seen is left out, and the calls inside it are kept", () => {
  const total = Array(SLOT.samples).fill(0);
  const thread = new ThreadPasses(total, false);
  const abandoned = thread.enter(0);
  thread.exit(thread.enter(10), 15);
  thread.exit(abandoned, undefined);
  thread.exit(thread.enter(100), 102);
  expect([total[SLOT.passes], total[SLOT.time], thread.unseenEnds]).toEqual([2, 7, 1]);
});

test.each([
  // As `perf stat -vv` prints them.
  ["Faults", 1, 2n],
  ["branch-instructions:u", 0, 4n],
  ["LLC-load-misses", 3, 0x10002n],
  ["dTLB-stores", 3, 0x103n],
  ["r01c2:k", 4, 0x1c2n],
])("%s has perf's numbers", (name, type, config) => {
  expect(parseEvent(name)).toMatchObject({ type, config });
});

test.each([
  [() => chooseMeasures(["cycels"]), "no event is named `cycels`"],
  [() => chooseMeasures(["cycles:p"]), "unknown modifier"],
  [() => chooseMeasures([" , "]), "names no event"],
  [() => chooseMeasures(["cs:u"]), "would always be 0"],
  [() => regionOf({ to: "main" }), "--to needs --from"],
  [() => regionOf({ within: "f", from: "g" }), "cannot be combined"],
  [() => regionOf({ from: "f limit 2" }), "--from takes a location"],
])("wrong usage is refused: %#", (attempt, message) => {
  expect(attempt).toThrow(expect.objectContaining({ kind: "usage", message: expect.stringContaining(message) }));
});

test("records that arrive late are merged among those that wait", () => {
  const queue = new TimeQueue<{ time: number }>();
  const add = (...times: number[]): void => queue.add(times.map((time) => ({ time })));
  const take = (until: number, most: number): unknown[] =>
    Array.from({ length: most }, () => queue.takeUntil(until)?.time);
  add(5, 1, 9, 2, 3);
  expect(take(4, 4)).toEqual([1, 2, 3, undefined]);
  add(12, 7);
  add();
  expect(take(12, 5)).toEqual([5, 7, 9, 12, undefined]);
});
