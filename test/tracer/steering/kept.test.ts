// Nothing that has been recorded is lost: to a burst, to a kill, or to a later run.

import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { snapshotOf } from "../../../host/trace/values/snapshot.js";
import { compile } from "../../support/compile.js";
import { killDescendants, startProgram } from "../../support/process.js";
import {
  attachTo,
  infoOf,
  newTracePath,
  readTrace,
  type Started,
  tracepin,
  until,
  valuesOf,
} from "../../support/tracepin.js";
import { range } from "./support.js";

const PASS = "crowd!pass collect thread, index";
const WITH_BAGGAGE = `${PASS}, *baggage@60000`;

/** While tracepin is stopped, threads have only the buffer. */
async function roundWithout(run: Started, program: Started, round: number) {
  run.child.kill("SIGSTOP");
  program.send();
  await program.printed(`round ${round}`);
}

const isRescued = (file: string) => existsSync(file) && infoOf(file).stop === "killed";

/** Each thread's indexes go up one by one to its last. */
function expectNewest(path: string, threads: number, calls: number, least: number) {
  const file = TraceFile.open(path);
  const next = new Map<unknown, number>();
  let gaps = 0;
  for (const frame of file.frames()) {
    const [thread, index] = frame.captures.flatMap((it) => (it.kind === "word" ? Number(it.value) : [])).slice(-2);
    gaps += Number(next.has(thread) && next.get(thread) !== index);
    next.set(thread, index + 1);
  }
  const { frames, overwritten, lost, damage } = file.info();
  file.close();
  expect({ gaps, ends: new Set(next.values()), lost, damage }).toEqual({
    gaps: 0,
    ends: new Set([calls]),
    lost: 0,
    damage: [],
  });
  expect(frames + overwritten).toBe(threads * calls);
  expect(frames).toBeGreaterThanOrEqual(least);
}

test.each([
  ["small records", PASS, 4, 800_000, ["--buffer-size", "1M"], 30_000],
  ["more threads than blocks", WITH_BAGGAGE, 700, 3, [], 100],
  ["a bound on the file", WITH_BAGGAGE, 3, 600, ["--max-size", "1M", "--buffer-size", "1K"], 500],
])("with %s, a burst that tracepin never saw ends the trace", async (_, tracepoint, threads, calls, flags, least) => {
  const program = await startProgram("steering/crowd.c", threads, calls);
  const run = await attachTo(program.pid, tracepoint, ["--circular", ...flags]);
  program.send();
  await program.printed("round 1");
  await roundWithout(run, program, 2);
  for (const signal of ["SIGCONT", "SIGINT"] as const) run.child.kill(signal);
  await run.ended;
  expectNewest(run.file, threads, 2 * calls, least);
});

test("a tracepoint with larger records can be added to a circular run", async () => {
  const program = await startProgram("steering/crowd.c", 3, 1000);
  const run = await attachTo(program.pid, PASS, ["--circular"]);
  program.send();
  await program.printed("round 1");
  expect(tracepin(["ctl", "-p", program.pid, "disable", 1]).status).toBe(0);
  expect(tracepin(["ctl", "-p", program.pid, "add", WITH_BAGGAGE]).status).toBe(0);
  await roundWithout(run, program, 2);
  for (const signal of ["SIGCONT", "SIGINT"] as const) run.child.kill(signal);
  await run.ended;
  expectNewest(run.file, 3, 2000, 300);
});

test("after a kill, the trace has what tracepin had packed and what was still in the buffer", async () => {
  // Two rounds go round the buffer, so the first snapshots can come only from the journal.
  const program = await startProgram("steering/crowd.c", 2, 150);
  const run = await attachTo(program.pid, `${WITH_BAGGAGE}, $n = $n + 1`, ["--circular", "--max-size", "4M"]);
  for (const round of [1, 2, 3, 4]) {
    program.send();
    await program.printed(`round ${round}`);
    tracepin(["ctl", "-p", program.pid, "status"]);
  }
  await roundWithout(run, program, 5);
  run.child.kill("SIGKILL");
  await until(() => isRescued(run.file));
  expectNewest(run.file, 2, 750, 1500);
  expect(infoOf(run.file).variables).toMatchObject([{ name: "n", value: expect.stringMatching(/^1\d{3}$/) }]);
  expect(readdirSync(dirname(run.file))).toEqual(["trace.tpin"]);
});

test("stacks keep their names through a kill", async () => {
  const program = await startProgram("steering/crowd.c", 1, 5);
  const run = await attachTo(program.pid, "crowd!pass collect $stack", ["--circular"]);
  program.send();
  await program.printed("round 1");
  tracepin(["ctl", "-p", program.pid, "status"]);
  run.child.kill("SIGKILL");
  await until(() => isRescued(run.file));
  const file = TraceFile.open(run.file);
  expect(JSON.stringify(snapshotOf(file.frame(4)!))).toMatch(/"pass".*"work"/);
  file.close();
});

test("if the guardian is killed too, the last checkpoint is there, and the earlier trace beside it", async () => {
  const program = await startProgram("steering/crowd.c", 1, 50);
  const run = await attachTo(program.pid, PASS, ["--circular"]);
  writeFileSync(run.file, "earlier");
  program.send();
  await until(() => readdirSync(dirname(run.file)).length === 2);
  run.child.kill("SIGSTOP");
  killDescendants(run.pid);
  run.child.kill("SIGKILL");
  const { info, snapshots } = readTrace(run.file);
  expect(valuesOf(snapshots, "index")).toEqual(range(0, 50));
  expect(info).toMatchObject({ stop: "cut", damage: ["the trace ends before its run did"] });
  expect(readFileSync(`${run.file}.old`, "utf8")).toBe("earlier");
});

test.each([[[]], [["--circular"]]])("a run %j that records nothing pushes out no trace", (flags) => {
  const file = newTracePath();
  const recordCalls = (calls: number) =>
    tracepin(["record", "-o", file, ...flags, "-e", "counts!count", "--", compile("steering/counts.c"), calls]);
  const framesIn = () => readdirSync(dirname(file)).map((name) => infoOf(`${dirname(file)}/${name}`).frames);
  recordCalls(0);
  expect(framesIn()).toEqual([0]);
  recordCalls(1);
  recordCalls(2);
  expect(recordCalls(0).stderr).toContain(`nothing was recorded, so ${file} still holds`);
  expect(framesIn()).toEqual([2, 1]);
});
