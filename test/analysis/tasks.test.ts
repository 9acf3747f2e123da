import { join } from "node:path";
import { expect, test } from "vitest";
import { openTrace } from "../../host/index.js";
import { compile, ROOT } from "../support/compile.js";
import { jsonLines, record, startTracepin, tracepin, until } from "../support/tracepin.js";
import { buildGo } from "../symbols/support/go.js";

const tasks = (name: string, ...flags: string[]) => [buildGo("analysis/tasks.go", ...flags), name];
const query = (file: string, sql: string) => jsonLines(tracepin(["query", file, sql, "--json"]).stdout);

test("in Go, the task is the goroutine's id at entries, lines, system calls and returns", () => {
  const tracepoints = [
    "main.hop collect id, $task",
    "tasks.go:24 collect id",
    "main.hop%return if $task == id collect id",
  ];
  const { file, snapshots } = record([...tracepoints, "syscall:fsync collect -$arg0"], tasks("hops"));
  expect(snapshots).toHaveLength(4 * 8);
  for (const { task, values } of snapshots) expect(new Set(Object.values(values))).toEqual(new Set([task]));
  expect(query(file, "SELECT count(*) AS n FROM tp2 WHERE task = id")).toEqual([{ n: 8 }]);
  const sql = "SELECT count(*) AS n FROM calls JOIN tp1 ON frame = entry_frame WHERE calls.task = id AND duration > 0";
  expect(query(file, sql)).toEqual([{ n: 8 }]);
  expect(query(file, "SELECT DISTINCT depth FROM calls WHERE function = 'fsync'")).toEqual([{ depth: 1 }]);
  const { task } = snapshots[0];
  const chosen = jsonLines(tracepin(["dump", "--json", "--where", `$task == ${task}`, file]).stdout);
  expect(chosen.map((it) => it.task)).toEqual(Array(4).fill(task));
});

test("a stripped Go program has its goroutines' ids", () => {
  const { snapshots } = record("main.hop collect $arg0", tasks("hops", "-ldflags=-s -w"));
  expect(snapshots.map(({ task, values }) => task - values.$arg0)).toEqual(Array(8).fill(0));
});

test("in C, the task is the thread", () => {
  const { file, snapshots } = record("visit collect $task", [compile("target/threads.c"), "together", "2", "1"]);
  expect(snapshots.map(({ task, values }) => [task, values.$task])).toEqual(snapshots.map(({ tid }) => [tid, tid]));
  expect(query(file, "SELECT count(*) AS n FROM frames WHERE task = tid")).toEqual([{ n: 2 }]);
});

test("format 3 has the task of C, and none for Go", () => {
  const [inC, inGo] = ["shop", "go"].map((name) => {
    const trace = openTrace(join(ROOT, `test/trace/samples/format-3/${name}.trace`));
    const [first] = trace.snapshots();
    trace.close();
    return first;
  });
  expect([inC.task, inGo.task]).toEqual([inC.tid, null]);
});

test("calls nest, and are within their callers, in Go stacks of 20 MB", () => {
  const flags = ["--within", "main.dive if depth == 300"];
  const { file } = record("main.dive%return collect id, depth", tasks("dives"), flags);
  const sql = `SELECT count(*) AS n FROM calls JOIN tp1 ON frame = return_frame
    WHERE calls.task = id AND calls.depth = 300 - tp1.depth AND entry_frame IS NOT NULL`;
  expect(query(file, sql)).toEqual([{ n: 3 * 301 }]);
});

test("at a return, pointers from the entry follow a Go stack that has moved", () => {
  const collected = "reply.Status, codes, request.Reply.Status, request.Serial, $entry(reply).Status, *(long *)$arg0";
  const tracepoint = `main.fill%return if reply.Status == 200 collect ${collected}, $entry(reply.Status)`;
  const [{ values }] = record(tracepoint, tasks("moves")).snapshots;
  expect(Object.values(values)).toEqual([200, [500, 201], 202, 7, 200, 200, 500]);
});

test("a goroutine that panics in a call and ends does not hold up --within", async () => {
  const run = startTracepin(["trace", "-e", "main.hop", "--within", "main.serve if id > 0", "--", ...tasks("panics")]);
  await until(() => run.stdout.match(/\$retval/g)?.length === 10);
  run.child.stdin.end();
  expect((await run.ended).status).toBe(0);
});
