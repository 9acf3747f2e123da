import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { attachTo, infoOf, record, Started, startTracepin, tracepin } from "../../support/tracepin.js";

const program = () => compile("steering/seeded_calls.c");
const THREADS = 3;
const WITHIN = ["--within", "handle if $retval == 1"];

function run(seed: number, tracepoints: string[], flags: string[], route: string) {
  const command = [program(), String(seed), "2500", route];
  const { snapshots, info } = record(tracepoints, command, [...WITHIN, "--on-full", "wait", ...flags]);
  const times = snapshots.map(({ time }) => time);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  const threads = new Map<number, string[]>();
  for (const { tid, tracepoint, values } of snapshots) {
    if (!threads.has(tid)) threads.set(tid, []);
    threads.get(tid)!.push(JSON.stringify([tracepoint, { ...values, $duration: 0 }]));
  }
  expect(info.lost).toBe(0);
  return { threads: [...threads.values()].sort(), hits: info.tracepoints.map(({ hits }) => hits) };
}

test.each([
  [1, ["work"], []],
  [2, ["work", "handle if number % 2", "handle%return collect number"], ["--follow-forks"]],
  [3, ["work if step % 3 collect thread, step"], ["--circular"]],
])("with seed %i, threads discard just what the host would, for %j", (seed, tracepoints, flags) => {
  const [own, host] = ["program", "host"].map((route) => run(seed, tracepoints, flags, route));
  expect(own.threads).toHaveLength(THREADS);
  expect(own.threads).toEqual(host.threads);
  // The call that sleeps on the host's route has an entry, and step 1.
  const ofSleeper = own.hits.map((_, index) => index === own.hits.length - 2 || tracepoints[index]?.startsWith("work"));
  expect(own.hits.map((hits, index) => hits + (ofSleeper[index] ? THREADS : 0))).toEqual(host.hits);
});

test("calls that do not match need no host, though some are abandoned and a tracepoint is added", async () => {
  const calls = 300_000;
  const traced = new Started([program(), "0", String(calls), "wait"]);
  const tracer = await attachTo(traced.pid, "handle", [...WITHIN, "--buffer-size", "64K"]);
  expect(tracepin(["ctl", "-p", traced.pid, "add", "work"]).status).toBe(0);
  tracer.child.kill("SIGSTOP");
  traced.send();
  await traced.printed("done");
  tracer.child.kill("SIGCONT");
  await tracer.ended;
  const { lost, tracepoints } = infoOf(tracer.file);
  const hits = tracepoints.map(({ hits }) => hits);
  expect({ lost, hits }).toEqual({ lost: 0, hits: [calls, calls, 0, 3 * calls - calls / 1000] });
});

test("once blocks have grown for long calls, there are still some for thousands of threads", async () => {
  const threads = 3000;
  const traced = new Started([compile("steering/late_threads.c"), String(threads)]);
  const tracer = startTracepin(["trace", "-p", traced.pid, "-e", "work", ...WITHIN]);
  await tracer.printed("tracing process");
  const withoutHost = async (end: string) => {
    tracer.child.kill("SIGSTOP");
    traced.send();
    await traced.printed(end);
    tracer.child.kill("SIGCONT");
  };
  await withoutHost("flooded");
  await tracer.printed("$retval = 1");
  await withoutHost("done");
  expect((await tracer.ended).stderr).toContain(`recorded ${3 * (threads + 1)} snapshots, 0 lost`);
});
