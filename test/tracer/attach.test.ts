import { copyFileSync, chmodSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, scratchDirectory } from "../support/compile.js";
import { blockedIn, changedCode, startProgram, stateBesidesTraps, stateOf, SYSTEM_CALLS } from "../support/process.js";
import {
  attachTo,
  infoOf,
  jsonLines,
  readTrace,
  Started,
  startTracepin,
  tracepin,
  until,
  valuesOf,
} from "../support/tracepin.js";

describe("programs that a plain Frida attach harms", () => {
  test("a floating-point loop keeps its sum", async () => {
    const program = await startProgram("attach/float_sum.c");
    const run = await attachTo(program.pid, "report");
    program.child.kill("SIGUSR1");

    let sum = 0;
    for (let term = 1; term <= 1_000_000; term++) sum += 1 / (term * term);
    expect(await program.ended).toMatchObject({ status: 0, stdout: `ready\n${sum.toFixed(15)}\n` });
    await run.ended;
    expect(valuesOf(readTrace(run.file).snapshots, "sum")).toEqual([sum]);
  });

  test("a wait in epoll_wait is not interrupted", async () => {
    const program = await startProgram("attach/epoll_sleep.c");
    await until(() => blockedIn(program.pid) === SYSTEM_CALLS.epoll_wait);
    const before = stateOf(program.pid);
    const run = await attachTo(program.pid, "report", ["--duration", "100ms"]);

    expect((await run.ended).status).toBe(0);
    expect(stateOf(program.pid)).toEqual(before);
    program.send();
    expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\nok\n" });
  });

  test.each([
    ["glibc's malloc", {}],
    ["a preloaded jemalloc", { LD_PRELOAD: "libjemalloc.so.2" }],
  ])("a loop in %s goes on, run after run", async (_, env) => {
    const program = await new Started([compile("attach/malloc_churn.c")], { env }).printed("ready");
    const before = stateOf(program.pid);
    for (let round = 0; round < 3; round++) {
      const run = await attachTo(program.pid, "next_size limit 100");
      await run.ended;
      const seeds = valuesOf(readTrace(run.file).snapshots, "seed") as number[];
      expect(seeds.slice(1)).toEqual(seeds.slice(0, 99).map((seed) => (Math.imul(seed, 1664525) + 1013904223) >>> 0));
      expect(stateOf(program.pid)).toEqual(before);
    }
    program.child.kill("SIGUSR1");
    expect(await program.ended).toEqual({ status: 0, stdout: "ready\nok\n", stderr: "" });
  });
});

