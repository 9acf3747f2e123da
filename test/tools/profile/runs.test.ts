import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Layout } from "../../../host/tools/profile/processes.js";
import { planSampling } from "../../../host/tools/profile/plan.js";
import { compile, ROOT, scratchDirectory } from "../../support/compile.js";
import { stateOf, statusOf } from "../../support/process.js";
import { jsonLines, newTracePath, readTrace, Started, startTracepin, tracepin, until } from "../../support/tracepin.js";
import { placesCommand, profile, readProfile } from "./support.js";

const shares = () => compile("profile/shares.c", "gcc -O0 -g");

test("a sleeping process is not so much as woken, and its wait is seen", async () => {
  const program = await new Started([...placesCommand(), "attach"]).printed("ready");
  await until(() => statusOf(program.pid, "State").startsWith("S"));
  const seen = () => [
    stateOf(program.pid),
    statusOf(program.pid, "voluntary_ctxt_switches"),
    readFileSync(`/proc/${program.pid}/maps`, "utf8"),
  ];
  const [before, path] = [seen(), newTracePath()];
  expect(tracepin(["profile", "-o", path, "--duration", "100ms", "-p", program.pid]).status).toBe(0);
  expect(seen()).toEqual(before);
  const { waits, info } = readProfile(path);
  expect(info).toMatchObject({ stop: "duration", frames: 1 });
  expect(waits[0].text).toMatch(/read < await_line < main/);
  expect(waits[0].total).toBeGreaterThanOrEqual(100e6);
});

test("samples fall between the hits that they came between, and the agent's threads have none", () => {
  const { path, threads } = profile([shares(), 1000], ["--agent", "-e", "often", "-e", "often%return"]);
  const { snapshots } = readTrace(path);
  let isInside = false;
  const agreements = snapshots.flatMap(({ tracepoint, values }) => {
    if (tracepoint <= 2) isInside = tracepoint === 1;
    const [callee, caller] = values.$stack ?? [];
    return tracepoint === 3 && callee.function === "leaf" ? (caller.function === "often") === isInside : [];
  });
  expect(agreements.length).toBeGreaterThan(20);
  // The two clocks are matched to a microsecond or so.
  expect(agreements.filter((agrees) => !agrees).length).toBeLessThan(agreements.length / 20);
  expect(threads).toHaveLength(1);
  const often = jsonLines(tracepin(["report", "--json", path]).stdout).filter((row) => row.function === "often");
  expect(often).toEqual([expect.objectContaining({ calls: 1000, samples: expect.any(Number) })]);
});

test("samples that come while tracepin is stopped are counted as lost", async () => {
  const program = await new Started([shares(), "attach", "3000"]).printed("ready");
  const path = newTracePath();
  const run = await startTracepin(["profile", "-o", path, "-F", 10000, "-p", program.pid]).printed("tracing ");
  run.child.kill("SIGSTOP");
  program.send();
  await program.ended;
  run.child.kill("SIGCONT");
  const { stderr } = await run.ended;
  const [{ lost, frames }] = readProfile(path).info.tracepoints;
  expect(frames).toBeGreaterThan(0);
  expect(lost).toBeGreaterThan(0);
  expect(stderr).toContain("tracepin fell behind");
  expect(tracepin(["info", path]).stdout).toContain(`profile:cpu-clock\n  ${frames} samples, ${lost} lost`);
});

test("--top shows the busiest function as the program runs, and writes no file", async () => {
  const cwd = scratchDirectory();
  const run = await startTracepin(["profile", "--top", "--interval", "100ms", "--kill", "--", shares(), 1e9], {
    cwd,
  }).printed("often");
  run.child.kill("SIGTERM");
  expect((await run.ended).stdout).toMatch(/s: \d+ samples of cpu-clock, [\d.]+ CPUs\n\nCHILDREN.*\n.* leaf\n/);
  expect(existsSync(join(cwd, "trace.tpin"))).toBe(false);
});

test("a counter that is given with -e, as perf takes it, leads to --event", () => {
  expect(tracepin(["profile", "-e", "page-faults", "--", shares(), "1"]).stderr).toContain("write --event page-faults");
});

test("a stack that is deeper than its copy is told of", () => {
  const { path } = profile([compile("profile/sorter.c"), 500], ["--stack-size", 128]);
  expect(tracepin(["report", path]).stderr).toMatch(
    /^\d+% of the stacks lack their outermost callers.*\n.*--stack-size/,
  );
});

test("a refusal leaves the output as it was", () => {
  const path = newTracePath();
  writeFileSync(path, "precious");
  const run = tracepin(["profile", "-o", path, "--event", "cyclones", "--", "true"]);
  expect(run).toMatchObject({ status: 2, stderr: expect.stringContaining("no event is named `cyclones`") });
  expect(readFileSync(path, "utf8")).toBe("precious");
});

test.each([
  [{ frequency: 0 }, "--frequency must be between 1 and"],
  [{ frequency: 1e7 }, "--frequency must be between 1 and"],
  [{ period: 1 }, /--period must be \d{5,} or more/],
  [{ period: 0, event: "faults" }, "--period must be 1 or more"],
  [{ stackSize: 1 << 20 }, "--stack-size must be"],
])("%o is refused", (options, message) => {
  expect(() => planSampling(options)).toThrow(message);
});

test("an address keeps its meaning in a layout", () => {
  const code = (path: string, start: number, end: number) => ({ path, start, end, bias: 0 });
  const first = new Layout().with(code("a", 10, 40));
  expect(first.with(code("", 50, 60)).with(code("", 55, 70))).toBe(first);
  const second = first.with(code("b", 20, 30));
  const pathsIn = (layout: Layout) => [15, 25, 35, 45, 52, 65].map((address) => layout.at(address)?.path);
  expect(pathsIn(first)).toEqual(["a", "a", "a", undefined, "", ""]);
  expect(pathsIn(second)).toEqual(["a", "b", "a", undefined, "", ""]);
});

test("the sample of format 3 is reported on without its program", () => {
  const { waits, threads } = readProfile(join(ROOT, "test/trace/samples/format-3/profile.trace"));
  expect(waits.find((wait) => wait.text.includes("usleep < rest < main"))!.total).toBeGreaterThan(300e6);
  expect(threads.map((thread) => thread.name)).toEqual(["switcher", "switcher"]);
});
