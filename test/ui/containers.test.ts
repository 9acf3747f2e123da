// Maps, optionals, durations and times in each reader.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parseExpression } from "../../host/compile/language/tracepoint.js";
import { TraceFile } from "../../host/trace/trace-file.js";
import { readingText } from "../../host/trace/values/text.js";
import { expressionCompletions } from "../../host/ui/replay/completion.js";
import { Evaluator, partItems, type TreeItem } from "../../host/ui/replay/evaluator.js";
import { UserVariables } from "../../host/ui/replay/variables.js";
import { compile, scratchDirectory } from "../support/compile.js";
import { jsonLines, tracepin } from "../support/tracepin.js";
import { traced } from "../trace/values/tracing.js";

let program: string;
let file: string;
let trace: TraceFile;
let evaluator: Evaluator;
beforeAll(() => {
  program = compile("shown/tables.cpp", "g++ -O1 -g -std=c++20");
  ({ file } = traced(["look collect it, it.note", "deep"], program));
  trace = TraceFile.open(file);
  evaluator = new Evaluator(trace.frame(0));
  return () => trace.close();
});

const rows = (sql: string) => jsonLines(tracepin(["query", "--json", file, sql]).stdout).map(Object.values);

function exported(format: string) {
  const path = join(scratchDirectory(), format);
  expect(tracepin(["export", file, "--format", format, "-o", path]).status).toBe(0);
  return path;
}

test("SQL and Parquet have maps, timestamps and numbers", () => {
  const columns = `it.names['host'], it.notes[-7], it.notes[8], it.repeats, it.marks, it.wait + 1, it.share, epoch_ms(it.at)`;
  for (const table of ["tp1", `'${exported("parquet")}/*/tracepoint=1/*.parquet'`])
    expect(rows(`select ${columns} from ${table} order by it.id`)).toEqual([
      [2, "null", null, { 1: 10, "1 (2)": 11 }, [4, null], 1500000001, 0.25e9, 1700000000500],
      [null, null, null, {}, [], 1, 1e21, null],
    ]);
});

test("the address of a pointer that was not followed does not pass for its number", () => {
  const [[value]] = rows("select it from tp2");
  expect(value).toMatch(/^0x/);
});

test("CTF keeps its fields where a part is empty", () => {
  const [first, second] = execFileSync("babeltrace2", [exported("ctf")], { encoding: "utf8" }).split("\n");
  expect(first).toContain('{ key = -7, value_length = 1, value = [ [0] = "null" ] }');
  expect(first).toContain("{ key = 8, value_length = 0, value = [ ] }");
  expect(first).toMatch(/wait = 1500000000, .* it_note = "null"/);
  expect(second).toContain("note_length = 0");
  expect(second).not.toContain("it_note");
});

test("a key stays text in a terminal and a spreadsheet", () => {
  const csv = tracepin(["export", file, "--format", "csv", "-o", "-"]).stdout;
  const json = JSON.stringify(jsonLines(tracepin(["dump", "--json", file]).stdout)[0].values.it.names);
  expect(csv).toContain(`""names"":${json.replaceAll('"', '""')},`);
  for (const text of [csv, tracepin(["dump", file]).stdout]) {
    expect(text).toContain("\\u001b[2J");
    expect(text).not.toContain("\x1b");
  }
});

test("each part of a tree has an expression that gives it, or none", () => {
  const leaves = (item: TreeItem): TreeItem[] => {
    const parts = partItems(item, evaluator);
    return parts.length > 0 ? parts.flatMap(leaves) : [item];
  };
  const all = leaves(evaluator.collectedItems()[0]);
  expect(all.filter(({ isUnnamed }) => isUnnamed).map(({ reading }) => readingText(reading))).toEqual(["11"]);
  const named = all.filter(({ isUnnamed }) => !isUnnamed);
  expect(named.map(({ path }) => path)).toEqual(expect.arrayContaining(['it.names["host"]', "it.notes[-7]"]));
  expect(named.map(({ path }) => readingText(evaluator.read(evaluator.bind(parseExpression(path)))))).toEqual(
    named.map(({ reading }) => readingText(reading)),
  );
});

test("completion offers a printer's methods, and a library's members only when asked", () => {
  const offered = (line: string) => expressionCompletions(line, evaluator, new UserVariables(trace))[0];
  expect(offered("it.names.")).toEqual(["empty()", "size()"]);
  expect(offered("it.names._")).toEqual(["_M_t"]);
  expect(offered("it.wait.")).toEqual(["count()"]);
});

test("a script prints them, and looks keys up", () => {
  const actions = `print(it); printf("|%d %s %s %s\\n", it.names["host"], stringof(it.note), it.at, it.marks[0])`;
  const { stdout } = tracepin(["script", "-qn", `pid$target::look:entry /it.id == 1/ { ${actions} }`, "-c", program]);
  expect(stdout).toContain('marks = {4, nullopt}, note = "null", wait = 1.5s, share = 250ms');
  expect(stdout).toContain("|2 null 2023-11-14T22:13:20.5Z 4\n");
});
