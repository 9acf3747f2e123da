import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { socketsFor } from "../../host/command/control.js";
import { compile, scratchDirectory } from "../support/compile.js";
import { changedCode, startProgram, stateOf, statusOf } from "../support/process.js";
import { attachTo, CLI, readTrace, Started, tracepin, until, valuesOf } from "../support/tracepin.js";

const NOBODY = { uid: 65534, gid: 65534, cwd: "/" };

test("a run in the background is steered by its process's name, and holds none of its caller's pipes", async () => {
  const name = `steer${process.pid}`;
  const program = await new Started([compile("target/stepper.c", undefined, name)]).printed("ready");
  const before = stateOf(program.pid);
  const cwd = scratchDirectory();
  const ctl = (...words: string[]) => tracepin(["ctl", "-p", name, ...words], { cwd });
  const batch = (count: number) => (program.send(`${count}\n`), program.printed(`did ${count}`));
  writeFileSync(
    join(cwd, "first.gdb"),
    "tvariable $n = -9007199254740993\ntrace batch_done\nactions\nteval $n--\nend\n",
  );

  // This returns only once every holder of its pipes has closed them.
  const started = tracepin(["record", "--background", "-p", program.pid, "-x", "first.gdb"], { cwd });
  expect(started).toMatchObject({ status: 0, stderr: expect.stringMatching(/^tracing process [^\n]*\n$/) });
  await batch(1);
  expect(ctl("add", `${name}!step collect index`).stdout).toMatch(/^tracepoint 2 is at 1 site/);
  expect(ctl("add", "step if")).toMatchObject({ status: 2 });
  await batch(2);
  expect(ctl("save", "trace.tpin")).toMatchObject({ status: 1, stderr: expect.stringContaining("own trace file") });
  expect(ctl("save", "/dev/null")).toMatchObject({ status: 1, stderr: expect.stringContaining("not a regular file") });
  expect(ctl("save", "/dev/stdout")).toMatchObject({ status: 2, stderr: expect.stringContaining("is not one") });
  expect(ctl("save", "so far.tpin").status).toBe(0);
  expect(ctl("disable", "2").status).toBe(0);
  await batch(3);
  const status = JSON.parse(ctl("status", "--json").stdout);
  expect(status).toMatchObject({ stop: "running", frames: 5, tracepoints: [{ hits: 3 }, { hits: 2, enabled: false }] });
  expect(statusOf(status.tracer, "NSsid")).toBe(String(status.tracer));
  expect(ctl("stop")).toMatchObject({ status: 0, stderr: expect.stringContaining("recorded 5 snapshots") });

  expect(readTrace(join(cwd, "trace.tpin")).info).toMatchObject({
    stop: "interrupted",
    frames: 5,
    variables: [{ name: "n", initial: "-9007199254740993", value: "-9007199254740996" }],
  });
  expect(valuesOf(readTrace(join(cwd, "so far.tpin")).snapshots, "index")).toEqual([undefined, 1, 2, undefined]);
  expect(stateOf(program.pid)).toEqual(before);
  expect(ctl("status")).toMatchObject({ status: 1, stderr: expect.stringContaining("no run") });
});

test("a deleted tracepoint leaves its code as it was, keeps its snapshots and its number, and cannot come back", async () => {
  const program = await startProgram("target/stepper.c");
  const run = await attachTo(program.pid, "step collect index");
  const ctl = (...words: string[]) => tracepin(["ctl", "-p", program.pid, ...words]);
  const batch = (count: number) => (program.send(`${count}\n`), program.printed(`did ${count}`));
  await batch(2);
  expect(changedCode(program.pid)).toContain(program.child.spawnfile);
  expect(ctl("delete", "1")).toMatchObject({ status: 0, stdout: "tracepoint 1 is deleted: step collect index\n" });
  expect(changedCode(program.pid)).not.toContain(program.child.spawnfile);
  await batch(3);
  expect(ctl("enable", "1")).toMatchObject({ status: 1, stderr: expect.stringContaining("has been deleted") });
  expect(ctl("add", "step collect index").stdout).toMatch(/^tracepoint 2 /);
  await batch(1);
  run.child.kill("SIGINT");
  await run.ended;

  const { info, snapshots } = readTrace(run.file);
  expect(info.tracepoints).toMatchObject([
    { hits: 2, enabled: false, deleted: true },
    { hits: 1, enabled: true },
  ]);
  expect(valuesOf(snapshots, "index")).toEqual([0, 1, 5]);
});

test("a run that cannot start in the background says so, with its status", () => {
  const start = (tracepoint: string) =>
    tracepin(["record", "--background", "-e", tracepoint, "--", compile("steering/counts.c"), 1]);
  expect(start("count if")).toMatchObject({ status: 2 });
  expect(start("no_such")).toMatchObject({ status: 1, stderr: expect.stringContaining("no function `no_such`") });
});

test("a program that is launched in the background keeps the files that it was given", async () => {
  const cwd = scratchDirectory();
  writeFileSync(join(cwd, "in"), "3\n");
  const script = '"$0" "$1" record --background -e batch_done -- "$2" <in >out 2>err';
  expect(spawnSync("sh", ["-c", script, process.execPath, CLI, compile("target/stepper.c")], { cwd }).status).toBe(0);
  await until(() => readFileSync(join(cwd, "err"), "utf8").includes("recorded 1 snapshot"));
  expect(readFileSync(join(cwd, "out"), "utf8")).toMatch(/^ready\ndid 3/);
});

test("another user can neither steer a run nor pass for one, and a killed run leaves nothing in the way", async () => {
  const program = await startProgram("target/stepper.c");
  const run = await attachTo(program.pid, "batch_done");
  const [name] = socketsFor(program.pid);
  const order = JSON.stringify({ verb: "stop", pid: program.pid });
  const client = `require("net").connect("\\0${name}").on("connect", function () { console.log("in"); this.write('${order}\\n') })
    .on("data", (reply) => console.log(String(reply))).on("error", () => {})`;
  expect((await new Started([process.execPath, "-e", client], NOBODY).ended).stdout).toBe("in\n");
  expect(tracepin(["ctl", "-p", program.pid, "status"]).stdout).toContain("is recording");

  run.child.kill("SIGKILL");
  await run.ended;
  expect(socketsFor(program.pid)).toEqual([]);
  const server = `require("net").createServer((socket) => socket.on("data", (order) => console.log(String(order))))
    .listen("\\0${name}", () => console.log("listening"))`;
  const impostor = await new Started([process.execPath, "-e", server], NOBODY).printed("listening");
  expect(tracepin(["ctl", "-p", program.pid, "stop"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("another user"),
  });
  await attachTo(program.pid, "batch_done");
  expect(tracepin(["ctl", "-p", program.pid, "stop"]).status).toBe(0);
  expect(impostor.stdout).toBe("listening\n");
});
