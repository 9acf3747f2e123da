import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchDirectory } from "../../support/compile.js";
import { changedCode, stateOf } from "../../support/process.js";
import { newTracePath, readTrace, valuesOf } from "../../support/tracepin.js";
import { Editor } from "./editor.js";
import { lineOf, startTill, TILL } from "./till.js";

const [PRICE, TAKE, CALL] = ["price", "take", "call"].map(lineOf);

const eventually = <T>(read: () => T) => expect.poll(read, { timeout: 60_000, interval: 10 });

async function attached(process: number, configuration = {}) {
  const editor = new Editor();
  await editor.initializeRequest();
  await editor.send("attach", { process, ...configuration });
  await editor.configurationDoneRequest();
  return editor;
}

test("a breakpoint records and stops nothing, its hits can be stepped through, and removing it restores the code", async () => {
  const till = await startTill();
  const before = stateOf(till.pid);
  const editor = await attached(till.pid);
  expect(await editor.breakAt(TILL, [{ line: PRICE }, { line: TAKE }])).toMatchObject([
    { verified: true, line: PRICE },
    { verified: true, line: TAKE },
  ]);
  await till.sell(3);
  const sale = '*sale = {id = 3, customer = "ada", quantity = 3}';
  await eventually(() => editor.beside).toEqual({
    [PRICE]: `3 hits: sale->quantity = 3, cents_each = 25, ${sale}`,
    [TAKE]: `3 hits: cents = 75, cents_each = 25, ${sale}`,
  });
  await expect(editor.value("cents")).rejects.toThrow("no hit is selected");

  expect(await editor.move("pause")).toMatchObject({ reason: "pause", snapshot: 5, threadId: till.pid });
  await till.sell(1);
  expect(await editor.snapshotsAfter("next", "stepBack", "stepBack", "reverseContinue")).toEqual([5, 4, 3, 1]);
  expect([await editor.value("sale->customer"), await editor.value("cents")]).toEqual(['"bob"', "25"]);
  expect(editor.beside).toEqual({ [TAKE]: expect.stringMatching(/^snapshot 1: cents = 25, /) });
  expect((await editor.stack()).slice(0, 2)).toMatchObject([
    { name: "ring_up", line: TAKE, source: { path: TILL } },
    { name: "main", line: CALL },
  ]);

  // The breakpoint that stays keeps its tracepoint, and so its count.
  await editor.continueRequest({ threadId: till.pid });
  await editor.breakAt(TILL, [{ line: TAKE }]);
  await till.sell(1);
  await eventually(() => editor.beside).toEqual({ [TAKE]: expect.stringMatching(/^5 hits: cents = 125, /) });
  expect(changedCode(till.pid)).toContain(till.path);
  await editor.breakAt(TILL, []);
  expect(changedCode(till.pid)).not.toContain(till.path);
  await eventually(() => editor.beside).toEqual({});

  const ending = once(editor.adapter, "exit");
  await editor.disconnectRequest({ terminateDebuggee: true });
  expect(stateOf(till.pid)).toEqual(before);
  expect(await ending).toEqual([0, null]);
  await till.sell(1);
});

test("an editor that dies leaves the program as it was, and the hits in their file", async () => {
  const till = await startTill();
  const [before, output] = [stateOf(till.pid), newTracePath()];
  const editor = await attached(till.pid, { output });
  await editor.breakAt(TILL, [{ line: TAKE, logMessage: "{cents}" }]);
  const ending = once(editor.adapter, "exit");
  await till.sell(1);
  await eventually(() => editor.output.stdout).toBe("25\n");
  // The adapter learns of it when it next writes.
  await once(editor.adapter.stdout.destroy(), "close");
  await till.sell(1);
  expect(await ending).toEqual([0, null]);
  expect(stateOf(till.pid)).toEqual(before);
  expect(valuesOf(readTrace(output).snapshots, "cents")).toEqual([25, 50]);
});

test("conditions, hit counts and log points choose the hits, which outlast the program", async () => {
  const till = await startTill();
  const output = newTracePath();
  const editor = await attached(till.pid, { output });
  const [, , , ...refused] = await editor.breakAt(TILL, [
    { line: PRICE, condition: "sale->id == 1 || sale->id > 4", hitCondition: "%2" },
    { line: TAKE, condition: "cents > 150", logMessage: "{sale->customer} pays { cents }, 100% {}" },
    { line: CALL, condition: "collect id * 2 as twice", hitCondition: "3" },
    { line: TAKE, condition: "cnts > 1" },
    { line: TAKE, hitCondition: "often" },
    { line: TAKE, logMessage: "{cents limit 1}" },
    { line: 5 },
  ]);
  expect(refused.map(({ verified, message }) => verified || message)).toEqual([
    expect.stringContaining("no variable `cnts`"),
    expect.stringContaining("`often` is no hit count"),
    expect.stringContaining("syntax error"),
    expect.stringContaining("the nearest line with code is"),
  ]);
  const { body } = await editor.setFunctionBreakpointsRequest({
    breakpoints: [{ name: "ring_up%return", hitCondition: ">= 8" }, { name: "no_such" }],
  });
  expect(body.breakpoints[1].message).toMatch(/^no function `no_such` [^-]*$/);
  await till.sell(8);
  await eventually(() => editor.output.stdout).toBe("bob pays 175, 100% {}\ncyd pays 200, 100% {}\n");

  const stopped = once(editor, "stopped");
  till.child.stdin.end();
  await stopped;
  expect(await editor.value("$retval")).toBe("200");
  expect(editor.output.console).toContain("the program ended");
  const { snapshots } = readTrace(output);
  const of = (tracepoint: number) => snapshots.filter((snapshot) => snapshot.tracepoint === tracepoint);
  expect(valuesOf(of(1), "*sale")).toMatchObject([{ id: 5 }, { id: 7 }]);
  expect(valuesOf(of(3), "twice")).toEqual([6]);
  expect(of(4)).toHaveLength(1);
  await Promise.all([once(editor, "terminated"), editor.continueRequest({ threadId: till.pid })]);
});

