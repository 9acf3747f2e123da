import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { jsonLines, tracepin } from "../../support/tracepin.js";
import { prepare, printed, rowsOf } from "./support.js";

test("a container is asked for its size and its keys", () => {
  const text = `pid$target::look:entry { @[it.id, it.marks.size(), it.names.contains("host"), it.notes.contains(8)] = sum(it.names.size()); }
    pid$target::look:entry /it.repeats.empty()/ { @empty[it.id] = count(); }`;
  const program = compile("shown/tables.cpp", "g++ -O1 -g -std=c++20");
  const rows = jsonLines(tracepin(["script", "--json", "-n", text, "--", program]).stdout);
  expect([rowsOf(rows, ""), rowsOf(rows, "empty")]).toEqual([{ "1 2 1 1": 3, "2 0 0 0": 0 }, { 2: 1 }]);
});

test("a string has a size too, and a method that would run the program's code is refused", async () => {
  expect(await printed('printf("%d %d", probename.size(), "".empty());')).toBe("5 1");
  expect(() => prepare("pid$target::f:entry { trace(v.erase(1)); }")).toThrow("`erase` cannot be called");
});
