import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { buildByOldGo, buildByOldRust } from "../../support/old-compilers.js";
import { tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { ADDRESS, traced } from "../../trace/values/tracing.js";

test.each([
  ["Go", buildGo],
  ["Go 1.19", buildByOldGo],
])("%s's interfaces are shown by the types that they hold", (_, build) => {
  const FULL = 'main.fail if contains(err.Error(), "full") collect err.Error() as text';
  const LENGTHS = "main.send collect jobs, len(jobs), body";
  const run = traced(
    ["main.fail", FULL, "main.look", "main.dig", "main.measure", "main.within", LENGTHS],
    build("containers/dynamic.go"),
  );
  const shown = (tracepoint: string, name: string) => run.of(tracepoint).map(({ values }) => values[name]);
  const [, full, absent, wrapped, late] = run.stdout.split("\n");

  expect(shown("main.fail", "err")).toEqual([
    null,
    { "*errors.errorString": full },
    { "*io/fs.PathError": absent },
    { "*fmt.wrapError": { msg: wrapped, err: { "*io/fs.PathError": absent } } },
    { "context.deadlineExceededError": late },
    { "*main.Denied": { User: "guest" } },
    { "*main.Denied": null },
  ]);
  // Past the limit of depth, an address would pass for the value.
  const [deep] = run.of("main.dig");
  expect(JSON.stringify(deep.values)).not.toContain("0x");
  expect(deep.truncated ?? deep.missing).toBeDefined();
  expect(shown(FULL, "text")).toEqual(["disk is full"]);
  expect(shown("main.look", "value")).toEqual([
    { int8: -5 },
    { "main.key": "k" },
    { bool: true },
    { "time.Duration": 1e9 },
    { "main.Square": { Side: 3 } },
    { "main.Only": { Counts: { n: 1 } } },
    {
      "map[string]interface {}": {
        a: { "[]interface {}": [{ float64: 1.5 }, { string: "x" }, { "map[string]interface {}": { b: null } }] },
      },
    },
    { "*os.File": ADDRESS },
    // A type that reflect has made has no name in the program's file.
    ADDRESS,
  ]);
  expect(shown("main.measure", "shape")).toEqual([{ "main.Square": { Side: 4 } }, { "*main.Circle": { Radius: 5 } }]);
  expect(run.of("main.within").map(({ values, truncated }) => [values.ctx, truncated])).toEqual([
    [{}, undefined],
    [{ id: { int: 7 }, user: { "*main.Denied": { User: "ann" } } }, undefined],
    [{ id: { int: 8 } }, ["ctx"]],
  ]);
  expect(run.of(LENGTHS).map(({ values }) => Object.values(values))).toEqual([
    [{ len: 1, cap: 4, closed: false }, 1, "GET /"],
    [null, 0, ""],
  ]);
});

test.each([
  ["rustc", () => compile("containers/dynamic.rs", "rustc -g")],
  ["rustc 1.63", () => buildByOldRust("containers/dynamic.rs")],
])("%s's trait objects and weak pointers are shown by what they hold", (_, build) => {
  const [look, follow] = traced(["dynamic::look", "dynamic::follow"], build()).snapshots;
  expect(follow.values).toEqual({ links: ["kept", null, null] });
  expect(look.values).toEqual({
    borrowed: { "dynamic::Circle": { radius: 1 } },
    boxed: [{ "dynamic::Named": "ring" }, { "dynamic::Circle": { radius: 2 } }],
    counted: { "dynamic::Circle": { radius: 3 } },
    shared: { "dynamic::Wide": { side: 4 } },
  });
});

test.each(["g++ -O2 -fno-rtti", "clang++ -O2"])("an object of %s is shown as its own class", (compiler) => {
  const LOOK = "look collect shape, *shape";
  const run = traced(["each", LOOK], compile("containers/dynamic.cpp", `${compiler} -g`));
  const objects = [
    { $type: "geo::Circle", id: 1, radius: 2 },
    { $type: "geo::Box<int>", id: 1, name: "crate", side: 3 },
    { $type: "geo::Wire", id: 1, gauge: 4 },
    { id: 1 },
    null,
  ];
  expect(run.of("each")[0].values.shapes).toMatchObject(objects);
  expect(run.of(LOOK).map(({ values }) => values["*shape"])).toMatchObject(objects);
  expect(run.of(LOOK)[0].values.shape).toEqual(ADDRESS);
  const labels = tracepin(["dump", run.file]).stdout.matchAll(/ shape = (.*?)0x/g);
  expect(Array.from(labels, ([, it]) => it)).toEqual([
    "(geo::Circle *) ",
    "(geo::Box<int> *) ",
    "(geo::Wire *) ",
    "",
    "",
  ]);
});

test.each(["g++ -O2", "clang++ -O2 -no-pie"])("%s's private classes are told apart", (compiler) => {
  const run = traced(["look collect *job"], compile("containers/twins.cpp", `${compiler} -g twins_other.cpp`));
  expect(run.snapshots.map(({ values }) => values["*job"])).toMatchObject([
    { count: 7 },
    { weight: 2.5 },
    { $type: expect.stringContaining("Local"), step: 9 },
  ]);
});
