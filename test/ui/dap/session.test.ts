import { once } from "node:events";
import { appendFileSync, copyFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { frameChunk } from "../../../host/trace/chunk.js";
import { encodeNote } from "../../../host/trace/schema.js";
import { scratchDirectory } from "../../support/compile.js";
import { tracepin } from "../../support/tracepin.js";
import { LEDGER, lineOf, recordLedger } from "../replay/ledger.js";
import { Editor } from "./editor.js";

let trace: string;
beforeAll(() => void (trace = recordLedger("threads")));

describe("an editor", () => {
  let editor: Editor;
  beforeEach(async () => {
    editor = new Editor();
    const [{ body }] = await Promise.all([editor.initializeRequest(), once(editor, "initialized")]);
    expect(body).toMatchObject({ supportsStepBack: true, supportsConditionalBreakpoints: true });
    await expect(editor.launchRequest({})).rejects.toThrow("no trace is named");
    await expect(editor.send("launch", { trace: LEDGER })).rejects.toThrow("is not a tracepin trace");
    await editor.send("launch", { trace });
    expect(await editor.move("configurationDone")).toMatchObject({ reason: "entry", snapshot: 0 });
  });

  test("steps either way, and stays at either end", async () => {
    await editor.move("restart");
    const moves = ["stepBack", "next", "stepIn", "stepOut", "stepBack", "continue", "next", "reverseContinue"];
    expect(await editor.snapshotsAfter(...moves)).toEqual([0, 1, 2, 4, 3, 9, 9, 0]);
  });

  test("sees the stack with its sources, and opens variables", async () => {
    await editor.snapshotsAfter("restart", "next", "next");
    const [own, caller] = await editor.stack();
    expect([own, caller]).toMatchObject([
      { name: "post", line: lineOf("post"), source: { path: LEDGER } },
      { name: "main", line: lineOf("loop"), source: { path: LEDGER } },
    ]);
    const { scopes } = (await editor.scopesRequest({ frameId: own.id })).body;
    expect(scopes.map(({ name }) => name)).toEqual(["Locals", "Collected", "Registers", "Snapshot"]);
    const locals = await editor.children(scopes[0]);
    expect(locals).toMatchObject({ turn: { value: "1", type: "int", variablesReference: 0 }, twice: { value: "2" } });
    const entry = await editor.children(locals.entry);
    expect(entry).toMatchObject({
      id: { value: "101" },
      side: { value: "CREDIT" },
      previous: { variablesReference: 0 },
    });
    const { code } = await editor.children((await editor.children(entry.lines))["[1]"]);
    expect(code).toMatchObject({ value: '"fee"', evaluateName: "entry->lines[1].code" });
    expect((await editor.children(scopes[1])).totals.value).toBe("{1, 0, 3, 400, 5, 6}");

    expect(await editor.value("entry->id * twice", own.id)).toBe("202");
    expect(await editor.value("totals[99]", own.id)).toBe("<not collected>");
    await expect(editor.value("turn", caller.id)).rejects.toThrow("a caller's variables are not collected");
    expect((await editor.completionsRequest({ text: "entry->ra", column: 10 })).body.targets).toEqual([
      { label: "rate" },
    ]);
  });

  test("runs either way to breakpoints, and is told why one cannot be set", async () => {
    await editor.move("restart");
    const [wanted, ...refused] = await editor.breakAt(LEDGER, [
      { line: lineOf("post"), condition: "turn % 2 == 1" },
      { line: lineOf("loop") },
      { line: lineOf("check"), condition: "turn > 0" },
      { line: lineOf("check"), hitCondition: "2" },
    ]);
    expect(refused).toMatchObject([
      { verified: false, message: expect.stringContaining(`these were: ${lineOf("check")}, ${lineOf("post")}`) },
      { verified: false, message: expect.stringContaining("no variable `turn` here") },
      { verified: false, message: "hit counts and log points need a running process" },
    ]);
    expect(await editor.move("continue")).toMatchObject({
      reason: "breakpoint",
      snapshot: 2,
      hitBreakpointIds: [wanted.id],
    });
    await editor.setFunctionBreakpointsRequest({ breakpoints: [{ name: "audit", condition: "round == 2" }] });
    expect(await editor.snapshotsAfter("continue", "continue", "reverseContinue", "reverseContinue")).toEqual([
      5, 8, 5, 2,
    ]);
  });

  test("follows the threads, and jumps with a command of replay", async () => {
    const first = await editor.move("evaluate", { expression: "`tfind 7", context: "repl" });
    const second = await editor.move("next");
    expect([first.snapshot, second.snapshot]).toEqual([7, 8]);
    const { threads } = (await editor.threadsRequest()).body;
    expect(threads.map(({ id }) => id)).toEqual([second.threadId, first.threadId]);
    const [other] = await editor.stack(first.threadId);
    expect([other.name, await editor.value("round", other.id)]).toEqual(["audit (at snapshot 7)", "1"]);
    await editor.move("stepBack");
    expect(await editor.move("stepIn")).toMatchObject({ snapshot: 9, threadId: first.threadId });
  });

  test("is refused what a recording cannot do, and leaves", async () => {
    await expect(editor.send("setVariable", {})).rejects.toThrow("has no use for the request `setVariable`");
    await expect(editor.send("evaluate", {})).rejects.toThrow('"expression" must be a string');
    await expect(editor.send("setBreakpoints", { lines: [1] })).rejects.toThrow('"source" must be an object');
    const nameless = editor.send("setFunctionBreakpoints", { breakpoints: [{ line: 1 }] });
    await expect(nameless).rejects.toThrow('"breakpoints" must be a list of breakpoints with names');
    await expect(editor.children({ variablesReference: 1 })).rejects.toThrow("not one of the current snapshot");
    const [, ending] = await Promise.all([editor.disconnectRequest(), once(editor.adapter, "exit")]);
    expect(ending).toEqual([0, null]);
  });
});

test("an editor that configures before it launches is given the source that the trace holds", async () => {
  const copy = join(scratchDirectory(), "with-sources.tpin");
  copyFileSync(trace, copy);
  appendFileSync(
    copy,
    frameChunk({ kind: "NOTE", payload: encodeNote({ note: "sources", files: new Map([[LEDGER, "held"]]) }) }),
  );
  const editor = new Editor(copy);
  await editor.send("initialize", { adapterID: "tracepin", linesStartAt1: false });
  expect(await editor.breakAt(LEDGER, [{ line: lineOf("check") - 1 }])).toMatchObject([{ verified: false }]);
  await editor.configurationDoneRequest();
  const [[changed], stop] = await Promise.all([
    once(editor, "breakpoint"),
    editor.move("launch", { stopOnEntry: false }),
  ]);
  expect([changed.body.breakpoint.verified, stop.snapshot]).toEqual([true, 1]);
  const [{ source, line }] = await editor.stack();
  expect(line).toBe(lineOf("check") - 1);
  expect((await editor.sourceRequest({ sourceReference: source!.sourceReference! })).body.content).toBe("held");
  editor.adapter.stdin.end();
  expect(await once(editor.adapter, "exit")).toEqual([0, null]);
});

test("what is not the protocol ends the adapter with a message", () => {
  const { status, stderr } = tracepin(["dap"], { input: "Content-Length: 3\r\n\r\n{{{" });
  expect([status, stderr]).toEqual([2, expect.stringContaining("is not the Debug Adapter Protocol")]);
});
