import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { PROGRAMS, scratchDirectory } from "../support/compile.js";
import { changedCode } from "../support/process.js";
import { attachTo, newTracePath, readTrace, Started, tracepin, valuesOf } from "../support/tracepin.js";

const INPUT = "\n\n";
const OUTPUT = "ready\n2 201 22 1 true\n4 301 24 2 true\n";
const TRACEPOINTS = [
  "main.double collect n",
  "main.double%return collect $retval",
  "main.idOf collect o.id",
  "middle%return collect $retval",
  "inner collect $stack",
];

function expectTrueValues(file: string) {
  const { snapshots } = readTrace(file);
  const of = (number: number, expression: string) =>
    valuesOf(
      snapshots.filter(({ tracepoint }) => tracepoint === number),
      expression,
    );
  expect(of(1, "n")).toEqual([1, 11, 2, 12]);
  expect(of(2, "$retval")).toEqual([2, 22, 4, 24]);
  expect(of(3, "o.id").filter(Number.isInteger)).toEqual([1, 2]);
  expect(of(4, "$retval")).toEqual([200, 300]);
  expect(of(5, "$stack").map((stack) => JSON.stringify(stack))).toEqual(
    Array(2).fill(expect.stringMatching(/inner.*outer.*_Cfunc_outer/)),
  );
}

describe.each([
  ["statically", ["-ldflags=-linkmode=external -extldflags=-static"]],
  ["statically, as a PIE", ["-buildmode=pie", "-ldflags=-linkmode=external -extldflags=-static-pie"]],
  ["dynamically", []],
  ["dynamically, as a PIE", ["-buildmode=pie"]],
])("Go with cgo, linked %s", (_, flags) => {
  const program = join(scratchDirectory(), "mixed");
  beforeAll(() => {
    execFileSync("go", ["build", "-buildvcs=false", "-o", program, ...flags], { cwd: join(PROGRAMS, "target/cgo") });
  });

  test("is traced in both languages when launched", () => {
    const file = newTracePath();

    const tracepoints = TRACEPOINTS.flatMap((tracepoint) => ["-e", tracepoint]);
    const run = tracepin(["record", "-o", file, ...tracepoints, "--", program], { input: INPUT });

    expect(run).toMatchObject({ status: 0, stdout: OUTPUT, stderr: expect.not.stringContaining("warning") });
    expectTrueValues(file);
  });

  test("is traced in both languages when attached, and left as it was", async () => {
    const running = await new Started([program]).printed("ready");
    const run = await attachTo(running.pid, TRACEPOINTS);

    running.send(INPUT);
    await running.printed(OUTPUT);
    run.child.kill("SIGINT");

    expect(await run.ended).toMatchObject({ status: 0, stderr: expect.not.stringContaining("warning") });
    expectTrueValues(run.file);
    expect(changedCode(running.pid)).toEqual([]);
    running.child.stdin.end("\n");
    expect(await running.ended).toMatchObject({ status: 0, stdout: `${OUTPUT}6 401 26 3 true\n` });
  });
});
