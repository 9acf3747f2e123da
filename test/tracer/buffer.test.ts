import { statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openTrace } from "../../host/index.js";
import { compile } from "../support/compile.js";
import { blockedIn, startProgram, statusOf, SYSTEM_CALLS } from "../support/process.js";
import { attachTo, newTracePath, record, tracepin, until } from "../support/tracepin.js";

/** Through the library, since there are too many for JSON to be quick. */
function visits(mode: string, threads: number, calls: number, flags: string[] = []) {
  const file = newTracePath();
  const command = [compile("target/threads.c"), mode, threads, calls];
  expect(tracepin(["record", "-o", file, "-e", "visit", ...flags, "--", ...command]).status).toBe(0);
  const trace = openTrace(file);
  const snapshots = [...trace.snapshots()];
  const info = trace.info();
  trace.close();
  return { info, snapshots };
}

function expectEveryCallInOrder({ info, snapshots }: ReturnType<typeof visits>, threads: number, calls: number) {
  const next = new Array(threads).fill(0);
  const tids = new Map();
  const wrong = snapshots.find(({ frame, time, tid, values }, index) => {
    if (!tids.has(values.thread)) tids.set(values.thread, tid);
    const isInOrder = frame === index && time >= (snapshots[index - 1]?.time ?? 0);
    return !isInOrder || tids.get(values.thread) !== tid || values.call !== next[values.thread as number]++;
  });
  expect(wrong).toBeUndefined();
  expect(info).toMatchObject({ frames: threads * calls, lost: 0 });
  expect(new Set(next)).toEqual(new Set([calls]));
}

describe("many threads", () => {
  test("lose nothing, and come out in time order, with --on-full wait", () => {
    expectEveryCallInOrder(visits("together", 8, 30_000, ["--on-full", "wait", "--buffer-size", "256K"]), 8, 30_000);
  });

  test("that pass a baton appear in the order that they held it", () => {
    const { snapshots } = visits("relay", 3, 2000);
    expect(snapshots.map(({ values }) => values.call)).toEqual([...Array(6000).keys()]);
  });

  test("fit the default buffer when there are 5,000", () => {
    expectEveryCallInOrder(visits("together", 5000, 3), 5000, 3);
  });

  test("do not wait for ever where idle ones hold every block", () => {
    expectEveryCallInOrder(visits("together", 100, 3, ["--on-full", "wait", "--buffer-size", "16K"]), 100, 3);
  });

  test("that come and go give their blocks and writers back", () => {
    expectEveryCallInOrder(visits("in-turn", 20_000, 2, ["--on-full", "wait", "--buffer-size", "8M"]), 20_000, 2);
  });
});

describe("a full buffer", () => {
  const HITS = 100_000;

  /** With the host stopped, the buffer is sure to fill. */
  async function burst(
    onFull: string,
    whileStopped: (program: Awaited<ReturnType<typeof startProgram>>) => Promise<unknown>,
  ) {
    const program = await startProgram("target/stepper.c");
    const run = await attachTo(program.pid, "step collect index", ["--buffer-size", "64K", "--on-full", onFull]);
    run.child.kill("SIGSTOP");
    await until(() => statusOf(run.pid, "State").startsWith("T"));
    program.child.stdin.end(`${HITS}\n`);
    await whileStopped(program);
    run.child.kill("SIGCONT");
    const { stderr } = await run.ended;
    const trace = openTrace(run.file);
    const indexes = Array.from(trace.snapshots(), ({ values }) => values.index);
    expect(indexes).toEqual([...indexes.keys()]);
    return { stderr, info: trace.info(), file: run.file };
  }

  test("drops snapshots, and counts every one", async () => {
    const { info, stderr, file } = await burst("drop", (program) => program.ended);
    expect(info.frames).toBeGreaterThan(2000);
    expect(info).toMatchObject({ lost: HITS - info.frames, tracepoints: [{ hits: HITS, lost: info.lost }] });
    expect(stderr).toContain(`${info.lost} lost`);
    expect(tracepin(["dump", file]).stderr).toContain(`lost ${info.lost}`);
  });

  test("ends the run with --on-full stop", async () => {
    const { info } = await burst("stop", (program) => program.ended);
    expect(info).toMatchObject({ stop: "buffer-full", lost: 1 });
  });

  test("holds the program with --on-full wait", async () => {
    const { info } = await burst("wait", ({ pid }) => until(() => blockedIn(pid) === SYSTEM_CALLS.clock_nanosleep));
    expect(info).toMatchObject({ frames: HITS, lost: 0 });
  });
});

test("`limit` keeps exactly that many across threads, and ends the run", () => {
  const { info, status } = record("visit limit 1000", [compile("target/threads.c"), "together", "8", "100000"]);
  expect(status).toBe(0);
  expect(info).toMatchObject({ stop: "limit", frames: 1000, lost: 0, tracepoints: [{ hits: 1000 }] });
});

test("--max-size ends the run just under the size", () => {
  const { info, snapshots, file } = record(
    "visit",
    [compile("target/threads.c"), "together", "1", "1000000"],
    ["--max-size", "64K"],
  );
  expect(info).toMatchObject({ stop: "max-size", frames: snapshots.length, lost: 0 });
  expect(snapshots.at(-1).values.call).toBe(snapshots.length - 1);
  expect(statSync(file).size).toBeLessThanOrEqual(64 << 10);
  expect(statSync(file).size).toBeGreaterThan(60 << 10);
});
