import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { compile, scratchDirectory } from "../support/compile.js";
import { childrenOf, killDescendants, startProgram, stateOf, statusOf, unlessGone } from "../support/process.js";
import {
  attachTo,
  CLI,
  newTracePath,
  readTrace,
  record,
  Started,
  startTracepin,
  tracepin,
  until,
  valuesOf,
} from "../support/tracepin.js";

const SETTLING = { timeout: 30_000, interval: 5 };
const STEPPED_ONCE = `ready\ndid 1, total ${"e".charCodeAt(0)}\n`;

const mapsOf = (pid: number) => readFileSync(`/proc/${pid}/maps`, "utf8");
/** Frida's loader is writable code, and the runtime is anonymous code. */
const leftIn = (pid: number) => ({ ...stateOf(pid), code: mapsOf(pid).match(/ r.xp 0+ 00:00 0 *$/gm) });
const recordArguments = (pid: number, tracepoint: string) =>
  ["record", "--agent", "-o", newTracePath(), "-p", pid, "-e", tracepoint].map(String);
const startForker = () => new Started([compile("target/forker.c", "gcc -O2 -g -pthread")]).printed("ready");

/** For moments that last a few milliseconds, which `until` would miss. */
function spinUntil<T>(find: () => T | undefined | false): T {
  for (const deadline = Date.now() + SETTLING.timeout; Date.now() < deadline;) {
    const found = unlessGone(find);
    if (found) return found;
  }
  throw new Error(`it never came about: ${String(find)}`);
}

function helperOf(tracepinPid: number) {
  return childrenOf(tracepinPid).find((child) => readFileSync(`/proc/${child}/cmdline`, "utf8").includes("adapter"));
}

async function expectStepperUnharmed(program: Started) {
  program.child.stdin.end("1\n");
  expect(await program.ended).toEqual({ status: 0, stdout: STEPPED_ONCE, stderr: "" });
}

test("a run records the program's values, and leaves nothing of Frida's mapped", async () => {
  const program = await startProgram("target/stepper.c");
  const before = leftIn(program.pid);
  const run = await attachTo(program.pid, "step limit 3", ["--agent"]);
  expect(mapsOf(program.pid)).toContain("frida-agent");
  program.send("3\n");

  expect((await run.ended).status).toBe(0);
  expect(valuesOf(readTrace(run.file).snapshots, "label")).toEqual(["even", "odd", "even"]);
  expect(leftIn(program.pid)).toEqual(before);
});

describe("a program that forks and takes faults throughout", () => {
  test.each(["SIGINT", "SIGKILL"] as const)("is unharmed by runs that %s ends", async (signal) => {
    const program = await startForker();
    const before = leftIn(program.pid);
    for (let round = 0; round < 5; round++) {
      const run = await attachTo(program.pid, "spawn", ["--agent"]);
      run.child.kill(signal);
      await run.ended;
      await expect.poll(() => leftIn(program.pid), SETTLING).toEqual(before);
    }
    program.child.stdin.end();
    expect(await program.ended).toEqual({ status: 0, stdout: "ready\n", stderr: "" });
  });
});

describe("an engine that is killed in a call on the door", () => {
  /** Outside a system call the kernel shows -1 and the last registers. Frida's calls return to an unmapped page. */
  const hasReturnedToFrida = (pid: number) =>
    readdirSync(`/proc/${pid}/task`).some((tid) =>
      /^-1 \w+ 0x\w{1,3}$/m.test(readFileSync(`/proc/${tid}/syscall`, "utf8")),
    );

  /** The engine is stopped and let go in turn, so that it is killed with the door's fault still to come. */
  async function killEngineInCall(pid: number, tracepoint: string) {
    for (;;) {
      const run = startTracepin([...recordArguments(pid, tracepoint), "--duration", "1ms"]);
      const engine = spinUntil(() => helperOf(run.pid));
      const isCaught = spinUntil(() => {
        if (!hasReturnedToFrida(pid)) return mapsOf(pid).includes("frida-agent") && "missed";
        process.kill(engine, "SIGSTOP");
        spinUntil(() => statusOf(engine, "State").startsWith("T"));
        const isStillThere = hasReturnedToFrida(pid);
        process.kill(engine, isStillThere ? "SIGKILL" : "SIGCONT");
        return isStillThere && "caught";
      });
      const ended = await run.ended;
      if (isCaught === "caught") return ended;
    }
  }

  test("does not crash a program that has no handler for faults", async () => {
    const program = await startProgram("target/stepper.c");
    const before = stateOf(program.pid);

    const ended = await killEngineInCall(program.pid, "step");

    expect(ended).toMatchObject({ status: 1, stderr: expect.stringContaining("killed by SIGKILL") });
    expect(stateOf(program.pid)).toEqual(before);
    await expectStepperUnharmed(program);
  });

  test("is not seen by the program's handler", async () => {
    const program = await startForker();

    await killEngineInCall(program.pid, "spawn");

    program.child.stdin.end();
    expect(await program.ended).toEqual({ status: 0, stdout: "ready\n", stderr: "" });
  });
});

