import { beforeAll, describe, expect, test } from "vitest";
import { parseTracepoint } from "../../../host/compile/language/tracepoint.js";
import { openTrace } from "../../../host/index.js";
import { launch } from "../../../host/start.js";
import { compile } from "../../support/compile.js";
import { newTracePath, record, tracepin, valuesOf } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";

const TRACEPOINTS = [
  "as_*%return collect $retval, $args",
  "fib%return collect n, $retval, $duration",
  'serve%return if $duration > 10ms && $entry(request->path) == "/before" ' +
    "collect size, request->path, $entry(request->path), $entry(*request), request->size - $entry(request->size), $duration",
  "tail_[flmp]*%return collect $retval, $args",
  "is_even%return collect n, $retval",
  "choose%return collect which, $retval",
  "jumps_to_risky%return collect x, $retval",
  "pause_in%return collect $arg0, $retval",
  "fib collect n, ++$self->depth",
  "fib%return collect --$self->depth",
];

describe.each([
  ["gcc -O2", "auto"],
  ["gcc -O0", "trap"],
  ["clang -Os", "auto"],
])("returns of a program built with %s, by %s", (compiler, method) => {
  const isOptimized = !compiler.endsWith("O0");
  let run;
  const of = (start) => run.snapshots.filter(({ tracepoint }) => TRACEPOINTS[tracepoint - 1].startsWith(start));
  const rows = (start) => of(start).map(({ values }) => Object.values(values));
  beforeAll(() => {
    run = record(TRACEPOINTS, compile("returns/results.c", `${compiler} -g`), ["--method", method]);
    expect(run).toMatchObject({ status: 0, stdout: "322\n" });
  });

  test("give each kind of result, with the arguments", () => {
    expect(Object.fromEntries(of("as_").map((it) => [it.function, it.values]))).toEqual({
      as_double: { $retval: 2.5, x: 10 },
      as_float: { $retval: 1.5, x: 1 },
      as_long_double: { $retval: 2.5, x: 1.25 },
      as_pair: { $retval: { id: 2, weight: 3 }, id: 2 },
      as_big: { $retval: { a: 1, b: 3, c: 3 }, a: 1, from: { a: 1, b: 2, c: 3 } },
      as_text: { $retval: "yes", which: 1 },
      as_nothing: { $retval: null, x: 1 },
    });
  });

  test("pair with their own entries through recursion", () => {
    const returns = of("fib%return collect n");
    expect(valuesOf(returns, "n").toSorted()).toEqual([0, 0, 1, 1, 1, 2, 2, 3, 4]);
    for (const { values } of returns) expect(values.$retval).toBe([0, 1, 1, 2, 3][values.n]);
    expect(Math.max(...valuesOf(returns, "$duration"))).toBe(returns.at(-1).values.$duration);
  });

  test("keep a thread's own state", () => {
    expect(Math.max(...valuesOf(of("fib collect"), "++$self->depth"))).toBe(4);
    expect(rows("fib%return collect --").at(-1)).toEqual([0]);
  });

  test("have parameters from the entry, memory from now, and $entry() from then", () => {
    const [{ values }] = of("serve");
    expect(values).toMatchObject({
      size: 7,
      "request->path": "/after",
      "$entry(request->path)": "/before",
      "$entry(*request)": { path: "/before", user: "ann", size: 1 },
      "request->size - $entry(request->size)": 6,
    });
    expect(values.$duration).toBeGreaterThanOrEqual(20e6);
    expect(values.$duration).toBeLessThan(run.info.duration);
  });

  test("follow tail calls to the callee's return, into a library too", () => {
    expect(of("tail_").map((it) => [it.function, it.values.$retval, it.values.x ?? it.values.text])).toEqual([
      ["tail_last", 9, 3],
      ["tail_middle", 9, 2],
      ["tail_first", 9, 1],
      ["tail_last", 3, 1],
      ["tail_library", 2, "ann"],
      // A jump through a pointer cannot be followed, so that return is at the jump.
      ...(isOptimized ? [["tail_pointer", null, 1]] : []),
      ["tail_last", 3, 1],
      ...(isOptimized ? [] : [["tail_pointer", 3, 1]]),
    ]);
    expect(rows("is_even")).toEqual([1, 3, 5].map((n) => [n, 0]));
  });

  test("tell a switch from a tail call", () => {
    expect(rows("choose")).toEqual([10, 21, 19, 57, 56, -1].map((result, which) => [which, result]));
  });

  test("leave out calls that longjmp abandons", () => {
    expect(rows("jumps_to_risky")).toEqual([[4, 40]]);
  });

  test("pair across coroutines that interleave", () => {
    expect(rows("pause_in")).toEqual([0, 1].map((which) => [which, which + 100]));
  });
});

test("Go's returns outlast a move of the stack, and have every result", () => {
  const run = record(["main.depth%return collect n, $retval", "main.split%return"], buildGo("returns/results.go"));
  const [depths, [split]] = [1, 2].map((number) => run.snapshots.filter((it) => it.tracepoint === number));
  expect(run.stdout).toBe("45150 trace 3 0.625\n");
  expect(depths.map((it) => it.values)).toEqual(
    Array.from({ length: 301 }, (_, n) => ({ n, $retval: (n * (n + 1)) / 2 })),
  );
  expect(split.values).toEqual({ $retval: { head: "trace", rest: 3, share: 0.625 }, $duration: expect.any(Number) });
});

test.each(["-O", "-Copt-level=0"])("Rust's results are read, large and small, with %s", (level) => {
  const program = compile("returns/results.rs", `rustc -g ${level}`);
  const run = record(["results::powers%return", "results::small_*%return"], program);
  expect(valuesOf(run.snapshots, "$retval")).toEqual([
    [1, 3, 9, 27, 81, 243],
    { x: 4, y: -4 },
    [6, 2.5],
    { Some: 5 },
    "None",
    { Err: -3 },
    { Some: "pin" },
  ]);
});

test("what only a return has is refused elsewhere", () => {
  const { status, stderr } = tracepin([
    "record",
    "-e",
    "fib collect $retval",
    "--",
    compile("returns/results.c", "gcc -O2 -g"),
  ]);
  expect([status, stderr]).toEqual([1, expect.stringContaining("`$retval` is known only at a `%return`")]);
});

test.each(["tail_first", "tail_middle"])(
  "%s is followed to its callee when the rest of a glob is left out",
  async (name) => {
    const chooseSites = (sites) => sites.filter(({ position }) => position.function === name);
    const specs = [{ ...parseTracepoint("tail_[fm]*%return collect $retval"), chooseSites }];
    const output = newTracePath();
    const command = [compile("returns/results.c", "gcc -O2 -g")];
    const session = await launch(command, { tracepoints: [], specs, output });
    await session.finished;
    expect(Array.from(openTrace(output).snapshots(), ({ values }) => values)).toEqual([{ $retval: 9 }]);
  },
);

test("a duration compares with a constant as its own value does, at the bound too", () => {
  const bounds = Array.from({ length: 60 }, (_, index) => 3 * index);
  const comparisons = bounds.flatMap((bound) => ["<", ">"].map((sign) => `$duration ${sign} ${bound}`));
  const program = [compile("steering/counts.c", "gcc -O2 -g"), "500"];
  const { snapshots } = record(`count%return collect ${comparisons.join(", ")}, $duration`, program);
  expect(snapshots).toHaveLength(500);
  for (const { values } of snapshots) {
    const expected = bounds.flatMap((bound) => [values.$duration < bound, values.$duration > bound]);
    expect(comparisons.map((it) => Boolean(values[it]))).toEqual(expected);
  }
});
