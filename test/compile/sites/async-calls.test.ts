import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { record } from "../../support/tracepin.js";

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

test.each(["g++", "clang++"])(
  "the call that starts a coroutine is not passed off as its duration, with %s",
  (compiler) => {
    const { snapshots, stderr } = record(
      "fetch%return collect $duration",
      compile("returns/starter.cpp", `${compiler} -std=c++20 -O2 -g`),
    );
    expect(stderr).toContain("only starts an async coroutine");
    expect(snapshots.map(({ values }) => typeof values.$duration)).toEqual(["object"]);
  },
);
