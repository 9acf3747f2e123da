import { copyFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { COMMANDS } from "../../../host/ui/replay/commands.js";
import { completions } from "../../../host/ui/replay/completion.js";
import { compile, scratchDirectory } from "../../support/compile.js";
import { tracepin } from "../../support/tracepin.js";
import { lineMarked, traced } from "../../trace/values/tracing.js";
import { replayOf } from "./ledger.js";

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
async function output(...lines: string[]) {
  const { type } = replayOf(trace);
  await type(...lines.slice(0, -1));
  return (await type(lines.at(-1)!)).replace(/0x0*[57][0-9a-f]{11}\b/g, "ADDRESS");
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
    [["tfind 1", "tfind 6"], 1],
    [["tfind if depth > 1000 || half == 2"], 2],
    [['tfind if $trace_func == "forgets"', 'tfind if $trace_func == "forgets"'], 4],
    [["tfind 4", "set $wanted = depth", "tfind none", "tfind if depth == $wanted"], 4],
    [["tfind 4", "tfind if half == 2"], 4],
    [["tfind last", "tfind - if half == 2"], 2],
    [["tfind - tracepoint 4"], 5],
    [["tfind line forgets"], 3],
    [["tfind 1", "step 3", "rs"], 3],
  ])("%j selects frame %i", async (lines, number) => {
    expect(await output(...lines, "p $trace_frame")).toBe(`$1 = ${number}`);
  });

  test("says where it has got to", async () => {
    expect((await output("tfind 2")).split("\n")).toEqual([
      "Found trace frame 2, tracepoint 3",
      expect.stringMatching(new RegExp(`^#0  locals \\(.*\\) at types.c:${LOCALS_LINE}$`)),
      expect.stringMatching(new RegExp(`^${LOCALS_LINE}\t.*// locals$`)),
    ]);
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
  [1, "p/x order->items[0]", "$1 = {sku = {0x6e, 0x75, 0x74, 0x0, 0x0, 0x0, 0x0, 0x0}, count = 0x5}"],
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
  [1, "x/2dw &order->next->id", expect.stringMatching(/^ADDRESS:\t<not collected>\t<not collected>$/)],
  [1, 'printf "%d %s|%d\\n", index, order->name, order->next->id', "1 bob|<not collected>"],
  [1, 'printf "\\033[2J%c\\n", 27', "\\u001b[2J\\u001b"],
  [0, "whatis struct item", "type = struct item"],
])("in frame %i, `%s` prints what was collected", async (frame, line, printed) => {
  expect(await output(`tfind ${frame}`, line)).toEqual(printed);
});

test.each([
  [2, "info lo", /^label = <not collected>\nitem = \{sku = "bolt", count = 4\}\nhalf = 2$/m],
  [
    1,
    "bt",
    /^#0 {2}by_pointer \(order=ADDRESS, index=1, .*\n#1 {2}ADDRESS in main .* at types.c:\d+\n[^]* in _start .*$/,
  ],
  [1, "bt 1", /^#0 .* by_pointer .*\n\(More stack frames follow...\)$/],
  [0, "bt", /^#0 .* integers .*\nBacktrace stopped: callers were not collected \(collect \$stack\)$/],
  [
    0,
    "info tracepoints",
    /\n4 +forgets collect .*\n +tracepoint already hit 3 times: 3 collected, 0 lost\n +ADDRESS in forgets/,
  ],
  [5, "tstatus", /Collected 6 trace frames[^]*Looking at trace frame 5, tracepoint 4/],
])("in frame %i, `%s` describes the run", async (frame, line, pattern) => {
  expect(await output(`tfind ${frame}`, line)).toMatch(pattern);
});

test("a caller's frame does not pass off the site's variables and registers as its own", async () => {
  expect(await output("tfind 1", "up")).toMatch(/^#1 .* main .*\n\d+\t.*by_pointer\(/);
  expect(await output("tfind 1", "up", "p index")).toContain("a caller's variables are not collected");
  expect(await output("tfind 1", "frame 1", "p $rdi")).toBe("$1 = <not collected>");
  expect(await output("tfind 1", "up", "down", "p index")).toBe("$1 = 1");
});

test("a value in the history stays as it was, with what it lacked", async () => {
  expect(await output("tfind 1", "p *order", "tfind 4", "p $1.items[1].count * 2")).toBe("$2 = -12");
  expect(await output("tfind 1", "p *order->next", "tfind 4", "p $.id")).toBe("$2 = <not collected>");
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
  [["tfind", "p $total = 1"], "cannot be changed in a recorded trace"],
  [["set $rip = 1"], "cannot be changed in a recorded trace"],
  [["tfind 1", "set var index = 1"], "a recorded trace cannot be changed"],
  [["p $count++"], "$count has no value yet."],
  [["p 1", "p $2"], "History has not yet reached $2."],
  [["tfind if dpeth > 1"], "no variable `dpeth` here"],
  [["tfind line other.c:1"], "No source file named other.c in this trace."],
  [["tfind", "while u"], "This `while` has no `end`."],
  [["tfind", "x/99999999x 0"], "x shows at most"],
  [['printf "%n", 1'], "Unrecognized format specifier 'n'"],
  [['printf "%g", 99999999999999999999'], "cannot convert `__int128` to `double`"],
  [["tfind", "p other"], "no variable `other` here"],
])("%j fails with a message", async (lines, message) => expect(await output(...lines)).toContain(message));

test.each([
  ["tf", "tf", ["tfind"]],
  ["info l", "l", ["locals"]],
  ["tfind - tr", "tr", ["tracepoint"]],
  ["help pt", "pt", ["ptype"]],
  ["p 1 + ind", "ind", ["index"]],
  ["p/x order->items[1].", "", ["count", "sku"]],
  ["while (*order).pri", "pri", ["price"]],
  ["tfind if $trace_f", "$trace_f", ["$trace_file", "$trace_frame", "$trace_func"]],
  ["list by_p", "by_p", ["by_pointer"]],
  ["p nothing->", "", []],
])("Tab completes `%s`", async (line, stem, words) => {
  const { session, type } = replayOf(trace);
  await type("tfind 1");
  expect(completions(COMMANDS, session, line)).toEqual([words, stem]);
});
