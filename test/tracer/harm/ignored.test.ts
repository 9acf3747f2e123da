import { expect, test } from "vitest";
import { startProgram } from "../../support/process.js";
import { attachTo } from "../../support/tracepin.js";

const RUNS = 4;

test("an ignored signal that comes while its thread is held wakes no other thread", async () => {
  const program = await startProgram("harm/ignored.c");

  for (let round = 0; round < RUNS; round++) {
    const run = await attachTo(program.pid, "work limit 1");
    expect(await run.ended).toMatchObject({ status: 0, stderr: expect.stringContaining("recorded 1 snapshot") });
  }

  program.child.stdin.end();
  expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\n0 interruptions\n" });
});
