import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseTracepoint } from "../../../host/compile/language/tracepoint.js";
import { checkStateVariables, compileTracepoint, describeScope } from "../../../host/compile/probe/compile.js";
import { DEFAULT_LIMITS } from "../../../host/model/collection.js";
import type { TracepinError } from "../../../host/model/error.js";
import { plus, register } from "../../../host/model/term.js";
import { Program } from "../../../host/symbols/program.js";
import { compile } from "../../support/compile.js";
import { Started, startTracepin, until } from "../../support/tracepin.js";
import { lineMarked, traced } from "../../trace/values/tracing.js";

const built = () => compile("values/types.c", "gcc -O2 -g");

let program: Program;
let withoutDebugInfo: Program;
beforeAll(() => {
  program = Program.ofFile(built());
  withoutDebugInfo = Program.ofFile(compile("values/types.c", "gcc -O2"));
});
afterAll(() => [program, withoutDebugInfo].forEach((each) => each.close()));

function compileIn(within: Program, text: string) {
  const spec = parseTracepoint(text);
  checkStateVariables([spec]);
  const sites = within.resolve(spec.location).map((site) => ({ kind: site.kind, scope: site.scope() }));
  return compileTracepoint(spec, sites, DEFAULT_LIMITS)[0];
}

function failure(text: string, within = program) {
  try {
    compileIn(within, text);
  } catch (error) {
    const { message, hints } = error as TracepinError;
    return [message, ...hints].join("\n");
  }
  return "no failure";
}

describe("a probe collects only what is needed", () => {
  const fieldsOf = (expressions: string) => compileIn(program, `by_pointer collect ${expressions}`).program.fields;

  test("two register arguments are two words", () => {
    expect(fieldsOf("order, index, index + 1, $rdi")).toEqual([
      { kind: "word", term: register("rdi") },
      { kind: "word", term: register("rsi") },
    ]);
  });

  test("a member is read without the rest of its struct", () => {
    expect(fieldsOf("order->price")).toEqual([
      { kind: "word", term: register("rdi") },
      { kind: "block", address: plus(register("rdi"), 8), size: 8 },
    ]);
  });

  test("a struct is one block, which serves its members too", () => {
    const fields = fieldsOf("*order, order->id, order->name");
    expect(fields.map(({ kind }) => kind)).toEqual(["word", "block", "text"]);
  });
});

describe("a mistake", () => {
  test.each([
    [
      "collect indxe",
      /`indxe` here \(column 20\)[^]*did you mean `index`[^]*in scope: order, index, anything, callback/,
    ],
    ["collect order->prize", /no member `prize` \(column 25\)[^]*did you mean `price`/],
    ["collect 1 + *index", /`int` is not a pointer \(column 24\)/],
    ["if order->price % 2", /`%` does not take `double` and `int` \(column 28\)/],
    ["if *order", /expected a number or a pointer/],
    ["if index = 3", /never changes the program[^]*write ==/],
    ["collect $rdi++", /never changes the program/],
    ["collect main(order->name)", /never calls a function/],
    ["collect (struct nope *)order", /no type `struct nope` here \(column 21\)/],
    ["collect (__int128)index / 2", /no `\/` for `__int128`/],
    ['collect index ? order->name : "none"', /only where both of its sides/],
    ["collect $retval", /`\$retval` is known only at a `%return`/],
    ["collect $entry(index)", /`\$entry` is known only at a `%return`/],
    ["collect $regs + 1", /stands by itself/],
    ["collect $rdii", /`\$rdii` is not built in, and no tracepoint assigns it/],
    ["if 1 / 0", /can never be decided here: division by zero/],
    ["if (double)(unsigned long)$n++ > 1", /would change it more than once/],
  ])("in `%s` is explained", (clause, message) => expect(failure(`by_pointer ${clause}`)).toMatch(message));

  test("for want of debug information says what would bring it, and what works without", () => {
    for (const name of ["$args", "index"]) {
      expect(failure(`by_pointer collect ${name}`, withoutDebugInfo)).toMatch(/-g[^]*\$arg0/);
    }
    const { collected } = compileIn(withoutDebugInfo, "by_pointer").collection;
    expect(collected.map(({ name }) => name).join()).toBe("$arg0,$arg1,$arg2,$arg3,$arg4,$arg5");
  });

  test("at only some sites costs only those", () => {
    const [collects, chooses] = ["by_* collect index, pair.b", "by_* if order->id == 1 collect index"];
    const run = traced([collects, chooses], built());
    expect(run.of(collects)).toMatchObject([
      { values: { index: 2, "pair.b": -2 } },
      { values: { index: 1, "pair.b": null }, missing: { "pair.b": "no variable `pair` here" } },
    ]);
    expect(run.counts(chooses)).toMatchObject({ hits: 1, undecided: 1 });
  });
});

test.each([
  ["size", "collect *argv@1000000000000", "a snapshot may hold 262144 bytes"],
  ["depth", `collect ${"(".repeat(101)}1${")".repeat(101)}`, "100"],
  ["work", `if ${"(double)(unsigned long)".repeat(20)}$rdi`, "takes more than 4096 operations"],
])("past the limit of %s, the process is not so much as woken", async (_, clause, message) => {
  const target = new Started([compile("values/waits.c", "gcc -g")]);
  const status = () => readFileSync(`/proc/${target.pid}/status`, "utf8").match(/^(State|Threads|\w+_switches):.*/gm);
  await target.printed("waiting");
  await until(() => status()![0].includes("sleeping"));
  const before = status();
  const run = await startTracepin(["record", "-p", target.pid, "-e", `main ${clause}`]).ended;
  expect(run.stderr).toContain(message);
  expect(run.status).not.toBe(0);
  expect(status()).toEqual(before);
});

test("a scope is described without what is shadowed", () => {
  const [site] = program.resolve(parseTracepoint(`types.c:${lineMarked("types.c", "locals")}`).location);
  const named = describeScope(site.scope()).filter(({ name }) => name === "n");
  expect(named).toEqual([{ name: "n", type: expect.stringMatching(/^long/), readable: true }]);
});
