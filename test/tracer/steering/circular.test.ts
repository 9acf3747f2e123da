import { readdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { startProgram } from "../../support/process.js";
import { newTracePath, readTrace, record, tracepin, valuesOf } from "../../support/tracepin.js";
import { attachHere, range } from "./support.js";

const CALLS = 300_000;

function expectTail({ info, snapshots }: ReturnType<typeof readTrace>, calls: number) {
  const { length } = snapshots;
  expect(valuesOf(snapshots, "index")).toEqual(range(calls - length, calls));
  expect(snapshots.map(({ frame }) => frame)).toEqual(range(0, length));
  expect(info).toMatchObject({ frames: length, lost: 0, overwritten: calls - length, tracepoints: [{ hits: calls }] });
}

test("a small buffer keeps the snapshots just before a crash, and the last values of state variables", () => {
  const command = [compile("steering/counts.c"), String(CALLS), "crash"];
  const run = record("counts!count collect index, $n = $n - 1", command, ["--circular", "--buffer-size", "4K"]);
  expect(run.status).toBe(128 + 6);
  expectTail(run, CALLS);
  // A record here has a header of 16 bytes, and 32 more at most.
  expect(run.snapshots.length).toBeGreaterThanOrEqual(Math.floor(4096 / 48));
  expect(run.snapshots.length).toBeLessThanOrEqual(4096 / 24);
  expect(run.info.variables).toEqual([{ name: "n", initial: "0", value: String(-CALLS) }]);
  expect(tracepin(["info", run.file]).stdout).toContain(`0 lost, ${run.info.overwritten} overwritten`);
});

test("--max-size bounds the file, and does not end the run", () => {
  const flags = ["--circular", "--max-size", "16K"];
  const run = record("counts!count", [compile("steering/counts.c"), String(CALLS)], flags);
  expectTail(run, CALLS);
  expect(run.info.stop).toBe("exited");
  expect(statSync(run.file).size).toBeLessThanOrEqual(16 * 1024);
  expect(statSync(run.file).size).toBeGreaterThan(14 * 1024);
});

test("a save leaves the run's own file unwritten, and a snapshot larger than the tail is still kept", async () => {
  const program = await startProgram("target/stepper.c");
  const [output, saved] = [newTracePath(), newTracePath()];
  const tracepoints = ["stepper!step collect index, *(char *)$rsp@1200"];
  const session = await attachHere(program.pid, { tracepoints, output, circular: true, bufferSize: 1024 });
  program.send("50\n");
  await program.printed("did 50");
  await session.save(saved);
  expect(readdirSync(dirname(output))).toEqual([]);
  expect(readTrace(saved).info).toMatchObject({ stop: "running", frames: 1 });
  expectTail(readTrace(saved), 50);

  program.send("7\n");
  await program.printed("did 7");
  await session.stop();
  expectTail(readTrace(output), 57);
});

test("a place that cannot be written is refused at the start", async () => {
  const program = await startProgram("target/stepper.c");
  const options = { tracepoints: ["batch_done"], output: `${newTracePath()}/trace`, circular: true };
  await expect(attachHere(program.pid, options)).rejects.toThrow(/cannot write/);
});
