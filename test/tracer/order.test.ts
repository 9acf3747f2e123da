import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { jsonLines, newTracePath, record, tracepin } from "../support/tracepin.js";

const TURNS = 200_000;

test.each([
  ["an entry", ["-e", "visit"]],
  ["an entry whose return is traced", ["-e", "visit", "-e", "visit%return collect $retval"]],
])("threads that spin for their turns hit %s in that order", (_, tracepoints) => {
  const [file, program] = [newTracePath(), compile("target/rally.c", "gcc -O2 -g -pthread -D_GNU_SOURCE")];
  expect(tracepin(["record", "-o", file, ...tracepoints, "--on-full", "wait", "--", program, TURNS]).status).toBe(0);
  const sql = `SELECT count(*) AS hits, count(*) FILTER (turn * ${tracepoints.length / 2} != frame) AS misplaced FROM tp1`;
  expect(jsonLines(tracepin(["query", file, sql, "--json"]).stdout)).toEqual([{ hits: TURNS, misplaced: 0 }]);
});

test("tracepoints that share a stamp keep their order where a block ends between them", () => {
  const tracepoints = ["visit", "visit collect call", "visit collect thread", "visit%return"];
  const { snapshots } = record(tracepoints, [compile("target/threads.c"), "in-turn", "1", "3000"]);
  expect(snapshots).toHaveLength(4 * 3000);
  expect(snapshots.filter(({ frame, tracepoint }) => tracepoint !== (frame % 4) + 1)).toEqual([]);
});
