// Look-ups in containers that have more items than a walk visits.

import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { tracepin } from "../../support/tracepin.js";
import { traced } from "../../trace/values/tracing.js";

const KEYS = [-200, -201, 0, 77777, 100000, 139998, 139999];
const ABSENT = "no such key";
const UNKNOWN = expect.stringContaining("too large to search");

const valuesOr = (other: unknown) => KEYS.map((key) => (key % 2 === 0 ? key / 2 : other));
const always = (value: unknown) => KEYS.map(() => value);

/** Each expression's value at each hit, or else why it is missing. */
function expectAnswers(program: string, answers: Record<string, unknown[]>, others: string[] = []) {
  const expressions = Object.keys(answers);
  const tracepoint = `look collect ${expressions.join(", ")}`;
  const run = traced([tracepoint, ...others], program);
  const column = (it: string) => run.of(tracepoint).map(({ values, missing }) => values[it] ?? missing?.[it]);
  expect(Object.fromEntries(expressions.map((it) => [it, column(it)]))).toEqual(answers);
  return run;
}

const ORDERED = {
  "it.ordered[key]": valuesOr(ABSENT),
  "it.named[name]": valuesOr(ABSENT),
  'it.named["key100000"]': always(50000),
  "it.members.contains(key)": KEYS.map((key) => key % 2 === 0),
  // The comparison is then unsigned, and the map's order is not.
  "it.ordered[(u64)key]": valuesOr(ABSENT),
};

test.each(["g++", "clang++ -stdlib=libc++"])("%s's maps are searched by their order or their hash", (compiler) => {
  const byName = {
    'it.hashedNames["key0"] + it.hashedNames["key10000"] + it.hashedNames["a key of several words, é"]': always(5007),
    'it.hashedNames["key1"]': always(ABSENT),
  };
  const run = expectAnswers(
    compile("containers/large.cpp", `${compiler} -std=c++17 -g`),
    {
      ...ORDERED,
      "it.hashed[key]": valuesOr(ABSENT),
      "it.none.contains(key)": always(false),
      // The program would narrow these to keys that it has.
      "it.ordered[key + (1L << 32)]": always(expect.stringContaining("does not fit")),
      "it.hashed.contains(key + (1L << 32))": always(expect.stringContaining("does not fit")),
      ...(compiler === "g++" && byName),
      // Only the program knows this order.
      "it.custom[0] + it.custom[10]": always(5),
      "it.custom.contains(1)": always(UNKNOWN),
      "(*it.damaged)[2]": always(2),
      "it.damaged->contains(3)": always(UNKNOWN),
    },
    ["look if it.ordered[key] == 69999 collect it.damaged, *it.damaged"],
  );
  const asked = ["it.ordered[key]", "tfind tracepoint 2", "(*it.damaged)[2]", "it.damaged->contains(3)"];
  const input = ["tfind 0", ...asked.map((it) => (it.startsWith("tfind") ? it : `print ${it}`))].join("\n");
  const printed = tracepin(["replay", run.file], { input }).stdout.match(/^\$\d+ = .*/gm);
  expect(printed).toEqual(["$1 = -100", "$2 = 2", "$3 = <not collected>"]);
});

test("Rust's maps are searched by their order or their hash", () => {
  // No release promises the hash, so it never shows that a key is absent.
  expectAnswers(compile("containers/large.rs", "rustc -g"), {
    ...ORDERED,
    "it.hashed[key]": valuesOr(UNKNOWN),
    "it.hashed_members.contains(key)": KEYS.map((key) => key % 2 === 0 || UNKNOWN),
    'it.hashed_names["key0"] + it.hashed_names["key1000"] + it.hashed_names["key139998"]': always(70499),
    'it.small["one"]': always(1),
    'it.small["two"]': always(ABSENT),
  });
});
