import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { changedCode, stateOf, statusOf } from "../support/process.js";
import { attachTo, readTrace, record, Started, tracepin, until, valuesOf } from "../support/tracepin.js";

describe("fork, vfork, posix_spawn, a daemon and exec", () => {
  const program = () => compile("target/family.c");
  const untraced = () => {
    const { status, stdout } = spawnSync(program(), { encoding: "utf8" });
    return { status, stdout };
  };

  test.each(["auto", "trap"])("run untraced and unharmed, by %s", (method) => {
    const run = record("mark", program(), ["--method", method]);
    expect(run).toMatchObject(untraced());
    expect(valuesOf(run.snapshots, "n")).toEqual([1, 6]);
  });

  test.each(["--method=auto", "--method=trap", "--agent"])("are all traced with --follow-forks and %s", (flag) => {
    const run = record("mark", program(), ["--follow-forks", flag]);
    expect(run).toMatchObject(untraced());
    expect(valuesOf(run.snapshots, "n")).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    const pids = run.snapshots.map(({ pid }) => pid);
    expect(pids.map((pid) => pid === run.info.pid)).toEqual([true, false, false, false, false, true, false, true]);
    expect(new Set(pids).size).toBe(6);
  });
});

describe("a server's workers", () => {
  async function traceWhileForking(flags: string[]) {
    const server = await new Started([compile("target/family.c"), "serve"]).printed("worker");
    const workers = () => Array.from(server.stdout.matchAll(/worker (\d+)/g), ([, pid]) => Number(pid));
    try {
      const before = stateOf(workers()[0]);
      const run = await attachTo(server.pid, "mark", flags);
      // The old worker calls `mark` between naps, and the new one before it prints.
      const naps = () => Number(statusOf(workers()[0], "voluntary_ctxt_switches"));
      const napsBefore = naps();
      server.send();
      await until(() => workers().length === 2 && naps() >= napsBefore + 2);
      const second = tracepin(["record", "-e", "mark", "--duration", "1ms", "-p", workers()[0]]);
      run.child.kill("SIGINT");
      expect(await run.ended).toMatchObject({ status: 0, stderr: expect.not.stringContaining("warning") });
      expect(stateOf(workers()[0])).toEqual(before);
      expect(changedCode(workers()[1]).filter((path) => !path.includes("ld-linux"))).toEqual([]);
      const seen = readTrace(run.file).snapshots.map(({ pid, values }) => `${workers().indexOf(pid) + 1}:${values.n}`);
      return { seen: new Set(seen), second };
    } finally {
      for (const pid of workers()) process.kill(pid, "SIGKILL");
    }
  }

  test("are traced with --follow-forks, old and new, and left as they were", async () => {
    const { seen, second } = await traceWhileForking(["--follow-forks"]);
    expect(seen).toEqual(new Set(["1:1", "2:2"]));
    expect(second.stderr).toContain("another tracepin");
  });

  test("are not traced otherwise, and one forked meanwhile loses its patches at the end", async () => {
    expect((await traceWhileForking([])).seen).toEqual(new Set());
  });
});

describe("a library that is loaded later", () => {
  const command = () => [
    compile("target/loads_plugin.c"),
    compile("target/late_plugin.c", "gcc -O2 -g -shared -fPIC", "late.so"),
  ];

  test.each(["--method=auto", "--method=trap", "--agent"])(
    "is armed before its constructor, at each load, with %s",
    (flag) => {
      const run = record("late_work", command(), ["--pending", flag]);
      expect(run).toMatchObject({ status: 0, stdout: `${6 * 1000003 + 3 * 109}\n` });
      expect(run.snapshots.map(({ values }) => `${values.round} ${values.from}`)).toEqual(
        [1, 2, 3].flatMap((round) => ["0 constructor", `${round} main`]),
      );
    },
  );

  test("is armed while another thread is starting programs", () => {
    const run = record("late_work", [compile("target/spawns.c"), command()[1]], ["--pending", "--follow-forks"]);
    expect(run).toMatchObject({ status: 0, stderr: expect.not.stringContaining("warning"), info: { frames: 3 } });
  });

  test("is an error without --pending, which is suggested", () => {
    expect(tracepin(["record", "-e", "late_work", "--", ...command()])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("add --pending"),
    });
  });

  test("that never comes is reported at the end", () => {
    expect(record("absent_work", command(), ["--pending"]).stderr).toContain("`absent_work` matched nothing");
  });
});
