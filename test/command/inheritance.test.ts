// What a launched program starts with is compared with what it starts with untraced.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, scratchDirectory } from "../support/compile.js";
import { CLI, FRONT, newTracePath, readTrace, Started, until, valuesOf } from "../support/tracepin.js";

const inherited = () => compile("target/inherited.c");
const oddParent = () => compile("target/odd_parent.c");
const RECORD = "record -e finish";
const WAYS_TO_START = [
  ["the installed command", FRONT],
  ["Node on the script", `${process.execPath} ${CLI}`],
  ["the script", CLI],
];

function bash(script: string, cwd = scratchDirectory()) {
  return spawnSync("bash", ["-c", script], { cwd, encoding: "latin1", stdio: ["ignore", "pipe", "pipe"] });
}

/** `script` is given the program's command line. The shell stays its parent. */
async function stateUnder(script: (program: string) => string) {
  const cwd = scratchDirectory();
  const report = join(cwd, "report");
  const { stdout } = bash(`exec >log 2>&1; ${script(`${inherited()} report $'\\351' ''`)}; echo status $?`, cwd);
  expect(stdout + readFileSync(join(cwd, "log"), "latin1")).toMatch(/status 0\n$/);
  await until(() => existsSync(report));
  return readFileSync(report, "latin1").replaceAll(cwd, "").split("\n");
}

describe("under the installed command", () => {
  const underOddParent = (prefix: string, closed = "") =>
    stateUnder((program) => `${oddParent()} '${closed}' ${prefix} ${program}`);

  test("the state that is compared is an odd one", async () => {
    expect(await underOddParent("")).toEqual(
      expect.arrayContaining([
        "SigBlk:\t0000008000006800",
        "SigIgn:\t8000000000011203",
        "Umask:\t0027",
        "descriptor 700: 104000",
        "variable [no equals sign]",
        "argument [é]",
        expect.stringMatching(/^limit 7: 600 /),
      ]),
    );
  });

  test.each([
    RECORD,
    "trace -e finish",
    "script -n 'pid$target::finish:entry { @ = count(); }'",
    "stat",
    "stat --within finish",
    "profile",
    "heap",
    "cover",
  ])("`%s` hands on all that it was given", async (command) => {
    expect(await underOddParent(`${FRONT} ${command} --`)).toEqual(await underOddParent(""));
  });

  test.each(["0", "1", "012"])("the closed streams %s stay closed", async (closed) => {
    const traced = await underOddParent(`${FRONT} ${RECORD} --`, closed);
    expect(traced).toEqual(await underOddParent("", closed));
    expect(traced.join()).not.toContain(`descriptor ${closed[0]}:`);
  });

  test("--background hands on all but pipes", async () => {
    const isPipe = (line: string) => /^descriptor [67]:/.test(line);
    const untraced = await underOddParent("", "0");
    expect(await underOddParent(`${FRONT} ${RECORD} --background --`, "0")).toEqual(
      untraced.filter((line) => !isPipe(line)),
    );
  });

  test("`gdbserver` hands on all but the streams", async () => {
    const isKept = (line: string) => !/^descriptor [012]:/.test(line);
    const served = await stateUnder((program) => {
      const server = `${oddParent()} '' ${FRONT} gdbserver -- ${program}`;
      return `SHELL=/bin/bash gdb -nx -batch -ex "target remote | ${server}" -ex continue`;
    });
    expect(served.filter(isKept)).toEqual((await underOddParent("")).filter(isKept));
  });

  test("what a version manager's `node` adds to the environment does not reach the program", async () => {
    const shims = scratchDirectory();
    writeFileSync(join(shims, "node"), `#!/bin/sh\nADDED=1 exec ${process.execPath} "$@"\n`, { mode: 0o755 });
    const under = (prefix: string) => stateUnder((program) => `PATH=${shims}:$PATH ${prefix} ${program}`);
    expect(await under(`${FRONT} ${RECORD} --`)).toEqual(await under(""));
  });

  test("a missing Node is named", () => {
    expect(bash(`PATH=/nonexistent ${FRONT} --version`)).toMatchObject({
      status: 127,
      stderr: expect.stringContaining("cannot run `node`"),
    });
  });
});

describe.each(WAYS_TO_START)("under %s", (_, tracepin) => {
  const TRAPS_AND_LIMITS = "trap '' HUP PIPE USR1; ulimit -Sn 300; exec 7</dev/null 8< <(:) 9>/dev/fd/8 200</dev/null;";

  test.each([
    ["a shell's ignored signals, limits and descriptors", TRAPS_AND_LIMITS],
    ["the same, with a limit on address space", `ulimit -v 4000000; ${TRAPS_AND_LIMITS}`],
    ["nohup", "nohup"],
  ])("a program inherits %s", async (_, setting) => {
    const under = (prefix: string) => stateUnder((program) => `${setting} ${prefix} ${program}`);
    expect(await under(`${tracepin} ${RECORD} --`)).toEqual(await under(""));
  });

  test("a run under nohup goes on after SIGHUP", async () => {
    const file = newTracePath();
    const command = `nohup ${tracepin} record -o ${file} -e step -- ${compile("target/stepper.c")}`;
    const run = await new Started(["bash", "-c", `${command}; exit`]).printed("tracing ");
    const pid = Number(readFileSync(`/proc/${run.pid}/task/${run.pid}/children`, "utf8"));

    process.kill(pid, "SIGHUP");
    run.send("1\n");
    await run.printed("did 1,");
    run.child.stdin.end("2\n");

    expect((await run.ended).status).toBe(0);
    expect(readTrace(file).info).toMatchObject({ stop: "exited", frames: 3 });
  });

  const recordUnder = (limit: number, file: string, flags = "") =>
    bash(
      `ulimit -v ${limit}; echo 2 | ${tracepin} record -o ${file} -e step ${flags} -- ${compile("target/stepper.c")}`,
    );

  test.each([1_000_000, 2_000_000, 4_000_000])("it records under `ulimit -v %i`", (limit) => {
    const file = newTracePath();
    expect(recordUnder(limit, file).status).toBe(0);
    expect(valuesOf(readTrace(file).snapshots, "index")).toEqual([0, 1]);
  });

  test("a limit on address space that is too small is named as the cause", () => {
    expect(recordUnder(999_999, newTracePath())).toMatchObject({
      status: 1,
      stderr:
        "tracepin: its address space is limited to 999999 KB, which is too little\n" +
        "  raise the limit to `ulimit -v 1000000` or more\n",
    });
  });

  test("a buffer that does not fit the limit is made smaller", () => {
    const file = newTracePath();
    expect(recordUnder(1_500_000, file, "--buffer-size 2G")).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/the buffer has only \d+ bytes.* limit/),
    });
    expect(valuesOf(readTrace(file).snapshots, "index")).toEqual([0, 1]);
  });
});

test("the installed command names a limit under which Node cannot start", () => {
  expect(bash(`ulimit -v 50000; ${FRONT} --version`).stderr).toContain("address space is limited to 50000 KB");
});

test("the terminal's modes stay as a launched program has set them", () => {
  const { stdout } = bash(`script -qec '${FRONT} record -e libc.so.6!exit -- stty -echo; stty' /dev/null`);
  expect(stdout).toMatch(/-echo\b/);
});
