import { expect, test } from "vitest";
import * as library from "../host/index.js";
import { compile } from "./support/compile.js";
import { startProgram, stateOf } from "./support/process.js";
import { newTracePath } from "./support/tracepin.js";

const { attach, launch, openTrace, TracepinError } = library;

test("the library exports no more than it has promised", () => {
  expect(Object.keys(library).sort()).toEqual(["TracepinError", "attach", "launch", "openTrace"]);
});

test("live snapshots of the caller's own child are the ones that the file holds", async () => {
  const program = await startProgram("target/stepper.c", 4);
  const output = newTracePath();
  const session = await attach(program.pid, { tracepoints: ["step collect index, total"], output });
  program.child.stdin.end("3\n");

  const live = [];
  for await (const snapshot of session.snapshots()) live.push(snapshot);

  expect(live.map(({ values }) => values)).toEqual([
    { index: 0, total: 0 },
    { index: 1, total: 101 },
    { index: 2, total: 1000003 + 101 + 111 },
  ]);
  const trace = openTrace(output);
  expect([...trace.snapshots()]).toEqual(live);
  expect([...trace.snapshots({ where: "index > 0", count: 1 })]).toEqual([live[1]]);
  expect(trace.info()).toEqual(await session.finished);
  expect(trace.damage()).toEqual([]);
  trace.close();
  expect((await program.ended).status).toBe(4);
});

test("one process can be traced again and again, whether or not its snapshots are read", async () => {
  const program = await startProgram("target/stepper.c");
  const before = stateOf(program.pid);
  for (const count of [2, 300_000]) {
    const session = await attach(program.pid, { tracepoints: ["step collect index"] });
    program.send(`${count}\n`);
    await program.printed(`did ${count},`);
    expect(await session.stop()).toMatchObject({ frames: count, stop: "interrupted" });
    expect(stateOf(program.pid)).toEqual(before);
  }
});

test("a launched program's snapshots and status are given", async () => {
  const session = await launch([compile("target/threads.c"), "in-turn", "2", "1"], { tracepoints: ["visit"] });
  const threads = [];
  for await (const { values } of session.snapshots()) threads.push(values.thread);
  expect(threads).toEqual([0, 1]);
  expect(await session.exitStatus()).toBe(0);
});

test("a failure is a TracepinError with a kind", async () => {
  const failure = await attach(4194305, { tracepoints: ["main"] }).catch((error) => error);
  expect(failure).toBeInstanceOf(TracepinError);
  expect(failure.kind).toBe("no-process");
});
