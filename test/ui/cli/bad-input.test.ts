import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { startProgram, stateOf, statusOf } from "../../support/process.js";
import { attachTo, CLI, newTracePath, readTrace, Started, tracepin, until } from "../../support/tracepin.js";

function expectOneMessage(run: { status: unknown; stdout: string; stderr: string }, status: number, message: RegExp) {
  expect(run).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(message) });
  expect(run.stderr).toMatch(/^tracepin: (?!internal error).*\n( {2}.*\n)*$/);
}

const mapsOf = (pid: number) => readFileSync(`/proc/${pid}/maps`, "utf8");

describe("a bad request leaves the process untouched, and the last trace in place", () => {
  test.each([
    ["an unknown function", ["-e", "batch_don"], 1, /no function `batch_don`[^]*batch_done/],
    ["a line with no code", ["-e", "stepper.c:2"], 1, /no code.*stepper\.c:2|stepper\.c:2.*no code/],
    ["an address inside an instruction", ["-e", "step+1"], 1, /inside an instruction; the nearest start at .*\(\+0\)/],
    ["an address that is no code", ["-e", "*0x10"], 1, /0x10/],
    ["a syntax error", ["-e", "step collect index +"], 2, /\n {2}step collect index \+\n {22}\^/],
    ["an unknown variable", ["-e", "step collect indx"], 1, /`indx`[^]*index/],
    ["a second tracepoint that is wrong", ["-e", "step", "-e", "libnone.so!f"], 1, /libnone\.so/],
    ["a full disk", ["-e", "step", "-o", "/dev/full"], 1, /cannot write \/dev\/full: no space left on device/],
    ["a directory that does not exist", ["-e", "step", "-o", "none/t.tpin"], 1, /cannot write none\/t\.tpin/],
    ["a buffer too small", ["-e", "step", "--buffer-size", "1K", "--string-size", "4K"], 2, /buffer is too small/],
    ["no tracepoint", [], 2, /no tracepoint/],
    ["a duration that is none", ["-e", "step", "--duration", "soon"], 2, /--duration.*such as 500ms/],
    ["an unknown method", ["-e", "step", "--method", "magic"], 2, /auto, jump, trap/],
    ["--kill", ["-e", "step", "--kill"], 2, /--kill ends only a program that tracepin has started/],
  ])("%s", async (_, flags, status, message) => {
    const program = await startProgram("target/stepper.c");
    const before = mapsOf(program.pid);
    const cwd = scratchDirectory();
    writeFileSync(join(cwd, "trace.tpin"), "earlier");

    expectOneMessage(tracepin(["record", "-p", program.pid, ...flags], { cwd }), status, message);

    expect(mapsOf(program.pid)).toBe(before);
    expect(readdirSync(cwd)).toEqual(["trace.tpin"]);
    expect(readFileSync(join(cwd, "trace.tpin"), "utf8")).toBe("earlier");
  });
});

describe("a process is refused before it is touched", () => {
  async function expectRefusal(program: Started, message: RegExp) {
    const before = mapsOf(program.pid);
    expectOneMessage(tracepin(["record", "-p", program.pid, "-e", "main"]), 1, message);
    expect(mapsOf(program.pid)).toBe(before);
  }

  test("if it is a 32-bit one", async () => {
    await expectRefusal(
      await new Started([compile("target/idle32.c", "gcc -m32 -nostdlib -static")]).printed("ready"),
      /not a 64-bit/,
    );
  });

  test("if it is stopped", async () => {
    const program = await startProgram("target/stepper.c");
    program.child.kill("SIGSTOP");
    await until(() => statusOf(program.pid, "State").startsWith("T"));
    await expectRefusal(program, /is stopped\n.*kill -CONT/);
  });

  test("if a debugger holds it", async () => {
    const program = await startProgram("target/stepper.c");
    const strace = await new Started(["strace", "-p", String(program.pid)]).printed("attached");
    await expectRefusal(program, new RegExp(`held by a debugger or tracer \\(process ${strace.pid}\\)`));
  });

  test("if another tracepin has it", async () => {
    const program = await startProgram("target/stepper.c");
    await attachTo(program.pid, "step");
    expectOneMessage(tracepin(["record", "-p", program.pid, "-e", "main"]), 1, /another tracepin/);
  });

  test("if it has a seccomp filter that cannot be read, unless --force is given", async () => {
    const program = await startProgram("target/confined.c");
    const before = mapsOf(program.pid);
    const command = ["--bounding-set=-sys_admin", CLI, "record", "-p", String(program.pid), "-e", "tick"];
    const cwd = scratchDirectory();
    expectOneMessage(spawnSync("setpriv", command, { encoding: "utf8", cwd }), 1, /seccomp[^]*--force/);
    expect(mapsOf(program.pid)).toBe(before);
    const run = await new Started(["setpriv", ...command, "--force"], { cwd }).printed("tracing ");
    program.child.stdin.end();
    expect((await run.ended).stderr).toContain("recorded 1 snapshot");
  });

  test("if it is not ours to trace", async () => {
    const program = await new Started(["setpriv", "--reuid=65534", "sh", "-c", "echo ready; read line"]).printed(
      "ready",
    );
    const withoutPowers = ["--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"];
    const command = [...withoutPowers, CLI, "record", "-p", String(program.pid), "-e", "main"];
    expectOneMessage(spawnSync("setpriv", command, { encoding: "utf8" }), 1, /no permission.*\n.*root/);
  });
});

