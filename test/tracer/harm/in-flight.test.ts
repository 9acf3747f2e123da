import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { startProgram } from "../../support/process.js";
import { attachTo, tracepin } from "../../support/tracepin.js";
import { attach, finish, leave, makeRound, start } from "./support.js";

test("no run goes in while a thread keeps an earlier run's signal guard in use", async () => {
  const program = await startProgram("harm/paging.c");
  const first = await attachTo(program.pid, "peek limit 1", ["--method", "trap"]);
  program.send();
  await program.printed("waiting");
  expect(await first.ended).toMatchObject({ status: 0 });

  const refused = tracepin(["record", "-p", program.pid, "-e", "peek", "--duration", "1ms"]);
  expect(refused.stderr).toContain("is still in an earlier run's code");

  program.send();
  await program.printed("paged in");
  const last = await attachTo(program.pid, "peek");
  program.child.stdin.end();
  expect(await last.ended).toMatchObject({ status: 0, stderr: expect.stringContaining("recorded 1 snapshot") });
  expect(await program.ended).toMatchObject({ status: 0 });
});

test("a handler that is running as a patch goes over the interrupted code is shown no trampoline", async () => {
  const program = await startProgram("harm/sampling.c");

  for (let round = 0; round < 10; round++) {
    const run = await attachTo(program.pid, "spin", ["--duration", "1ms"]);
    expect(await run.ended).toMatchObject({ status: 0, stderr: expect.stringContaining("(1 jump, 0 traps)") });
  }

  program.child.stdin.end();
  expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\n0 strange addresses\n" });
});

test("a thread's first hit, in a handler on its alternate stack, puts no frame over that handler", async () => {
  const program = await startProgram("harm/nested.c");

  for (let round = 0; round < 5; round++) {
    const run = await attachTo(program.pid, "work", ["--duration", "20ms"]);
    expect(await run.ended).toMatchObject({ status: 0 });
  }

  program.child.stdin.end();
  expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\nreturned\n" });
});

test("what is left of a frame that was led into a trampoline does not keep the run in", async () => {
  const program = await start([compile("harm/remains.c")]);
  const run = await attach(["record", "-e", "wait_for_alarm"], program);
  await makeRound(program);
  expect(await leave(run)).toMatchObject({ status: 0 });

  const next = tracepin(["record", "-p", program.pid, "-e", "wait_for_alarm", "--duration", "1ms"]);

  expect(next).toMatchObject({ status: 0 });
  expect(await finish(program)).toMatchObject({ status: 0 });
});

test.each(["sendfile", "splice"])("a %s that has emptied its source does not wait for room", async (call) => {
  const program = await start([compile("harm/short_source.c"), call]);

  for (let round = 0; round < 8; round++)
    expect(tracepin(["record", "-p", program.pid, "-e", "send_all", "--duration", "1ms"])).toMatchObject({ status: 0 });

  expect(await finish(program)).toMatchObject({ status: 0 });
});
