import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { hitsOf, lineWith, named, open, variables } from "./support/hits.js";

const CLASSES = "debuginfo/classes.cpp";
const SHAPES = "debuginfo/shapes.rs";

// prettier-ignore
test.each([
  "g++ -O0 -g", "g++ -O2 -g", "g++ -O0 -gdwarf-4 -fdebug-types-section", "clang++ -std=c++17 -O0 -g",
  "clang++ -std=c++17 -O0 -g -fstandalone-debug -gdwarf-4",
])("C++ overloads, templates, classes and containers are read, built by %s", (command) => {
  const hits = hitsOf([compile(CLASSES, command)], {
    overloads: named("shop::add"),
    picked: named("add(const char *, double)"),
    mangled: named("_ZN4shop3addEi"),
    templates: named("twice"),
    instance: named("shop::twice<double>"),
    pass: named("pass"),
    containers: named("containers"),
    hidden: named("shop::hidden"),
    method: named("Item::total"),
    operator: named("Item::operator<"),
    made: { at: named("Item::Item"), read: (scope) => ({ made: scope.global("made"), opened: scope.global("shop::opened") }) },
    destroyed: { at: named("Item::~Item"), read: () => ({}) },
  });
  expect(hits.overloads).toEqual([{ value: 1 }, { text: "two", value: 2.5 }]);
  expect(hits.picked).toEqual([{ text: "two", value: 2.5 }]);
  expect(hits.mangled).toEqual([{ value: 1 }]);
  expect(hits.templates).toEqual([{ value: 3 }, { value: 4.5 }]);
  expect(hits.instance).toEqual([{ value: 4.5 }]);
  expect(hits.pass).toMatchObject([{ owned: { handle: 8 }, plain: { a: 6, b: 7 }, size: "large", counter: 17 }]);
  expect(hits.containers).toEqual([{ text: "a string too long to be kept inline", view: "view", numbers: [1, 2, 3] }]);
  expect(hits.hidden).toEqual([{ code: 5 }]);
  expect(hits.method).toMatchObject([{ count: 2, this: { price: 5, "shop::Left": { left: 4, "shop::Named": { id: 3 } } } }]);
  expect(hits.operator).toMatchObject([{ other: { price: 5 } }]);
  expect(hits.made).toEqual([{ made: 60, opened: 9 }]);
  expect(hits.destroyed).toHaveLength(1);
});

test.each(["g++ -O0 -g", "g++ -O0"])("C++ names are shown as in the source, built by %s", (command) => {
  const program = open(compile(CLASSES, command));
  const names = (pattern: string) => [...new Set(program.functions(pattern).map((it) => it.name))].sort();
  expect(names("shop::t*")).toEqual(["shop::twice<double>", "shop::twice<int>"]);
  expect(names("Item::*")).toEqual(["Item", "operator<", "total", "~Item"].map((it) => `shop::Item::${it}`));
  expect(names("hidden")).toEqual(["shop::(anonymous namespace)::hidden"]);
  expect(names("hop::add")).toEqual([]);
  expect(program.resolve(named("add(char const*,double)"))).toHaveLength(1);
});

test.each(["0", "2"])("Rust functions and their arguments are read at opt-level %s", (level) => {
  const hits = hitsOf([compile(SHAPES, `rustc -g -A dead_code -C opt-level=${level}`)], {
    borrowed: named("shapes::borrowed"),
    owned: named("shapes::owned"),
    inherent: named("Counter::reset"),
    ofTrait: named("shapes::Counter::advance"),
    generic: named("shapes::generic"),
    after: { at: lineWith(SHAPES, "// after the nested"), read: variables },
  });
  expect(hits.borrowed).toEqual([{ text: "héllo", numbers: [1, 2, 3], letter: "λ".codePointAt(0), ratio: 0.5 }]);
  expect(hits.owned).toMatchObject([
    { name: "one", list: [-1, 2], shape: { Point: {} } },
    { name: "", list: [], shape: { Circle: { __0: 9 } } },
    { name: "three", list: [3], shape: { Rectangle: { width: 2, height: -5 } } },
  ]);
  if (level === "0") {
    expect(hits.owned.map((it) => it.maybe)).toEqual([{ None: {} }, { Some: { __0: 4 } }, { Some: { __0: 0 } }]);
  }
  expect(hits.after).toEqual([{ before: 4 }]);
  expect(hits.inherent).toMatchObject([{ to: 7 }]);
  expect(hits.ofTrait).toMatchObject([{ by: 8 }]);
  expect(hits.generic).toEqual([{ value: 1 }, { value: -2 }]);
});

test("Rust names have no hash and no numbered impl", () => {
  const program = open(compile(SHAPES, "rustc -g -A dead_code -C opt-level=0"));
  expect(
    program
      .functions("shapes::*")
      .map((it) => it.name)
      .sort(),
  ).toEqual([
    "<shapes::Counter as shapes::Advance>::advance",
    ...["Counter::reset", "borrowed", "generic<i64>", "generic<u8>", "main", "main::nested", "owned"].map(
      (it) => `shapes::${it}`,
    ),
  ]);
});

test("optimised Rust arguments that follow no convention are read once they are stored", () => {
  const { step } = hitsOf([compile("debuginfo/spilled.rs", "rustc -g -C opt-level=2")], {
    step: named("spilled::step"),
  });
  const fixed = { text: "né", numbers: [-1], letter: "ß".codePointAt(0) };
  expect(step).toMatchObject(
    [0, 1].map((id) => ({ id, ...fixed, maybe: { Some: { __0: id + 5 } }, pair: { __0: 0.5, __1: -1 - id } })),
  );
});
