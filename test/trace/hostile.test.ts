// Files whose checksums are sound, and whose contents are whatever their writer liked.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deflateSync, inflateSync } from "node:zlib";
import fc from "fast-check";
import { Packr } from "msgpackr";
import { expect, test } from "vitest";
import { textOf } from "../../host/model/byte-writer.js";
import { TracepinError } from "../../host/model/error.js";
import { type Chunk, CHUNK_HEADER_SIZE, frameChunk, parseChunkHeader, PREAMBLE_SIZE } from "../../host/trace/chunk.js";
import { decodeNote, encodeNote } from "../../host/trace/schema.js";
import { TraceFile } from "../../host/trace/trace-file.js";
import { TraceStream } from "../../host/trace/trace-stream.js";
import { Machine, machineOver } from "../../host/trace/values/machine.js";
import { snapshotJson, writeSnapshotJson, writeSnapshotText } from "../../host/trace/values/snapshot.js";
import { newTracePath } from "../support/tracepin.js";
import { replayOf } from "../ui/replay/ledger.js";

const SEEDED = { seed: 20261225, numRuns: 90 };
const SAMPLE = readFileSync(join(import.meta.dirname, "samples/format-3/shop.trace"));
const PATH = newTracePath();
const COMMANDS = ["tdump", "bt", "info locals", "info args", "info registers", "list", "tstatus", "info tracepoints"];
const packr = new Packr({ useRecords: false, mapsAsObjects: true, variableMapSize: true, useBigIntExtension: true });

const CHUNKS: Chunk[] = [];
for (let rest = SAMPLE.subarray(PREAMBLE_SIZE); rest.length > 0;) {
  const { kind, length } = parseChunkHeader(rest)!;
  CHUNKS.push({ kind: kind as Chunk["kind"], payload: rest.subarray(CHUNK_HEADER_SIZE, CHUNK_HEADER_SIZE + length) });
  rest = rest.subarray(CHUNK_HEADER_SIZE + length);
}

const fileOf = (chunks: Chunk[]) => Buffer.concat([SAMPLE.subarray(0, PREAMBLE_SIZE), ...chunks.map(frameChunk)]);

const changing = (kind: string, change: (payload: Buffer) => Buffer) =>
  fileOf(CHUNKS.map((chunk) => (chunk.kind === kind ? { ...chunk, payload: change(chunk.payload) } : chunk)));

/** Gives the refusal, if there is one. Any other error is a crash. */
async function orRefusal<T>(read: () => Promise<T>) {
  try {
    return await read();
  } catch (error) {
    if (error instanceof TracepinError) return error.message;
    throw error;
  }
}

function readFile(bytes: Buffer) {
  writeFileSync(PATH, bytes);
  return orRefusal(async () => {
    const trace = TraceFile.open(PATH, "it");
    try {
      const frames = [...trace.frames()];
      for (const frame of frames) textOf((out) => writeSnapshotText(out, new Machine(frame)));
      await replayOf(trace).type(...frames.slice(0, 8).flatMap(() => ["tfind", ...COMMANDS]));
      return { snapshots: frames.map(snapshotJson), damage: trace.damage };
    } finally {
      trace.close();
    }
  });
}

function readStream(bytes: Buffer, pieceSize: number) {
  async function* pieces() {
    for (let start = 0; start < bytes.length; start += pieceSize) yield bytes.subarray(start, start + pieceSize);
  }
  return orRefusal(async () => {
    const stream = new TraceStream("it", pieces());
    const snapshots = [];
    for await (const rows of stream.chunks())
      for (let row = 0; row < rows.count; row++)
        snapshots.push(textOf((out) => writeSnapshotJson(out, machineOver(rows).moveTo(row))));
    return { snapshots, damage: stream.contents.damage };
  });
}

