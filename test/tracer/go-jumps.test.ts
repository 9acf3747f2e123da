import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { buildByOldGo } from "../support/old-compilers.js";
import { changedCode } from "../support/process.js";
import { attachTo, jsonLines, readTrace, Started, tracepin } from "../support/tracepin.js";
import { buildGo } from "../symbols/support/go.js";
import { attachHere } from "./steering/support.js";

const SOURCE = "target/parked.go";
const LINES = "parked.go:* collect $task every 100000";
const LOOP = [20, 21, 22, 23, 24];

async function playRound(program: Started, round: number) {
  program.send();
  await program.printed(`round ${round}\n`);
}

async function expectUnharmed(program: Started) {
  expect(changedCode(program.pid)).toEqual([]);
  program.child.stdin.end();
  expect(await program.ended).toMatchObject({ status: 0, stdout: expect.stringMatching(/\n16 right\n$/), stderr: "" });
}

describe("goroutines that are parked where jumps come", () => {
  test.each([
    ["this Go", () => buildGo(SOURCE)],
    ["Go 1.19", () => buildByOldGo(SOURCE)],
  ])("go on unharmed, and recover from panics, by %s", async (_, build) => {
    const program = await new Started([build()]).printed("ready");
    const run = await attachTo(program.pid, [LINES, "main.read%return collect $retval", "runtime.goexit"]);
    await playRound(program, 1);
    run.child.kill("SIGINT");
    await run.ended;
    const { snapshots } = readTrace(run.file);
    expect(snapshots.flatMap(({ values }) => values.$retval ?? [])).toEqual([-1, 1]);
    const sites = jsonLines(tracepin(["scope", "--json", build(), "parked.go:*"]).stdout);
    const inLoop = sites.filter(({ line }) => LOOP.includes(line));
    expect(new Set(inLoop.map(({ method }) => method))).toEqual(new Set(["jump"]));
    await expectUnharmed(program);
  });

  test("go on unharmed while the jumps change", async () => {
    const program = await new Started([buildGo(SOURCE)]).printed("ready");
    const session = await attachHere(program.pid, { tracepoints: ["main.read"], method: "jump" });
    for (const [index, line] of LOOP.entries()) {
      await session.add(`parked.go:${line} if $rsp == 0`);
      if (index > 0) await session.disable(index + 1);
      await playRound(program, index + 1);
    }
    expect((await session.stop()).tracepoints[0].hits).toBe(2 * LOOP.length);
    await expectUnharmed(program);
  });

  test("go on unharmed on threads for which no stack can be mapped", async () => {
    const program = await new Started([buildGo("target/stackless.go")]).printed("ready");
    const run = await attachTo(program.pid, "stackless.go:23 collect $task", ["--method", "jump"]);
    execFileSync("prlimit", [`--pid=${program.pid}`, "--as=0"]);
    program.send();
    expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\nright\n", stderr: "" });
    expect((await run.ended).stderr).toContain("no stack could be mapped");
  });

  test("keep a jump to one instruction where their preemptions cannot be watched", async () => {
    const program = await new Started([buildGo(SOURCE)]).printed("ready");
    const run = tracepin(["record", "-p", program.pid, "--kernel-reads", "-e", "parked.go:23 collect $task"]);
    expect(run.stderr).toContain("needs a trap");
    await expectUnharmed(program);
  });
});