test("busy threads are unharmed when the Frida helper is killed in mid-run, and tracepin says so", async () => {
  const program = await startProgram("target/busy.c", 2);
  const before = stateOf(program.pid);
  const run = await attachTo(program.pid, "hot_* every 1000", ["--agent"]);

  process.kill(helperOf(run.pid)!, "SIGKILL");

  expect(await run.ended).toMatchObject({ status: 1, stderr: expect.stringContaining("the Frida helper failed") });
  await expect.poll(() => stateOf(program.pid), { timeout: 30_000 }).toEqual(before);
  program.child.stdin.end();
  expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\nok\n" });
  expect(readTrace(run.file).info.stop).toBe("failed");
});

test("when tracepin is killed as Frida comes in, the engine goes and so does all else", async () => {
  const program = await startProgram("target/stepper.c");
  const before = leftIn(program.pid);
  const run = startTracepin(recordArguments(program.pid, "step"));
  const engine = spinUntil(() => / rwxp /.test(mapsOf(program.pid)) && helperOf(run.pid));

  run.child.kill("SIGKILL");

  await until(() => unlessGone(() => statusOf(engine, "State").startsWith("Z")) ?? true);
  await expect.poll(() => leftIn(program.pid), SETTLING).toEqual(before);
  await expectStepperUnharmed(program);
});

test("when everything is killed at once, the next run cleans up", async () => {
  const program = await startProgram("target/stepper.c");
  const before = leftIn(program.pid);
  const reaper = [compile("target/reaper.c"), process.execPath, CLI];
  const killed = await new Started([...reaper, ...recordArguments(program.pid, "step")]).printed("tracing ");
  killDescendants(killed.pid);

  const next = tracepin([...recordArguments(program.pid, "step"), "--duration", "1ms"]);

  expect(next.status, next.stderr).toBe(0);
  expect(leftIn(program.pid)).toEqual(before);
  await expectStepperUnharmed(program);
});

test("--pending arms a library that Frida has loaded before the program opens it", () => {
  const value = "$xmm0.v2_double[0]";

  const run = record(`libm.so.6!cbrt collect ${value}`, compile("target/late_libm.c"), ["--agent", "--pending"]);

  expect(run.status).toBe(0);
  expect(valuesOf(run.snapshots, value)).toEqual([27]);
});

test("a thread is not borrowed inside a handler that has interrupted malloc", async () => {
  const program = await new Started([compile("target/handler_in_malloc.c", "gcc -O2 -g -pthread")]).printed("ready");

  const run = tracepin(recordArguments(program.pid, "say"));

  expect(run).toMatchObject({ status: 1, stderr: expect.stringContaining("may hold its locks") });
  program.send();
  expect(await program.ended).toEqual({ status: 0, stdout: "ready\nok\n", stderr: "" });
});

test.each([
  ["is static", () => [compile("target/stepper.c", "gcc -O2 -g -static")], /it is static/],
  ["uses musl", () => [compile("target/stepper.c", "musl-gcc -O2 -g")], /not glibc/],
  ["has small stacks", () => ["prlimit", "--stack=262144", compile("target/stepper.c")], /262144-byte stacks/],
  ["may open few files", () => ["prlimit", "--nofile=8", compile("target/stepper.c")], /open files/],
  ["may write only small files", () => ["prlimit", "--fsize=4096", compile("target/stepper.c")], /file size/],
  [
    "has another copy of the C library",
    () => ["sh", "-c", `cp /lib/x86_64-linux-gnu/libc.so.6 . && LD_LIBRARY_PATH=. exec ${compile("target/stepper.c")}`],
    /its C library is not the file/,
  ],
])("a program that %s is refused untouched", async (_, command, cause) => {
  const program = await new Started(command(), { cwd: scratchDirectory() }).printed("ready");
  const before = mapsOf(program.pid);

  const run = tracepin(recordArguments(program.pid, "step"));

  expect(run).toMatchObject({ status: 1, stderr: expect.stringMatching(cause) });
  expect(mapsOf(program.pid)).toBe(before);
  await expectStepperUnharmed(program);
});

test.each([
  [["heap"], /--agent is not used: /],
  [["cover"], /--agent is not used with/],
  [["stat", "--within", "main"], /--agent is not used on a new program/],
  [["record", "-e", "syscall:write"], /the agent has set up malloc/],
])("%j on a new program says what --agent does to it", (command, warning) => {
  const run = tracepin([...command, "--agent", "--", compile("target/stepper.c")], { input: "1\n" });

  expect(run).toMatchObject({ status: 0, stderr: expect.stringMatching(warning) });
});
