import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { changedCode, stateOf } from "../../support/process.js";
import { Started, tracepin, until } from "../../support/tracepin.js";
import { attachCover, byComment, cover, readLcov } from "./support.js";

const obedient = (flags = "") => compile("cover/obedient.c", `gcc -O0 -g -pthread climb.s${flags}`);
const CLIMBED = `climbed ${8 * 2001}\n`;
const KILLED_BY_SIGSEGV = 128 + 11;

const mappingsOfProgram = (pid: number) => readFileSync(`/proc/${pid}/maps`, "utf8").match(/.*obedient$/gm);

test("racing threads, the program's own trap and a child leave an attached program as it was", async () => {
  const program = await new Started([obedient()]).printed("ready");
  program.send("t");
  await program.printed("own trap");
  const before = [stateOf(program.pid), mappingsOfProgram(program.pid)];
  const run = await attachCover(program.pid);
  expect(changedCode(program.pid)).toContain(obedient());
  program.send("rtf");
  await program.printed("status 0");
  expect(tracepin(["ctl", "-p", program.pid, "save", `${run.file}.part`]).status).toBe(0);
  expect(byComment(readLcov(`${run.file}.part`), "obedient.c")).toMatchObject({ handler: "true", last: "false" });
  tracepin(["ctl", "-p", program.pid, "stop"]);
  const files = readLcov(run.file);
  expect((await run.ended).status).toBe(0);
  expect([stateOf(program.pid), mappingsOfProgram(program.pid)]).toEqual(before);
  expect(program.stdout).toBe(`ready\nown trap 5\n${CLIMBED}own trap 5\nchild\nstarted again\nstatus 0\n`);

  const outcomes = { early: "false", handler: "true", parent: "true", forked: "false", execed: "false" };
  expect(byComment(files, "obedient.c")).toMatchObject(outcomes);
  const { lines } = files["climb.s"];
  expect([lines.size, new Set(lines.values()), lines.has(3001)]).toEqual([2003, new Set([true]), false]);
});

test("--follow-forks adds what a child runs before and after its exec, and a crash keeps it all", () => {
  const { status, stdout, files } = cover(["--follow-forks", "--", obedient()], "fc");
  expect([status, stdout]).toEqual([KILLED_BY_SIGSEGV, "ready\nchild\nstarted again\nstatus 0\n"]);
  const outcomes = { early: "true", forked: "true", execed: "true", crashing: "true", beyond: "false", last: "false" };
  expect(byComment(files, "obedient.c")).toMatchObject(outcomes);
});

test("an exec that is not followed is told of", async () => {
  const program = await new Started([obedient()]).printed("ready");
  const run = await attachCover(program.pid);
  program.send("e");
  const { stderr } = await run.ended;
  program.child.stdin.end();
  expect(stderr).toMatch(/warning: .* by exec.*--follow-forks/);
});

test("a static program that forbids mprotect runs on, and gives its coverage when it is killed", async () => {
  const program = await new Started([obedient(" -static")]).printed("ready");
  const run = await attachCover(program.pid, "--force");
  program.send("st");
  await program.printed("confined 0\nown trap");
  program.child.kill("SIGKILL");
  expect((await run.ended).status).toBe(0);
  expect(byComment(readLcov(run.file), "obedient.c")).toMatchObject({
    confined: "true",
    handler: "true",
    last: "false",
  });
});

test.each(["", " -static"])("a program%s that leaves no way to write its code runs on, with a warning", (flags) => {
  const { status, stdout, stderr, files } = cover(["--force", "--", obedient(flags)], "nst");
  expect([status, stdout]).toEqual([0, "ready\nconfined 0\nown trap 5\n"]);
  expect(stderr).toContain("forbade changes to the code of obedient");
  expect(byComment(files, "obedient.c")).toMatchObject({ early: "true" });
});

test("a program that hides its code from the end of the run outlives that", async () => {
  const program = await new Started([obedient()]).printed("ready");
  const run = await attachCover(program.pid, "--force");
  program.send("v");
  await program.printed("confined 0");
  run.child.kill("SIGINT");
  await run.ended;
  program.child.stdin.end("t");
  expect(await program.ended).toMatchObject({ status: 0, stdout: "ready\nconfined 0\nown trap 5\n" });
});

test("a library that is loaded after mprotect was forbidden is covered too", () => {
  const plugin = compile("cover/plugin.c", "gcc -O0 -g -shared -fPIC -Wl,-z,norelro", "plugin.so");
  const { stdout, stderr, files } = cover(["--", obedient(` -DPLUGIN="${plugin}"`)], "sl");
  expect(stdout).toBe("ready\nconfined 0\nloaded 1\n");
  expect(stderr).not.toContain("warning");
  expect([...files["plugin.c"].lines.values()]).toContain(true);
  expect(byComment(files, "obedient.c")).toMatchObject({ last: "true" });
});

test("when tracepin is killed, its agent takes the tripwires out", async () => {
  const program = await new Started([obedient()]).printed("ready");
  const run = await attachCover(program.pid);
  run.child.kill("SIGKILL");
  program.send("r");
  await until(() => changedCode(program.pid).length === 0);
  program.child.stdin.end();
  expect(await program.ended).toMatchObject({ status: 0, stdout: `ready\n${CLIMBED}` });
});

test("when tracepin is killed, the file still says what ran", async () => {
  const program = await new Started([obedient()]).printed("ready");
  const run = await attachCover(program.pid);
  program.send("t");
  await program.printed("own trap");
  run.child.kill("SIGKILL");
  await until(() => existsSync(run.file));
  expect(byComment(readLcov(run.file), "obedient.c")).toMatchObject({ handler: "true", last: "false" });

  const earlier = readFileSync(run.file, "utf8");
  const idle = tracepin(["cover", "-o", run.file, "-p", program.pid, "--duration", "1ms"]);
  expect(idle.stderr).toContain("is left as it was");
  expect(readFileSync(run.file, "utf8")).toBe(earlier);
});

test("without an agent the program runs on through them, and the next run takes them out", async () => {
  const program = await new Started([obedient()]).printed("ready");
  const first = await attachCover(program.pid);
  first.child.kill("SIGKILL");
  await first.ended;
  program.send("r");
  await program.printed(CLIMBED);
  const second = await attachCover(program.pid, "--duration", "1ms");
  expect((await second.ended).status).toBe(0);
  expect(changedCode(program.pid)).toEqual([]);
});
