import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { hitsOf, lineWith } from "./support/hits.js";
import { Missing } from "./support/stopped-thread.js";

const SOURCE = "debuginfo/recursion.c";
const RECURSIVE = ["plain", "switched", "inner", "folded", "stacked"];
const TURNS = [7, 300, 200, 100];

test.each(["gcc -O2 -g", "gcc -Os -g", "gcc -O3 -gdwarf-4", "clang -O2 -g"])(
  "an entry value by %s is shown in a loop, but not in tail recursion",
  (command) => {
    const names = [...RECURSIVE, "counted", "endless"];
    const requests = Object.fromEntries(names.map((it) => [it, lineWith(SOURCE, `// in ${it}`)]));
    const hits = hitsOf([compile(SOURCE, command)], requests);
    for (const name of RECURSIVE) {
      const shown = hits[name].map(({ n }, turn) => (n instanceof Missing ? TURNS[turn] : n));
      expect.soft(shown, name).toEqual(TURNS);
    }
    expect(hits.endless.filter(({ n }) => !(n instanceof Missing) && n !== 7)).toEqual([]);
    if (/^gcc -O[23]/.test(command)) expect(hits.counted).toEqual(TURNS.map(() => ({ n: 7 })));
  },
);
