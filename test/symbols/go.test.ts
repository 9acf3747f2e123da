import { beforeAll, describe, expect, test } from "vitest";
import { bindValue } from "../../host/compile/expression/bind.js";
import { parseExpression, parseTracepoint } from "../../host/compile/language/tracepoint.js";
import type { Scope } from "../../host/model/value.js";
import { buildGo } from "./support/go.js";
import {
  functionsOf,
  hitsAtEveryInstruction,
  hitsOf,
  lineWith,
  named,
  open,
  refusal,
  withGapsOf,
} from "./support/hits.js";
import { Missing } from "./support/stopped-thread.js";

const SOURCE = "values/server.go";
const SERVER = { name: "front", port: 8080, load: 0.75, tags: ["a", "bc"] };
const PATHS = ["/", "/index", "/café"];
const RETURN_ADDRESS = "$caller";

const typed = (text: string) => parseTracepoint(text).location;

function evaluating(...texts: string[]) {
  return (scope: Scope) =>
    Object.fromEntries(texts.map((it) => [it, bindValue(parseExpression(it), scope, (state) => state)]));
}

describe.each([[[]], [["-gcflags=-N -l"]], [["-buildmode=pie", "-ldflags=-linkmode=external"]]])(
  "Go built with %j",
  (flags) => {
    let hits: Record<string, Record<string, unknown>[]>;
    beforeAll(() => {
      const functions = ["handle", "(*Server).Serve", "crowded", "ignores", "unnamed", "largest", "spins", "doubled"];
      const requests = {
        ...Object.fromEntries(functions.map((it) => [it, typed(`main.${it}`)])),
        step: typed("Step"),
        push: typed("main.Stack.Push"),
        descend: typed("main.descend"),
        opening: lineWith(SOURCE, "func descend("),
        registers: { at: named("main.handle"), read: evaluating("$arg0", "$arg2", "$arg9") },
        handled: { at: lineWith(SOURCE, "// handled"), read: evaluating("total", "path", "len(path)") },
        leaked: { at: lineWith(SOURCE, "// leaked"), read: evaluating("local") },
        padded: { at: lineWith(SOURCE, "// padded"), read: evaluating("sum.small", "sum.large") },
        measured: { at: lineWith(SOURCE, "// measured"), read: evaluating("rest.len", "rest.cap") },
        globals: {
          at: named("main.crowded"),
          read: evaluating(
            "main.counter",
            "greeting",
            "origin",
            "limit",
            "len(os.Args)",
            "stepper == nil",
            "escaped == nil",
          ),
        },
      };
      hits = hitsOf([buildGo(SOURCE, ...flags)], requests, "main.main");
    });

    test("shows arguments of every kind, and no results", () => {
      expect(hits.handle).toEqual(
        PATHS.map((path, id) => ({ id, path, body: String.fromCharCode(1, 2, id), weight: 1.5, urgent: +(id === 2) })),
      );
      expect(hits["(*Server).Serve"]).toEqual([
        { s: SERVER, at: { x: -1, y: 2, z: 0.5 }, level: -3, scale: { real: 1.5, imag: -2 } },
      ]);
      expect(hits.crowded).toEqual([
        { first: 9, pair: [-5, 6], one: ["only"], none: {}, numbers: [10, 20], server: SERVER, last: 77 },
      ]);
      expect(hits.ignores).toEqual([{ unused: "idle", used: 3, ratio: 4.5 }]);
      expect(hits.unnamed).toEqual([{}]);
    });

    test("passes over the dictionary of generic code", () => {
      expect(hits.largest).toEqual([
        { first: 3, second: 4 },
        { first: "x", second: "yz" },
      ]);
      expect(hits.push).toEqual([{ s: { items: [] }, item: 2.5 }]);
    });

    test("counts a call once, through a wrapper, inlined, or while the stack grows", () => {
      expect(hits.step.map((it) => it.by)).toEqual([7, 8]);
      expect(hits.doubled).toHaveLength(2);
      expect(hits.doubled[1]).toEqual({ n: 43 });
      expect(hits.spins).toHaveLength(1);
      const depths = Array.from({ length: 41 }, (_, index) => ({ depth: 40 - index }));
      expect([hits.descend, hits.opening]).toEqual([depths, depths]);
    });

    test("numbers arguments by Go's registers", () => {
      expect(hits.registers[1]).toEqual({ $arg0: 1, $arg2: "/index".length, $arg9: expect.any(Missing) });
    });

    test("does not take one part of a string or slice for the whole", () => {
      const orMissing = (value: number) => expect.toBeOneOf([value, expect.any(Missing)]);
      expect(hits.measured).toEqual([{ "rest.len": orMissing(2), "rest.cap": orMissing(2) }]);
    });

    test("shows locals, those on the heap too, and the globals of packages", () => {
      expect(hits.handled[1]).toEqual({ total: 106, path: "/index", "len(path)": 6 });
      expect(hits.leaked).toEqual([{ local: 42 }]);
      expect(hits.padded).toEqual([{ "sum.small": 4, "sum.large": 300 }]);
      expect(Object.values(hits.globals[0])).toEqual([43, "hello", { x: 1, y: 2, z: 3 }, 12, 1, 0, 1]);
    });
  },
);

