import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { startProgram, stateOf } from "../../support/process.js";
import { attachTo, newTracePath, readTrace, Started, tracepin } from "../../support/tracepin.js";
import { attachHere } from "./support.js";

test("several processes make one trace, and one that ends does not end the others", async () => {
  const [first, second, other] = await Promise.all([
    startProgram("target/stepper.c"),
    startProgram("target/stepper.c"),
    startProgram("steering/chain.c", 1),
  ]);
  const before = stateOf(other.pid);
  const run = await attachTo(first.pid, ["batch_done", "chain collect $edi"], ["-p", second.pid, "-p", other.pid]);
  second.send("2\n");
  await second.printed("did 2");
  first.child.stdin.end("1\n");
  await first.ended;
  other.send("1\n");
  await other.printed("batch 1");
  expect(tracepin(["ctl", "-p", other.pid, "add", "stepper!step collect index"]).status).toBe(0);
  second.send("1\n");
  await second.printed("did 1");
  expect(tracepin(["ctl", "-p", second.pid, "stop"]).status).toBe(0);

  const { info, snapshots } = readTrace(run.file);
  expect(snapshots.map(({ pid, values }) => [pid, values])).toEqual([
    [second.pid, { count: 2 }],
    [first.pid, { count: 1 }],
    [other.pid, { $edi: 0 }],
    [other.pid, { number: 1 }],
    [second.pid, { index: 2 }],
    [second.pid, { count: 1 }],
  ]);
  expect(info.processes.map(({ pid }) => pid)).toEqual([first.pid, second.pid, other.pid]);
  expect((await run.ended).status).toBe(0);
  expect(stateOf(other.pid)).toEqual(before);
});

test("processes that have the same id in their own namespaces are told apart", async () => {
  const start = () => new Started(["unshare", "--pid", "--kill-child", compile("target/stepper.c")]).printed("ready");
  const programs = await Promise.all([start(), start()]);
  const pids = programs.map(({ pid }) => Number(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8")));
  await expect(attachHere(pids, { tracepoints: ["in_neither"] })).rejects.toThrow(/no function `in_neither`/);
  const output = newTracePath();
  const session = await attachHere(pids, { tracepoints: ["batch_done"], output });
  for (const count of [1, 2, 3, 4]) {
    programs[count % 2].send(`${count}\n`);
    await programs[count % 2].printed(`did ${count}`);
  }
  for (const program of programs) program.child.stdin.end();
  expect((await session.finished).stop).toBe("exited");
  expect(readTrace(output).snapshots.map(({ pid, values }) => [pid, values.count])).toEqual(
    [1, 2, 3, 4].map((count) => [pids[count % 2], count]),
  );
});