test.each([
  [["record", "-e", "main", "-p", "4194305"], 1, /no process has id 4194305/],
  [["record", "-e", "main", "-p", `tpin-nobody-${process.pid}`], 1, /no process is named/],
  [["record", "-e", "main"], 2, /nothing to trace/],
  [["record", "-e", "main", "--", "./absent"], 1, /cannot run \.\/absent: no such file/],
  [["record", "-e", "main", "--", "/etc/passwd"], 1, /cannot run \/etc\/passwd: permission denied/],
  [["recrod"], 2, /unknown command[^]*record/],
  [["dump", "absent.tpin"], 1, /cannot read absent\.tpin: no such file/],
  [["dump", "/etc/passwd"], 1, /not a tracepin trace/],
  [["info", "/etc"], 1, /not a regular file/],
  [["replay", "/dev/null"], 1, /not a regular file/],
  [["list", "/etc/passwd"], 1, /ELF/],
  [["dump", "\x1b[2Jname"], 1, /^[^\p{Cc}]*name[^\p{Cc}]*\n$/u],
])("%j gets one clear message", (args, status, message) => {
  expectOneMessage(tracepin(args), status, message);
});

test("a launched program whose tracepoint is wrong never runs", () => {
  const witness = join(scratchDirectory(), "ran");
  expectOneMessage(tracepin(["record", "-e", "no_such_function", "--", "touch", witness]), 1, /no function/);
  expect(existsSync(witness)).toBe(false);
});

test("a disk that fills during a run ends it, and what was written opens", async () => {
  const program = await startProgram("target/stepper.c");
  const before = stateOf(program.pid);
  const [disk, kept] = [scratchDirectory(), newTracePath()];
  const record = `${CLI} record -p ${program.pid} -e step --on-full wait -o ${disk}/t.tpin`;
  const script = `mount -t tmpfs -o size=600k none ${disk}; ${record}; status=$?; cp ${disk}/t.tpin ${kept}; exit $status`;
  const run = await new Started(["unshare", "--mount", "sh", "-c", script]).printed("tracing ");
  program.send("1000000\n");

  expect(await run.ended).toMatchObject({ status: 1, stderr: expect.stringContaining("no space left on device") });
  await program.printed("did 1000000");
  expect(stateOf(program.pid)).toEqual(before);
  const { info, snapshots } = readTrace(kept);
  expect(info).toMatchObject({ stop: "cut", frames: snapshots.length });
  expect(snapshots.at(-1).values.index).toBe(snapshots.length - 1);
});

test("an earlier trace is kept as .old, and a trace is private", () => {
  const file = newTracePath();
  writeFileSync(file, "earlier");
  execFileSync(CLI, ["record", "-o", file, "-e", "libc.so.6!exit", "--", "true"], { stdio: "ignore" });
  expect(readFileSync(`${file}.old`, "utf8")).toBe("earlier");
  expect(statSync(file).mode & 0o777).toBe(0o600);
});