test.each([[[]], [["-gcflags=-N -l"]]])("no instruction of Go built with %j shows a stale argument", (flags) => {
  const { hits } = hitsAtEveryInstruction(buildGo(SOURCE, ...flags), "main.ignores", "main.main");
  const passed = { unused: "idle", used: 3, ratio: 4.5 };
  expect(hits).toContainEqual(passed);
  expect(hits).toEqual(hits.map((it) => withGapsOf(it, passed)));
});

describe("a stripped Go program", () => {
  let path: string;
  beforeAll(() => void (path = buildGo(SOURCE, "-ldflags=-s -w")));

  test("has its functions, with their arguments by number", () => {
    const { handle } = hitsOf(
      [path],
      { handle: { at: named("main.handle"), read: evaluating("$arg0") } },
      `*${open(path).functions("main.main")[0].address}`,
    );
    expect(handle).toEqual([{ $arg0: 0 }, { $arg0: 1 }, { $arg0: 2 }]);
  });

  test("has the same code and frames as with its symbols and DWARF", () => {
    const [stripped, whole] = [open(path), open(buildGo(SOURCE))];
    const [module] = stripped.modules;
    expect(module.isGo).toBe(true);
    const described = whole.modules[0].symbols().code.filter((it) => it.name.startsWith("main."));
    expect(functionsOf(module.code())).toEqual(
      expect.arrayContaining(described.map((it) => ({ start: BigInt(it.start), end: BigInt(it.end) }))),
    );
    const [{ address }] = whole.resolve(lineWith(SOURCE, "// handled"));
    const [found, expected] = [stripped, whole].map((it) =>
      evaluating(RETURN_ADDRESS)(it.resolve({ kind: "address", address })[0].scope()),
    );
    expect(found).toEqual(expected);
    expect(found[RETURN_ADDRESS].place.kind).toBe("memory");
  });

  test("is searched by Go's names", () => {
    const program = open(path);
    const names = (text: string) => program.resolve(typed(text)).map((it) => it.position.function);
    for (const text of [
      "main.(*Server).Serve",
      "main.Server.Serve",
      "Server.Serve",
      "main.(*Server).*",
      "main.(*S*r).Se*",
    ])
      expect(names(text), text).toEqual(["main.(*Server).Serve"]);
    expect(names("keep")).toEqual(["main.keep"]);
    expect(names("Error").filter((it) => it?.startsWith("errors."))).toEqual(["errors.(*errorString).Error"]);
    expect(names("main")).toEqual(["main.main"]);
    expect(names("main.largest[int]")).toEqual(["main.largest[go.shape.int]"]);
    expect(names("main.largest[...]")).toHaveLength(2);
    expect(names("poll.(*FD).Write")).toEqual(["internal/poll.(*FD).Write"]);
    expect(names("main.*").filter((it) => !it?.startsWith("main.") || it.includes("(*Point)"))).toEqual([]);
    expect(refusal(() => names("main.hanle"))).toContain("did you mean `main.handle`");
  });

  test("has no numbered arguments in assembly", () => {
    const [site, ...wrappers] = open(path).resolve(named("runtime.nanotime1"));
    expect(wrappers).toEqual([]);
    expect(evaluating("$arg0")(site.scope()).$arg0.place).toEqual({
      kind: "missing",
      why: expect.stringContaining("Go's register ABI"),
    });
  });
});
