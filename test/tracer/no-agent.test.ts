import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, PROGRAMS, scratchDirectory } from "../support/compile.js";
import { changedCode, startProgram, stateOf } from "../support/process.js";
import { attachTo, readTrace, record, Started, valuesOf } from "../support/tracepin.js";

describe.each(["gcc -O2 -g -static", "musl-gcc -O2 -g", "musl-gcc -O2 -g -static"])(
  "a program built by %s",
  (compiler) => {
    test.each(["auto", "trap"])("keeps its own handlers when launched, by %s", (method) => {
      const run = record("tally collect round, *cell", compile("cases/own_handlers.c", compiler), ["--method", method]);
      expect(run).toMatchObject({ status: 0, stdout: "ok 35371576\n" });
      expect(valuesOf(run.snapshots, "*cell")).toEqual([11, 22, 33, null]);
    });

    test("keeps its fault handler when it starts other programs", () => {
      const run = record("run", compile("target/spawns.c", `${compiler} -pthread`));
      expect(run).toMatchObject({ status: 0, info: { frames: 3 } });
    });

    test("is attached to while its threads run, and left as it was", async () => {
      const program = await new Started([compile("target/busy.c", `${compiler} -pthread`), "2"]).printed("ready");
      const before = stateOf(program.pid);
      const run = await attachTo(program.pid, "hot_mix collect name limit 1000", ["--method", "trap"]);

      expect((await run.ended).status).toBe(0);
      expect(new Set(valuesOf(readTrace(run.file).snapshots, "name"))).toEqual(new Set(["name"]));
      expect(stateOf(program.pid)).toEqual(before);
      program.child.stdin.end();
      expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\nok\n" });
    });
  },
);

test("when tracepin is killed the patches go inert, a wait ends, and the next run clears them", async () => {
  const program = await startProgram("target/stepper.c");
  const before = stateOf(program.pid);
  const killed = await attachTo(program.pid, "step", ["--on-full", "wait", "--buffer-size", "64K"]);
  killed.child.kill("SIGKILL");
  await killed.ended;
  program.send("100000\n");
  await program.printed("did 100000");
  expect(changedCode(program.pid)).not.toEqual([]);

  const next = await attachTo(program.pid, "step limit 1");
  program.send("1\n");
  await next.ended;

  expect(valuesOf(readTrace(next.file).snapshots, "index")).toEqual([100000]);
  expect(stateOf(program.pid)).toEqual(before);
});

test("a process with too little address space for Frida is traced without it", async () => {
  const program = await new Started(["prlimit", "--as=150000000", compile("target/stepper.c")]).printed("ready");
  const run = await attachTo(program.pid, "step limit 1");
  program.send("1\n");
  expect(await run.ended).toMatchObject({ status: 0, stderr: expect.stringContaining("recorded 1 snapshot") });
});

describe("a Go program", () => {
  const program = join(scratchDirectory(), "workers");
  execFileSync("go", ["build", "-o", program, join(PROGRAMS, "target/workers.go")]);
  const { stdout } = spawnSync(program, { encoding: "utf8" });
  const tracepoints = ["main.handle collect id, name, parts, $stack", "main.weigh"];

  function expectEveryCall({ snapshots }: ReturnType<typeof readTrace>) {
    const calls = snapshots.filter(({ tracepoint }) => tracepoint === 1).map(({ values }) => values);
    expect(calls.sort((a, b) => a.id - b.id)).toMatchObject(
      Array.from({ length: 200 }, (_, id) => ({ id, name: "größe", parts: [id, 2] })),
    );
    expect(calls[1].$stack.slice(0, 3).map((frame) => frame.function)).toEqual([
      "main.handle",
      "main.descend",
      "main.descend",
    ]);
    expect(snapshots.at(-1)).toMatchObject({ tracepoint: 2, values: { r: "0x0" } });
  }

  test.each(["auto", "trap"])("is launched by %s, and still recovers from a nil dereference", (method) => {
    const run = record(tracepoints, program, ["--method", method]);
    expect(stdout).toContain("nil pointer dereference");
    expect(run).toMatchObject({ status: 0, stdout });
    expectEveryCall(run);
  });

  test("is attached to", async () => {
    const running = await new Started([program]).printed("ready");
    const run = await attachTo(running.pid, tracepoints);
    running.send();
    expect(await running.ended).toMatchObject({ status: 0, stdout });
    await run.ended;
    expectEveryCall(readTrace(run.file));
  });
});

test("the first process of a container has its threads told apart", async () => {
  const command = ["unshare", "-pf", "--kill-child", compile("target/busy.c", "gcc -O2 -g -static -pthread"), "2"];
  const program = await new Started(command).printed("ready");
  const pid = Number(readFileSync(`/proc/${program.pid}/task/${program.pid}/children`, "utf8"));
  const run = await attachTo(pid, "hot_scale every 10000", ["--duration", "500ms"]);
  await run.ended;
  expect(new Set(readTrace(run.file).snapshots.map(({ tid }) => tid))).toEqual(new Set([2, 3]));
});
