import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseExpression, parseLocation, parseTracepoint } from "../../../host/compile/language/tracepoint.js";
import { TracepinError } from "../../../host/model/error.js";

function failureOf(text: string): TracepinError {
  try {
    parseTracepoint(text);
  } catch (error) {
    if (error instanceof TracepinError) return error;
    throw error;
  }
  throw new Error(`${text} parsed`);
}

describe("a location", () => {
  test.each([
    "parse",
    "limit",
    "Py*_New",
    "*_new",
    "*64*",
    "*",
    "[!a]*",
    "main.handle",
    "main.(*Server).run",
    "parse.constprop.0",
    "memcpy@GLIBC_2.2.5",
    "größe",
    "関数",
    "crate::worker::step",
    "crate::step::{closure#0}",
    "<app::Job as core::fmt::Debug>::fmt",
    "signal::handle",
    "ns::f<int, 2>",
    "ns::f<std::vector<int> >",
    "f(int, char *)",
    "T::get() const",
    "(anonymous namespace)::f",
    "T::~T",
    "T::operator()",
    "T::operator()(int)",
    "T::operator[]",
    "T::operator!",
    "T::operator!=",
    "T::operator+",
    "T::operator%",
    "T::operator<",
    "operator<<",
    "operator new[]",
    "T::operator const char *",
  ])("%s is a function", (name) => {
    expect(parseLocation(name)).toEqual({ kind: "function", name });
    expect(parseTracepoint(`${name} limit 2`)).toMatchObject({ location: { kind: "function", name }, limit: 2 });
  });

  test.each([
    ["libstdc++.so.6!name", { kind: "function", module: "libstdc++.so.6", name: "name" }],
    ["lib*!T::operator!", { kind: "function", module: "lib*", name: "T::operator!" }],
    ["orders.c:ns::parse", { kind: "function", file: "orders.c", name: "ns::parse" }],
    ["'a b(c'", { kind: "function", name: "a b(c" }],
    ["a-b.c:12", { kind: "line", file: "a-b.c", line: 12 }],
    ["src/c++/x.c++ : 12", { kind: "line", file: "src/c++/x.c++", line: 12 }],
    ['"my file.c":3', { kind: "line", file: "my file.c", line: 3 }],
    ["signal.c:3", { kind: "line", file: "signal.c", line: 3 }],
    ["libc.so.6!malloc.c:*", { kind: "everyLine", module: "libc.so.6", file: "malloc.c" }],
    ["a.c:*_new", { kind: "function", file: "a.c", name: "*_new" }],
    ["parse+0xc", { kind: "offset", name: "parse", offset: 12n }],
    ["a.c:parse + 12", { kind: "offset", file: "a.c", name: "parse", offset: 12n }],
    ["*0x401136", { kind: "address", address: 0x401136n }],
    ["libfoo.so!*0x1139", { kind: "address", module: "libfoo.so", address: 0x1139n }],
  ])("%s is taken apart", (text, location) => expect(parseLocation(text)).toEqual(location));

  test.each([
    ["f%return", { kind: "function", name: "f", returns: true }],
    ["usdt:python:gc__*", { kind: "usdt", provider: "python", name: "gc__*" }],
    ["syscall:read%return", { kind: "syscall", name: "read", returns: true }],
    ["plt:str*", { kind: "plt", name: "str*" }],
    ["watch:config.level", { kind: "watch", target: "config.level" }],
    ["watch:*0x4040@2", { kind: "watch", target: { address: 0x4040n, size: 2 } }],
    ["signal:fatal", { kind: "signal" }],
  ])("%s is an event", (text, location) => expect(parseTracepoint(`${text} limit 1`).location).toEqual(location));

  test("a line has no return", () => expect(failureOf("a.c:3%return").message).toMatch(/^only a function/));
});

describe("a tracepoint", () => {
  const outline = (text: string) => {
    const { location, condition, collect, limit, every } = parseTracepoint(text);
    return { location, condition: condition?.text, collect: collect?.map((item) => item.text), limit, every };
  };

  test("takes clauses in any order, with any white space", () => {
    const plain = outline("f if (a) collect x + 1, *p@2 limit 3 every 2");
    expect(plain).toMatchObject({ condition: "(a)", collect: ["x + 1", "*p@2"], limit: 3, every: 2 });
    expect(outline("\uFEFF f\tevery  2 if(a) limit 3\r\ncollect x + 1 ,*p@2 \r\n")).toEqual(plain);
  });

  test("can collect variables that are named like its clauses", () => {
    expect(outline("f if limit > every collect limit, every limit 5")).toMatchObject({
      condition: "limit > every",
      collect: ["limit", "every"],
      limit: 5,
    });
  });

  test.each([
    ["f collect a +* ", 16, "expected an expression, found the end"],
    ["f colect x", 3, "found `colect`"],
    ["f collect a b", 13, "found `b`"],
    ["f if (a > 1", 12, "`)`"],
    ['f if s == "bob', 11, "no closing quote"],
    ["f limit 0", 9, "a number from 1"],
    ["f limit 2 limit 3", 11, "one `limit`"],
    ["a.c:0", 5, "a number from 1"],
    ["0x401136", 1, "expected a location"],
    ["", 1, "expected a location"],
  ])("%j has its mistake pointed at", (text, column, words) => {
    const { message, hints } = failureOf(text);
    expect(message).toContain(words);
    expect(message).toContain(`column ${column}`);
    expect(hints.slice(0, 2)).toEqual([text.trimEnd(), "^".padStart(column)]);
  });

  test.each(["(".repeat(4000), "-".repeat(4000), "a+".repeat(2000) + "a", "a?b:".repeat(1000), "a[".repeat(2000)])(
    "is refused where it nests too deep (%#)",
    (text) => expect(() => parseExpression(text)).toThrow("nested at most 100 deep"),
  );

  test("is refused where it is too long", () => {
    expect(failureOf(`f collect ${"a".repeat(5000)}`).message).toContain("may have 4096 characters");
  });

  test("of any tokens parses, or fails with a message", () => {
    const token = fc.constantFrom(
      ..."()[]<>{}*&!:+-.,'\"\\@?=$% ",
      "if",
      "collect",
      "operator",
      "int",
      "a",
      "08",
      "1e",
    );
    const parses = (tokens: string[]) => {
      for (const text of [tokens.join(""), `f if ${tokens.join("")}`]) {
        try {
          parseTracepoint(text);
        } catch (error) {
          expect(error).toBeInstanceOf(TracepinError);
        }
      }
    };
    fc.assert(fc.property(fc.array(token, { maxLength: 12 }), parses), { seed: 1, numRuns: 1000 });
  });
});
