// The guardian is killed at one chosen system call, which a kill at a random moment would seldom meet.

import { expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { holdingsOf } from "../../support/process.js";
import { CLI, readTrace, Started, valuesOf } from "../../support/tracepin.js";
import { attach, finish, leave, makeRound, newOutputPath, start } from "./support.js";

const RECORD = ["record", "-e", "work collect number"];

test.each(["pidfd_open", "pidfd_getfd", "sendmsg"])("no descriptor stays after a kill at %s", async (call) => {
  const program = await start([compile("harm/outliving.cc", "g++ -O2 -g -pthread -Wno-unused-result"), "lowat"]);
  const { descriptors } = holdingsOf(program.pid);
  const strace = ["strace", "-f", "-e", `trace=${call}`, "-e", `inject=${call}:signal=KILL`];
  const record = [process.execPath, CLI, ...RECORD, "-o", newOutputPath(), "-p", `${program.pid}`];

  const killed = await new Started([...strace, ...record], { cwd: scratchDirectory() }).ended;
  expect(killed.stderr).toContain("killed by SIGKILL");

  await expect.poll(() => holdingsOf(program.pid).descriptors, { timeout: 20_000 }).toBe(descriptors);
  const run = await attach(RECORD, program);
  await makeRound(program);
  await leave(run);
  expect(await finish(program)).toMatchObject({ status: 0 });
  expect(valuesOf(readTrace(run.file).snapshots, "number")).toEqual([1]);
});
