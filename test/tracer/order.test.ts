import { expect, test } from "vitest";
import { RECORD } from "../../host/generated/layout.js";
import { layOut } from "../../host/model/record-layout.js";
import { CHUNK_SIZE, cursorTable, SnapshotEncoder } from "../../host/trace/pack.js";
import { ChunkRows } from "../../host/trace/unpack.js";
import { compile } from "../support/compile.js";
import { jsonLines, newTracePath, tracepin } from "../support/tracepin.js";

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

test("records that share a stamp keep the order of their blocks, after another thread's", () => {
  const stamps = [1, 2, 2, 2, 2, 2, 2];
  const source = Buffer.alloc(stamps.length * RECORD.size);
  const cursors = stamps.map((stamp, block) => {
    const position = block * RECORD.size;
    source.writeUInt32LE(block, position + RECORD.probe);
    source.writeUInt32LE(RECORD.size, position + RECORD.length);
    source.writeBigUInt64LE(BigInt(stamp), position + RECORD.ticks);
    return { position, end: position + RECORD.size, pid: 1, tid: stamp };
  });
  const encoder = new SnapshotEncoder(CHUNK_SIZE);
  const layouts = stamps.map(() => layOut([]));
  encoder.addProbes(layouts);
  const [from, to] = [0, 10].map((time) => ({ ticks: BigInt(time), nanoseconds: time }));
  encoder.add({ source, cursors: cursorTable(cursors), from, to }, { onFull() {} });
  const rows = new ChunkRows({ layouts, probes: stamps.map(() => ({ collection: { fields: [] } })) } as never);
  expect([...rows.unpack(encoder.take(0).payload).probe.subarray(0, rows.count)]).toEqual([...stamps.keys()]);
});
