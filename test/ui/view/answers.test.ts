// What the server works out, on a trace of many chunks, against what the program is known to do and what `dump` gives.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { ROOT } from "../../support/compile.js";
import { newTracePath } from "../../support/tracepin.js";
import { answerTo, MARKUP_NAME, recordBurst, viewed } from "./viewing.js";

const STEPS = 3000;
const FRAMES = 4 * STEPS + 2;
const DEPTHS = { [MARKUP_NAME]: 0, step: 1, leaf: 2, idle: 0 };

let run: ReturnType<typeof recordBurst>;
let trace: ReturnType<typeof viewed>;
let mainThread: number;
let whole: { from: number; to: number };

const ask = (question: string, asks: object, of = trace) => answerTo(of, question, asks);

beforeAll(() => {
  // A bound on the size makes chunks small.
  run = recordBurst(
    [
      "step collect $arg0, $stack",
      "step%return",
      "leaf%return collect $duration, (int)$rax",
      "?img*burst%return",
      "idle%return",
    ],
    STEPS,
    ["--max-size", "400K"],
  );
  trace = viewed(run.file);
  const { span, threads } = ask("outline", { of: "calls" });
  [whole, mainThread] = [span, threads.findIndex(({ pid, lane }) => pid === lane)];
  expect(run.snapshots).toHaveLength(FRAMES);
  expect(trace.file.chunks.length).toBeGreaterThan(10);
});

test("a close view has just the calls that reach into it, whole and at their depths", () => {
  const calls = run.snapshots
    .filter(({ values }) => "$duration" in values)
    .map(({ frame, time, function: name, values }) => ({ frame, name, start: time - values.$duration, end: time }));
  const chunkStarts = trace.file.chunks.map(({ firstFrame }) => firstFrame);
  const frames = fc.oneof(fc.nat(FRAMES - 1), fc.constantFrom(...chunkStarts));
  fc.assert(
    fc.property(frames, fc.integer({ min: -300, max: 0 }), (frame, offset) => {
      const from = run.snapshots[frame].time + offset + 0.5;
      const to = from + 400;
      const { threads, names } = ask("timeline", { from, to, width: 1000, of: "calls", first: 0, count: 2 });
      const drawn = threads.flatMap(({ levels }) =>
        levels.flatMap((level, depth) => level.map(([, end, name, frame]) => [depth, names[name], end, frame])),
      );
      // A start that is worked out from a duration may be a nanosecond or two from the entry's.
      const within = (slack: number) =>
        calls
          .filter(({ start, end }) => start <= to + slack && end >= from)
          .map(({ name, end, frame }) => [DEPTHS[name], name, end, frame]);
      expect(drawn).toEqual(expect.arrayContaining(within(-3)));
      expect(within(3)).toEqual(expect.arrayContaining(drawn));
    }),
    { seed: 1, numRuns: 60 },
  );
});

test("a wide view accounts for every call and snapshot, in no more items than it has pixels", () => {
  const picture = { ...whole, width: 100, first: mainThread, count: 1 };
  const { levels } = ask("timeline", { ...picture, of: "calls" }).threads[0];
  expect(levels.map((level) => level.reduce((sum, slice) => sum + slice[5], 0))).toEqual([1, STEPS, 2 * STEPS]);
  const { marks } = ask("timeline", { ...picture, of: "snapshots" }).threads[0];
  expect(marks.reduce((sum, mark) => sum + mark[3], 0)).toBe(FRAMES - 1);
  for (const items of [...levels, marks]) expect(items.length).toBeLessThanOrEqual(100);
});

test("a filter marks what passes it, and its calls", () => {
  const { levels, marks } = ask("timeline", {
    ...whole,
    width: 100,
    first: mainThread,
    count: 1,
    of: "calls",
    where: "$arg0 == 777",
  }).threads[0];
  expect(marks.map(([, , frame]) => frame)).toEqual([4 * 777]);
  expect(
    levels
      .flat()
      .filter((slice) => slice[6])
      .map(([, , , frame]) => frame),
  ).toEqual([4 * 777 + 3]);
});

test("a filter joins a call's entry and return across chunks, and each is found from the other", () => {
  const where = "$arg0 % 2 == 0 && $duration > 0";
  expect(ask("count", { where })).toBe(STEPS);
  const { histograms } = ask("latency", {
    ...whole,
    of: "calls",
    count: 5,
    where: "$arg0 % 2 == 0 && $tracepoint == 1",
  });
  expect(histograms).toMatchObject([{ name: "step", count: STEPS / 2 }]);
  for (const { firstFrame } of trace.file.chunks.slice(1, 10)) {
    const entry = firstFrame - (firstFrame % 4);
    expect(ask("snapshot", { frame: entry }).otherEnds).toMatchObject([{ frame: entry + 3 }]);
    expect(ask("snapshot", { frame: entry + 3 }).otherEnds).toMatchObject([{ frame: entry }]);
  }
});

