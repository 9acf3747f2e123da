import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { buildByOldGo, buildByOldRust } from "../../support/old-compilers.js";
import { tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { ADDRESS, traced } from "../../trace/values/tracing.js";

/** What `replay` prints for each expression, at one snapshot. */
function printed(file: string, frame: number, expressions: string[]) {
  const input = [`tfind ${frame}`, ...expressions.map((it) => `print ${it}`)].join("\n");
  const { stdout, stderr } = tracepin(["replay", file], { input });
  expect(stderr).toBe("");
  return Array.from(stdout.matchAll(/^\$\d+ = (.*)$/gm), ([, value]) => value);
}

test.each([
  ["Go", buildGo],
  ["Go 1.19", buildByOldGo],
])("%s's interfaces are shown by the types that they hold", (_, build) => {
  const FULL = 'main.fail if contains(err.Error(), "full") collect err.Error() as text';
  const LENGTHS = "main.send collect jobs, len(jobs), body";
  const WITHIN = "main.fail collect err.Error() as text, err.User as user, err.(*fs.PathError).Path as path";
  const DESCRIBE = "main.describe collect err.Error() as text, err == io.EOF as isEnd, err";
  const ASSERTED = "main.look if value.(int8) < 0 collect value.(int8) as number";
  const SIDES = "main.measure collect shape.Side, shape.(Square)";
  const run = traced(
    [
      WITHIN,
      DESCRIBE,
      ASSERTED,
      SIDES,
      "main.fail",
      FULL,
      "main.look",
      "main.dig",
      "main.measure",
      "main.within",
      LENGTHS,
    ],
    build("containers/dynamic.go"),
  );
  const shown = (tracepoint: string, name: string) => run.of(tracepoint).map(({ values }) => values[name]);
  const [, full, absent, wrapped, late, , , ...described] = run.stdout.split("\n");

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
  expect(shown(WITHIN, "text")).toEqual([null, full, absent, wrapped, late, null, null]);
  expect(shown(WITHIN, "user")).toEqual([null, null, null, null, null, "guest", null]);
  expect(shown(WITHIN, "path")).toEqual([null, null, "/none/such", null, null, null, null]);
  expect(run.of(WITHIN)[1].missing).toEqual({ user: "it holds another type", path: "it holds another type" });
  expect(shown(DESCRIBE, "text")).toEqual([...described.slice(0, 8), expect.not.stringContaining("open")]);
  expect(shown(DESCRIBE, "err").at(-1)).toEqual({
    "*io/fs.PathError": { Op: "open", Path: "a", Err: { "main.refusal": "busy" } },
  });
  expect(shown(DESCRIBE, "isEnd")).toEqual([true, ...Array(8).fill(false)]);
  expect(shown(ASSERTED, "number")).toEqual([-5]);
  expect(run.of(SIDES).map(({ values }) => Object.values(values))).toEqual([
    [4, { Side: 4 }],
    [null, null],
  ]);
  expect(
    printed(run.file, run.of("main.fail")[3].frame, [
      "err.Error()",
      "err.err.Path",
      "*err.(*wrapError).err.(*PathError)",
    ]),
  ).toEqual([wrapped, "/none/such", absent].map((it) => `"${it}"`));
  expect(printed(run.file, run.of(SIDES)[0].frame, ["shape.Side + 1"])).toEqual(["5"]);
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
    { complex128: { real: 1, imag: 2 } },
    "struct {}",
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
  const WITHIN =
    "dynamic::look collect borrowed.radius, boxed[0].(Named).0, boxed[0].radius, counted.radius, shared.side";
  const run = traced(["dynamic::look", WITHIN, "dynamic::follow", "dynamic::fail"], build());
  const [look, within, follow, fail] = run.snapshots;
  expect(Object.values(within.values)).toEqual([1, "ring", null, 3, 4]);
  expect(fail.values.errors).toEqual([
    { Os: { code: 2, message: "No such file or directory" } },
    { Simple: { kind: "TimedOut" } },
    { SimpleMessage: { kind: "UnexpectedEof", message: "failed to fill whole buffer" } },
    { Custom: { kind: "Other", error: "core::fmt::Error" } },
    { Custom: { kind: "Other", error: expect.any(Object) } },
  ]);
  expect(JSON.stringify(fail.values)).toContain('StringError":"boom"');
  expect(follow.values).toEqual({ links: ["kept", null, null] });
  expect(look.values).toEqual({
    borrowed: { "dynamic::Circle": { radius: 1 } },
    boxed: [{ "dynamic::Named": "ring" }, { "dynamic::Circle": { radius: 2 } }],
    counted: { "dynamic::Circle": { radius: 3 } },
    shared: { "dynamic::Wide": { side: 4 } },
  });
});

test("a D script reaches into a Go error", () => {
  const clauses = [
    'pid$target::main.fail:entry /err.Error() == "disk is full"/ { printf("<%s>", err.Error()); }',
    'pid$target::main.measure:entry { printf("<%d>", shape.Side); }',
  ];
  const { stdout } = tracepin(["script", "-q", "-n", clauses.join("\n"), "--", buildGo("containers/dynamic.go")]);
  expect(stdout.match(/<(?!nil).*?>/g)).toEqual(["<disk is full>", "<4>"]);
});

test("Rust's cells that are set once show nothing until they are", () => {
  const { snapshots } = traced(["once::look collect *it"], compile("containers/once.rs", "rustc -g"));
  expect(snapshots.map(({ values, missing }) => [values["*it"], missing])).toEqual([
    [{ cell: "None", lock: null, lazy: null }, undefined],
    [{ cell: { Some: 3 }, lock: null, lazy: null }, undefined],
    [{ cell: { Some: 3 }, lock: "set 9", lazy: 9 }, undefined],
  ]);
});

test.each(["g++ -O2 -fno-rtti", "clang++ -O2"])("an object of %s is shown as its own class", (compiler) => {
  const LOOK = "look collect shape, *shape";
  const WITHIN = "look collect shape->radius, shape->name, shape->(Wire).gauge";
  const CHOSEN = "look if shape->side == 3 collect shape->id";
  const run = traced(["each", LOOK, WITHIN, CHOSEN], compile("containers/dynamic.cpp", `${compiler} -g`));
  expect(run.of(WITHIN).map(({ values }) => Object.values(values))).toEqual([
    [2, null, null],
    [null, "crate", null],
    [null, null, 4],
    [null, null, null],
    [null, null, null],
  ]);
  expect(run.of(CHOSEN).length).toBe(1);
  expect(printed(run.file, 0, ["shapes[0]->radius", "shapes[1]->side", "shapes[2]->radius"])).toEqual([
    "2",
    "3",
    "<it holds another type>",
  ]);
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
  const run = traced(
    ["look collect *job, job->weight"],
    compile("containers/twins.cpp", `${compiler} -g twins_other.cpp`),
  );
  expect(run.snapshots.map(({ values }) => values["job->weight"])).toEqual([null, 2.5, null]);
  expect(run.snapshots.map(({ values }) => values["*job"])).toMatchObject([
    { count: 7 },
    { weight: 2.5 },
    { $type: expect.stringContaining("Local"), step: 9 },
  ]);
});
