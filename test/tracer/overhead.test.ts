import { expect, test } from "vitest";
import { attach } from "../../host/index.js";
import { compile } from "../support/compile.js";
import { changedCode, startProgram } from "../support/process.js";
import { newTracePath, record, tracepin, until } from "../support/tracepin.js";

const [THREADS, CALLS, STEPS] = [2, 50_000, 3000];

test("a hot tracepoint is sampled down and still counted, and a rare one is kept whole", () => {
  const tracepoints = ["crunch collect call, twice, page", "milestone", "crunch if twice != 2 * call"];
  const command = [compile("target/paced.c"), THREADS, CALLS, STEPS].map(String);
  const { status, info, snapshots, file } = record(tracepoints, command, ["--max-overhead", "1%"]);
  const [hot, rare, never] = info.tracepoints;

  expect(status).toBe(0);
  expect(hot).toMatchObject({ hits: THREADS * CALLS, unsampled: THREADS * CALLS - hot.frames, withdrawn: 0 });
  expect(hot.frames).toBeGreaterThan(0);
  expect(hot.unsampled).toBeGreaterThan(0);
  expect(rare).toMatchObject({ hits: THREADS * 10, frames: THREADS * 10, unsampled: 0 });
  expect(never).toMatchObject({ hits: 0, frames: 0 });
  expect(snapshots.filter(({ tracepoint, values }) => tracepoint === 1 && values.twice !== 2 * values.call)).toEqual(
    [],
  );
  expect(tracepin(["info", file]).stdout).toContain(`to keep 1 hit in ${(hot.hits / hot.frames).toFixed(1)}`);
  expect(tracepin(["report", file]).stderr).toContain("--max-overhead kept only a sample");
});

test("threads that each end before they could run up a debt are sampled down too", () => {
  const [threads, calls] = [100, 1000];
  const command = [compile("target/bursts.c"), threads, calls, 0].map(String);
  const [hot] = record(["crunch"], command, ["--max-overhead", "1%"]).info.tracepoints;
  expect(hot.unsampled).toBeGreaterThan(0);
});

test("the slow hits after a burst are kept", () => {
  const [calls, slow] = [50_000, 3];
  const command = [compile("target/bursts.c"), 1, calls, slow].map(String);
  const { info, snapshots } = record(["crunch collect call"], command, ["--max-overhead", "1%"]);
  expect(info.tracepoints[0].hits).toBe(calls + slow);
  expect(info.tracepoints[0].unsampled).toBeGreaterThan(0);
  expect(snapshots.slice(-slow).map(({ values }) => values.call)).toEqual([-1, -2, -3]);
});

test("a live tree gives no call the result of another", () => {
  const command = [compile("target/bursts.c"), 1, 100_000, 0].map(String);
  const { stdout } = tracepin(["trace", "--tree", "--max-overhead", "0.1%", "-e", "crunch", "--", ...command]);
  const calls = [...stdout.matchAll(/crunch\(call = (\d+)\) = (\d+);/g)];
  expect(calls.length).toBeGreaterThan(0);
  expect(calls.length).toBeLessThan(100_000);
  expect(calls.filter(([, call, result]) => call !== result)).toEqual([]);
});

test.each(["crunch", "crunch%return"])("%s is taken out where even counting it costs too much", async (location) => {
  const target = await startProgram("target/paced.c", 1, 0, 1);
  const session = await attach(target.pid, { tracepoints: [location], output: newTracePath(), maxOverhead: 0.001 });
  await until(() => session.status().tracepoints[0].withdrawn > 0);

  expect(changedCode(target.pid)).not.toContain(compile("target/paced.c"));
  // A later change does not bring it back.
  await session.add("libc.so.6!getppid");
  expect(changedCode(target.pid)).not.toContain(compile("target/paced.c"));
  const { tracepoints } = await session.stop();
  expect(changedCode(target.pid)).toEqual([]);
  expect(tracepoints[0]).toMatchObject({ withdrawn: 1, enabled: true });
  expect(tracepoints[0].frames).toBeGreaterThan(0);
  expect(tracepoints.map(({ sites }) => sites.every((site) => "withdrawnAt" in site))).toEqual([true, false]);
  target.child.stdin.end();
  expect((await target.ended).status).toBe(0);
});

test("a USDT probe that is taken out has its semaphore lowered", async () => {
  const target = await startProgram("target/hot_probe.c");
  const options = { tracepoints: ["usdt:hot:tick"], output: newTracePath(), maxOverhead: 0.001 };
  const session = await attach(target.pid, options);
  await until(() => session.status().tracepoints[0].withdrawn > 0);
  await until(() => !changedCode(target.pid).includes(compile("target/hot_probe.c")));
  target.child.stdin.end();
  expect((await target.ended).status).toBe(0);
  await session.stop();
});

test("a few tail calls are followed, and a warning says where many are not", () => {
  const command = [compile("returns/results.c", "gcc -O2 -g")];
  const resultOfFirst = (glob: string) => {
    const { snapshots, stderr } = record([`${glob}%return collect $retval`], command, ["--max-overhead", "5%"]);
    return [snapshots.find((it) => it.function === "tail_first").values.$retval, stderr.includes("no tail calls")];
  };
  expect(resultOfFirst("tail_first")).toEqual([9, false]);
  expect(resultOfFirst("results![tij]*_*")).toEqual([null, true]);
});

test.each([
  ["5", "Write a percentage such as 5%"],
  ["0%", "between 0.1% and 100%"],
  ["101%", "between 0.1% and 100%"],
])("--max-overhead %s is refused", (given, message) => {
  const { status, stderr } = tracepin(["record", "--max-overhead", given, "-e", "main", "--", "true"]);
  expect(stderr).toContain(message);
  expect(status).toBe(2);
});
