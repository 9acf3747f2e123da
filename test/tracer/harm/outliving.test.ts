// What a thread is in the middle of goes on whole after the run has gone, and a run leaves before it would be in the way.

import { describe, expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { CLI, readTrace, Started, valuesOf } from "../../support/tracepin.js";
import {
  attach,
  END_OF_ROUND,
  finish,
  leave,
  makeRound,
  newOutputPath,
  READY,
  start,
  untraced,
  WAYS_IN,
} from "./support.js";

const RECORD = ["record", "-e", "work collect number"];

test.each([
  ["a thread that is cancelled in a long write runs its destructors", "write", "destroyed"],
  ["a thread that is cancelled in a recv with a timeout runs its destructors", "recv", "destroyed"],
  ["a read under SO_RCVLOWAT gets its least bytes", "lowat", "got 8"],
  ["a terminal's read gets its VMIN bytes", "terminal", "got 8"],
  ["recvmmsg gets all its messages", "messages", "got 2"],
  ["coroutines that a handler has parked are resumed", "coroutines", "all were resumed"],
])("%s", async (_, name, outcome) => {
  const command = [compile("harm/outliving.cc", "g++ -O2 -g -pthread -Wno-unused-result"), name];
  const unharmed = { status: 0, stdout: `${READY}${END_OF_ROUND}${outcome}\n` };
  expect(untraced(command)).toMatchObject(unharmed);

  const program = await start(command);
  const run = await attach(RECORD, program);
  await makeRound(program);
  await leave(run);

  expect(await finish(program)).toMatchObject(unharmed);
  expect(valuesOf(readTrace(run.file).snapshots, "number")).toEqual([1]);
});

test.each([
  ["a context that was parked before the run is resumed through a jump", "parked", "jump", ""],
  ["a context that was parked before the run is resumed through a trap", "parked", "trap", ""],
  ["a handler that was blocked before the run still sees its address in a patch", "waiting", "jump", "at load+1\n"],
])("%s", async (_, name, method, seen) => {
  const command = [compile("harm/outliving.cc", "g++ -O2 -g -pthread -Wno-unused-result"), name];
  const unharmed = { status: 0, stdout: `${READY}${seen}loaded 7\n` };
  expect(untraced(command)).toMatchObject(unharmed);

  const run = await WAYS_IN.attached([...RECORD, "-e", "load collect $rdi", "--method", method], command);

  expect(run).toMatchObject(unharmed);
  expect(valuesOf(readTrace(run.file).snapshots, "number").toSorted()).toEqual([1, 7]);
});

test("a child that syscall(2) starts with no handlers survives a trap", async () => {
  const command = [compile("harm/outliving.cc", "g++ -O2 -g -pthread -Wno-unused-result"), "clone3"];

  const run = await WAYS_IN.attached([...RECORD, "--method", "trap"], command);

  expect(run).toMatchObject({ status: 0, stdout: `${READY}status 0\n` });
});

describe("a launched program", () => {
  const program = () => compile("harm/leaving.c");
  const UNPRIVILEGED = ["setpriv", "--bounding-set=-sys_ptrace,-ipc_lock", "prlimit", "--memlock=8000000"];

  async function launch(name: string, flags: string[] = []) {
    const file = newOutputPath();
    const command = [process.execPath, CLI, ...RECORD, ...flags, "-o", file, "--", program(), name];
    const ended = await finish(new Started([...UNPRIVILEGED, ...command], { cwd: scratchDirectory() }));
    expect(ended, ended.stderr).toMatchObject({ status: 0, stdout: `${READY}done\n` });
    return { ...ended, numbers: valuesOf(readTrace(file).snapshots, "number") };
  }

  test.each([
    ["limits its address space", "limit", /limited or locked its memory/],
    ["locks its memory", "lock", /limited or locked its memory/],
    ["forbids tracing", "hide", /forbade/],
  ])("is left before it %s", async (_, name, cause) => {
    expect(await launch(name)).toMatchObject({ numbers: [1], stderr: expect.stringMatching(cause) });
  });

  test("that traces its child is told of no trap of tracepin's", async () => {
    expect((await launch("traceme", ["--method=trap"])).numbers).toEqual([1, 2]);
  });
});

test("under a limit on address space, a program starts as many threads, and hands on the limit that it had", async () => {
  const running = await start(["prlimit", "--as=61440000:unlimited", compile("harm/leaving.c"), "threads"]);
  const run = await attach(RECORD, running);

  expect(await finish(running)).toMatchObject({ status: 0, stdout: `${READY}60000\n` });
  await run.ended;
  expect(readTrace(run.file).snapshots).toHaveLength(601);
});
