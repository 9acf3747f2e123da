import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { jsonLines, newTracePath, record, tracepin } from "../support/tracepin.js";

const HEARINGS = 100_000;

test.each([
  ["an entry", []],
  ["an entry whose return is traced", ["-e", "hear%return"]],
])("%s comes after the hit whose result its thread has read", (_, more) => {
  const [file, program] = [newTracePath(), compile("target/herald.c", "gcc -O2 -g -pthread -D_GNU_SOURCE")];
  const flags = ["-e", "announce", "-e", "hear", ...more, "--on-full", "wait"];
  expect(tracepin(["record", "-o", file, ...flags, "--", program, HEARINGS]).status).toBe(0);
  const sql = "SELECT count(*) AS heard, count(*) FILTER (tp2.frame < tp1.frame) AS early FROM tp1 JOIN tp2 USING (n)";
  expect(jsonLines(tracepin(["query", file, sql, "--json"]).stdout)).toEqual([{ heard: HEARINGS, early: 0 }]);
});

test("tracepoints that share a stamp keep their order where a block ends between them", () => {
  const tracepoints = ["visit", "visit collect call", "visit collect thread", "visit%return"];
  const { snapshots } = record(tracepoints, [compile("target/threads.c"), "in-turn", "1", "3000"]);
  expect(snapshots).toHaveLength(4 * 3000);
  expect(snapshots.filter(({ frame, tracepoint }) => tracepoint !== (frame % 4) + 1)).toEqual([]);
});
