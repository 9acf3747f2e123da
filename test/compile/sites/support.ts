import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { scratchDirectory } from "../../support/compile.js";

export function tally(names: string[]) {
  const counts: Record<string, number> = {};
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}

/** The lines that another tracer writes to the file after its `-o`. Streams are pipes, as they are under tracepin. */
export function linesOfPeer(tool: string[], rest: string[]) {
  const output = join(scratchDirectory(), "output");
  const run = spawnSync(tool[0], [...tool.slice(1), "-o", output, ...rest], { encoding: "utf8" });
  expect(run.error).toBeUndefined();
  return readFileSync(output, "utf8").split("\n");
}
