import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { functionMaking } from "../../support/libc.js";
import { stateBesidesTraps } from "../../support/process.js";
import { attachTo, record, Started, tracepin, valuesOf } from "../../support/tracepin.js";

const optimized = () => compile("signalled/events.c");
const functionsOf = ({ values }) => values.$stack.map((entry) => entry.function);

function commandFile(text: string) {
  const path = join(scratchDirectory(), "commands");
  writeFileSync(path, text);
  return path;
}

describe("a watch", () => {
  test("gives each store's old and new value and its writer, in every thread, and the kernel's changes too", () => {
    const run = record(
      ["watch:config.level", "watch:config.retries", "watch:counter if $new > 0"],
      [optimized(), "store"],
      // One store is made while stepping.
      ["-x", commandFile("trace set_both\nactions\nwhile-stepping 2\ncollect $rip\nend\nend\n")],
    );
    const changes = (number) => run.snapshots.filter(({ tracepoint }) => tracepoint === number);
    expect(run).toMatchObject({ status: 0, stdout: "done\n" });
    expect(changes(1).map((it) => [it.values.$old, it.values.$new, it.function, it.tid === it.pid])).toEqual([
      [1, 2, "set_level", true],
      [2, 3, "set_level", false],
      [3, 77, expect.stringMatching(`${functionMaking("read")}$`), true],
      [77, 4, "set_level", true],
      // Nothing shows that this system call made the change.
      [4, 88, null, true],
      [88, 9, "set_both", true],
    ]);
    expect(changes(1)[0].line).toBe(17);
    expect(functionsOf(changes(1)[2])).toContainEqual(expect.stringMatching(/read$/));
    expect(functionsOf(changes(1)[1]).slice(0, 2)).toEqual(["set_level", "raise_level"]);
    expect([2, 3].map((number) => changes(number).map(({ values }) => [values.$old, values.$new]))).toEqual([
      [[5, 10]],
      [[0, 1]],
    ]);
  });

  test("has the stack of a function that has a frame", () => {
    const { snapshots } = record("watch:counter collect $stack", [optimized(), "store"]);
    expect(functionsOf(snapshots[0]).slice(0, 2)).toEqual(["store", "main"]);
    expect(functionsOf(snapshots[0]).at(-1)).toBe("_start");
  });

  test("is told from another in text", () => {
    const flags = ["-e", "watch:config.retries", "-e", "watch:config.level"];
    const { stdout } = tracepin(["trace", ...flags, "--", optimized(), "store"]);
    expect(stdout).toContain("(tracepoint 1): $old = 5, $new = 10");
    expect(stdout).toContain("(tracepoint 2): $old = 1, $new = 2");
  });

  test.each([
    [["watch:name"], /has 40 bytes, and the processor watches 32 at most/],
    [["watch:*(char (*)[32])&name", "watch:counter"], /need 5 debug registers/],
    [["watch:*shared"], /no memory is mapped there/],
  ])("%s is refused", (tracepoints, message) => {
    const flags = tracepoints.flatMap((it) => ["-e", it]);
    const run = tracepin(["record", ...flags, "--", optimized(), "store"]);
    expect(run).toMatchObject({ status: 1, stdout: "", stderr: expect.stringMatching(message) });
  });
});

describe("signal:fatal", () => {
  test("records a fault with its address, registers and stack, and the program still dies of it", () => {
    const { status, snapshots } = record("signal:fatal", [optimized(), "fault"], ["--circular"]);
    expect(status).toBe(128 + 11);
    expect(snapshots).toMatchObject([
      { function: "crash", values: { $signal: "SIGSEGV", $fault_address: "0x20", $rdi: 32 } },
    ]);
    expect(functionsOf(snapshots[0]).slice(0, 2)).toEqual(["crash", "main"]);
  });

  test("shows who called through a null pointer", () => {
    const { snapshots } = record("signal:fatal collect $stack", [optimized(), "call"]);
    expect(functionsOf(snapshots[0]).slice(0, 2)).toEqual([null, "main"]);
  });

  test("lets a signal kill that is open only while the program waits", () => {
    const run = record("signal:fatal collect $signal", [optimized(), "suspend"]);
    expect(run).toMatchObject({ status: 128 + 15, stdout: "", snapshots: [{ values: { $signal: "SIGTERM" } }] });
  });

  test("leaves a container's first process its immunity", async () => {
    const program = await new Started(["unshare", "-pf", "--kill-child", optimized(), "spin"]).printed("ready");
    const pid = Number(readFileSync(`/proc/${program.pid}/task/${program.pid}/children`, "utf8"));
    const run = await attachTo(pid, "signal:fatal");
    process.kill(pid, "SIGTERM");
    program.send();
    expect(await run.ended).toMatchObject({ stderr: expect.stringContaining("recorded 0 snapshots") });
  });

  test("passes over signals that are ignored or handled", () => {
    const { status, snapshots } = record("signal:fatal collect $signal, $fault_address, config.retries", [
      optimized(),
      "abort",
    ]);
    expect(status).toBe(128 + 6);
    expect(snapshots.map(({ values }) => values)).toEqual([
      { $signal: "SIGABRT", $fault_address: null, "config.retries": 5 },
    ]);
  });
});

describe("while-stepping", () => {
  const STEPS = 60;
  const stepping = (count, more = "") =>
    commandFile(`trace walk\n${more}\nactions\nwhile-stepping ${count}\ncollect $rax, total\nend\nend\n`);

  test("records the instructions that GDB's stepi goes through, other tracepoints' patches or not", () => {
    const program = compile("signalled/events.c", "gcc -O0 -g -pthread -no-pie");
    const steps = Array(STEPS).fill(["-ex", "stepi", "-ex", 'printf "@%#lx %ld\\n", $pc, $rax']).flat();
    const gdb = ["-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "break *walk", "-ex", "run walk"];
    const seen = execFileSync("gdb", [...gdb, ...steps, program], { encoding: "utf8" }).match(/^@.*/gm)!;

    const run = record(["twice", "twice%return"], [program, "walk"], ["-x", stepping(STEPS, "passcount 1")]);
    const frames = run.snapshots.filter(({ tracepoint }) => tracepoint === 3).slice(1);
    expect(run.stdout).toBe("18\ndone\n");
    expect(frames.map(({ pc, values }) => `@${pc} ${values.$rax}`)).toEqual(seen);
    // The variable is the caller's, so it is missing within the callee.
    expect(
      new Set(
        valuesOf(
          frames.filter((it) => it.function === "twice"),
          "total",
        ),
      ),
    ).toEqual(new Set([null]));
    expect(valuesOf(frames, "total")).toEqual(expect.arrayContaining([0, 2, 6]));
    expect(run.info).toMatchObject({ stop: "limit", tracepoints: [{}, {}, { hits: 1 }] });
  });

  test.each(["SIGINT", "SIGKILL"])("and watches leave busy threads unharmed when tracepin gets %s", async (signal) => {
    const program = await new Started([optimized(), "spin"]).printed("ready");
    const before = stateBesidesTraps(program.pid);
    const run = await attachTo(program.pid, "watch:config.level", ["-x", stepping(1000), "--buffer-size", "4M"]);
    run.child.kill(signal);
    await run.ended;
    await expect.poll(() => stateBesidesTraps(program.pid), { timeout: 60_000 }).toEqual(before);
    program.send();
    expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\ndone\n" });
  });
});
