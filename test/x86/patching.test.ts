import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { jsonLines, record, tracepin, valuesOf } from "../support/tracepin.js";

const output = (file: string, ...args: string[]) => execFileSync(file, args, { encoding: "utf8" });

describe("instructions that are hard to move", () => {
  const program = () => compile("target/instructions.c");
  const marks = () =>
    Array.from(output("nm", program()).matchAll(/^(\w+) a runs_(\d+)_/gm), ([, offset, runs]) => ({
      tracepoint: `gauntlet+0x${offset} collect $rbx, *(long *)$rsp`,
      hits: 2 * Number(runs),
    }));

  // With every instruction traced, patches merge. With fewer, they start at each in turn.
  test.each([
    ["auto", 1, 0],
    ["trap", 1, 0],
    ["auto", 4, 0],
    ["auto", 4, 1],
    ["auto", 4, 2],
    ["auto", 4, 3],
  ])("do the same by %s with one in %i traced, from %i", (method, step, phase) => {
    const chosen = marks().filter((_, index) => index % step === phase);

    const run = record(
      chosen.map((mark) => mark.tracepoint),
      program(),
      ["--method", method],
    );

    expect(chosen.length).toBeGreaterThan(8);
    expect(run).toMatchObject({ status: 0, stdout: output(program()) });
    expect(run.info.tracepoints.map(({ hits }) => hits)).toEqual(chosen.map(({ hits }) => hits));
  });

  test.each(["auto", "trap"])("a loop back to a function's first byte is no call, by %s", (method) => {
    const address = /^(\w+) T count_down$/m.exec(output("nm", program()))![1];

    const run = record(["count_down collect $rdi", `*0x${address} collect $rdi`], program(), ["--method", method]);

    expect(run.stdout).toBe(output(program()));
    expect(
      valuesOf(
        run.snapshots.filter(({ tracepoint }) => tracepoint === 1),
        "$rdi",
      ),
    ).toEqual([4, 100]);
    expect(run.info.tracepoints[1].hits).toBe(104);
  });
});

test.each(["g++ -O2 -g", "g++ -Os -g -fno-pie -no-pie", "clang++ -O2 -g", "g++ -O1 -g -fcf-protection"])(
  "indirect jumps land safely with every instruction traced, built by %s",
  (compiler) => {
    const program = compile("target/landings.cpp", compiler);
    const listing = output("objdump", "-d", "--no-show-raw-insn", program).split("\n\n");
    const functions = listing.filter((part) => /^\w+ <\w*by_/.test(part));
    const addresses = functions.flatMap((part) =>
      Array.from(part.matchAll(/^ +(\w+):\t(?!.*nop|xchg +%ax|int3)/gm), ([, at]) => at),
    );
    const tracepoints = addresses.map((address) => `*0x${address} collect $rax`);
    const path = (run: ReturnType<typeof record>) => run.snapshots.map(({ tracepoint }) => tracepoint);

    const byJumps = record(tracepoints, program);
    const byTraps = record(tracepoints, program, ["--method", "trap"]);

    expect(byJumps).toMatchObject({ status: 0, stdout: output(program) });
    expect(path(byJumps)).toEqual(path(byTraps));
    expect(byJumps.snapshots.length).toBeGreaterThan(300);
    const jumps = byJumps.info.tracepoints.filter(({ sites }) => sites[0].method === "jump");
    expect(jumps.length).toBeGreaterThan(addresses.length / 2);
  },
);

describe("the method of a site", () => {
  const siteOf = (source: string, location: string) =>
    jsonLines(tracepin(["scope", compile(source), location, "--json"]).stdout)[0];

  test.each([
    ["target/threads.c", "visit", "jump", "one instruction of 7 bytes"],
    ["target/instructions.c", "gauntlet", "jump", "3 instructions that no branch lands in"],
    ["target/busy.c", "hot_twice+4", "jump", "1 instruction and the padding after"],
    ["cases/loop_back_edge.c", "triangle+8", "jump", "within a patch that starts 3 bytes earlier"],
    ["cases/tiny_function.c", "pass_through", "trap", "3 bytes, and no room for a jump in reach"],
  ])("in %s at %s is a %s: %s", (source, location, method, reason) => {
    expect(siteOf(source, location)).toMatchObject({ method, reason });
  });

  test("is refused with --method jump where only a trap fits", () => {
    const run = tracepin(["record", "--method", "jump", "-e", "pass_through", "--", compile("cases/tiny_function.c")]);
    expect(run).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("no jump fits") });
  });
});

test("tracepoints that share an address each give their snapshots, in the order given", () => {
  const run = record(
    ["visit collect call", "visit collect thread", "visit if call == 1"],
    [compile("target/threads.c"), "in-turn", "1", "2"],
  );
  expect(run.snapshots.map(({ tracepoint, values }) => [tracepoint, values])).toEqual([
    [1, { call: 0 }],
    [2, { thread: 0 }],
    [1, { call: 1 }],
    [2, { thread: 0 }],
    [3, { thread: 0, call: 1 }],
  ]);
});
