import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { PROGRAMS } from "../../support/compile.js";
import { collecting, type Expectation, traced } from "../../trace/values/tracing.js";

/** `FILE:LINE` for the line that ends in this comment. */
export function marked(source: string, comment: string) {
  const lines = readFileSync(join(PROGRAMS, "names", source), "utf8").split("\n");
  return `${source}:${lines.findIndex((line) => line.endsWith(`// ${comment}`)) + 1}`;
}

/** Checks the first hit of each location. */
export function expectValues(expectations: Expectation[], command: string, flags: string[] = [], more: string[] = []) {
  const run = traced([...expectations.map(collecting), ...more], command, flags);
  expect(expectations.map((it) => [it[0], run.of(collecting(it))[0]?.values])).toEqual(expectations);
  return run;
}
