import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { startProgram, stateBesidesTraps, statusOf } from "../support/process.js";
import { newTracePath, startTracepin } from "../support/tracepin.js";

/** `npm run soak` asks for 200. */
const ROUNDS = Number(process.env.TRACEPIN_SOAK_ROUNDS ?? 6);
/** The first attach leaves what glibc keeps for any new thread: arenas and stacks. */
const WARM_UP_ROUNDS = 2;
const MOST_KB_LEFT_A_ROUND = 100;

test(
  `a busy program comes through ${ROUNDS} runs, a third of them killed`,
  { timeout: 60_000 + ROUNDS * 30_000 },
  async () => {
    const program = await startProgram("target/busy.c", 8);
    const before = stateBesidesTraps(program.pid);
    const residentKb = () => parseInt(statusOf(program.pid, "RssAnon")) + parseInt(statusOf(program.pid, "RssShmem"));
    const choices = fc.record({ method: fc.constantFrom("auto", "trap"), moment: fc.integer({ min: 0, max: 1000 }) });
    let wholeRunMs = 0;
    let baseline = 0;

    for (const [round, { method, moment }] of fc
      .sample(choices, { seed: 20261225, numRuns: ROUNDS, unbiased: true })
      .entries()) {
      if (round === WARM_UP_ROUNDS) baseline = residentKb();
      const began = performance.now();
      const flags = ["--method", method, "--duration", "200ms", "--buffer-size", "4M", "-o", newTracePath()];
      const run = startTracepin(["record", "-p", program.pid, "-e", "hot_* every 50", ...flags]);
      if (round % 3 === 2) {
        // The first part of a run does not touch the process.
        await sleep(wholeRunMs * (0.4 + (0.6 * moment) / 1000));
        run.child.kill("SIGKILL");
        await run.ended;
      } else {
        expect(await run.ended).toMatchObject({ status: 0, stderr: expect.stringMatching(/recorded [1-9]/) });
        wholeRunMs = performance.now() - began;
      }
      await sleep(round % 3 === 2 ? 500 : 0);
      await expect.poll(() => stateBesidesTraps(program.pid), { timeout: 30_000 }).toEqual(before);
    }

    const leftARound = (residentKb() - baseline) / (ROUNDS - WARM_UP_ROUNDS);
    console.log(`${leftARound.toFixed(1)} KB left resident a round`);
    expect(leftARound).toBeLessThan(MOST_KB_LEFT_A_ROUND);
    program.child.stdin.end();
    expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\nok\n" });
  },
);
