// What the server works out for heap traces and profiles. A bound on their size makes their chunks small.

import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { readTrace } from "../../support/tracepin.js";
import { recordHeap } from "../../tools/heap/support.js";
import { profile } from "../../tools/profile/support.js";
import { answerTo, viewed } from "./viewing.js";

const SMALL_CHUNKS = ["--max-size", "200K"];

let trace: ReturnType<typeof viewed>;
let whole: { from: number; to: number };
const ask = (question: string, asks: object) => answerTo(trace, question, { ...whole, width: 16_000, ...asks });
const valuesOf = ({ children }) => Object.fromEntries(children.map(({ name, value }) => [name, value]));

function open(path: string) {
  trace = viewed(path);
  whole = answerTo(trace, "outline", { of: "calls" }).span;
  expect(trace.file.chunks.length).toBeGreaterThan(3);
  return readTrace(path).snapshots;
}

describe("a heap", () => {
  const [SIZE, FILLED, SPIKE, KEPT] = [1000, 4000 * 1000, 8 << 20, 400 * 1000];
  let fills, afterwards;
  beforeAll(() => {
    const snapshots = open(recordHeap([compile("heap/shapes.c", "gcc -O2 -g")], SMALL_CHUNKS).file);
    const madeBy = (name: string) => snapshots.filter(({ values }) => values.$stack?.[1].function === name);
    [fills, [afterwards]] = [madeBy("fill"), madeBy("afterwards")];
  });
  const bytesBy = (of: string, window = {}) => valuesOf(ask("flame", { of, focus: "main", ...window }).focus);

  test.each([1, 10, 1000])("drawn %i pixels wide keeps its peak, and ends with its leaks", (width) => {
    const { inUse, held } = ask("memory", { width });
    const levels = inUse.map(([, bytes]) => bytes);
    expect([Math.max(...levels), levels.at(-1)]).toEqual([FILLED + SPIKE, KEPT]);
    expect(held.at(-1)[1]).toBeGreaterThan(FILLED);
    expect(levels.length).toBeLessThanOrEqual(3 * width);
  });

  test("a close view has the level that it starts at, and each change", () => {
    fc.assert(
      fc.property(fc.nat(fills.length - 4), (first) => {
        const { inUse } = ask("memory", { from: fills[first].time + 0.5, to: fills[first + 1].time });
        expect(inUse).toEqual([first, first + 1].map((at) => [fills[at].time, (at + 1) * SIZE, fills[at].frame]));
      }),
      { seed: 1, numRuns: 40 },
    );
  });

  test("flame graphs weigh bytes", () => {
    expect(bytesBy("peak")).toEqual({ fill: FILLED, spike: SPIKE });
    expect(bytesBy("live")).toEqual({ fill: KEPT });
    // A box of under two pixels is not sent.
    expect(bytesBy("allocated")).toEqual({ fill: FILLED, spike: SPIKE });
    expect(ask("flame", { of: "allocated" }).total).toBe(FILLED + SPIKE + SIZE);
  });

  test("a window has its own end, allocations and peak, in which an earlier peak's stacks have no share", () => {
    const filling = { from: fills[100].time, to: fills[299].time };
    expect([bytesBy("live", filling), bytesBy("allocated", filling)]).toEqual([
      { fill: 300 * SIZE },
      { fill: 200 * SIZE },
    ]);
    expect(bytesBy("peak", { from: afterwards.time })).toEqual({ fill: KEPT, afterwards: SIZE });
  });
});

describe("a profile with tracepoints", () => {
  let waits, samples, threads;
  beforeAll(() => {
    const run = profile([compile("view/service.c"), 60], ["-F", 5000, "-e", "handle%return", ...SMALL_CHUNKS]);
    const snapshots = open(run.path);
    samples = snapshots.filter(({ values }) => "$period" in values);
    waits = snapshots
      .filter(({ values }) => "$preempted" in values)
      .map(({ frame, tid, time, values }) => ({ frame, tid, start: time - values.$duration, end: time }));
    threads = ask("outline", { of: "calls" }).threads;
  });
  const timeline = (asks: object) => ask("timeline", { of: "calls", first: 0, count: 10, ...asks }).threads;
  const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

  test("the thread that only waits for the others has a row too", () => {
    expect(threads.map(({ name, isSampled, levels }) => [name, isSampled, levels]).sort()).toEqual(
      [0, 1, 1, 1].map((levels) => ["service", true, levels]),
    );
  });

  test.each(["", "$tid > 0"])("a wide view accounts for every sample and all time waited, under `%s`", (where) => {
    const drawn = timeline({ width: 20, where });
    expect(sum(drawn.flatMap((thread) => thread.samples.map((mark) => mark[3])))).toBe(samples.length);
    expect(drawn.map((thread) => sum(thread.waits.map((wait) => wait[4])))).toEqual(
      threads.map(({ lane }) => sum(waits.map(({ tid, start, end }) => (tid === lane ? end - start : 0)))),
    );
    for (const thread of drawn) expect(thread.waits.length).toBeLessThanOrEqual(2 * 20);
  });

  test("a close view, and its flame graph, have the waits that reach into it, however much later they end", () => {
    fc.assert(
      fc.property(fc.integer({ min: whole.from, max: whole.to }), (time) => {
        const window = { from: time + 0.5, to: time + 2000.5 };
        const within = waits.filter(({ start, end }) => start <= window.to && end >= window.from);
        const drawn = timeline(window).flatMap((thread) => thread.waits.map((wait) => wait[3]));
        expect(drawn.sort()).toEqual(within.map(({ frame }) => frame).sort());
        expect(ask("flame", { ...window, of: "waits" }).total).toBe(
          sum(within.map(({ start, end }) => Math.min(end, window.to) - Math.max(start, window.from))),
        );
      }),
      { seed: 1, numRuns: 40 },
    );
  });

  test("every wait is in a histogram", () => {
    const { histograms } = ask("latency", { of: "waits", count: 5 });
    expect(histograms.map(({ name }) => name)).toContain("blocked");
    expect(sum(histograms.map(({ total }) => total))).toBe(sum(waits.map(({ start, end }) => end - start)));
  });

  test("a box has the weight of each of its lines, and a snapshot for each", () => {
    const path = [];
    for (let [box] = ask("flame", { of: "waits" }).focus.children; box; [box] = box.children) {
      path.push(box.name);
      const { lines } = ask("flame", { of: "waits", focus: path.join("\n") });
      expect(sum(lines.map(({ value }) => value))).toBe(box.value);
      for (const { line, heaviest } of lines.filter(({ line }) => line !== null))
        expect(ask("snapshot", heaviest).stack[heaviest.level]).toMatchObject({ name: box.name, line });
    }
    expect(path).not.toEqual([]);
  });

  test("samples weigh their periods, and count as no tracepoint's stacks", () => {
    expect(ask("overview", {}).flames).toEqual(["samples", "waits", "calls"]);
    expect(ask("flame", { of: "samples" }).total).toBe(sum(samples.map(({ values }) => values.$period)));
  });
});
