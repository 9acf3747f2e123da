import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { asPprof, weightsCalls, weightsHeap, weightsProfile } from "../ui/export/pprof-support.js";

/** Go builds the tool when it is first asked for. */
const BUILDING_MS = 600_000;

function pprof(...words: string[]) {
  const { status, stdout, stderr } = spawnSync("go", ["tool", "pprof", ...words], { encoding: "utf8" });
  expect([status, stderr]).toEqual([0, ""]);
  return stdout;
}

/** By function: its own amount, and that with its callees. */
function top(path: string, ...flags: string[]) {
  const rows = pprof("-top", "-nodefraction=0", ...flags, path).matchAll(
    /^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)$/gm,
  );
  return Object.fromEntries(Array.from(rows, ([, own, total, name]) => [name, [Number(own), Number(total)]]));
}

test("go tool pprof reads a heap, with its lines", { timeout: BUILDING_MS }, async () => {
  const path = await asPprof(weightsHeap().file);
  expect(top(path, "-unit=B")).toMatchObject({ leak: [3000, 3000], borrow: [100_000, 100_000], main: [0, 103_000] });
  expect(top(path, "-inuse_objects")).toEqual({ leak: [3, 3], main: [0, 3] });
  expect(pprof("-list=^leak$", path)).toMatch(/2\.93kB +2\.93kB +\d+: +kept = malloc\(1000\);/);
});

test("it reads a profile, with its inlined functions and its threads", { timeout: BUILDING_MS }, async () => {
  const recorded = weightsProfile();
  const path = await asPprof(recorded.path);
  const spinning = [recorded.samplesIn(/^spin </), recorded.samplesIn(/spin </)];
  expect(spinning[0]).toBeGreaterThan(0);
  expect(top(path, "-sample_index=samples")["spin (inline)"]).toEqual(spinning);
  expect(pprof("-top", path)).toContain("Type: cpu");
  expect(pprof("-tags", path)).toMatch(/thread: Total.*\n.*: weights/);
  expect(pprof("-top", "-sample_index=delay", path)).toContain("Type: delay");
});

test("it reads calls", { timeout: BUILDING_MS }, async () => {
  expect(top(await asPprof(weightsCalls().file), "-sample_index=hits")).toEqual({ leak: [3, 3], main: [1, 4] });
});