test("any member of a note may be anything", async () => {
  const notes = CHUNKS.filter(({ kind }) => kind === "NOTE").map(({ payload }) => payload);
  const unpacked = (payload: Buffer) => packr.unpack(inflateSync(payload)) as Record<string, Record<string, unknown>>[];
  const slots = notes.flatMap((note) =>
    unpacked(note).flatMap((node, index) =>
      Object.entries(node).flatMap(([form, members]) =>
        Object.keys(members ?? {}).map((key) => ({ note, index, form, key })),
      ),
    ),
  );
  const anything = fc.oneof(
    fc.constantFrom(
      null,
      true,
      -1,
      0,
      3,
      0.5,
      NaN,
      2 ** 31,
      2 ** 53,
      -1n,
      2n ** 70n,
      "",
      "constructor",
      Buffer.alloc(2),
    ),
    fc.constantFrom("load", "struct", "array", "pointer", "float", "memory", "pieces", "stack", "span", "run", "end"),
    fc.nat().map((number) => ({ earlier: number })),
  );
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...slots), anything, async ({ note, index, form, key }, value) => {
      const nodes = unpacked(note);
      const earlier = (value as { earlier?: number } | null)?.earlier;
      nodes[index][form][key] = earlier === undefined ? value : [earlier % (index + 1)];
      const read = await readFile(
        changing("NOTE", (payload) => (payload === note ? deflateSync(packr.pack(nodes)) : payload)),
      );
      if (typeof read === "string") expect(read).toMatch(/cut or damaged/);
      else read.snapshots.forEach((line) => JSON.parse(line));
    }),
    SEEDED,
  );
});

test("any bytes of a chunk of snapshots may be anything", async () => {
  const edits = fc.array(fc.tuple(fc.oneof(fc.nat(40), fc.nat()), fc.nat(255)), { minLength: 1, maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(edits, async (changes) => {
      const hostile = changing("SNAP", (payload) => {
        const copy = Buffer.from(payload);
        for (const [offset, byte] of changes) copy[offset % copy.length] = byte;
        return copy;
      });
      expect(await readFile(hostile)).toHaveProperty("snapshots");
      expect(await readStream(hostile, 512)).toHaveProperty("snapshots");
    }),
    { ...SEEDED, numRuns: SEEDED.numRuns / 3 },
  );
});

test("a stream that is cut or damaged gives what the same file does", async () => {
  const position = fc.nat(SAMPLE.length - 1);
  await fc.assert(
    fc.asyncProperty(
      position,
      fc.option(position),
      fc.integer({ min: 7, max: 3000 }),
      async (offset, length, pieceSize) => {
        const bytes = Buffer.from(SAMPLE);
        bytes[offset] ^= 0x40;
        const cut = bytes.subarray(0, length ?? undefined);
        const [file, stream] = [await readFile(cut), await readStream(cut, pieceSize)];
        if (typeof file === "string") expect(typeof stream === "string" ? [] : stream.snapshots).toEqual([]);
        else expect(stream).toEqual(file);
      },
    ),
    { ...SEEDED, numRuns: SEEDED.numRuns / 3 },
  );
});

const doubled = <T>(times: number, first: T, double: (inner: T) => T) =>
  Array.from({ length: times }).reduce<T>(double, first);
const ONE = { op: "constant", value: 1n };
const INT = { kind: "integer", name: "int", size: 4, signed: true, role: "number" };

test.each([
  [
    "a term",
    {
      type: INT,
      place: {
        kind: "word",
        term: doubled<object>(60, ONE, (left) => ({ op: "binary", operator: "add", left, right: left })),
      },
    },
  ],
  [
    "a type",
    {
      type: doubled<object>(60, INT, (type) => ({
        kind: "union",
        name: "u",
        size: 4,
        members: ["a", "b"].map((name) => ({ name, type, offset: 0 })),
      })),
      place: { kind: "word", term: ONE },
    },
  ],
])("%s that shared nodes make endless is refused", async (_, value) => {
  const hostile = changing("NOTE", (payload) => {
    const note = decodeNote(payload);
    if (note.note === "probes")
      Object.assign(note.probes[0].collection, { collected: [{ name: "x", kind: "value", value }] });
    return encodeNote(note);
  });
  expect(await readFile(hostile)).toMatch(/cut or damaged/);
});

test.each([
  [1400, true],
  [1600, false],
])("a term that is %i deep is read: %s", (depth, isRead) => {
  const note = CHUNKS.flatMap(({ kind, payload }) => (kind === "NOTE" ? decodeNote(payload) : [])).find(
    ({ note }) => note === "probes",
  );
  note.probes[0].collection.scope.frameAddress = doubled<object>(depth, ONE, (value) => ({ op: "atEntry", value }));
  const read = expect(() => decodeNote(encodeNote(note)));
  if (isRead) read.not.toThrow();
  else read.toThrow("does not fit the schema");
});

test("a note of an unknown kind is passed over", async () => {
  const payload = deflateSync(packr.pack([{ object: { note: "weather" } }]));
  expect(await readFile(fileOf([...CHUNKS, { kind: "NOTE", payload }]))).toEqual(await readFile(SAMPLE));
});
