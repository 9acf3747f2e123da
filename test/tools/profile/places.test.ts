// places.c spends 40 ms of processor time in each place, which is some 40 samples.

import { chmodSync, copyFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { compile, PROGRAMS, scratchDirectory } from "../../support/compile.js";
import { CLI, jsonLines, readTrace, Started, tracepin } from "../../support/tracepin.js";
import { placesCommand, profile, readProfile } from "./support.js";

const MOST_OF_A_SPELL = 20;
const NAP_NS = 150e6;

describe("a launched program, with its children", () => {
  let run: ReturnType<typeof profile>;
  beforeAll(() => void (run = profile(placesCommand(), ["--follow-forks"])));
  const report = (...flags: (string | number)[]) => tracepin(["report", run.path, ...flags]).stdout;

  test("its status is passed on, and nothing is lost", () => {
    expect(run.status).toBe(7);
    expect(run.stderr).toMatch(/^tracing process \d+: samples of cpu-clock at 999 Hz, and waits\nrecorded \d+ samples/);
    expect(run.info).toMatchObject({ lost: 0, stop: "exited" });
  });

  test.each([
    ["a new thread, and an inlined function", /^count_up < spin < worker < start_thread < \w*clone3?$/],
    ["a signal handler", /spin < on_signal < <signal handler called> < .*raise < signalled < main < .* < _start$/],
    ["the vDSO", /clock_gettime < in_vdso < main/],
    ["a system call", /\w < \w*read < in_kernel < main/],
    ["a stripped library", /^a\.so\+0x\w+ < plugin_work < in_plugin < main/],
    ["another library that took its place", /^b\.so\+0x\w+ < plugin_work < in_plugin < in_twin < main/],
    ["a child", /spin < in_child < main/],
    ["the child's next program", /spin < after_exec < main/],
  ])("samples in %s have their stacks", (_, stack) => {
    expect(run.samplesIn(stack)).toBeGreaterThan(MOST_OF_A_SPELL / (stack.source.includes("vdso") ? 2 : 1));
  });

  test("a nameless function's samples stay together", () => {
    expect(run.shares.filter((it) => it.function.startsWith("a.so+") && it.selfSamples > 2)).toHaveLength(1);
  });

  test("an inlined function's samples are its holder's own, and its line's", () => {
    const shareOf = (name: string) => run.shares.find((it) => it.function === name)!;
    expect(shareOf("count_up")).toMatchObject({ inlined: true, selfSamples: 0 });
    expect(shareOf("spin").selfSamples).toBeGreaterThan(4 * MOST_OF_A_SPELL);
    const source = readFileSync(join(PROGRAMS, "profile/places.c"), "utf8").split("\n");
    const line = 1 + source.findIndex((text) => text.includes("The hot line"));
    expect(jsonLines(report("--lines", "--json"))[0]).toMatchObject({ function: "count_up", file: "places.c", line });
  });

  test("each wait is where the thread slept, and as long", () => {
    const naps = run.waits.filter((wait) => wait.text.includes("usleep < nap < worker"));
    expect(naps.map(({ name, state, waits }) => [name, state, waits])).toEqual(Array(2).fill(["worker", "blocked", 1]));
    for (const { total } of naps) expect(total).toBeGreaterThan(0.99 * NAP_NS);
    const worker = run.threads.find((thread) => thread.name === "worker")!;
    expect(worker.blocked + worker.preempted).toBeLessThan(run.info.duration);
    expect(report()).toMatch(/CHILDREN +SELF[^]*OFF CPU[^]*\d+ worker .*usleep < nap < worker/);
    expect(report("--waits", "--tid", worker.tid)).toMatch(/^thread \d+ worker: [^]*\n {4}nap at places.c:\d+\n/);
  });

  test("the tree and the callers divide a function's samples alike", () => {
    const spin = jsonLines(report("--callers", "--json")).find((row) => row.function === "spin");
    const names = spin.callers.map((caller: { function: string }) => caller.function);
    expect(names.sort()).toEqual(["after_exec", "in_child", "on_signal", "worker"]);
    const inTree = jsonLines(report("--tree", "--json")).filter((row) => row.function === "spin");
    expect(inTree.map((row) => row.samples).sort()).toEqual(
      spin.callers.map((it: { samples: number }) => it.samples).sort(),
    );
  });

  test("its sources are noted, so that a later edit shows", () => {
    const file = TraceFile.open(run.path);
    file.close();
    expect(file.catalogue.checksums.get(join(PROGRAMS, "profile/places.c"))).toMatchObject({ isCompiled: true });
  });

  test("samples and waits are snapshots, for every reader", () => {
    const query = `select count(*) naps from tp2 where function like '%nanosleep'`;
    const [{ naps }] = jsonLines(tracepin(["query", "--json", run.path, query]).stdout);
    expect(naps).toBeGreaterThanOrEqual(2);
    const { snapshots } = readTrace(run.path);
    // A thread may be preempted there too, which is a wait.
    const sample = snapshots.find((it) => it.function === "count_up" && it.tracepoint === 1);
    expect(sample).toMatchObject({ values: { $period: 1001001 } });
  });

  test("it is compared with a profile by page faults, which are where the pages are touched", () => {
    const faults = profile(placesCommand(), ["--event", "page-faults", "--period", 20, "--no-waits"]);
    expect(faults.stderr).toContain("the program forked 1 time; --follow-forks");
    // 2000 pages, and each processor has a counter of its own.
    expect(faults.samplesIn(/^touch < main/)).toBeGreaterThan(90);
    expect(faults.samplesIn(/^touch < main/)).toBeLessThan(110);
    expect(faults.waits).toEqual([]);
    expect(jsonLines(report(faults.path, "--json"))[0]).toMatchObject({ function: "touch", new: { module: "places" } });
  });
});

test.each(["-O2", "-O0 -static"])("musl has no unwind data, and is walked through by its code: %s", (flags) => {
  const { path, samplesIn } = profile([compile("profile/sorter.c", `musl-gcc -g ${flags}`), 1000]);
  expect(samplesIn(/^mix </)).toBeGreaterThan(MOST_OF_A_SPELL);
  expect(samplesIn(/^mix < compare < .*qsort\w* < sort < main/)).toBe(samplesIn(/^mix </));
  expect(tracepin(["report", path]).stderr).not.toContain("outermost");
});

test("Go is unwound to the goroutine's start, though stripped", () => {
  const program = join(scratchDirectory(), "busy");
  const built = new Started(["go", "build", "-ldflags=-s -w", "-o", program, join(PROGRAMS, "profile/busy.go")]);
  return built.ended.then(() => {
    const { stacks, samplesIn } = profile([program]);
    expect(samplesIn(/^main\.crunch < main\.produce < .*runtime\.goexit$/)).toBeGreaterThan(MOST_OF_A_SPELL);
    expect(stacks.filter((stack) => stack.text.startsWith("main.crunch") && stack.isCut)).toEqual([]);
  });
});

test("code that a compiler has described in /tmp/perf-PID.map is named, and walked through", () => {
  const script = `function spin() { let sum = 0; for (let n = 0; n < 1e8; n++) sum += n % 7; return sum; } spin();`;
  const flags = ["--perf-basic-prof", `--logfile=${join(scratchDirectory(), "v8.log")}`, "--no-logfile-per-isolate"];
  const { info, samplesIn } = profile([process.execPath, ...flags, "-e", script]);
  rmSync(`/tmp/perf-${info.pid}.map`);
  expect(samplesIn(/^\S*spin \S+ < .*node::Start < .*_start$/)).toBeGreaterThan(MOST_OF_A_SPELL);
});

test("a flood of switches loses no samples, and the long wait after it has its stack", () => {
  const { waits, info } = profile([compile("profile/switcher.c"), 5000, "rest"]);
  expect(info.tracepoints[0].lost).toBe(0);
  expect(info.tracepoints[1].hits).toBeGreaterThan(5000);
  expect(waits.find((wait) => wait.text.includes("usleep < rest < main"))!.total).toBeGreaterThan(290e6);
});

test("a user who may not see the kernel is told, and still has stacks, waits and the time in the kernel", async () => {
  const paranoia = Number(readFileSync("/proc/sys/kernel/perf_event_paranoid", "utf8"));
  const directory = mkdtempSync(join(tmpdir(), "tracepin-nobody-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  chmodSync(directory, 0o777);
  const command = placesCommand("-O0").map(
    (file) => (copyFileSync(file, join(directory, basename(file))), `./${basename(file)}`),
  );
  const nobody = { uid: 65534, gid: 65534, cwd: directory };
  const program = await new Started([...command, "attach"], nobody).printed("ready");
  const run = new Started([process.execPath, CLI, "profile", "-p", String(program.pid)], nobody);
  if (paranoia > 2) return expect((await run.ended).stderr).toMatch(/perf_event_paranoid is \d[^]*still work/);
  await run.printed("tracing ");
  // By the time that it answers, it has looked at the thread that was waiting.
  await new Started([process.execPath, CLI, "ctl", "-p", String(program.pid), "status"], nobody).ended;
  program.send();
  await run.ended;
  const { samplesIn, waits, processorTime } = readProfile(join(directory, "trace.tpin"));
  expect(samplesIn(/spin < worker < start_thread/)).toBeGreaterThan(MOST_OF_A_SPELL);
  expect(waits.map((wait) => wait.text)).toContainEqual(expect.stringMatching(/read < await_line < main < .*_start$/));
  expect(waits.map((wait) => wait.text)).toContainEqual(expect.stringMatching(/usleep < nap < worker < start_thread/));
  expect(run.stderr.includes("kernel.perf_event_paranoid is 2")).toBe(paranoia === 2);
  if (paranoia === 2) expect(processorTime!.unsampled).toBeGreaterThan(MOST_OF_A_SPELL * 1e6);
});
