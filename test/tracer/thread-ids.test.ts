import { describe, expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { blockedIn, childrenOf, statusOf, SYSTEM_CALLS } from "../support/process.js";
import {
  attachTo,
  infoOf,
  newTracePath,
  readTrace,
  record,
  Started,
  startTracepin,
  until,
} from "../support/tracepin.js";
import { buildGo } from "../symbols/support/go.js";

test.each(["gcc", "gcc -static", "musl-gcc"])(
  "threads have their ids in process 2 of a container, by %s",
  async (compiler) => {
    const path = compile("target/join_state.c", `${compiler} -O2 -g -pthread`);
    // timeout is process 1.
    const program = await new Started(["unshare", "-pf", "--kill-child", "timeout", "60", path]).printed("ready");
    const run = await attachTo(childrenOf(childrenOf(program.pid)[0])[0], "visit");
    program.send("\n");
    await run.ended;
    expect(readTrace(run.file).snapshots.map(({ tid, values }) => [tid, values.tid])).toEqual(
      [2, 3, 4, 5].map((id) => [id, id]),
    );
  },
);

test("a thread of Go's process 1 keeps its id after starting the first process of another namespace", async () => {
  const program = await new Started(["unshare", "-pf", "--kill-child", buildGo("target/nested_init.go")]).printed(
    "ready",
  );
  const run = await attachTo(childrenOf(program.pid)[0], ["main.visit collect tid", "syscall:execve"]);
  program.send("\n");
  await run.ended;
  const visits = readTrace(run.file).snapshots.filter((it) => it.function === "main.visit");
  expect(visits).toHaveLength(2);
  expect(visits.map(({ tid }) => tid)).toEqual(visits.map(({ values }) => values.tid));
});

const VISITS = 11_000;

describe.each([
  ["Go", () => buildGo("target/thread_ids.go"), 1],
  ["static glibc", () => compile("target/thread_ids.c", "gcc -O2 -g -static -pthread"), 2],
  ["static musl", () => compile("target/thread_ids.c", "musl-gcc -O2 -g -static"), 2],
])("a launched program of %s", (_, build, visitsOfChildren) => {
  test("has each hit's own thread, in its children too", () => {
    const { snapshots } = record("visit collect *tid", build(), ["--follow-forks"]);
    expect(snapshots.filter(({ tid, values }) => tid !== values["*tid"])).toEqual([]);
    expect(snapshots).toHaveLength(VISITS + visitsOfChildren);
  });

  test("asks the kernel neither for its thread nor for memory at each hit", async () => {
    const file = newTracePath();
    const run = await startTracepin(["record", "-o", file, "-e", "visit collect *tid", "--", build()]).printed(
      "tracing ",
    );
    const pid = Number(/tracing process (\d+)/.exec(run.stderr)![1]);
    await until(() => statusOf(pid, "TracerPid") === "0" && blockedIn(pid) === SYSTEM_CALLS.read);
    const strace = await new Started(["strace", "-f", "-e", "gettid,process_vm_readv", "-p", `${pid}`]).printed(
      "attached",
    );
    run.send();
    await Promise.all([run.ended, strace.ended]);
    expect(infoOf(file).frames).toBe(VISITS);
    expect(strace.stderr.match(/gettid\(|process_vm_readv\(/g)!.length).toBeLessThan(VISITS / 10);
  });
});
