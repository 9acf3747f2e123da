import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { record } from "../../support/tracepin.js";
import { lineWith } from "../../symbols/support/hits.js";

test.each(["0", "3"])("an async fn is one call, from its first poll to its completion, at opt-level %s", (level) => {
  const program = compile("returns/futures.rs", `rustc --edition 2021 -g -Copt-level=${level}`);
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

const SOURCE = "returns/coroutines.cpp";

test.each(["-O0", "-O2"])(
  "a coroutine is one call, from its first resumption to its completion, with g++ %s",
  (level) => {
    const program = compile(SOURCE, `g++ -std=c++20 -g ${level}`);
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
  },
);

test("the call that starts a coroutine of clang's is not passed off as its duration", () => {
  const program = compile(SOURCE, "clang++ -std=c++20 -O2 -g");
  const { snapshots, stderr } = record("serve%return collect $duration", program);
  expect(stderr).toContain("only starts an async coroutine");
  expect(snapshots.map(({ values }) => values.$duration)).toEqual([null, null, null]);
});