describe("an attached process", () => {
  test.each(["SIGINT", "SIGTERM"] as const)("runs on as it was after %s ends the run", async (signal) => {
    const program = await startProgram("target/stepper.c");
    const before = stateOf(program.pid);
    const run = await attachTo(program.pid, "step");
    expect(changedCode(program.pid)).toContain(compile("target/stepper.c"));
    program.send("3\n");
    await program.printed("did 3");

    run.child.kill(signal);

    expect((await run.ended).status).toBe(0);
    expect(stateOf(program.pid)).toEqual(before);
    const { info, snapshots } = readTrace(run.file);
    expect(info).toMatchObject({ stop: "interrupted", frames: 3, pid: program.pid });
    expect(valuesOf(snapshots, "label")).toEqual(["even", "odd", "even"]);
    program.child.stdin.end("1\n");
    expect((await program.ended).stdout).toContain(`did 1, total ${6 * 1000003 + 2 * (101 + 111)}`);
  });

  test("keeps no code of ours once the run is over", async () => {
    const program = await startProgram("target/stepper.c");
    const anonymousCode = () => readFileSync(`/proc/${program.pid}/maps`, "utf8").match(/ r-xp 0+ 00:00 0 *$/gm);
    const run = await attachTo(program.pid, "step");
    expect(anonymousCode()).not.toBeNull();
    run.child.kill("SIGINT");
    await run.ended;
    expect(anonymousCode()).toBeNull();
  });

  test("ends the run when it exits, and keeps its own status", async () => {
    const program = await startProgram("target/stepper.c", 9);
    const run = await attachTo(program.pid, "step");
    program.child.stdin.end("2\n");

    expect((await program.ended).status).toBe(9);
    expect((await run.ended).status).toBe(0);
    expect(readTrace(run.file).info).toMatchObject({ stop: "exited", frames: 2 });
  });

  test("ends the run when it becomes another program", async () => {
    const shell = await new Started(["bash", "-c", "echo ready; read; exec cat"]).printed("ready");
    const run = await attachTo(shell.pid, "libc.so.6!execve collect (char *)$arg0");
    shell.send();

    await run.ended;
    const { info, snapshots } = readTrace(run.file);
    expect(info.stop).toBe("exec");
    expect(valuesOf(snapshots, "(char *)$arg0")).toEqual([expect.stringMatching(/\/cat$/)]);
    shell.child.stdin.end("still here");
    expect(await shell.ended).toMatchObject({ status: 0, stdout: "ready\nstill here" });
  });

  test("is found by name, and refused where several have the name", async () => {
    const name = `tpin-name-${process.pid}-beyond-15-bytes`;
    const path = join(scratchDirectory(), name);
    copyFileSync(compile("target/stepper.c"), path);
    const first = await new Started([path]).printed("ready");
    expect(tracepin(["record", "-p", name, "-e", "step", "--duration", "1ms"]).stderr).toContain(
      `process ${first.pid}:`,
    );

    const second = await new Started([path]).printed("ready");
    const { status, stderr } = tracepin(["record", "-p", name, "-e", "step"]);
    expect(status).toBe(1);
    for (const { pid } of [first, second]) expect(stderr).toContain(`${pid}  ${path}`);
  });

  test("gives none of the hits of Frida's own threads", async () => {
    const program = await startProgram("target/stepper.c");
    const tracepoints = ["poll", "read", "write", "malloc", "syscall"].map((name) => `libc.so.6!${name} collect $arg0`);
    const awaitsInput = () => until(() => blockedIn(program.pid) === SYSTEM_CALLS.read);
    await awaitsInput();
    const run = await attachTo(program.pid, tracepoints, ["--agent"]);
    program.send("1\n");
    await program.printed("did 1");
    await awaitsInput();
    run.child.kill("SIGINT");

    await run.ended;
    const { snapshots } = readTrace(run.file);
    expect(snapshots.map(({ tracepoint, tid, values }) => [tracepoint, tid, values.$arg0])).toEqual([
      [3, program.pid, 1],
      [2, program.pid, 0],
    ]);
  });

  test.each([
    ["another user's", ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]],
    ["in pid, mount and network namespaces of its own", ["unshare", "-pmn", "--kill-child", "--mount-proc"]],
  ])("may be %s", async (_, wrapper) => {
    const path = compile("target/stepper.c");
    for (const directory of [dirname(path), dirname(dirname(path))]) chmodSync(directory, 0o755);
    const program = await new Started([...wrapper, path]).printed("ready");
    const children = readFileSync(`/proc/${program.pid}/task/${program.pid}/children`, "utf8");
    const run = await attachTo(Number(children) || program.pid, "step limit 2");
    program.send("5\n");

    expect((await run.ended).status).toBe(0);
    expect(valuesOf(readTrace(run.file).snapshots, "label")).toEqual(["even", "odd"]);
    await program.printed("did 5");
  });
});

describe("threads that run through the patches", () => {
  const tracepoints = [
    "hot_* every 100 limit 200",
    "busy.c:* collect $rax every 1000",
    "libc.so.6!malloc collect $arg0 every 100",
  ];

  test.each(["--method=auto", "--method=trap", "--agent"])(
    "are unharmed as they are placed and undone, with %s",
    async (flag) => {
      const program = await startProgram("target/busy.c", 2);
      const before = stateOf(program.pid);
      for (let round = 0; round < 2; round++) {
        const run = await attachTo(program.pid, tracepoints, [flag]);
        expect(await run.ended).toMatchObject({ status: 0, stderr: expect.stringContaining("reached its limit") });
        expect(stateOf(program.pid)).toEqual(before);
      }
      program.child.stdin.end();
      expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\nok\n" });
    },
  );

  test.each([
    ["auto", "drop"],
    ["trap", "drop"],
    ["auto", "wait"],
  ])("are unharmed when tracepin is killed (%s, %s), and the trace opens", async (method, onFull) => {
    const program = await startProgram("target/busy.c", 3);
    const before = stateBesidesTraps(program.pid);
    const run = await attachTo(program.pid, "hot_*", ["--method", method, "--on-full", onFull, "--buffer-size", "1M"]);
    await until(() => infoOf(run.file).frames > 0);

    run.child.kill("SIGKILL");

    await expect.poll(() => stateBesidesTraps(program.pid), { timeout: 30_000 }).toEqual(before);
    program.child.stdin.end();
    expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\nok\n" });
    expect(infoOf(run.file).stop).toBe("cut");
  });
});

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

test("the first process of a container has its threads told apart", async () => {
  const command = ["unshare", "-pf", "--kill-child", compile("target/busy.c", "gcc -O2 -g -static -pthread"), "2"];
  const program = await new Started(command).printed("ready");
  const pid = Number(readFileSync(`/proc/${program.pid}/task/${program.pid}/children`, "utf8"));
  const run = startTracepin(["trace", "--json", "-p", pid, "-e", "hot_scale every 10000"]);
  const threads = () => new Set(jsonLines(run.stdout.replace(/.*$/, "")).map(({ tid }) => tid));
  await until(() => threads().size >= 2 || run.child.exitCode !== null);
  run.child.kill("SIGINT");
  await run.ended;
  expect(threads()).toEqual(new Set([2, 3]));
});
