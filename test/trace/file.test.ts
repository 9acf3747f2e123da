import { readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { openTrace, TracepinError } from "../../host/index.js";
import type { RawSnapshot } from "../../host/model/raw-snapshot.js";
import { Catalogue } from "../../host/trace/catalogue.js";
import { cursorTable, SnapshotEncoder } from "../../host/trace/pack.js";
import { TraceFile } from "../../host/trace/trace-file.js";
import { ChunkRows } from "../../host/trace/unpack.js";
import { snapshotOf } from "../../host/trace/values/snapshot.js";
import { BACKWARDS, FORWARDS, TraceWalker } from "../../host/ui/replay/timeline.js";
import { compile } from "../support/compile.js";
import { newTracePath, record, tracepin } from "../support/tracepin.js";
import { frameFilter } from "../../host/trace/values/recorded-scope.js";

const SEEDED = { seed: 20261225, numRuns: 60 };
const CALLS = 2500;

function read(bytes: Buffer) {
  const path = newTracePath();
  writeFileSync(path, bytes);
  const trace = openTrace(path);
  const snapshots = [...trace.snapshots()];
  const result = { snapshots, info: trace.info(), damage: trace.damage() };
  trace.close();
  return result;
}

function readUnlessRefused(bytes: Buffer) {
  try {
    return read(bytes);
  } catch (error) {
    expect(error).toBeInstanceOf(TracepinError);
    return undefined;
  }
}

test("any records come back from a chunk as they went in", () => {
  const zero = { op: "constant", value: 0n } as const;
  const word = { kind: "word", term: zero } as const;
  const fields = [[], [word, word], [{ kind: "text", address: zero, limit: 512 }], Array(60).fill(word)];
  const catalogue = new Catalogue({ tracepoints: [] });
  catalogue.absorb({ note: "probes", first: 0, probes: fields.map((fields) => ({ collection: { fields } })) });
  const { layouts } = catalogue;
  const rows = new ChunkRows(catalogue);
  const edges = fc.constantFrom(0n, 1n << 28n, 1n << 31n, 1n << 32n, 1n << 63n);
  const words = fc.oneof(
    fc.bigInt(0n, 2n ** 64n - 1n),
    fc.tuple(edges, fc.bigInt(-2n, 2n)).map(([edge, by]) => BigInt.asUintN(64, edge + by)),
  );
  const records = fc.record({
    gap: fc.oneof(fc.nat(300), fc.nat(2 ** 45)),
    probe: fc.nat(3),
    pid: fc.constantFrom(1, 2),
    tid: fc.constantFrom(1, 2, 4194304),
    // A word that is unchanged is packed with the next.
    words: fc.array(fc.oneof(words, fc.bigInt(0n, 1n)), { minLength: 2, maxLength: 70, size: "max" }),
    // Tails and large words that come again are packed by reference.
    copied: fc.option(fc.nat(), { freq: 2 }),
  });

  fc.assert(
    fc.property(fc.array(records, { minLength: 1, maxLength: 40 }), (input) => {
      // Each record is in a block of its own, and a tick is a nanosecond.
      const encoder = new SnapshotEncoder(1 << 16);
      encoder.addProbes(layouts);
      let [time, position] = [0, 0];
      const written = input.map(({ gap, probe, pid, tid, words: own, copied }, index) => {
        const words = copied === null ? own : [own[0], ...input[(copied % 3) % input.length].words.slice(1)];
        const { fixedSize, maxSize } = layouts[probe];
        const length = Math.min(Math.max(words.length, fixedSize / 8), maxSize / 8);
        const body = Buffer.from(BigUint64Array.from({ length }, (_, at) => words[at] ?? 0n).buffer);
        return { frame: 7 + index, time: (time += gap + 1), probe, pid, tid, body };
      });
      const blocks = written.map(({ time, probe, body }) => {
        const header = BigUint64Array.of(BigInt(probe) | (BigInt(16 + body.length) << 32n), BigInt(time));
        return Buffer.concat([Buffer.from(header.buffer), body]);
      });
      const cursors = written.map(({ pid, tid }, index) => ({
        position,
        end: (position += blocks[index].length),
        pid,
        tid,
      }));
      const [from, to] = [0, time].map((nanoseconds) => ({ ticks: BigInt(nanoseconds), nanoseconds }));
      const events = { onFull: expect.unreachable, onNewStack: expect.unreachable };
      expect(
        encoder.add({ source: Buffer.concat(blocks), cursors: cursorTable(cursors.reverse()), from, to }, events),
      ).toBe(true);

      const { count, firstFrame, streamRows } = rows.unpack(encoder.take(7).payload);
      const found = Array.from({ length: count }, (_, row) => ({ frame: firstFrame + row, ...rows.record(row) }));
      const streams = written.map(({ probe, pid, tid }) => `${probe} ${pid} ${tid}`);
      expect([...streamRows]).toEqual([...new Set(streams)].map((stream) => streams.indexOf(stream)));
      expect(found).toEqual(written);
    }),
    SEEDED,
  );
});

test("structs with text, floats and stacks are stored small, and come back whole", () => {
  const calls = 3000;
  const ports = ["Rotterdam", "Port of Singapore", "Valparaiso", "Durban", "Los Angeles", "Busan", "Tema"];
  const { file, snapshots } = record("load collect *cargo, $stack", [compile("../../bench/structs.c"), String(calls)]);
  expect(snapshots.map(({ values }) => values["*cargo"])).toMatchObject(
    Array.from({ length: calls }, (_, number) => ({ number, port: ports[number % 7], tonnes: number / 8 })),
  );
  expect(JSON.stringify(snapshots.at(-1))).toContain('"main"');
  expect(readFileSync(file).length / calls).toBeLessThan(16);
});

describe("a trace of many chunks", () => {
  let whole: Buffer;
  beforeAll(() => {
    // A bound on the size makes the chunks small.
    const { file } = record(
      "visit",
      [compile("target/threads.c"), "in-turn", "1", String(CALLS)],
      ["--max-size", "24K"],
    );
    whole = readFileSync(file);
  });
  const position = () => fc.nat().map((number) => number % whole.length);

  test("cut anywhere, gives the snapshots before the cut and says that it is cut", () => {
    fc.assert(
      fc.property(position(), (length) => {
        const trace = readUnlessRefused(whole.subarray(0, length));
        if (!trace) return void expect(length).toBeLessThan(whole.length / 4);
        expect(trace.snapshots.map(({ values }) => values.call)).toEqual([...Array(trace.info.frames).keys()]);
        expect(trace).toMatchObject({ info: { stop: "cut" }, damage: ["the trace ends before its run did"] });
        expect(trace.info.frames).toBeGreaterThanOrEqual(CALLS * (length / whole.length - 0.3));
      }),
      SEEDED,
    );
  });

  test("with any byte changed, loses one chunk at most, says so, and shows nothing false", () => {
    fc.assert(
      fc.property(position(), fc.integer({ min: 1, max: 255 }), (offset, flip) => {
        const damaged = Buffer.from(whole);
        damaged[offset] ^= flip;
        const trace = readUnlessRefused(damaged);
        if (!trace) return void expect(offset).toBeLessThan(whole.length / 4);
        expect(trace.snapshots.filter(({ frame, values }) => values.call !== frame)).toEqual([]);
        expect(trace.snapshots.length).toBeGreaterThan(CALLS - 200);
        expect(trace.info.frames).toBe(trace.snapshots.length);
        expect(trace.damage).not.toEqual([]);
      }),
      SEEDED,
    );
  });

  test("has the same said of it by every reader, where a chunk is damaged or has gone", () => {
    const second = whole.indexOf("SNAP", whole.indexOf("SNAP") + 1);
    const third = whole.indexOf("SNAP", second + 1);
    const cases = [
      [Buffer.from(whole).fill("X", third - 4, third), `the chunk at byte ${second + 16} is damaged, and is left out`],
      [Buffer.concat([whole.subarray(0, second), whole.subarray(third)]), "snapshots that its run wrote"],
    ] as const;
    for (const [bytes, words] of cases) {
      const path = newTracePath();
      writeFileSync(path, bytes);
      const { stdout, stderr } = tracepin(["info", "--json", path]);
      expect(JSON.parse(stdout)).toMatchObject({
        frames: read(bytes).snapshots.length,
        damage: [expect.stringContaining(words)],
      });
      expect(tracepin(["info", path]).stdout).toContain(words);
      expect(tracepin(["dump", "--count", 1, path]).stderr).toBe(stderr);
    }
  });

  test("is searched either way from any frame, until that is interrupted", async () => {
    const path = newTracePath();
    writeFileSync(path, whole);
    const file = TraceFile.open(path);
    const timeline = new TraceWalker(file);
    const callOf = (frame?: RawSnapshot) => frame && snapshotOf(frame).values.call;
    await fc.assert(
      fc.asyncProperty(fc.nat(CALLS - 1), fc.nat(CALLS - 1), async (from, wanted) => {
        const query = { tid: timeline.frame(0)!.tid, frame: frameFilter(`call == ${wanted}`) };
        expect(callOf(timeline.frame(from))).toBe(from);
        expect(callOf(await timeline.find(from, FORWARDS, query))).toBe(wanted >= from ? wanted : undefined);
        expect(callOf(await timeline.find(from, BACKWARDS, query))).toBe(wanted <= from ? wanted : undefined);
      }),
      { ...SEEDED, numRuns: 20 },
    );
    let tried = 0;
    const interrupting = () => !(timeline.interruption.isRequested = ++tried > 0);
    await expect(timeline.find(0, FORWARDS, { frame: interrupting })).rejects.toThrow("Quit");
    expect(tried).toBeLessThan(CALLS / 2);
    file.close();
  });

  test.each([1, 2, 77])("of format %i is refused by its number", (format) => {
    const other = Buffer.from(whole);
    other.writeUInt32LE(format, "TRACEPIN".length);
    expect(() => read(other)).toThrow(`has trace format ${format}, `);
  });
});
