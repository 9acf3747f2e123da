// Programs fill their libraries' containers from a seed, and print what tracepin must show of each.

import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { buildByOldGo, buildByOldRust } from "../../support/old-compilers.js";
import { jsonLines } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { traced } from "../../trace/values/tracing.js";

const SEEDS = (process.env.TRACEPIN_SEEDS ?? "1").split("-").map(Number);
const MOST_ITEMS = 200;
/** A container with fewer items than this always has room for them. */
const ALWAYS_WHOLE = 12;

/** What was printed, less what the snapshot says that it has cut. */
function uncut(printed: unknown, shown: unknown, path: string, truncated: string[]): unknown {
  const isCut = truncated.includes(path);
  if (typeof printed === "string" && typeof shown === "string" && isCut) return printed.slice(0, shown.length);
  if (!(printed instanceof Object && shown instanceof Object)) return printed;
  if (Array.isArray(printed) && Array.isArray(shown)) {
    const kept = isCut ? printed.slice(0, shown.length) : printed;
    return kept.map((item, index) => uncut(item, shown[index], `${path}[${index}]`, truncated));
  }
  const members = new Map(Object.entries(shown));
  const kept = Object.entries(printed).filter(([key]) => !isCut || members.has(key));
  return Object.fromEntries(kept.map(([key, it]) => [key, uncut(it, members.get(key), `${path}.${key}`, truncated)]));
}

const sizeOf = (value: unknown) => (value instanceof Object ? Object.keys(value).length : 0);
const cpp = (compiler: string) => () => compile("containers/random.cpp", `${compiler} -std=c++20 -g`);
const IN_GO =
  "main.look collect " +
  ["Numbers", "Orders", "Header", "Large", "Nested", "Names", "Wait", "Deadline"]
    .map((it) => `sample.${it} as ${it}`)
    .join();

test.each([
  ["g++", cpp("g++"), "look collect value"],
  ["clang with libstdc++", cpp("clang++ -fstandalone-debug"), "look collect value"],
  ["clang with libc++", cpp("clang++ -stdlib=libc++"), "look collect value"],
  ["rustc", () => compile("containers/random.rs", "rustc -g --edition 2021"), "look collect *value as value"],
  ["rustc 1.63", () => buildByOldRust("containers/random.rs", "--edition", "2021"), "look collect *value as value"],
  ["Go", () => buildGo("containers/random.go"), IN_GO],
  ["Go 1.19", () => buildByOldGo("containers/random.go"), IN_GO],
])("containers built by %s are what the program prints", (_, build, tracepoint) => {
  const program = build();
  for (let seed = SEEDS[0]; seed <= SEEDS.at(-1)!; seed++) {
    const { snapshots, stdout, stderr } = traced([tracepoint], [program, String(seed)], ["--on-full", "wait"]);
    const lines = jsonLines(stdout);
    expect(stderr).not.toContain("warning");
    expect(snapshots.length).toBe(lines.length);
    const sizes = snapshots.flatMap(({ values, truncated = [], missing }, index) => {
      expect(missing).toBeUndefined();
      const printed = tracepoint === IN_GO ? lines[index] : { value: lines[index] };
      return Object.entries(values).map(([name, shown]) => {
        expect(shown, `seed ${seed}, ${name} of line ${index + 1}`).toEqual(
          uncut(printed[name], shown, name, truncated),
        );
        const size = sizeOf(printed[name]);
        expect(sizeOf(shown)).toBeGreaterThanOrEqual(Math.min(size, ALWAYS_WHOLE));
        if (size < ALWAYS_WHOLE) expect(truncated.filter((path) => path.startsWith(name))).toEqual([]);
        return sizeOf(shown);
      });
    });
    expect([Math.min(...sizes), Math.max(...sizes)]).toEqual([0, MOST_ITEMS]);
  }
});
