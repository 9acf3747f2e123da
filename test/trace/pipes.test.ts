import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, scratchDirectory } from "../support/compile.js";
import { jsonLines, startTracepin } from "../support/tracepin.js";

const SAMPLE = join(import.meta.dirname, "samples/format-3/shop");
const BYTES = readFileSync(`${SAMPLE}.trace`);
const SNAPSHOTS = jsonLines(readFileSync(`${SAMPLE}.jsonl`, "utf8"));

function fed(parameters: string[], bytes: Buffer) {
  const reader = startTracepin(parameters);
  reader.child.stdin.on("error", () => undefined).write(bytes);
  return reader;
}

test("dump prints a run's snapshots while it goes on, and outlasts the Ctrl-C that ends it", async () => {
  const shop = compile("../../examples/shop.c");
  const recorder = startTracepin(["record", "--kill", "-o", "-", "-e", "price_order collect order->id", "--", shop]);
  const reader = startTracepin(["dump", "-", "--json", "--where", "order->id % 2 == 0"]);
  recorder.child.stdout.setEncoding("latin1").on("data", (text) => reader.child.stdin.write(text, "latin1"));
  await reader.printed('"order->id":6}');
  for (const { child } of [reader, recorder]) child.kill("SIGINT");
  await once(recorder.child.stdout, "end");
  reader.child.stdin.end();

  const { status, stdout, stderr } = await reader.ended;
  expect([status, stderr]).toEqual([0, ""]);
  const ids = jsonLines(stdout).map(({ values }) => values["order->id"]);
  expect(ids).toEqual(ids.map((_, index) => 2 * (index + 1)));
});

test("dump leaves once it has its count, though the pipe stays open", async () => {
  const { status, stdout } = await fed(["dump", "-", "--json", "--from", "1", "--count", "2"], BYTES).ended;
  expect([status, jsonLines(stdout)]).toMatchObject([0, SNAPSHOTS.slice(1, 3)]);
});

test("other readers take a FIFO, and a trace that is cut", async () => {
  const fifo = join(scratchDirectory(), "fifo");
  execFileSync("mkfifo", [fifo]);
  const reader = startTracepin(["replay", fifo, "--batch", "--ex", "tfind last"]);
  await writeFile(fifo, BYTES.subarray(0, -1));
  expect(await reader.ended).toEqual({
    status: 0,
    stdout: expect.stringContaining(`Found trace frame ${SNAPSHOTS.length - 1},`),
    stderr: `tracepin: warning: ${fifo}: the trace ends before its run did\n`,
  });
});

test("a stream that is no trace is refused without waiting for its end", async () => {
  const { status, stderr } = await fed(["info", "-"], Buffer.from("y\n".repeat(100))).ended;
  expect([status, stderr]).toEqual([1, expect.stringContaining("standard input is not a tracepin trace")]);
});
