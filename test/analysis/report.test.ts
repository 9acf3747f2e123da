import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { CallPaths } from "../../host/analysis/call-paths.js";
import { OptimisticPass } from "../../host/analysis/calls.js";
import { Distribution } from "../../host/analysis/distribution.js";
import { LiveTree } from "../../host/analysis/live-tree.js";
import { compareReports, reportFunctions } from "../../host/analysis/report.js";
import { Selection } from "../../host/analysis/selection.js";
import { treeByThread } from "../../host/analysis/tree-by-thread.js";
import { run as report } from "../../host/ui/cli/report.js";
import { ROOT } from "../support/compile.js";
import { startProgram } from "../support/process.js";
import { attachTo, jsonLines, record, tracepin } from "../support/tracepin.js";
import { buildGo } from "../symbols/support/go.js";
import { bothEnds, FUNCTIONS, recordCalls, withCalls } from "./support.js";

const byName = (reports) => Object.fromEntries(reports.map((report) => [report.function, report]));
const reportOf = (path: string) =>
  withCalls(path, (calls) => {
    const paths = new CallPaths(calls, new Selection(calls.file));
    calls.visitAll(paths);
    return byName(reportFunctions(calls, paths.table));
  });
const withoutTimes = (lines: string[]) => lines.map((line) => line.replace(/^.*?\| /, "")).join("\n");
const treeOf = (path: string, options = {}) =>
  withCalls(path, (calls) => [...treeByThread(calls, options)].join("\n").split("\n"));
const callsOf = (path: string) => treeOf(path, { json: true }).map((line) => JSON.parse(line));
const sharesOf = ({ callers }) => callers.map((caller) => [caller.function, caller.calls, caller.percent]);

const SPLIT = [
  ["often", 100, 90.9],
  ["seldom", 10, 9.1],
];
const NAP = 20e6;

let whole, returnsAlone, mixed;
beforeAll(() => {
  whole = recordCalls(bothEnds(FUNCTIONS));
  returnsAlone = recordCalls(FUNCTIONS.map((name) => `${name}%return`));
  mixed = recordCalls([
    ...["leaf collect $caller", "leaf if n == 5", "calls.c:often collect $stack", "step if n % 2 == 0"],
    ...["step%return if n != 0 && n != 4 collect n", "descend%return", "nap", "calls.c:30"],
  ]);
});

describe("entries with their returns", () => {
  test("the report has counts, and times that agree with the program's sleep and with $duration", () => {
    const { leaf, nap, descend, often } = byName(jsonLines(tracepin(["report", whole.file, "--json"]).stdout));
    const durations = whole.snapshots
      .filter((it) => it.function === "leaf" && "$duration" in it.values)
      .map((it) => it.values.$duration)
      .sort((a, b) => a - b);
    expect(leaf).toMatchObject({ calls: 110, hits: 220, p50: durations[54], p99: durations[108], max: durations[109] });
    expect(leaf.total).toBe(durations.reduce((sum, each) => sum + each));
    expect(nap.self).toBeGreaterThan(NAP);
    expect(often.self).toBeLessThan(often.total);
    // Three levels of recursion hold one sleep, which counts once.
    expect(descend).toMatchObject({ calls: 3, total: descend.max, self: descend.total - nap.total });
  });

  test("two callers of one leaf split it 91% to 9%", () => {
    const { stdout } = tracepin(["report", whole.file, "--callers"]);
    expect(stdout).toMatch(/leaf: 110 calls\n +100 +91% .* often\n +10 +9% .* seldom\n/);
    const { total, callers } = reportOf(whole.file).descend;
    expect(callers).toMatchObject([
      { function: "descend", calls: 2, total: 0 },
      { calls: 1, total },
    ]);
  });

  test("the tree shows recursion, tail calls, longjmp, coroutines, and calls that never end", () => {
    const tree = withoutTimes(tracepin(["report", whole.file, "--tree"]).stdout.split("\n"));
    expect(tree).toContain(`  leaf(n = 1009) = 1010;
}  /* seldom */
descend(levels = 2) {
  descend(levels = 1) {
    descend(levels = 0) {
      nap(milliseconds = 20) = 20;
    } = 21  /* descend */
  } = 22  /* descend */
} = 23  /* descend */
tail(n = 4) {
  callee(n = 5) = 10;
} = 10  /* tail */
catcher() {
  middle(throws = 1) {
    thrower(throws = 1);  /* no return was recorded */
  }  /* middle: no return was recorded */
  after() = 7;
  middle(throws = 0) {
    thrower(throws = 0);
  }  /* middle */
}  /* catcher */
yield(from = 0) = 0;
  yield(from = 1) = 1;
finish(status = 0) {
  after() = 7;
}  /* finish: no return was recorded */`);
    const steps = [0, 1, 2, 3, 4, 5].map((n) => `  step(n = ${n}) = ${-n || 0};\n`).join("");
    expect(tree).toContain(`worker(unused = 0x0) {\n${steps}} = 0x0  /* worker */`);
  });

  test("the tree can be limited in depth and in duration", () => {
    expect(withoutTimes(treeOf(whole.file, { depth: 1 }))).toContain(
      "seldom();\ndescend(levels = 2) = 23;\ntail(n = 4) = 10;",
    );
    const long = jsonLines(tracepin(["report", whole.file, "--tree", "--json", "--min-duration", "20ms"]).stdout);
    expect(long.map((call) => call.function)).toEqual(expect.arrayContaining(["nap", "descend"]));
    expect(long.filter((call) => call.duration !== null && call.duration < NAP)).toEqual([]);
  });

  test("a live tree shows a call while it is open", () => {
    withCalls(whole.file, ({ file }) => {
      const frames = [...file.frames()].filter(({ position }) => /descend|nap|tail|callee/.test(position.function!));
      const tree = new LiveTree(file.catalogue, {});
      expect(withoutTimes(tree.add(frames.slice(0, 2)))).toBe("CALL\ndescend(levels = 2) {\n  descend(levels = 1) {");
      expect(withoutTimes(tree.add(frames.slice(2)))).toContain(
        "} = 23  /* descend */\ntail(n = 4) {\n  callee(n = 5) = 10;\n} = 10",
      );
      expect(tree.end()).toEqual([]);
    });
  });
});

