// Stepping, command files, sources and the prompt.

import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { Sources } from "../../../host/trace/values/sources.js";
import { scratchDirectory } from "../../support/compile.js";
import { CLI, record, Started, tracepin, until } from "../../support/tracepin.js";
import { ledgerProgram, lineOf, recordLedger, replayOf } from "./ledger.js";

let path: string;
let trace: TraceFile;

beforeAll(() => {
  path = recordLedger("threads");
  trace = TraceFile.open(path);
});
afterAll(() => trace.close());

function saved(name: string, text: string, directory = scratchDirectory()) {
  mkdirSync(join(directory, name, ".."), { recursive: true });
  writeFileSync(join(directory, name), text);
  return join(directory, name);
}

test("a step shows the smallest parts that changed since the tracepoint's previous frame", async () => {
  const { type } = replayOf(trace);
  expect(await type("tfind 0", "tfind 1")).not.toContain("hanged");
  expect(await type("tfind 4")).toMatch(/\nChanged since frame 1:\n {2}cents = 2 \(was 0\)$/);
  await type("tfind 3");
  const changes = (await type("info changes")).split("\n").filter((line) => !/^ {2}(\$[re]|entry =)/.test(line));
  expect(changes).toEqual([
    "Changed since frame 2:",
    "  turn = 2 (was 1)",
    "  twice = 4 (was 2)",
    "  entry->id = 102 (was 101)",
    "  entry->lines[1].cents = 1 (was 0)",
    "  totals[2] = 7 (was 3)",
    "  $posts += 1 = 3 (was 2)",
  ]);
});

test("displays are shown wherever they mean something", async () => {
  const { type } = replayOf(trace);
  await type("tfind 0", "display/x entry->id", "display $trace_frame");
  expect(await type("tfind")).toMatch(/check\n2: \$trace_frame = 1$/);
  expect(await type("undisplay 2", "tfind")).toMatch(/\n1: \/x entry->id = 0x65$/);
});

test("step keeps to its thread, either way", async () => {
  const { type } = replayOf(trace);
  await type("tfind if auditor == 1", "step");
  expect(await type("output round")).toBe("3");
  expect(await type("step")).toMatch(/^Thread \d+ has no later trace frame/);
  await type("reverse-step");
  expect(await type("output round")).toBe("1");
});

test("state variables are shown as a frame has them", async () => {
  const { type } = replayOf(trace);
  expect(await type("tfind 2", "info tvariables")).toMatch(/\n\$posts +0 +2$/);
  expect(await type("tfind 1", "i tv")).toMatch(/\n\$posts +0 +<not collected>$/);
});

describe("a command file", () => {
  test("may have a BOM, CRLF, tabs and comments, and runs in its place among the --ex commands", () => {
    const lines = [
      "\uFEFF# sums",
      "set pagination off",
      "while $trace_frame != -1",
      "\tset $sum += turn",
      "",
      "\ttfind tracepoint",
      "end ",
    ];
    const file = saved("sum é.gdb", lines.join("\r\n"));
    const run = tracepin([
      "replay",
      path,
      "--batch",
      "--ex",
      "set $sum = 10",
      "--ex",
      "tfind 0",
      "-x",
      file,
      "--ex",
      "quit $sum",
    ]);
    expect([run.status, run.stderr]).toEqual([16, ""]);
  });

  test.each([
    ["tfind\nif 1\n  frobnicate\nend\necho reached", ':3: Undefined command: "frobnicate"'],
    ["echo reached\n\nwhile 1\n", ":3: This `while` has no `end`."],
    ["tfind\nif totals[99] > 0\nend", ":2: Cannot tell whether `totals[99] > 0` holds: it is <not collected>."],
    ["source SELF", ":1: Command files may be nested at most 20 deep."],
    ["loop_break", ":1: This `loop_break` has no block"],
  ])("%j stops at its mistake, and names the line", async (text, message) => {
    const directory = scratchDirectory();
    const file = saved("script", text.replace("SELF", join(directory, "script")), directory);
    const printed = await replayOf(trace).type(`source ${file}`);
    expect(printed).toContain(file + message);
    expect(printed).not.toContain("reached");
  });

  test("may come down a pipe, which goes on past a mistake", () => {
    const input = "tfind\nfrob\nwhile $trace_frame != -1\noutput turn\ntfind tracepoint 1\nend\n";
    const { status, stdout, stderr } = tracepin(["replay", path], { input });
    expect([status, stderr]).toEqual([0, '<stdin>:2: Undefined command: "frob".  Try "help".\n']);
    expect(stdout.match(/^\d(?=Found|No)/gm)).toEqual(["0", "1", "2", "3"]);
  });
});

