// Each call in these programs returns its argument, which shows whether an entry and a return are of one call.

import { appendFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { OptimisticPass } from "../../host/analysis/calls.js";
import { eachChunk } from "../../host/analysis/columns.js";
import { LiveTree } from "../../host/analysis/live-tree.js";
import { treeByThread } from "../../host/analysis/tree-by-thread.js";
import { frameChunk, preamble } from "../../host/trace/chunk.js";
import { asRecords } from "../../host/trace/pack.js";
import { TraceWriter } from "../../host/trace/trace-writer.js";
import { compile } from "../support/compile.js";
import { Started, infoOf, jsonLines, newTracePath, record, tracepin } from "../support/tracepin.js";
import { buildGo } from "../symbols/support/go.js";
import { attachHere, range } from "../tracer/steering/support.js";
import { bothEnds, withCalls } from "./support.js";

const COROUTINES = 400;

const echoes = (name: string) => [compile("analysis/echoes.c", "gcc -O2 -g -pthread -fno-builtin"), name];
const ends = (call) => [call.entry?.n ?? call.entry?.$arg0, call.return?.$retval].join();
const callsOf = (path: string) =>
  withCalls(path, (calls) => jsonLines([...treeByThread(calls, { json: true })].join("\n")));
const liveCallsOf = (path: string) =>
  withCalls(path, ({ file }) => {
    const tree = new LiveTree(file.catalogue, { json: true });
    return jsonLines([...tree.add(file.frames()), ...tree.end()].join("\n"));
  });
const whole = (numbers: number[]) => numbers.map((n) => `${n},${n}`);

/** A copy of the trace, as if the thread had been preempted at each return, just after its duration was taken. */
function withLateReturns(path: string) {
  const copy = newTracePath();
  writeFileSync(copy, preamble());
  withCalls(path, ({ file }) => {
    const emit = (chunk) => appendFileSync(copy, frameChunk(chunk));
    const writer = new TraceWriter({
      run: file.catalogue.run,
      maxSize: Infinity,
      positionsAt: () => [],
      variables: () => [],
      emit,
    });
    writer.addProbes(file.probes);
    let delay = 0;
    for (const columns of eachChunk(file)) {
      for (const record of range(0, columns.count).map((row) => columns.record(row))) {
        if (file.probes[record.probe].kind === "return") delay += 1e6;
        writer.add(asRecords([{ ...record, time: record.time + delay }]));
      }
    }
    writer.flush();
  });
  return copy;
}

/** Snapshots have one `call` exactly where they have one value. */
function expectNumbered(snapshots) {
  const values = snapshots.map(({ values }) => values.n ?? values.$arg0 ?? values.$retval);
  const numbers = snapshots.map(({ call }) => call);
  expect(numbers.filter((number) => !(number > 0))).toEqual([]);
  expect(numbers.map((number) => numbers.indexOf(number))).toEqual(values.map((value) => values.indexOf(value)));
}

describe("a slow call is not given the entry of the quick one before it", () => {
  const APART = ["0,", ",1", "2,", ",3", "4,", ",5"];

  test.each([
    ["under conditions", "naps", ["echo if n % 2 == 0", "echo%return if n % 2"], APART],
    ["at the end of a tail call", "naps", ["forward if n % 2 == 0", "forward%return if n % 2"], APART],
    ["where that one is left by longjmp", "leaps", ["leap if n % 2 == 0", "leap%return"], APART],
    ["under sampling", "naps", ["echo every 2", "echo%return every 3"], ["0,0", "2,", ",3", "4,"]],
  ])("%s", (_, name, tracepoints, expected) => {
    const { file, snapshots } = record(tracepoints, echoes(name));
    expect(callsOf(file).map(ends)).toEqual(expected);
    expect(liveCallsOf(file).map(ends)).toEqual(expected);
    expectNumbered(snapshots);
  });
});

test("a library call that is a jump to its stub has one number", () => {
  const { file, snapshots } = record(["plt:labs collect $arg0", "plt:labs%return"], echoes("imports"));
  expect(callsOf(file).map(ends)).toEqual(whole(range(0, 6)));
  expectNumbered(snapshots);
});

test("all the tracepoints at a call's ends have its number, and a function with one end traced has none", () => {
  const atEnds = ["echo if n == 1", "echo if n < 3", "echo%return", "echo%return if n > 0"];
  const { snapshots } = record([...atEnds, "forward"], echoes("naps"));
  expectNumbered(snapshots.filter((it) => it.function === "echo"));
  expect(snapshots.filter((it) => it.function === "forward").map((it) => "call" in it)).toEqual(Array(6).fill(false));
});

test("a second tracepoint at an entry is within its call, however late the return is stamped", () => {
  const { file } = record(["echo", "echo collect n + 1", "echo%return"], echoes("naps"));
  const tree = tracepin(["report", "--tree", withLateReturns(file)]).stdout;
  const marks = tree.match(/echo\(n = \d\) \{|\/\* echo at|\} =/g);
  expect(marks).toEqual(range(0, 6).flatMap((n) => [`echo(n = ${n}) {`, "/* echo at", "} ="]));
});

test("a forked child has numbers of its own, but for the call that it was forked in", () => {
  const { file, snapshots } = record(bothEnds(["echo", "split"]), echoes("forks"), ["--follow-forks"]);
  expect(callsOf(file).map(ends).sort()).toEqual([",10", ...whole([10, 12, 14, 2])]);
  expectNumbered(snapshots);
});

test("no call is given another's entry where snapshots are lost", () => {
  const { file, info } = record(bothEnds(["echo"]), echoes("flood"), ["--buffer-size", "64K"]);
  const paired = callsOf(file).filter((call) => call.entry && call.return);
  expect(info.lost).toBeGreaterThan(0);
  expect(paired.length).toBeGreaterThan(0);
  expect(paired.filter((call) => call.entry.n !== call.return.$retval)).toEqual([]);
});

test("a call keeps its entry through a change, and one that began unseen is given none", async () => {
  const program = await new Started(echoes("lines")).printed("ready 0");
  const output = newTracePath();
  const session = await attachHere(program.pid, { tracepoints: bothEnds(["await_line"]), output });
  const nextCall = (n: number) => (program.send(), program.printed(`ready ${n}`));
  await nextCall(1);
  await session.disable(1);
  await nextCall(2);
  await session.enable(1);
  await nextCall(3);
  for (const number of [1, 2]) await session.disable(number);
  await nextCall(4);
  for (const number of [1, 2]) await session.enable(number);
  await nextCall(5);
  await session.stop();
  expect(callsOf(output).map(ends)).toEqual([",0", "1,1", ",2", "3,", ",4", "5,"]);
});

describe.each([
  ["turns", "take turns on one thread"],
  ["moves", "go on in another thread"],
])("%s: hundreds of coroutines that %s", (name) => {
  test("have each call paired, in the tree and in SQL", () => {
    const { file } = record([...bothEnds(["suspend"]), "mark"], echoes(name));
    const calls = callsOf(file).filter((call) => call.function === "suspend");
    expect(calls.map(ends).sort()).toEqual(whole(range(0, COROUTINES)).sort());
    const sql = `SELECT count(*) AS calls FROM calls JOIN tp1 ON tp1.frame = entry_frame
      JOIN tp2 ON tp2.frame = return_frame WHERE n = "$retval"`;
    expect(jsonLines(tracepin(["query", file, sql, "--json"]).stdout)).toEqual([{ calls: COROUTINES }]);
  });

  test("have both ends of the call that matches --within kept", () => {
    const { snapshots } = record("mark if n == 0 || n == 7", echoes(name), ["--within", "suspend if n == 3"]);
    const events = snapshots.map((it) => `${it.function} ${it.values.n ?? `= ${it.values.$retval}`}`);
    expect(events.filter((event) => / [37]$/.test(event))).toEqual(
      ["suspend 3", "suspend 7", "suspend = 3"], // The thread enters call 7 while call 3 is open.
    );
    expect(events.includes("mark 0")).toBe(name === "turns");
  });
});

test("two calls at one frame, of which each ends on the thread where the other began, are told apart", () => {
  const calls = callsOf(record(bothEnds(["suspend"]), echoes("swaps")).file);
  expect(calls.map(({ entryFrame, returnFrame }) => [entryFrame, returnFrame].join()).sort()).toEqual(["0,1", "2,3"]);
  // `stat` counts by thread, and so can count neither.
  const flags = ["--json", "-e", "page-faults", "--within", "suspend if n == 0"];
  const { stdout, stderr } = tracepin(["stat", ...flags, "--", ...echoes("swaps")]);
  expect(jsonLines(stdout)).toMatchObject([{ passes: 0 }]);
  expect(stderr).toContain("whose end was not seen");
});

test("a coroutine whose stack was copied away is not given the entry of another at its frame", () => {
  const { file, snapshots } = record(
    ["wait_turn", "wait_turn%return collect $retval, n"],
    compile("analysis/copiers.c"),
  );
  const returned = snapshots
    .filter(({ tracepoint }) => tracepoint === 2)
    .map(({ values }) => [values.$retval, values.n]);
  expect(returned).toEqual([
    [0, null],
    [2, 2],
    [1, null],
    [3, 3],
  ]);
  expect(callsOf(file).map(ends).sort()).toEqual([",0", ",1", "0,", "1,", "2,2", "3,3"]);
});

test("calls are paired in a recursion that is deeper than the table of open calls", () => {
  const file = newTracePath();
  tracepin([
    "record",
    "-o",
    file,
    "-e",
    "descend",
    "-e",
    "descend%return",
    "--on-full",
    "wait",
    "--",
    ...echoes("deep"),
  ]);
  const { frames } = infoOf(file);
  // The first entry goes with the last return, and so on inwards.
  const sums = withCalls(file, (calls) =>
    Array.from(calls.endings(new OptimisticPass(false)), ({ count, entryFrame, returnFrame }) =>
      range(0, count).map((at) => entryFrame[at] + returnFrame[at]),
    ).flat(),
  );
  expect([sums.length, new Set(sums)]).toEqual([150_001, new Set([frames - 1])]);
});

test("calls are paired in Go stacks of megabytes", () => {
  const tracepoints = ["main.descend if n % 3 == 0 collect n", "main.descend%return if n % 2 == 0"];
  const { file } = record(tracepoints, buildGo("analysis/deep.go"));
  const paired = callsOf(file).filter((call) => call.entry && call.return);
  const expected = [...range(0, 3000), ...range(10_000, 13_000)].filter((n) => n % 6 === 0);
  expect(paired.map(ends).sort()).toEqual(whole(expected).sort());
});
