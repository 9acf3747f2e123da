import { spawnSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { stateOf } from "../../support/process.js";
import { CLI, jsonLines, Started, startTracepin, tracepin } from "../../support/tracepin.js";

const NOBODY = { uid: 65534, gid: 65534, cwd: "/" };
const events = () => compile("stat/events.cpp", "g++ -O2 -g -pthread");

const byEvent = (stdout: string) => Object.fromEntries(jsonLines(stdout).map((result) => [result.event, result]));

function stat(flags: string[], command: string[]) {
  const run = tracepin(["stat", "--json", ...flags, "--", ...command]);
  expect(run.stderr).toMatch(/^tracing /m);
  return { ...run, results: byEvent(run.stdout) };
}

/** Where things land in memory decides a few of a small program's faults. */
const unrandomized = (...command: string[]) => spawnSync("setarch", ["-R", ...command], { encoding: "utf8" });
const faultsByPerf = (...command: string[]) =>
  parseInt(unrandomized("perf", "stat", "-x,", "-e", "page-faults", ...command).stderr);

function expectBetween(value: number, least: number, most: number) {
  expect(value).toBeGreaterThanOrEqual(least);
  expect(value).toBeLessThanOrEqual(most);
}

describe("a launched program", () => {
  test("has the page faults that perf stat counts, within 5%", () => {
    const program = compile("analysis/calls.c");
    const results = byEvent(unrandomized(process.execPath, CLI, "stat", "--json", "--", program).stdout);
    expectBetween(results["page-faults"].value / faultsByPerf(program), 0.95, 1.05);
    const hasCycles = !spawnSync("perf", ["stat", "-e", "cycles", "true"]).stderr.includes("<not supported>");
    expect(results.cycles.missing).toBe(hasCycles ? undefined : "not supported");
  });

  test("is counted with its threads, and with its children if they are asked for", () => {
    const alone = stat([], [events(), "family"]);
    expect(alone.status).toBe(3);
    expectBetween(alone.results["page-faults"].value, 4000, 4200);
    expectBetween(alone.results.wakeups.value, 100, alone.results["context-switches"].value);
    expect(alone.results.wakeups.perSecond).toBeCloseTo(
      (1e9 * alone.results.wakeups.value) / alone.results.wakeups.elapsed,
    );
    expect(alone.stderr).toContain("the children of 1 fork were not counted");

    const { value } = stat(["--follow-forks", "-e", "faults"], [events(), "family"]).results["page-faults"];
    expectBetween(value, 7000, 7350);
    expectBetween(value / faultsByPerf(events(), "family"), 0.95, 1.05);
  });

  test("is ended by --duration with --kill, and has its intervals printed", () => {
    const { status, stdout } = stat(["-e", "faults", "-I", "20ms", "--duration", "200ms", "--kill"], ["sleep", "100"]);
    const [total, ...intervals] = jsonLines(stdout).reverse();
    expect(status).toBe(128 + 15);
    expect(intervals.reduce((sum, { value }) => sum + value, 0)).toBe(total.value);
    expect(intervals[0].time).toBe(total.elapsed);
    expect(total.elapsed).toBeGreaterThanOrEqual(200e6);
  });

  test("that cannot be run is an error", () => {
    const failure = { status: 1, stdout: "", stderr: "tracepin: cannot run /etc/passwd: permission denied\n" };
    expect(tracepin(["stat", "--", "/etc/passwd"])).toEqual(failure);
  });
});

test("a running process whose threads keep starting others has each counted once", async () => {
  const program = await new Started([events(), "relay", "wait"]).printed("ready");
  const run = await startTracepin(["stat", "--json", "-e", "faults", "-p", program.pid]).printed("tracing ");
  program.send();
  const { status, stdout } = await run.ended;
  expect(status).toBe(0);
  // Their stacks take some too, but not as many as if a thread had the events twice.
  expectBetween(byEvent(stdout)["page-faults"].value, 3000, 5000);
});

test("a user who may not count in the kernel has true switches, migrations and wakeups", async () => {
  for (const directory of [dirname(events()), dirname(dirname(events()))]) chmodSync(directory, 0o755);
  const program = await new Started([events(), "rest", "wait"], NOBODY).printed("ready");
  const run = await startTracepin(["stat", "--json", "-p", program.pid], NOBODY).printed("tracing ");
  program.send();
  const results = byEvent((await run.ended).stdout);
  expectBetween(results.wakeups.value, 40, 50);
  expectBetween(results["cpu-migrations"].value, 10, 11);
  expect(results["context-switches"].value).toBeGreaterThanOrEqual(results.wakeups.value);
  expectBetween(results["page-faults"].value, 1550, 1600);

  const refused = await startTracepin(["stat", "-p", process.pid], NOBODY).ended;
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining("no permission") });
});

