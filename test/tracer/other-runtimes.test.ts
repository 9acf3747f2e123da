// Programs that do not run on a shared glibc: static ones, musl's and Go's.

import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, PROGRAMS, scratchDirectory } from "../support/compile.js";
import { stateOf } from "../support/process.js";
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
