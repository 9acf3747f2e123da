import { describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { jsonLines, record, tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";

type Snapshots = ReturnType<typeof record>["snapshots"];

const range = (first: number, last: number) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

/** What was recorded during each call of a function. Each call's return must follow its entry, and know its time. */
function callsOf(name: string, snapshots: Snapshots) {
  return snapshots.flatMap((end, last) => {
    if (end.function !== name || !("$duration" in end.values)) return [];
    const first = snapshots.findIndex(({ call }) => call === end.call);
    expect(first).toBeLessThan(last);
    expect(end.values.$duration).toBeGreaterThan(0);
    return [
      snapshots
        .slice(first + 1, last)
        .flatMap((it) => (/inside|mark/.test(it.function) ? `${it.function} ${it.values.id}` : [])),
    ];
  });
}

const insides = (id: number, times: number) => Array(times).fill(`inside ${id}`);
const inBranchy = (id: number) => 1 + (id % 5 === 0 ? 1 : id % 4);

describe.each(["gcc -O0", "gcc -O2", "clang -O2"])("built by %s", (compiler) => {
  const program = () => compile("returns/inlined.c", `${compiler} -g`);

  test("an inlined call holds all of its own work, and none of its caller's", () => {
    const edges = ["branchy", "outer", "abandoned", "last"].flatMap((name) => [name, `${name}%return`]);
    const { snapshots, status, file } = record([...edges, "mark", "inside"], program());
    expect(status).toBe(0);
    const ids = [...range(1, 20).filter((id) => id % 7), ...range(100, 105), ...range(201, 205)];
    expect(callsOf("branchy", snapshots)).toEqual(ids.map((id) => insides(id, inBranchy(id))));
    expect(callsOf("outer", snapshots)).toEqual(range(100, 105).map((id) => insides(id, inBranchy(id) + 2)));
    expect(callsOf("abandoned", snapshots)).toEqual([301, 302, 304, 305].map((id) => insides(id, 1)));

    const last = snapshots.findLast((it) => it.function === "last");
    if (compiler.endsWith("-O0")) expect(callsOf("last", snapshots)).toEqual([insides(400, 1)]);
    else expect(last.missing).toEqual({ $duration: "this inlined call ends in a jump that is not followed" });
    expect(snapshots.find((it) => "$retval" in it.values).missing.$retval).toMatch(/no fixed place/);

    const report = jsonLines(tracepin(["report", file, "--json"]).stdout).flat();
    expect(report.find((row) => row.function === "branchy")).toMatchObject({ calls: ids.length });
  });
});

test.each(["gcc -O2", "gcc -Os", "clang -O2"])("other code ends no abandoned call, built by %s", (compiler) => {
  const { snapshots } = record(
    ["risky", "risky%return", "leave", "inside"],
    compile("returns/merged.c", `${compiler} -g`),
  );
  // Each call begins by passing its id to `leave`, which abandons those that are 1 modulo 4.
  const idOf = (call: unknown) =>
    snapshots.slice(snapshots.findIndex((it) => it.call === call)).find((it) => it.function === "leave").values.id;
  const returns = snapshots.filter(({ values }) => "$duration" in values);
  expect(returns.map(({ call }) => idOf(call)).filter((id) => id < 8)).toEqual([3, 7]);
  // A call whose last work has been merged with other code must not be timed without that work.
  const timed = returns.filter(({ values }) => values.$duration !== null);
  for (const end of timed)
    expect(snapshots[snapshots.indexOf(end) - 1]).toMatchObject({ function: "inside", values: { id: idOf(end.call) } });
});

test("--within takes an inlined function, and its parameters are those of the entry", () => {
  const program = compile("returns/inlined.c", "gcc -O2 -g");
  const { snapshots } = record("inside", program, ["--within", "branchy if id == 3"]);
  expect(snapshots.map((it) => it.function)).toEqual(["branchy", ...Array(4).fill("inside"), "branchy"]);
});

test("in Go, the stack may move during the call", () => {
  const tracepoints = ["main.small", "main.small%return", "main.mark", "main.inside if depth == 0 collect id"];
  const { snapshots } = record(tracepoints, buildGo("returns/inlined.go"));
  expect(callsOf("main.small", snapshots)).toEqual(range(1, 10).map((id) => [`main.inside ${id}`]));
});