describe("a region", () => {
  test("of a running process has exactly its own faults, through recursion, threads, exceptions and longjmp", async () => {
    const program = await new Started([events(), "calls", "wait"]).printed("ready");
    const flags = ["--json", "--within", "work", "-p", program.pid];
    const run = await startTracepin(["stat", ...flags]).printed("tracing ");
    program.send();
    const { stdout, stderr } = await run.ended;
    expect(byEvent(stdout)["page-faults"]).toMatchObject({ value: 3 * 628, passes: 3 * 112 });
    expect(stderr).not.toContain("warning");
  });

  test("with a condition has only the calls that meet it", () => {
    const { results } = stat(["--within", "work if $retval == 2"], [events(), "calls"]);
    expect(results["page-faults"]).toMatchObject({ value: 3 * 400, passes: 3 * 100 });
  });

  test("has its time on a processor, and not its sleep", () => {
    const { results } = stat(["--within", "rest", "-e", "task-clock,cpu-clock,migrations,wakeups"], [events(), "rest"]);
    expect(results["cpu-migrations"].value).toBe(10);
    expectBetween(results.wakeups.value, 20, 30);
    // The kernel's own clock for the thread leaves out what a hypervisor takes.
    expectBetween(results["task-clock"].value, 29e6, results["task-clock"].inside - 20e6);
    expectBetween(results["cpu-clock"].value / results["task-clock"].value, 0.5, 1.5);
    expect(results["cpu-clock"].samples).toBeGreaterThan(0);
  });

  test("between two places leaves out the other threads", () => {
    const { results, status } = stat(["--from", "opened", "--to", "closed"], [events(), "rest"]);
    // Starting a thread takes a few.
    expectBetween(results["page-faults"].value, 50, 70);
    expect([results["page-faults"].passes, status]).toEqual([1, 3]);
  });

  test("whose edges are traps says so", () => {
    const { stderr } = stat(["-e", "faults", "--method", "trap", "--from", "opened"], [events(), "rest"]);
    expect(stderr).toContain("the region's edges have 1 trap");
  });

  // Of two neighbouring sizes, one fills between the two ends of a pass.
  test.each(["4096", "5120"])("that fills a buffer of %s counts nothing of what comes after", (size) => {
    const flags = ["-e", "faults", "--buffer-size", size, "--from", "opened", "--to", "closed"];
    const { results, stderr } = stat(flags, [events(), "burst"]);
    expect(stderr).toContain("the buffer filled");
    expect(results["page-faults"].passes).toBeGreaterThan(0);
    expect(results["page-faults"].value).toBeLessThan(10);
  });

  test("leaves the process as it was at Ctrl-C", async () => {
    const program = await new Started([events(), "rest", "wait"]).printed("ready");
    const before = stateOf(program.pid);
    const run = await startTracepin(["stat", "--within", "rest", "-p", program.pid]).printed("tracing ");
    run.child.kill("SIGINT");
    expect(await run.ended).toMatchObject({ status: 0, stdout: expect.stringContaining("within rest: 0 calls") });
    expect(stateOf(program.pid)).toEqual(before);
  });
});
