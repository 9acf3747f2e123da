import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { ON_NEW_GLIBC } from "../support/libc.js";
import { record, tracepin, valuesOf } from "../support/tracepin.js";

const [SIGUSR1, SIGSEGV] = [10, 11];
const STAGES = [1, SIGUSR1, 2, 3, SIGUSR1, SIGUSR1, 4, 5, SIGSEGV, 6];
const program = () => compile("target/signals.c");
const untraced = () => spawnSync(program(), { encoding: "utf8" }).stdout;

test.each([["--method=jump"], ["--method=trap"], ["--kernel-reads"], ["--agent"]])(
  "a program sees its own handlers and masks, and bad pointers harm nothing, with %s",
  (flag) => {
    const run = record("note collect stage, *cell", program(), [flag]);

    expect(run).toMatchObject({ status: 0, stdout: untraced() });
    expect(valuesOf(run.snapshots, "stage")).toEqual(STAGES);
    for (const { missing } of run.snapshots) expect(missing["*cell"]).toMatch(/^unreadable at 0x7/);
  },
);

test.each(["jump", "trap"])(
  "a program's own fault still kills it, by %s, and the snapshots until then are kept",
  (method) => {
    const run = record("note collect stage, *cell", [program(), "fault"], ["--method", method]);
    expect(run).toMatchObject({ status: 128 + SIGSEGV, stdout: untraced() });
    expect(valuesOf(run.snapshots, "stage")).toEqual(STAGES);
  },
);

test("every function of libc can be traced under such a program, and each that it calls by a trap", () => {
  const byJumps = record("libc.so.6!* collect $rdi", program());
  // Whether a thread has to wait for a lock, or for the thread that it joins, is chance.
  const calledIn = ({ snapshots }: typeof byJumps) =>
    new Set(
      snapshots
        .map((snapshot) => snapshot.function)
        .filter((name) => !/lll_lock_w|^futex_w|^__futex_abstimed_wait/.test(name)),
    );
  const tracepoints = Array.from(calledIn(byJumps), (name) => `libc.so.6!${name} collect $rdi`);
  const byTraps = record(tracepoints, program(), ["--method", "trap"]);

  for (const run of [byJumps, byTraps]) {
    expect(run).toMatchObject({ status: 0, stdout: untraced() });
    expect(run.snapshots.filter((snapshot) => /sigsuspend$/.test(snapshot.function))).toHaveLength(2);
  }
  expect(calledIn(byTraps)).toEqual(calledIn(byJumps));
});

test("the child of a new glibc's posix_spawn, which starts with no handlers, survives traps", () => {
  const onNewGlibc = compile("target/signals.c", `gcc -O2 -g -pthread ${ON_NEW_GLIBC}`);
  const run = record(["libc.so.6!sigprocmask", "libc.so.6!execve"], onNewGlibc, ["--method", "trap"]);
  expect(run).toMatchObject({ status: 0, stdout: untraced() });
});

test("a trap is refused where signal handling is to be left alone", () => {
  const run = tracepin(["record", "-e", "note", "--method", "trap", "--kernel-reads", "--", program()]);
  expect(run).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("a trap could kill") });
});
