// Traces the programs of programs/values, and reads the traces with every digit kept.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { openTrace } from "../../../host/analysis/trace.js";
import { PROGRAMS } from "../../support/compile.js";
import { newTracePath, tracepin } from "../../support/tracepin.js";

export const C_BUILDS = ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"];

export const ADDRESS = expect.stringMatching(/^0x[0-9a-f]{6,}$/);

/** The number of the line that ends in this comment. */
export function lineMarked(source: string, comment: string) {
  const lines = readFileSync(join(PROGRAMS, "values", source), "utf8").split("\n");
  const index = lines.findIndex((line) => line.endsWith(`// ${comment}`));
  expect(index).not.toBe(-1);
  return index + 1;
}

/** `of` gives the snapshots of the tracepoint with this text, and `counts` what `info` says of it. */
export function readExactly(file: string) {
  const trace = openTrace(file);
  const snapshots = [...trace.snapshots()];
  const { tracepoints } = trace.info();
  trace.close();
  const counts = (text: string) => tracepoints.find(({ spec }) => spec === text)!;
  const of = (text: string) => {
    const { number } = counts(text);
    return snapshots.filter(({ tracepoint }) => tracepoint === number);
  };
  return { file, snapshots, counts, of };
}

export function traced(tracepoints: readonly string[], command: string | string[], flags: string[] = []) {
  const file = newTracePath();
  const options = [...tracepoints.flatMap((tracepoint) => ["-e", tracepoint]), ...flags];
  const run = tracepin(["record", "-o", file, ...options, "--", ...[command].flat()]);
  expect(run.status, run.stderr).toBe(0);
  return { ...run, ...readExactly(file) };
}

/** A location, and what each expression is at its first hit. */
export type Expectation = readonly [location: string, values: Record<string, unknown>];

export const collecting = ([location, values]: Expectation) => `${location} collect ${Object.keys(values).join(", ")}`;

/** A tracepoint that collects only `key`, at the hits where `condition` holds. */
export const choosing = (location: string, condition: string, key: string) =>
  `${location} if ${condition} collect ${key}`;
