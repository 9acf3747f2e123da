import { execFileSync } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MacroExpansion, tokensOf } from "../../../host/compile/expression/macro-expansion.js";
import { compile, scratchDirectory } from "../../support/compile.js";
import { jsonLines, tracepin } from "../../support/tracepin.js";
import { expectValues, marked } from "./support.js";

const [EARLY, LATE] = [marked("macros.c", "early"), marked("macros.c", "late")];

function expectMacros(program: string) {
  const early = {
    ...{ LIMIT: 100, STEP: 2, GREETING: "hello, world", FROM_COMMAND: 9, total: 140, depth: 9 },
    ...{ "FLAG(3) | FLAG(0)": 9, "MAX(LIMIT, *count + 50)": 120, "FIELD(order, id)": 1, "NAME_OF(a + 1)": "a + 1" },
    ...{ "SECOND(1, 2, 3)": 2, "container_of(count, struct order, m_count)->m_id": 1, "((ORDER *)order)->m_count": 70 },
    ...{ "order->status.st_mtime": 1234, "S_ISDIR(order->status.st_mode)": 1, "errno == ENOENT": 1 },
    "ntohs(LIMIT)": 25600,
    DBL_EPSILON: Number.EPSILON,
  };
  const large = `${EARLY} if total > MAX(LIMIT, 150) collect order->m_id`;
  const run = expectValues(
    [
      [EARLY, early],
      [LATE, { LIMIT: 200, LATE: 7 }],
      [marked("macros.h", "in the header"), { STEP: 1, LIMIT: 100 }],
      ["weigh%return", { "$retval == total": 1, "$entry(FIELD(order, count))": 70 }],
    ],
    program,
    [],
    [large],
  );
  expect(run.of(large).map(({ values }) => values["order->m_id"])).toEqual([2, 3]);
  return run;
}

const build = (compiler: string) => compile("names/macros.c", `${compiler} -DFROM_COMMAND=9`);

test.each([
  "gcc -O0 -g3",
  "gcc -O1 -g3 -gdwarf-4 -gstrict-dwarf -gz",
  "clang -O0 -g -fdebug-macro",
  "clang -O0 -gdwarf-4 -fdebug-macro",
])("macros are as they are defined at the site's line, from %s", (compiler) => void expectMacros(build(compiler)));

test("macros are read from the file that dwz shares", () => {
  const directory = scratchDirectory();
  const [one, other, shared] = ["one", "other", "shared"].map((it) => join(directory, it));
  for (const copy of [one, other]) copyFileSync(build("gcc -O2 -g3 -gdwarf-4"), copy);
  execFileSync("dwz", ["-m", shared, one, other]);
  expect(execFileSync("readelf", ["-S", shared], { encoding: "utf8" })).toContain(".debug_macro");
  expectMacros(one);
});

test("a trace keeps the macros that its tracepoints named", () => {
  const { file } = expectValues([[EARLY, { total: 140, "MAX(1, LIMIT)": 100 }]], build("gcc -O0 -g3"));
  const { stdout } = tracepin(["dump", "--json", "--where", "MAX(total, 0) > 3 * LIMIT", file]);
  expect(jsonLines(stdout).map(({ values }) => values.total)).toEqual([420]);
});

test.each([
  ["LATE", "no variable `LATE` here"],
  ["1 + CALLS", "with its macros expanded, it is: 1 + getpid()"],
  ["MAX(1)", "the macro `MAX` takes 2 arguments"],
  ["MAX", "the macro `MAX` takes arguments"],
  ["MAX($n++, 1)", "would change it more than once"],
  [`${"MAX(1, ".repeat(20)}2${")".repeat(20)}`, "expands to too much"],
])("%s is refused", (expression, message) => {
  const { status, stderr } = tracepin(["trace", "-e", `${EARLY} collect ${expression}`, "--", build("gcc -O0 -g3")]);
  expect([status, stderr]).toEqual([1, expect.stringContaining(message)]);
});

test("expansion agrees with cpp", () => {
  const definitions = [
    ...["self self + 1", "ping pong", "pong ping", "none ", "twice(a) a * twice(a)", "call(f) f(2)", "later twice"],
    ...["join(a,b) a ## b", "joined(a,b) join(a, b)", "three(a,b,c) a ## b ## c", "quote(a) #a", "quoted(a) quote(a)"],
    ...["list(a,...) (a , ## __VA_ARGS__)", "open(a) twice(a", "zero() 0", "minus -1"],
  ];
  const uses = [
    ...["self", "ping pong", "twice(twice(1))", "call(twice) later(3) later", "join(se, lf) join(, x) join(1, )"],
    ...["joined(none, 5) three(1, , 3) three(, , 4)", 'quote( a  "b\\n" ) quoted(self)', "list(1) list(1, 2, (3, 4))"],
    ...["open(1) + 2)", "zero() zero", "-minus"],
  ];
  const macros = new Map(
    definitions.map((it) => {
      const [, name, list, body] = /^(\w+)(?:\((.*?)\))? (.*)$/.exec(it)!;
      return [name, { parameters: list?.split(",").filter(Boolean), body }];
    }),
  );
  const input = [...definitions.map((it) => `#define ${it}`), ...uses.map((it) => `${it};`)].join("\n");
  const expected = execFileSync("cpp", ["-P"], { input, encoding: "utf8" }).split(";").slice(0, -1);
  const texts = (tokens) => tokens.map(({ text }) => text);
  const expanded = uses.map((it) => new MacroExpansion((name) => macros.get(name)).expand(tokensOf(it)));
  expect(expanded.map(texts)).toEqual(expected.map((it) => texts(tokensOf(it))));
});