test("returns alone nest as they do with their entries", () => {
  const shape = (path: string) =>
    callsOf(path)
      .filter((call) => call.returnFrame !== null && !/yield|after/.test(call.function))
      .map((call) => `${call.function} ${call.depth} ${call.return.$retval}`)
      .sort();
  expect(shape(returnsAlone.file)).toEqual(shape(whole.file));
  const { leaf, descend, nap } = reportOf(returnsAlone.file);
  expect(sharesOf(leaf)).toEqual(SPLIT);
  expect(descend).toMatchObject({ calls: 3, total: descend.max, self: descend.total - nap.total });
});

describe("a mixture of tracepoints", () => {
  test("entries alone are counted once each, and $caller and $stack name their callers", () => {
    const { leaf, often, nap } = reportOf(mixed.file);
    expect(leaf).toMatchObject({ calls: 110, hits: 111, total: null, p50: null });
    expect(sharesOf(leaf)).toEqual(SPLIT);
    expect(sharesOf(often)).toEqual([["main", 1, 100]]);
    expect(sharesOf(nap)).toEqual([["descend", 1, 100]]);
  });

  test("under conditions, an entry is not paired with the return of another call", () => {
    const steps = callsOf(mixed.file).filter((call) => call.function === "step");
    expect(steps.map((call) => [call.entry?.n, call.return?.n, call.depth].join())).toEqual([
      "0,,0",
      ",1,0",
      "2,2,0",
      ",3,0",
      "4,,0",
      ",5,0",
    ]);
  });

  test("a line shows within its call", () => {
    expect(withoutTimes(treeOf(mixed.file))).toMatch(/\n {6}\/\* nap at calls.c:30: milliseconds = 20 \*\//);
  });
});

test("an optimistic pass either sees what one after a backward pass does, or says that it did not", () => {
  const plain = recordCalls(bothEnds(["leaf", "often", "descend", "nap", "step", "finish"]).concat("after%return"));
  const outcomes = [plain, whole, returnsAlone].map(({ file }) =>
    withCalls(file, (calls) => {
      const passes = [new OptimisticPass(true), new OptimisticPass(false)];
      const [quick, careful] = passes.map((optimistic) =>
        Array.from(calls.endings(optimistic), ({ count, site, depth, self }) =>
          [site, depth, self].map((column) => column.subarray(0, count).join()),
        ).join(" "),
      );
      return passes[0].isValid ? quick === careful : "gave up";
    }),
  );
  expect(outcomes).toEqual([true, "gave up", "gave up"]);
});

test("a call that began before the run has no duration, and holds the calls that it made", async () => {
  const program = await startProgram("analysis/calls.c", "wait");
  const run = await attachTo(program.pid, bothEnds(["await_line", "after"]));
  program.send();
  await run.ended;
  expect(withoutTimes(treeOf(run.file))).toBe(
    "CALL\nawait_line() {\n  after() = 7;\n} = 8  /* await_line: it began before the run */\nafter() = 7;",
  );
  expect(reportOf(run.file).await_line).toMatchObject({ calls: 1, incomplete: 1, p50: null });
});

test("in Go, calls nest by goroutine", () => {
  const { file } = record(bothEnds(["main.inner", "main.outer"]), buildGo("analysis/hoppers.go"));
  const report = reportOf(file);
  expect(report["main.outer"]).toMatchObject({ calls: 20, incomplete: 0 });
  expect(sharesOf(report["main.inner"])).toEqual([["main.outer", 40, 100]]);
});

test("two traces are compared by function", () => {
  const rows = byName(compareReports(Object.values(reportOf(whole.file)), Object.values(reportOf(mixed.file))));
  expect(rows.seldom).toMatchObject({ old: { calls: 1 }, new: null });
  expect(tracepin(["report", mixed.file, returnsAlone.file]).stdout).toMatch(/calls +110 +110 +0% +leaf\n/);
});

test("a released sample is reported", () => {
  const { price_order, charge } = reportOf(join(ROOT, "test/trace/samples/format-3/shop.trace"));
  expect([price_order.calls, price_order.hits, charge.calls]).toEqual([3, 6, 2]);
});

test("limits without a tree are refused", async () => {
  await expect(report(whole.file, undefined, { depth: 2 })).rejects.toMatchObject({ kind: "usage" });
});

test("percentiles are exact, among few durations or many", () => {
  const durations = fc.array(fc.oneof(fc.nat(100), fc.nat(200_000)), { minLength: 1, maxLength: 50 });
  fc.assert(
    fc.property(durations, fc.constantFrom(1, 2000), fc.nat(100), (values, copies, percent) => {
      const distribution = new Distribution();
      for (let copy = 0; copy < copies; copy++) values.forEach((value) => distribution.add(value));
      const rank = Math.max(1, Math.ceil((percent * values.length * copies) / 100));
      expect(distribution.percentiles([percent])).toEqual([
        values.toSorted((a, b) => a - b)[Math.floor((rank - 1) / copies)],
      ]);
    }),
    { seed: 1, numRuns: 40, examples: [[Array.from({ length: 40 }, (_, at) => 3000 * at), 2000, 99]] },
  );
});
