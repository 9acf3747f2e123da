import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { NEW_GLIBC, ON_NEW_GLIBC } from "../support/libc.js";
import { infoOf, newTracePath, Started, startTracepin } from "../support/tracepin.js";

const THREADS = 200;
const UNHARMED = { status: 0, stdout: `${THREADS} threads were cancelled\n` };

test("the new glibc is 2.41 or later", () => {
  const banner = execFileSync(join(NEW_GLIBC, "ld-linux-x86-64.so.2"), ["--version"], { encoding: "utf8" });
  expect(Number(/release version 2\.(\d+)/.exec(banner)![1])).toBeGreaterThanOrEqual(41);
});

// Both act on a cancellation only if its signal finds the program counter among a few instructions before `syscall`.
describe.each([
  // With -fexceptions the unwinder runs the cleanup handlers, so it has to get through every frame.
  { libc: "a new glibc", compiler: `gcc -O2 -g -pthread -fexceptions ${ON_NEW_GLIBC}` },
  { libc: "musl", compiler: "musl-gcc -O2 -g -pthread" },
  { libc: "static musl", compiler: "musl-gcc -O2 -g -pthread -static" },
])("on $libc", ({ compiler }) => {
  test.for([
    { mode: "read", location: "syscall:read", method: "auto" },
    { mode: "read", location: "syscall:read", method: "trap" },
    { mode: "spin", location: "turn", method: "auto" },
    { mode: "spin", location: "turn", method: "trap" },
  ])("a thread that is cancelled in a hit at $location ends, by $method", async ({ mode, location, method }) => {
    const command = [compile("target/cancelled.c", compiler), mode, `${THREADS}`];
    expect(await new Started(command).ended).toMatchObject(UNHARMED);

    const file = newTracePath();
    const flags = ["-o", file, "--method", method, "-e", `${location} collect $stack`];
    expect(await startTracepin(["record", ...flags, "--", ...command]).ended).toMatchObject(UNHARMED);
    expect(infoOf(file).tracepoints[0].hits).toBeGreaterThan(0);
  });
});
