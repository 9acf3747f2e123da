import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, scratchDirectory } from "../support/compile.js";
import {
  CLI,
  jsonLines,
  newTracePath,
  readTrace,
  record,
  Started,
  startTracepin,
  tracepin,
  valuesOf,
} from "../support/tracepin.js";

const surroundings = () => compile("target/surroundings.c");
const shell = (command: string) =>
  spawnSync("sh", ["-c", command], {
    encoding: "latin1",
    cwd: scratchDirectory(),
    env: { ...process.env, GREETING: "héllo" },
  });

test("a launched program has the arguments, environment, streams and signals that it would have had", () => {
  const pipeline = (prefix: string) =>
    shell(`echo input | ${prefix} ${surroundings()} 0 'two words' '' -e "$(printf '\\351')" 7</dev/null 2>&1 | cat`)
      .stdout;

  const traced = pipeline(`${CLI} record -e finish --`);

  expect(traced.replace(/^(tracing|recorded) .*\n/gm, "")).toBe(pipeline(""));
  expect(traced).toContain(Buffer.from("GREETING=héllo").toString("latin1"));
});

test("a launched program keeps the terminal", () => {
  const { stdout } = shell(`script -qec '${CLI} record -e finish -- ${surroundings()}' /dev/null`);
  expect(stdout).toContain("descriptor 0: terminal 1, non-blocking 0");
  expect(stdout).toContain("in the foreground 1");
});

test.each([
  [0, 0],
  [42, 42],
  [-11, 139],
  [-9, 137],
  [-40, 168],
])("a program that ends by %i gives status %i, and its last snapshot", (how, status) => {
  const run = record("finish", [surroundings(), String(how)]);
  expect(run.status).toBe(status);
  expect(valuesOf(run.snapshots, "how")).toEqual([how]);
});

test("the trace is closed and announced while the program is still waited for", async () => {
  const file = newTracePath();
  const run = startTracepin(["record", "-o", file, "-e", "step limit 2", "--", compile("target/stepper.c"), 5]);
  run.send("4\n");

  await run.printed("recorded 2 snapshots");

  expect(readTrace(file).info).toMatchObject({ stop: "limit", frames: 2 });
  run.child.stdin.end("1\n");
  expect(await run.ended).toMatchObject({ status: 5, stdout: expect.stringContaining("did 1,") });
});

test("--kill ends the program with the run", async () => {
  const run = startTracepin([
    "record",
    "-e",
    "step",
    "--duration",
    "50ms",
    "--kill",
    "--",
    compile("target/stepper.c"),
  ]);
  expect((await run.ended).status).toBe(128 + 15);
});

test("where stdout carries JSON, the program's goes to stderr", () => {
  const run = tracepin(["trace", "--json", "-e", "step", "--", compile("target/stepper.c")], { input: "2\n" });
  expect(jsonLines(run.stdout).map((snapshot) => snapshot.values)).toEqual([
    { index: 0, label: "even" },
    { index: 1, label: "odd" },
  ]);
  expect(run.stderr).toContain("did 2,");
});

test("-o - streams the trace through a pipe", () => {
  const file = newTracePath();
  shell(`echo 3 | ${CLI} record -o - -e step -- ${compile("target/stepper.c")} | cat > ${file}`);
  expect(valuesOf(readTrace(file).snapshots, "index")).toEqual([0, 1, 2]);
});

test("`trace` shows a snapshot while the program runs, and ends when its reader does", async () => {
  const run = startTracepin(["trace", "--json", "-e", "step", "--", compile("target/stepper.c")]);
  run.send("1\n");
  await run.printed('"label":"even"');

  run.child.stdout.destroy();
  run.send("1\n");

  await run.printed("recorded 2 snapshots");
  run.child.stdin.end();
  expect((await run.ended).status).toBe(0);
});

test("a script is traced as its interpreter, found on the PATH", () => {
  const script = join(scratchDirectory(), "script");
  writeFileSync(script, "#!/bin/bash\nexit 6\n", { mode: 0o755 });
  expect(valuesOf(record("libc.so.6!exit collect $edi", script).snapshots, "$edi")).toEqual([6]);
  expect(record("libc.so.6!exit", "false").status).toBe(1);
});

test("a launched program runs on if tracepin is killed while its libraries are starting", async () => {
  const preload = compile("target/wait_at_start.c", "gcc -shared -fPIC");
  const program = compile("target/stepper.c", `gcc -O2 -g -Wl,--no-as-needed ${preload}`);
  // The shell keeps the streams open once tracepin has gone.
  const run = new Started(["sh", "-c", `${CLI} record -e step -- ${program}; exec sleep 600`], {
    cwd: scratchDirectory(),
  });
  await run.printed("waiting");

  process.kill(Number(readFileSync(`/proc/${run.pid}/task/${run.pid}/children`, "utf8")), "SIGKILL");
  run.child.stdin.end("\n2\n");

  await run.printed("did 2,");
});
