// Every reader of stacks names frames, and sums over them, in one way.

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { StackTable } from "../../host/analysis/stack-table.js";
import { compile } from "../support/compile.js";
import { jsonLines, newTracePath, record, tracepin } from "../support/tracepin.js";
import { recordHeap } from "../tools/heap/support.js";
import { answerTo, viewed } from "../ui/view/viewing.js";

function folded(file: string, ...flags: string[]) {
  const output = newTracePath();
  expect(tracepin(["export", "--format", "folded", "-o", output, ...flags, file]).status).toBe(0);
  return readFileSync(output, "utf8");
}

test("a stack counts once for a function, however often it recurses", () => {
  const table = new StackTable();
  const stacks = { "leaf f f main": 1, "f main": 10, "f g f main": 100, "g main": 1000 };
  for (const [names, weight] of Object.entries(stacks))
    table.pathOf(names.split(" ").map((name) => ({ function: name }))).add(weight);
  const groups = table.sum().groupBy(({ frame }) => frame.function);
  const rows = groups.map((it) => [it.paths[0].frame.function, [it.weight, it.totalWeight, it.totalCount]]);
  expect(Object.fromEntries(rows)).toEqual({
    leaf: [1, 1, 1],
    f: [110, 111, 3],
    g: [1000, 1100, 2],
    main: [0, 1111, 4],
  });
});

test("a caller with no symbol has one name in the heap's report, in callers, in exports and in flame graphs", () => {
  const { file, stacks } = recordHeap([compile("heap/shapes.c", "gcc -O2 -s", "stripped")]);
  const [caller] = stacks[0].stack;
  expect(caller).toMatch(/^stripped\+0x[\da-f]{4}$/);
  const callers = jsonLines(tracepin(["report", "--callers", "--json", file]).stdout).flatMap((it) => it.callers);
  expect(callers.map((it) => it.function)).toContain(caller);
  expect(folded(file, "--weight", "calls")).toContain(`;${caller};`);
  const trace = viewed(file);
  expect(JSON.stringify(answerTo(trace, "flame", { ...trace.span, width: 1000, of: "stacks" }))).toContain(
    `"${caller}"`,
  );
});

test("hits at two addresses with the same return addresses keep their own inlined callers", () => {
  const program = compile("analysis/inlined-stores.c", "gcc -O2 -g");
  const { file } = record(["watch:counter collect $stack"], [program]);
  expect(folded(file).match(/\bmain;.*/g)).toEqual(["main;first;store 1", "main;second;store 1"]);
});
