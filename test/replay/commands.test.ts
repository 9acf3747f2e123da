import { describe, expect, test } from "vitest";
import { CHAR, INT, LONG, pointerTo } from "../../host/expression/types.js";
import { completions, runLine } from "../../host/replay/command.js";
import { COMMANDS } from "../../host/replay/commands.js";
import { Session } from "../../host/replay/session.js";
import { inRegister, scopeWith, SimulatedTarget, struct, variable, words } from "../probe/simulated.js";

const order = struct("struct order", { id: LONG, name: pointerTo(CHAR) });
const scope = scopeWith([variable("n", INT, inRegister("rdi")), variable("p", pointerTo(order), inRegister("rsi"))], {
  locals: [variable("total", LONG, inRegister("rax"))],
});
const target = new SimulatedTarget({ rsi: 0x100 }, { 0x100: words(7, 0x200), 0x200: Buffer.from("bob\0") });
const frames = [65, -2, 3].map((n) => {
  target.registers.rdi = n;
  return target.frame("f collect n, *p", scope);
});

/** What the last of the commands prints. */
function output(...lines: string[]): string {
  const session = new Session({
    frameCount: frames.length,
    frame: (number) => frames[number],
    frames: (from) => frames.slice(from).values() as never,
    info: () => expect.unreachable(),
  });
  return lines.map((line) => runLine(COMMANDS, session, line).join("\n")).at(-1)!;
}

describe("tfind", () => {
  test.each([
    [["tfind"], 0],
    [["tfind", "tf"], 1],
    [["tfind 2", "tfind -"], 1],
    [["tfind 2", "tfind start"], 0],
    [["tfind last"], 2],
    [["tfind 1", "tfind $trace_frame + 1"], 2],
    [["tfind 1", "tfind none"], -1],
    [["tfind 1", "tfind end"], -1],
    [["tfind 1", "tfind -1"], -1],
  ])("%j selects frame %i", (lines, number) => expect(output(...lines, "p $trace_frame")).toBe(`$1 = ${number}`));

  test("says where it has got to", () => {
    expect(output("tfind 1")).toBe("Found trace frame 1, tracepoint 1\n#0  0x1000 in f at f.c:1");
  });
});

test.each([
  ["tdump", 'Data collected at tracepoint 1, trace frame 0:\nn = 65\n*p = {id = 7, name = "bob"}'],
  ["print p->id * n", "$1 = 455"],
  ["p p", "$1 = (struct order *) 0x100"],
  ["p ((struct order *)$rsi)->name", '$1 = "bob"'],
  ['p p->name == "bob"', "$1 = 1"],
  ["p/x *p", "$1 = {id = 0x7, name = {0x62, 0x6f, 0x62}}"],
  ["p/x p->name", "$1 = 0x200"],
  ["p/x -n", "$1 = 0xffffffbf"],
  ["p /u -n", "$1 = 4294967231"],
  ["p/d 255u << 24", "$1 = -16777216"],
  ["p/c n", "$1 = 65 'A'"],
  ["p/t n", "$1 = 1000001"],
  ["p/o n", "$1 = 0101"],
  ["p total", "$1 = <not collected>"],
  ["p p[1]", "$1 = <not collected>"],
  ["i args", "n = 65\np = 0x100"],
  ["info lo", "total = <not collected>"],
  ["i r rdi $rax", "rdi            0x41                65\nrax            <not collected>"],
  ["bt", "#0  0x1000 in f at f.c:1\nBacktrace stopped: callers were not collected (collect $stack)"],
  ["  # a comment", ""],
])("%s prints what the frame holds", (line, printed) => expect(output("tfind", line)).toBe(printed));

test.each([
  [["tfind 3"], "Target failed to find requested trace frame."],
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
