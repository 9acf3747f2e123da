import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { record, tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";

/** What each tracepoint collected. */
function thrownIn(program: string, tracepoints: string[]) {
  const run = record(tracepoints, program, ["--string-size", 500]);
  expect(run.status, run.stderr).toBe(0);
  const snapshots = tracepoints.map((_, index) => run.snapshots.filter(({ tracepoint }) => tracepoint === index + 1));
  const values = snapshots.map((some) => some.map(({ values }) => values));
  return { printed: run.stdout.trimEnd().split("\n"), all: snapshots[0], values };
}

const line = ({ $type, $what }: Record<string, unknown>) => `${$type}|${$what ?? ""}`;
const callers = ({ $stack }: { $stack: { function: string }[] }) => $stack.map((frame) => frame.function);

test.each(["g++ -O2 -g", "g++ -O0 -static", "clang++ -O0 -stdlib=libc++"])(
  "C++ exceptions have the types and messages that the program catches, built by %s",
  (compiler) => {
    const { printed, all, values } = thrownIn(compile("events/throws.cpp", `${compiler} -std=c++17 -pthread`), [
      "throw:*",
      "throw:Parse* collect $type",
      "throw:std::{range,domain}_error if $rethrown collect $what",
      "throw:'const char *' collect $what",
      "throw:std::string if strlen($what) < 9 collect $what",
      'throw:* if $type == "int" collect $type',
    ]);
    const expected = printed.map((text) => text.replace(/__(1|cxx11)::/g, ""));
    // libc++ makes an exception_ptr by throwing.
    const thrown = values[0]
      .map(line)
      .filter((text, index, lines) => !text.endsWith("|kept") || text !== lines[index + 1]);
    const withoutSpaces = (lines: string[]) => lines.map((text) => text.replaceAll(" >", ">"));
    expect(withoutSpaces(thrown)).toEqual(withoutSpaces(expected));
    expect(callers(values[0][0]).slice(0, 2)).toEqual(["__cxa_throw", "parse"]);
    expect(all[5].missing).toEqual({ $what: expect.stringContaining("without calling the program") });
    expect(values.slice(1).map((some) => some.flatMap(Object.values))).toEqual([
      ["app::ParseError"],
      ["twice", "kept"],
      ["a literal"],
      ["short"],
      ["int"],
    ]);
  },
);

test("Rust's panics", () => {
  const program = compile("events/panics.rs", "rustc -g -O --edition 2021");
  const { values } = thrownIn(program, ["throw:*", "throw:u64 collect $type", "throw:* if $rethrown collect $type"]);
  expect(values[0].map(line)).toEqual([
    "&str|a literal",
    "alloc::string::String|order 7 is late",
    "alloc::string::String|index out of bounds: the len is 3 but the index is 5",
    "&str|any text",
    "u64|",
    "null|",
  ]);
  expect(callers(values[0][2])).toContain("panics::pick");
  expect(values.slice(1)).toEqual([[{ $type: "u64" }], [{ $type: null }]]);
});

test.each([[[]], [["-ldflags=-s -w"]]])("Go's panics, built with %j", (flags) => {
  const { printed, values } = thrownIn(buildGo("events/panics.go", ...flags), [
    "throw:*",
    "throw:failure collect $type",
    'throw:runtime.* if contains($what, "out of range") collect $index, $bound',
  ]);
  const withoutMessage = /^(\*main.failure|int)\|.*/;
  const expected = printed.map((text) => text.replace(/runtime error: | \[.*/g, "").replace(withoutMessage, "$1|"));
  expect(values[0].map(line)).toEqual(expected);
  expect(callers(values[0][0]).slice(1, 3)).toEqual(["main.main.func1", "main.attempt"]);
  expect(values[1]).toEqual([{ $type: "*main.failure" }]);
  expect(values[2]).toEqual([
    { $index: 5, $bound: 3 },
    { $index: 5, $bound: 2 },
  ]);
});

test("a program that cannot throw is refused", () => {
  const { stderr } = tracepin(["trace", "-e", "throw:*", "--", compile("values/texts.c")]);
  expect(stderr).toContain("nothing in texts throws `*`");
});
