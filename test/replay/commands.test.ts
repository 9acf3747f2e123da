import { copyFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { completions, runLine } from "../../host/replay/command.js";
import { COMMANDS } from "../../host/replay/commands.js";
import { Session } from "../../host/replay/session.js";
import { TraceFile } from "../../host/trace/trace-file.js";
import { compile, scratchDirectory } from "../support/compile.js";
import { tracepin } from "../support/tracepin.js";
import { lineMarked, traced } from "../values/tracing.js";

const LOCALS_LINE = lineMarked("types.c", "locals");

let path: string;
let trace: TraceFile;

// Frames 0 to 2 are of tracepoints 1 to 3, and 3 to 5 are of tracepoint 4.
beforeAll(() => {
  const program = join(scratchDirectory(), "types");
  copyFileSync(compile("values/types.c", "gcc -O0 -g"), program);
  const tracepoints = [
    "integers collect i, $rsi",
    "by_pointer collect *order, index, grid, $stack",
    `types.c:${LOCALS_LINE} collect item, half`,
    "forgets collect depth, $total += ticket",
  ];
  path = traced(tracepoints, program).file;
  rmSync(program);
  trace = TraceFile.open(path);
});
afterAll(() => trace.close());

/** What the last of the commands prints, with each address in the program as `ADDRESS`. */
function output(...lines: string[]): string {
  const session = new Session(trace);
  const printed = lines.map((line) => runLine(COMMANDS, session, line).join("\n")).at(-1)!;
  return printed.replace(/0x[57][0-9a-f]{11}\b/g, "ADDRESS");
}

describe("tfind", () => {
  test.each([
    [["tfind"], 0],
    [["tfind", "tf"], 1],
    [["tfind 2", "tfind -"], 1],
    [["tfind 2", "tfind start"], 0],
    [["tfind last"], 5],
    [["tfind tracepoint 4"], 3],
    [["tfind 3", "tfind tracepoint"], 4],
    [["tfind 1", "tfind $trace_frame + 1"], 2],
    [["tfind 1", "tfind none"], -1],
    [["tfind 1", "tfind end"], -1],
    [["tfind 1", "tfind -1"], -1],
  ])("%j selects frame %i", (lines, number) => expect(output(...lines, "p $trace_frame")).toBe(`$1 = ${number}`));

  test("says where it has got to", () => {
    expect(output("tfind 2")).toBe(
      `Found trace frame 2, tracepoint 3\n#0  ADDRESS in locals at types.c:${LOCALS_LINE}`,
    );
  });
});

test.each([
  [0, "tdump", "Data collected at tracepoint 1, trace frame 0:\ni = -2147483648\n$rsi = 65535"],
  [0, "p s", "$1 = 65535"],
  [0, "p u", "$1 = <not collected>"],
  [0, "i r rsi $rax", "rsi            0xffff              65535\nrax            <not collected>"],
  [1, "print order->price * 2 + index", "$1 = 4.5"],
  [1, "p order", "$1 = (const struct order *) ADDRESS"],
  [1, "p order->items[index]", '$1 = {sku = "12345678", count = -6}'],
  [1, "p ((struct order *)$rdi)->name", '$1 = "bob"'],
  [1, 'p order->name == "bob" && order->state == RUNNING', "$1 = 1"],
  [1, "p *(int (*)[2])grid[1]", "$1 = {4, 5}"],
  [1, "p order->next->id", "$1 = <not collected>"],
  [1, "p/x order->items[0]", "$1 = {sku = {0x6e, 0x75, 0x74}, count = 0x5}"],
  [1, "p/x order->name", "$1 = ADDRESS"],
  [1, "p/x order->change", "$1 = 0xfffffffd"],
  [1, "p /u -index", "$1 = 4294967295"],
  [1, "p/d 255u << 24", "$1 = -16777216"],
  [1, "p/c index + 64", "$1 = 65 'A'"],
  [1, "p/t grid[1][1]", "$1 = 101"],
  [1, "p/o index + 64", "$1 = 0101"],
  [1, "i args", "order = ADDRESS\nindex = 1\nanything = <not collected>\ncallback = <not collected>"],
  [4, "p $total - depth", "$1 = 200"],
  [4, "  # a comment", ""],
])("in frame %i, `%s` prints what was collected", (frame, line, printed) => {
  expect(output(`tfind ${frame}`, line)).toBe(printed);
});

test.each([
  [2, "info lo", /^label = <not collected>\nitem = \{sku = "bolt", count = 4\}\nhalf = 2$/m],
  [1, "bt", /^#0 {2}ADDRESS in by_pointer at types.c:\d+\n#1 {2}ADDRESS in main at types.c:\d+\n[^]* in _start$/],
  [1, "bt 1", /^#0 .* by_pointer .*\n\(More stack frames follow...\)$/],
  [0, "bt", /^#0 .* integers .*\nBacktrace stopped: callers were not collected \(collect \$stack\)$/],
  [
    0,
    "info tracepoints",
    /\n4 +forgets collect .*\n +tracepoint already hit 3 times: 3 collected, 0 lost\n +ADDRESS in forgets/,
  ],
  [5, "tstatus", /Collected 6 trace frames[^]*Looking at trace frame 5, tracepoint 4/],
])("in frame %i, `%s` describes the run", (frame, line, pattern) => {
  expect(output(`tfind ${frame}`, line)).toMatch(pattern);
});

test("a batch goes on past a mistake, points at it, and fails", () => {
  const commands = ["tfind 1", "print index + indxe", "print index"].flatMap((command) => ["--ex", command]);
  const { status, stdout, stderr } = tracepin(["replay", path, "--batch", ...commands]);
  expect(stderr).toMatch(/\(column 9\)\n {2}index \+ indxe\n {10}\^\n[^]*in scope: order, index, anything, callback/);
  expect([status, stdout]).toEqual([1, expect.stringMatching(/\$1 = 1\n$/)]);
});

test.each([
  [["tfind 6"], "Target failed to find requested trace frame."],
  [["tfind -7"], "Target failed to find requested trace frame."],
  [["tfind", "tfind -"], "Already at start of trace buffer."],
  [["tfind 1.5"], "Expected an integer"],
  [["tdump"], "No current trace frame."],
  [["tfind", "tdump all"], "Junk at end of arguments"],
  [["frobnicate"], 'Undefined command: "frobnicate".  Try "help".'],
  [["info frob"], 'Undefined info command: "frob".  Try "help info".'],
  [["t"], 'Ambiguous command "t": tdump, tfind, tstatus.'],
  [["p/q 1"], 'Undefined output format "q".'],
  [["tfind", "p $n = 1"], "cannot be changed in a recorded trace"],
  [["tfind", "p other"], "no variable `other` here"],
])("%j fails with a message", (lines, message) => expect(() => output(...lines)).toThrow(message));

test("commands and their subcommands are completed", () => {
  expect(completions(COMMANDS, "tf")).toEqual(["tfind"]);
  expect(completions(COMMANDS, "info l")).toEqual(["info locals"]);
});
