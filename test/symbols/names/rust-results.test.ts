import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { traced } from "../../trace/values/tracing.js";

/** The numbers, texts and variants of a value, as Rust prints it. */
const printedLeaves = (text: string) =>
  Array.from(text.matchAll(/"([^"]*)"|-?\b\d[\d.]*|\b(true|false|[A-Z]\w*)/g), (it) => it[1] ?? it[0]);

function leaves(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [String(value)];
  return Object.entries(value).flatMap(([key, part]) => [...(/^[A-Z]/.test(key) ? [key] : []), ...leaves(part)]);
}

/** A `repr(C)` or an `extern "C"` moves these, or might, and the code need not show which. */
const MAY_BE_MISSING = /::(of_c_|foreign_|of_packed)|pointed::optional_id/;

/** Its callers may know the slice's address, and then the function need not return it. */
const isPartlyConstant = (name: string) => name === "direct::slice";

test.each(["0", "3"])("results are what the program prints, at opt-level %s", (level) => {
  const program = compile("names/returned.rs", `rustc --edition=2021 -g -Copt-level=${level}`);
  const run = traced(
    ["direct", "pointed"].map((it) => `returned::${it}::*%return collect $retval`),
    program,
  );
  const lines = run.stdout.trimEnd().split("\n");
  const snapshots = run.snapshots.filter((it) => !it.function!.includes("{"));
  expect(snapshots.length).toBe(lines.length);
  const differing = snapshots.flatMap(({ values: { $retval }, missing }, index) => {
    const [, name, printed] = /^(\S+) (.*)$/.exec(lines[index])!;
    if ($retval === null && (MAY_BE_MISSING.test(name) || isPartlyConstant(name)) && missing?.$retval) return [];
    return leaves($retval).join() === printedLeaves(printed).join()
      ? []
      : [`${lines[index]}: ${leaves($retval)} ${missing?.$retval}`];
  });
  expect(differing).toEqual([]);
});