test("rows, ranks and steps follow the filter across chunks", () => {
  const where = "$arg0 % 500 == 1 && $tracepoint == 1";
  const frames = [1, 501, 1001, 1501, 2001, 2501].map((step) => 4 * step);
  expect(ask("count", { where })).toBe(frames.length);
  expect(ask("rows", { where, first: 2, count: 3 }).map(({ frame }) => frame)).toEqual(frames.slice(2, 5));
  expect(ask("rank", { where, frame: frames[4] })).toBe(4);
  expect(ask("step", { where, frame: frames[4], by: -3, within: "trace" })).toBe(frames[1]);
  expect(ask("step", { where, frame: frames[4], by: 20, within: "trace" })).toBe(frames[5]);
  expect(ask("step", { where, frame: frames[5], by: 1, within: "trace" })).toBeNull();
  expect(ask("step", { frame: 3, by: 2, within: "tracepoint" })).toBe(11);
});

test.each([
  ["(int)$rax", -5, 99],
  ["(int)$rax * 0.5", -2.5, 49.5],
])("a plot of %s keeps its one spike", (expression, least, most) => {
  const points = ask("plot", { ...whole, width: 10, expression, where: "$tracepoint == 3" });
  expect(points.length).toBeLessThanOrEqual(20);
  expect(points).toContainEqual([run.snapshots[4 * 777 + 2].time, least, 4 * 777 + 2]);
  expect(Math.max(...points.map(([, value]) => value))).toBe(most);
});

test("a histogram has every duration, and exact percentiles", () => {
  const leaves = run.snapshots.filter((snapshot) => snapshot.function === "leaf");
  const durations = leaves.map(({ values }) => values.$duration).sort((a, b) => a - b);
  const leaf = ask("latency", { ...whole, of: "calls", count: 5 }).histograms.find(({ name }) => name === "leaf");
  expect(leaf).toMatchObject({
    count: 2 * STEPS,
    least: durations[0],
    p50: durations[STEPS - 1],
    most: durations.at(-1),
  });
  expect(leaf.bars.reduce((sum, bar) => sum + bar.count, 0)).toBe(2 * STEPS);
  expect(run.snapshots[leaf.bars.at(-1).frame].values.$duration).toBe(durations.at(-1));
});

test("flame graphs sum calls by time and stacks by count", () => {
  const timeIn = (name: string) =>
    run.snapshots.reduce((sum, it) => sum + (it.function === name ? (it.values.$duration ?? 0) : 0), 0);
  const { focus } = ask("flame", { ...whole, width: 16_000, of: "calls", focus: `${MARKUP_NAME}\nstep` });
  expect(focus).toMatchObject({
    name: "step",
    value: timeIn("step"),
    children: [{ name: "leaf", value: timeIn("leaf") }],
  });

  const middle = run.snapshots[2 * STEPS].time;
  const moment = ask("flame", { from: middle, to: middle + 10, width: 100, of: "calls" }).focus;
  expect(Object.fromEntries(moment.children.map(({ name, value }) => [name, value]))).toEqual({
    [MARKUP_NAME]: 10,
    idle: 10,
  });

  const path = [];
  for (let node = ask("flame", { ...whole, width: 100, of: "stacks" }).focus; node; node = node.children[0])
    path.push([node.name, node.value]);
  expect(path.slice(-3)).toEqual(["main", MARKUP_NAME, "step"].map((name) => [name, STEPS]));
});

test("in format 3, whose calls have no numbers, an entry and its return are found by pairing", () => {
  const old = viewed(join(ROOT, "test/trace/samples/format-3/go.trace"));
  const otherEnds = [0, 1].map((frame) => ask("snapshot", { frame }, old).otherEnds.map((end) => end.frame));
  expect(otherEnds).toEqual([[1], [0]]);
});

test("a damaged chunk is left out, and said", () => {
  const bytes = readFileSync(run.file);
  bytes[bytes.indexOf("SNAP", bytes.length / 2) + 100] ^= 0xff;
  const path = newTracePath();
  writeFileSync(path, bytes);
  const damaged = viewed(path);
  const { damage, threads } = ask("outline", { of: "calls" }, damaged);
  expect(damage).toEqual([expect.stringContaining("is damaged")]);
  const count = ask("count", {}, damaged);
  expect(count).toBeLessThan(FRAMES);
  expect(threads[0].frames + threads[1].frames).toBe(count);
  expect(ask("rows", { first: count - 1, count: 5 }, damaged).map(({ frame }) => frame)).toEqual([FRAMES - 1]);
});
