import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { record } from "../../support/tracepin.js";
import { lineWith } from "../../symbols/support/hits.js";

test("an async fn is one call, from its first poll to its completion, on any threads", () => {
  const program = compile("returns/futures.rs", "rustc --edition 2021 -g -O");
  const { snapshots, stdout } = record(["fetch", "fetch%return collect id, $retval, $duration, $running"], program);
  const [entries, returns] = [snapshots.slice(0, 2), snapshots.slice(2)];
  expect(entries.map(({ values }) => values)).toEqual([
    { id: 0, name: "abc" },
    { id: 1, name: "hello" },
  ]);
  expect(returns.map(({ call, values }) => [call, values.id, values.$retval])).toEqual([
    [entries[0].call, 0, 3],
    [entries[1].call, 1, 6],
  ]);
  for (const [id, whole, busy] of stdout
    .trim()
    .split("\n")
    .map((line) => line.split(" ").map(Number))) {
    const { $duration, $running } = returns[id].values;
    const BETWEEN_POLLS = 2 * 10e6;
    expect($duration).toBeGreaterThan(0.99 * whole);
    expect($running).toBeGreaterThan(0.99 * busy);
    expect($duration - $running).toBeGreaterThan(0.99 * BETWEEN_POLLS);
  }
});

test.each(["0", "3"])("async fns of each shape are timed as they log themselves, at opt-level %s", (level) => {
  const program = compile("returns/awaits.rs", `rustc --edition 2021 -g -Copt-level=${level}`);
  const names = ["at_once", "in_loop", "Store::method", "boxed", "awaits::generic", "awaits::outer"];
  const tracepoints = names.flatMap((it) => [`${it} collect id`, `${it}%return collect id, $duration, $running`]);
  const { snapshots, stdout, stderr } = record(tracepoints, program);
  expect(stderr).not.toContain("warning");
  const log = stdout
    .trim()
    .split("\n")
    .map((line) => line.split(" "));
  const events = log.filter(([event]) => event !== "pause");
  const eventOf = ({ tracepoint, values }) =>
    `${tracepoint % 2 ? "begin" : "end"} ${names[(tracepoint - 1) >> 1].split("::").at(-1)} ${values.id}`;
  expect(snapshots.map(eventOf)).toEqual(events.map((words) => words.slice(0, 3).join(" ")));
  for (const [index, end] of events.entries()) {
    const [event, name, id, whole, busy] = end;
    if (event === "begin") continue;
    const first = events.findIndex((it) => it.join() === `begin,${name},${id}`);
    const [entry, { call, time, values }] = [snapshots[first], snapshots[index]];
    const pauses = log.slice(log.indexOf(events[first]), log.indexOf(end)).filter(([it]) => it === "pause").length;
    expect(call).toBe(entry.call);
    expect(values.$duration).toBeGreaterThan(0.99 * +whole);
    expect(values.$duration).toBeLessThan(1.01 * (time - entry.time) + 10);
    expect(values.$running).toBeGreaterThan(0.99 * +busy);
    if (pauses > 0) expect(values.$duration - values.$running).toBeGreaterThan(0.99 * pauses * 2e6);
  }
});

test("inlined async fns whose polls begin at one address each have their return", () => {
  const program = compile("returns/nested.rs", "rustc --edition 2021 -g -O");
  const { snapshots } = record(
    ["nested::inner", "nested::inner%return collect id", "middle%return collect id"],
    program,
  );
  expect(snapshots.map(({ tracepoint, values }) => [tracepoint, values.id])).toEqual([1, 2, 3].map((it) => [it, 1]));
});

test("an inlined future whose state is never stored has no duration", () => {
  const program = compile("returns/awaits.rs", "rustc --edition 2021 -g -Copt-level=3");
  const { snapshots, stderr } = record("polled_once%return collect $duration, $running", program);
  expect(stderr).toContain("only the making of its future");
  expect(snapshots.map(({ values }) => values)).toEqual([{ $duration: null, $running: null }]);
});

const COMPILERS = ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2"];
const SOURCE = "returns/coroutines.cpp";

test.each(COMPILERS)("a coroutine is one call, from its first resumption to its completion, with %s", (compiler) => {
  const program = compile(SOURCE, `${compiler} -std=c++20 -g`);
  const { snapshots, stdout } = record(
    [
      "fetch",
      "fetch%return collect id, $retval.value, $duration, $running",
      "serve%return collect id, $duration",
      `coroutines.cpp:${lineWith(SOURCE, "co_return id").line} collect $task`,
    ],
    program,
  );
  const of = (tracepoint: number) => snapshots.filter((it) => it.tracepoint === tracepoint);
  expect(of(1).map(({ values }) => values)).toEqual([
    { id: 99, pauses: 1 },
    { id: 1, pauses: 1 },
    { id: 2, pauses: 2 },
  ]);
  expect(of(2).map(({ call, values }) => [call, values.id, values["$retval.value"]])).toEqual([
    [of(1)[1].call, 1, 7],
    [of(1)[2].call, 2, 14],
  ]);
  const tasks = (tracepoint: number) => of(tracepoint).map(({ task }) => task);
  expect(new Set([...tasks(2), of(2)[0].tid]).size).toBe(3);
  expect([tasks(1).slice(1), tasks(4)]).toEqual([tasks(2), tasks(2)]);
  expect(of(3).map(({ values }) => values.id)).toEqual([0, 1, 2]);
  for (const line of stdout.trim().split("\n")) {
    const [name, id, whole, busy] = line.split(" ");
    const { $duration, $running } = of(name === "fetch" ? 2 : 3).find(({ values }) => values.id === +id).values;
    expect($duration).toBeGreaterThan(0.99 * +whole);
    if (name !== "fetch") continue;
    const BETWEEN_RESUMPTIONS = +id * 10e6;
    expect($running).toBeGreaterThan(0.99 * +busy);
    expect($duration - $running).toBeGreaterThan(0.99 * BETWEEN_RESUMPTIONS);
  }
});

test.each(COMPILERS.slice(1))("a function belongs to the coroutine that calls it, with %s", (compiler) => {
  const program = compile(SOURCE, `${compiler} -std=c++20 -g`);
  const { snapshots } = record("work collect id, $task", program);
  const tasksOf = (...ids: number[]) => [
    ...new Set(snapshots.filter(({ values }) => ids.includes(values.id)).map(({ values }) => values.$task)),
  ];
  const tasks = [tasksOf(0), tasksOf(1), tasksOf(2), tasksOf(11, 21), tasksOf(12, 22)].flat();
  expect([tasks[0], tasks.length, new Set(tasks).size]).toEqual([snapshots[0].tid, 5, 5]);

  const kept = record("work", program, ["--within", "serve if id == 2"]);
  const events = kept.snapshots.map(({ function: name, values }) => (name === "work" ? values.id : name));
  expect([events, kept.info.lost]).toEqual([["serve", 12, 2, 2, 2, 22, "serve"], 0]);
});

test.each(["g++ -O2", "clang++ -O2"])("private coroutines of one name are told apart, with %s", (compiler) => {
  const tracepoints = ["doubled", "main::*operator()"].map((it) => `${it}%return collect id, $retval.value as value`);
  const { snapshots } = record(tracepoints, compile("returns/eager.cpp", `${compiler} -std=c++20 -g`));
  expect(snapshots.map(({ values }) => values)).toEqual([5, 2, 3, 4, 1].map((id) => ({ id, value: 2 * id })));
});
