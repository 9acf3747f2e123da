import { describe, expect, test } from "vitest";
import { arrayOf, CHAR, DOUBLE, INT, LONG, pointerTo } from "../../host/expression/types.js";
import { parseTracepoint } from "../../host/language/tracepoint.js";
import { DEFAULT_LIMITS } from "../../host/model/collection.js";
import { layOut, MAX_SNAPSHOT_BYTES } from "../../host/model/record-layout.js";
import { plus, register } from "../../host/model/term.js";
import { checkStateVariables, compileTracepoint, describeScope } from "../../host/probe/compile.js";
import { at, compileAt, inRegister, scopeWith, SimulatedTarget, struct, variable } from "./simulated.js";

const order = struct("struct order", { id: LONG, price: DOUBLE, name: pointerTo(CHAR) });
const count = variable("count", INT, inRegister("rdi"));
const pointer = variable("p", pointerTo(order), inRegister("rsi"));
const gone = variable("gone", INT, { kind: "missing", why: "optimized out" });
const scope = scopeWith([count, pointer, gone]);
const stripped = scopeWith([], { debugInfoAdvice: ["install shop-dbg"] });

const fieldsOf = (text: string) => compileAt(text, scope)[0].program.fields;
const namesOf = ({ collection }: ReturnType<typeof compileAt>[0]) => collection.collected.map(({ name }) => name);

describe("a probe collects only what is needed", () => {
  test("two register arguments are two words", () => {
    expect(fieldsOf("f collect count, p, count + 1, $rdi")).toEqual([
      { kind: "word", term: register("rdi") },
      { kind: "word", term: register("rsi") },
    ]);
  });

  test("a member is read without the rest of its struct", () => {
    expect(fieldsOf("f collect p->price")).toEqual([
      { kind: "word", term: register("rsi") },
      { kind: "block", address: plus(register("rsi"), 8), size: 8 },
    ]);
  });

  test("a struct is one block, which serves its members too", () => {
    expect(fieldsOf("f collect *p, p->id, p->name").map(({ kind }) => kind)).toEqual(["word", "block", "text"]);
  });
});

describe("without `collect`", () => {
  const local = variable("total", INT, inRegister("rax"));
  test.each([
    ["call", scope, ["count", "p", "gone"]],
    ["line", { ...scope, locals: [local] }, ["count", "p", "gone", "total"]],
    ["call", stripped, ["$arg0", "$arg1", "$arg2", "$arg3", "$arg4", "$arg5"]],
    ["address", scope, expect.arrayContaining(["$rax", "$r15", "$rip", "$eflags"])],
  ] as const)("a %s site has its default (%#)", (kind, scope, names) => {
    expect(namesOf(compileTracepoint(parseTracepoint("f"), [{ kind, scope }], DEFAULT_LIMITS)[0])).toEqual(names);
  });
});

describe("a mistake", () => {
  const failure = (text: string, ...scopes: (typeof scope)[]) => {
    try {
      compileAt(text, ...scopes);
    } catch (error) {
      const { message, hints } = error as { message: string; hints: string[] };
      return [message, ...hints].join("\n");
    }
    return "no failure";
  };

  test.each([
    ["f collect cuont", /no variable `cuont` here \(column 11\)[^]*did you mean `count`[^]*in scope: count, p, gone/],
    ["f collect p->prize", /no member `prize` \(column 12\)[^]*did you mean `price`/],
    ["f collect 1 + *count", /`int` is not a pointer \(column 15\)/],
    ["f if p->price % 2", /`%` does not take `double` and `int` \(column 15\)/],
    ["f if *p", /expected a number or a pointer/],
    ["f if count = 3", /never changes the program[^]*write ==/],
    ["f collect $rdi++", /never changes the program/],
    ["f collect strlen(p->name)", /never calls a function/],
    ["f collect (struct nope *)p", /no type `struct nope` here \(column 12\)/],
    ["f collect $retval", /`\$retval` is not supported in this release/],
    ["f collect $entry(count)", /`\$entry` is not supported in this release/],
    ["f collect $regs + 1", /stands by itself/],
    ["f if gone > 1", /can never be decided here: optimized out/],
    ["f collect *p@1000000000000", /a snapshot may hold 262144 bytes/],
    ["f if (double)(unsigned long)$n++ > 1", /would change it more than once/],
    [`f if ${"(double)(unsigned long)".repeat(20)}count`, /takes more than 4096 operations/],
  ])("in %s is explained", (text, message) => expect(failure(text, scope)).toMatch(message));

  test("for want of debug information says what would bring it", () => {
    expect(failure("f collect $args", stripped)).toContain("install shop-dbg");
    expect(failure("f collect count", stripped)).toContain("install shop-dbg");
  });

  test("at only some sites costs only those", () => {
    const [known, unknown] = compileAt("f if count > 1 collect count, $args", scope, stripped);
    expect(known.program.condition?.op).toBe("binary");
    expect(unknown.program.condition).toEqual({ op: "missing", why: "no variable `count` here" });
    expect(unknown.collection.collected).toMatchObject([
      { name: "count", value: { place: { why: "no variable `count` here" } } },
      { name: "$args", value: { place: { kind: "missing" } } },
    ]);
  });

  test("in a register's name is not taken for a state variable", () => {
    const check = (...texts: string[]) => checkStateVariables(texts.map(parseTracepoint));
    expect(() => check("f collect $rdii")).toThrow("`$rdii` is not built in, and no tracepoint assigns it");
    expect(() => check("f if $seen collect $rdi, $regs", "g collect $seen = 1")).not.toThrow();
  });
});

test("huge arrays among the locals are cut, and leave room for the rest", () => {
  const cube = arrayOf(arrayOf(arrayOf(LONG, 300), 300), 300);
  const locals = [variable("a", cube, at(0x1000000)), variable("b", cube, at(0x20000000)), count];
  const memory = { 0x1000000: new Uint8Array(1 << 20), 0x20000000: new Uint8Array(1 << 20) };
  const crowded = scopeWith([], { locals });
  const { values, truncated, missing } = new SimulatedTarget({ rdi: 5 }, memory).collect("$locals", crowded);
  expect(layOut(compileAt("f collect $locals", crowded)[0].program.fields).maxSize).toBeLessThan(MAX_SNAPSHOT_BYTES);
  expect(values.count).toBe(5);
  expect(truncated).toEqual(expect.arrayContaining(["a", "b"]));
  expect(missing).toBeUndefined();
});

test("state variables change once a hit, in order, and only in the branch that is taken", () => {
  const target = new SimulatedTarget({ rdi: 1 });
  const text =
    "$n++, $n, count ? ($a += 5) : ($b += 7), !count && $c++, gone + $d++, sizeof($e++), (double)(size_t)++$f";
  target.collect(text, scope);
  expect(Object.values(target.collect(text, scope).values)).toEqual([1, 2, 10, 0, null, 8, 2]);
  expect(Object.fromEntries(target.state)).toEqual({ n: 2n, a: 10n, d: 2n, f: 2n });
});

test("a scope is described without what is shadowed", () => {
  expect(describeScope({ ...scope, locals: [variable("count", LONG, at(8))] })).toEqual([
    { name: "p", type: "struct order *", readable: true },
    { name: "gone", type: "int", readable: false, why: "optimized out" },
    { name: "count", type: "long", readable: true },
  ]);
});