test("a program that was built elsewhere takes breakpoints in its source directory, and not in a namesake", async () => {
  const till = await startTill(`clang -O0 -gdwarf-5 -fdebug-prefix-map=${dirname(TILL)}=/gone/shop/src`);
  const before = stateOf(till.pid);
  const tree = scratchDirectory();
  const [own, namesake, outside] = [join(tree, "src"), tree, scratchDirectory()].map((directory) => {
    mkdirSync(directory, { recursive: true });
    copyFileSync(TILL, join(directory, "till.c"));
    return join(directory, "till.c");
  });
  const editor = new Editor();
  await editor.initializeRequest();
  await editor.breakAt(own, [{ line: TAKE }]);
  await expect(editor.send("attach", { process: [] })).rejects.toThrow('"process" must be');
  const [[changed]] = await Promise.all([
    once(editor, "breakpoint"),
    editor.send("attach", { process: till.pid, sourceDirs: [tree], redact: ["customer"] }),
  ]);
  expect(changed.body.breakpoint).toMatchObject({ verified: true, line: TAKE });
  expect([
    ...(await editor.breakAt(namesake, [{ line: PRICE }])),
    ...(await editor.breakAt(outside, [{ line: PRICE }])),
  ]).toMatchObject([
    { verified: false, message: expect.stringContaining("/gone/shop/src/till.c") },
    { verified: false, message: expect.stringContaining('"sourceDirs"') },
  ]);

  // A pause before the first hit shows that hit.
  const paused = editor.move("pause");
  await eventually(() => editor.output.console).toContain("no hit yet");
  await till.sell(1);
  await paused;
  expect((await editor.stack())[0]).toMatchObject({ line: TAKE, source: { path: own } });
  expect([await editor.value("sale->id"), await editor.value("sale->customer")]).toEqual(["1", "<redacted>"]);

  // Once the file is saved with a line more, its breakpoint is on another line of the program.
  await editor.continueRequest({ threadId: till.pid });
  writeFileSync(own, `\n${readFileSync(own, "utf8")}`);
  await editor.breakAt(own, [{ line: TAKE + 1 }]);
  await till.sell(1);
  await eventually(() => editor.beside[TAKE + 1]).toMatch(/^1 hit \(till.c has been edited since the build/);

  editor.adapter.kill("SIGTERM");
  expect(await once(editor.adapter, "exit")).toEqual([0, null]);
  expect(stateOf(till.pid)).toEqual(before);
});

test("a process on another machine is traced through ssh, for which a local shell stands in", async () => {
  const ssh = join(scratchDirectory(), "ssh");
  writeFileSync(ssh, "#!/bin/sh\nexec sh\n", { mode: 0o755 });
  vi.stubEnv("TRACEPIN_SSH", ssh);
  onTestFinished(() => void vi.unstubAllEnvs());
  const till = await startTill(`gcc -O0 -g -fdebug-prefix-map=${dirname(TILL)}=/gone`);
  const before = stateOf(till.pid);
  const editor = await attached(till.pid, { ssh: "web", sourceDirs: [dirname(TILL)] });
  expect(editor.output.console).toContain(`Attached to process ${till.pid} on web`);
  expect(await editor.breakAt(TILL, [{ line: TAKE, hitCondition: ">1" }, { line: 5 }])).toMatchObject([
    { verified: true },
    { verified: false, message: expect.stringContaining("the nearest line with code") },
  ]);
  await till.sell(3);
  await eventually(() => editor.beside[TAKE]).toMatch(/^2 hits: cents = 75, /);
  await editor.move("pause");
  await editor.move("stepBack");
  expect(await editor.value("sale->customer")).toBe('"cyd"');
  expect((await editor.stack())[1]).toMatchObject({ name: "main", line: CALL });
  await editor.breakAt(TILL, []);
  expect(changedCode(till.pid)).not.toContain(till.path);

  const ending = once(editor.adapter, "exit");
  await editor.disconnectRequest();
  expect(stateOf(till.pid)).toEqual(before);
  expect(await ending).toEqual([0, null]);
});