describe("a source", () => {
  const position = { file: "src/app/main.c", directory: "/nowhere/build" };
  const linesOf = (sources: Sources, at: object = position) => sources.find(at)?.lines;

  test("comes from the trace, or else the longest tail in any directory, or else its recorded path", () => {
    const [short, long] = [scratchDirectory(), scratchDirectory()];
    const recorded = saved("main.c", "short", short);
    saved("app/main.c", "long", long);
    expect(linesOf(new Sources(new Map([["/nowhere/build/src/app/main.c", "held"]]), [short, long]))).toEqual(["held"]);
    expect(linesOf(new Sources(new Map(), [short, long]))).toEqual(["long"]);
    expect(linesOf(new Sources(new Map()))).toBeUndefined();
    expect(linesOf(new Sources(new Map()), { file: recorded })).toEqual(["short"]);
  });

  test("loses its BOM and line ends, and cannot steer a terminal", async () => {
    const directory = scratchDirectory();
    saved("ledger.c", "\uFEFFone\r\n\ttwo é\r\n\x1b[2Jthree\r\n", directory);
    const { type } = replayOf(trace, new Sources(new Map(), [directory]));
    expect(await type("list 1")).toMatch(/^warning: ledger.c has been edited/);
    expect(await type("list 1,9")).toBe("1\tone\n2\t\ttwo é\n3\t\\u001b[2Jthree");
  });

  test("is only ever a regular file of text", () => {
    const fifo = join(scratchDirectory(), "fifo.c");
    execFileSync("mkfifo", [fifo]);
    for (const file of [
      fifo,
      "/dev/zero",
      "/proc/self/status",
      scratchDirectory(),
      saved("binary.c", "a\0b"),
      "a\0b",
    ]) {
      expect(linesOf(new Sources(new Map()), { file })).toBeUndefined();
    }
  });
});

test("at a terminal: completion, repetition, Ctrl-C, Ctrl-D, and a history that is kept privately", async () => {
  const [CTRL_C, CTRL_D, UP] = ["\x03", "\x04", "\x1b[A"];
  const state = scratchDirectory();
  const open = async () => {
    const command = `exec ${process.execPath} ${CLI} replay ${path}`;
    const env = { ...process.env, TERM: "xterm", SHELL: "/bin/sh", XDG_STATE_HOME: state };
    const terminal = await new Started(["script", "-qefc", command, "/dev/null"], { env }).printed("(tracepin) ");
    const press = async (keys: string, awaited: RegExp) => {
      const start = terminal.stdout.length;
      terminal.send(keys);
      await until(() => awaited.test(terminal.stdout.slice(start)));
    };
    return { terminal, press };
  };

  const { terminal, press } = await open();
  await press("tfi", /tfi/);
  await press("\t", /nd/);
  await press("\r", /Found trace frame 0[^]*\(tracepin\)/);
  await press("\r", new RegExp(`Found trace frame 1[^]*${lineOf("check")}\\t[^]*\\(tracepin\\)`));
  await press("\r", /Found trace frame 2[^]*\(tracepin\)/);
  await press("never run", /never run/);
  await press(CTRL_C, /Quit[^]*\(tracepin\)/);
  await press("while 1\r", / >/);
  await press("end\r", /end/);
  await press(CTRL_C, /Quit[^]*\(tracepin\)/);
  await press("output entry->ra", /entry->ra/);
  await press("\t", /te/);
  await press("\r", /2\.5\r\n[^]*\(tracepin\)/);
  terminal.send(CTRL_D);
  expect((await terminal.ended).status).toBe(0);

  const history = join(state, "tracepin/history");
  expect(readFileSync(history, "utf8")).toBe("tfind\nwhile 1\nend\noutput entry->rate\n");
  expect(statSync(history).mode & 0o777).toBe(0o600);
  const again = await open();
  await again.press(UP, /output entry->rate/);
  await again.press(CTRL_C, /Quit/);
  again.terminal.send("q 3\r");
  expect((await again.terminal.ended).status).toBe(3);
});

test("the instructions after a hit are walked backwards, and a return remembers its entry", async () => {
  const stepping = saved(
    "steps.gdb",
    `trace ledger.c:${lineOf("check")}\nactions\nwhile-stepping 3\ncollect $regs\nend\nend\n`,
  );
  const { file } = record("post%return collect $entry(*entry)", ledgerProgram(), ["-x", stepping]);
  const steps = TraceFile.open(file);
  const { type } = replayOf(steps);
  // A return and the hit come first. The hit is at a cmpl, and the steps follow that, a setg and a movzbl.
  await type("tfind 4");
  const addresses = [];
  for (let left = 4; left > 0; left--) {
    addresses.push(BigInt(await type("output/x $pc")));
    await type("reverse-step");
  }
  expect(addresses.slice(1).map((address, index) => addresses[index] - address)).toEqual([3n, 3n, 4n]);
  await type("tfind if $entry(entry->id) == 102");
  expect(await type("output $entry(entry->lines[1].cents) + $entry(entry->count)")).toBe("4");
  steps.close();
});
