import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "vitest";
import { PROGRAMS, scratchDirectory } from "../../support/compile.js";
import { startTracepin, tracepin } from "../../support/tracepin.js";

type Outcomes<Key> = Map<Key, boolean>;
export type Lcov = Record<string, { lines: Outcomes<number>; functions: Outcomes<string> }>;

/** By the file's name without its directory. */
export function parseLcov(text: string) {
  const files: Lcov = {};
  for (const [, path, body] of text.matchAll(/^SF:(.*)\n([^]*?)^end_of_record$/gm)) {
    const pairs = (tag: string) => [...body.matchAll(new RegExp(`^${tag}:(\\d+),([^,\n]*)`, "gm"))];
    files[basename(path)] = {
      lines: new Map(pairs("DA").map(([, line, count]) => [Number(line), count !== "0"])),
      functions: new Map(pairs("FNDA").map(([, count, name]) => [name, count !== "0"])),
    };
  }
  return files;
}

export const readLcov = (path: string) => parseLcov(readFileSync(path, "utf8"));

export const sourceOf = (name: string) => readFileSync(join(PROGRAMS, "cover", name), "utf8").split("\n");

/** For each word that ends a line as a comment, whether those lines ran. */
export function byComment(files: Lcov, name: string) {
  const outcomes: Record<string, (boolean | undefined)[]> = {};
  sourceOf(name).forEach((text, index) => {
    const word = /\/\/ (\w+)$/.exec(text)?.[1];
    if (word) (outcomes[word] ??= []).push(files[name].lines.get(index + 1));
  });
  return Object.fromEntries(Object.entries(outcomes).map(([word, all]) => [word, [...new Set(all)].join()]));
}

export function cover(args: string[], input = "") {
  const file = join(scratchDirectory(), "out.info");
  const run = tracepin(["cover", "-o", file, ...args], { input });
  expect(run.stderr).toContain(`written to ${file}`);
  return { ...run, file, files: readLcov(file) };
}

export async function attachCover(pid: number, ...flags: string[]) {
  const file = join(scratchDirectory(), "out.info");
  return Object.assign(await startTracepin(["cover", "-o", file, "-p", pid, ...flags]).printed("tracing "), { file });
}
