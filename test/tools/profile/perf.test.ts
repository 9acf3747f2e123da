// Both profilers watch the same run, at rates that keep no step with each other.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { jsonLines, newTracePath, Started, startTracepin, tracepin } from "../../support/tracepin.js";

const MOST_POINTS = 3;

function sharesByPerf(data: string) {
  const flags = ["--stdio", "--children", "--no-inline", "-g", "none", "--sort", "sym", "-t", ";"];
  const text = execFileSync("perf", ["report", "-i", data, ...flags], { encoding: "utf8", stdio: "pipe" });
  const rows = text.matchAll(/^\s*([\d.]+)%\s*;\s*([\d.]+)%\s*;\s*\[\.\] (\w+)/gm);
  return new Map(Array.from(rows, ([, children, self, name]) => [name, [Number(children), Number(self)]]));
}

test.each([
  ["shares.c", "-O0", "fp", 5000, ["main", "often", "seldom", "leaf"]],
  ["sorter.c", "-O2 -fomit-frame-pointer", "dwarf,4096", 10000, ["main", "sort", "compare", "mix", "descend"]],
])("the shares of %s at %s agree with perf's", async (source, flags, callGraph, rounds, names) => {
  const built = compile(`profile/${source}`, `gcc ${flags} -g`);
  const program = await new Started([built, "attach", String(rounds)]).printed("ready");
  const [path, data] = [newTracePath(), join(scratchDirectory(), "perf.data")];
  const ours = await startTracepin(["profile", "-o", path, "-F", 6007, "-p", program.pid]).printed("tracing ");
  const sampling = ["-e", "cpu-clock", "-F", "4999", "--call-graph", callGraph, "-m", "8M", "-p", String(program.pid)];
  const perf = await new Started([
    "perf",
    "record",
    "-NB",
    "-o",
    data,
    ...sampling,
    "--",
    "sh",
    "-c",
    "echo ready; cat",
  ]).printed("ready");
  program.send();
  expect((await ours.ended).status).toBe(0);
  perf.child.stdin.end();
  await perf.ended;

  const theirs = sharesByPerf(data);
  const rows = jsonLines(tracepin(["report", "--json", path]).stdout);
  const total = rows.reduce((sum, row) => sum + row.selfSamples, 0);
  for (const name of names) {
    const { samples, selfSamples } = rows.find((row) => row.function === name);
    const [children, self] = theirs.get(name)!;
    expect(Math.abs((100 * samples) / total - children), `children of ${name}`).toBeLessThan(MOST_POINTS);
    expect(Math.abs((100 * selfSamples) / total - self), `self of ${name}`).toBeLessThan(MOST_POINTS);
  }
});
