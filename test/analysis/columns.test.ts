import { readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { eachChunk } from "../../host/analysis/columns.js";
import { reportFunctions } from "../../host/analysis/report.js";
import { CHUNK_HEADER_SIZE, frameChunk, SUMMARY_SIZE } from "../../host/trace/chunk.js";
import { snapshotJson } from "../../host/trace/values/snapshot.js";
import { compile } from "../support/compile.js";
import { newTracePath, record } from "../support/tracepin.js";
import { withCalls } from "./support.js";

let path: string;
beforeAll(() => {
  // A bound on the trace's size makes its chunks small, so that calls span several.
  const tracepoints = ["often%return", "seldom", "seldom%return", "leaf collect n, $stack", "leaf%return", "step"];
  path = record(tracepoints, compile("analysis/calls.c"), ["--max-size", "16K"]).file;
});

test("columns hold what frames do", () => {
  withCalls(path, ({ file }) => {
    const rows = [];
    for (const columns of eachChunk(file)) {
      for (let row = 0; row < columns.count; row++) rows.push(snapshotJson(columns.frame(row)));
    }
    expect(file.chunks.length).toBeGreaterThan(3);
    expect(rows).toHaveLength(229);
    expect(rows).toEqual(Array.from(file.frames(), snapshotJson));
  });
});

test("a walk that is forked between chunks goes on as the whole walk does", () => {
  withCalls(path, (calls) => {
    const into = (seen: string[]) => ({
      leave: (call) => seen.push(`${call.site.function.name} ${call.depth} ${call.self}`),
    });
    const [whole, resumed]: string[][] = [[], []];
    calls.visitAll(into(whole));
    for (let walk = calls.walk(into(resumed)); walk.step();) walk = walk.fork(into(resumed));
    expect(whole.filter((call) => call.startsWith("leaf 1 "))).toHaveLength(110);
    expect(resumed).toEqual(whole);
  });
});

test("a chunk of any bytes is reported or left out, whatever its checksum says", () => {
  const original = readFileSync(path);
  const start = original.indexOf("SNAP");
  const end = start + CHUNK_HEADER_SIZE + original.readUInt32LE(start + "SNAP".length);
  const damaged = newTracePath();
  const changes = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 8 });
  let refused = 0;
  fc.assert(
    fc.property(changes, (bytes) => {
      const payload = Buffer.from(original.subarray(start + CHUNK_HEADER_SIZE, end));
      for (const [at, byte] of bytes) payload[SUMMARY_SIZE + (at % (payload.length - SUMMARY_SIZE))] = byte;
      writeFileSync(
        damaged,
        Buffer.concat([original.subarray(0, start), frameChunk({ kind: "SNAP", payload }), original.subarray(end)]),
      );
      withCalls(damaged, (calls) => {
        const hits = reportFunctions(calls).reduce((sum, report) => sum + report.hits, 0);
        const isRefused = calls.file.damage.length > 0;
        refused += Number(isRefused);
        expect(hits).toBe(229 - (isRefused ? calls.file.chunks[0].count : 0));
      });
    }),
    { seed: 1, numRuns: 100 },
  );
  expect(refused).toBeGreaterThan(0);
});
