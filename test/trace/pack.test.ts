// Long runs of one thread's records, which the packer takes by its quick loops.

import { crc32 } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { RECORD } from "../../host/generated/layout.js";
import { Catalogue } from "../../host/trace/catalogue.js";
import { checksumOf } from "../../host/trace/chunk.js";
import { asRecords, CHUNK_SIZE, PACKERS, recordSize, SnapshotEncoder } from "../../host/trace/pack.js";
import { ChunkRows } from "../../host/trace/unpack.js";

const SEEDED = { seed: 20270104, numRuns: 40 };
const zero = { op: "constant", value: 0n } as const;
const words = (count: number) => Array(count).fill({ kind: "word", term: zero });
const span = { kind: "span", address: zero, length: zero, limit: 1 << 16 };
const FIELDS = [[...words(4), span], words(7), words(31), [span]];

const catalogue = new Catalogue({ tracepoints: [] });
catalogue.absorb({ note: "probes", first: 0, probes: FIELDS.map((fields) => ({ collection: { fields } })) });

const bitsOf = (float: number) => new BigUint64Array(Float64Array.of(float).buffer)[0];
const scrambled = (number: number) => BigInt(number + 1) ** 3n * 0x9e3779b97f4a7c15n;

const recordOf = (probe: number, row: number, body: bigint[] | BigUint64Array) => ({
  ...{ probe, pid: 1, tid: 1, time: 20 * row },
  body: Buffer.from(BigUint64Array.from(body).buffer),
});

/** Checks that every packer gives the same chunks, and that the records come back. Gives the bytes a record. */
function roundTrip(records: ReturnType<typeof recordOf>[], chunkSize = CHUNK_SIZE) {
  const [chunks, ...others] = PACKERS.map((packer) => {
    const encoder = new SnapshotEncoder(chunkSize, packer);
    const payloads: Buffer[] = [];
    const onFull = () => {
      const { payload } = encoder.take(0);
      payloads.push(Buffer.from(payload));
      encoder.reuse(payload);
    };
    encoder.addProbes(catalogue.layouts);
    expect(encoder.add(asRecords(records), { onFull })).toBe(true);
    onFull();
    return payloads;
  });
  const packed = Buffer.concat(chunks);
  for (const other of others) expect(Buffer.concat(other).equals(packed)).toBe(true);
  const rows = new ChunkRows(catalogue);
  const asText = ({ probe, time, body }) => `${probe} ${time} ${body.toString("base64")}`;
  const found = chunks.flatMap((chunk) =>
    Array.from(Array(rows.unpack(chunk).count), (_, row) => asText(rows.record(row))),
  );
  expect(found).toEqual(records.map(asText));
  return packed.length / records.length;
}

test("words that count, cycle, jump and stand still come back as they went in", () => {
  const patterns = fc.oneof(
    fc.bigInt(-(2n ** 63n), 2n ** 63n).map((stride) => (row: number) => stride * BigInt(row)),
    fc.integer({ min: 9, max: 40 }).map((period) => (row: number) => BigInt(row % period)),
    fc.integer({ min: 1, max: 7 }).map((period) => (row: number) => scrambled(row % period)),
    fc.constant((row: number) => bitsOf(100 + row / 10)),
    fc.constant(scrambled),
  );
  const run = fc.record({
    columns: fc.array(patterns, { minLength: 1, maxLength: 6 }),
    probes: fc.array(fc.nat(FIELDS.length - 1), { minLength: 1, maxLength: 3 }),
    tailLengths: fc.array(fc.oneof(fc.nat(3), fc.nat(40), fc.nat(130)), { minLength: 1, maxLength: 4 }),
    chunkSize: fc.constantFrom(256, 2000, CHUNK_SIZE),
  });
  const property = fc.property(run, ({ columns, probes, tailLengths, chunkSize }) => {
    const records = Array.from({ length: 200 }, (_, row) => {
      const probe = probes[row % probes.length];
      const { fixedSize, maxSize } = catalogue.layouts[probe];
      const fixed = Array.from({ length: fixedSize / 8 }, (_, index) => columns[index % columns.length](row));
      const length = maxSize > fixedSize ? tailLengths[row % tailLengths.length] : 0;
      const tail = Array.from({ length }, (_, index) => scrambled(index === row ? -2 : index + length));
      return recordOf(probe, row, [...fixed, ...tail]);
    });
    roundTrip(records, chunkSize);
  });
  fc.assert(property, SEEDED);
});

test("counters take no room", () => {
  const bodyAt = (row: number) => [BigInt(row), BigInt(-4096 * row), bitsOf(2 ** 20 + row), 1n, 2n, 3n, 4n];
  // A byte for the time, and one for the mask.
  expect(roundTrip(Array.from({ length: 2000 }, (_, row) => recordOf(1, row, bodyAt(row))))).toBeLessThan(2.1);
});

test("a long tail that changes in a few words takes a hundredth of its size", () => {
  const body = BigUint64Array.from({ length: 7000 }, (_, index) => scrambled(index));
  const records = Array.from({ length: 60 }, (_, row) => {
    body[(row * 1237) % body.length]++;
    return recordOf(3, row, body);
  });
  const afterFirst = roundTrip(records) * records.length - roundTrip(records.slice(0, 1));
  expect(afterFirst / records.length).toBeLessThan(body.byteLength / 100);
});

test("a payload's checksum is zlib's CRC-32", () => {
  const bytes = Buffer.from(BigUint64Array.from({ length: 100 }, (_, index) => scrambled(index)).buffer);
  const payloads = Array.from(bytes.keys(), (start) => bytes.subarray(start));
  expect(payloads.map(checksumOf)).toEqual(payloads.map((payload) => crc32(payload)));
});

test("no URL is packed before the host has seen its record, in any thread's turn", () => {
  const url = Buffer.from("x://secret");
  const records = fc.array(
    fc.record({
      tid: fc.constantFrom(1, 1, 1, 2),
      words: fc.oneof(fc.nat(20), fc.nat(3000)),
      at: fc.nat(),
      hasUrl: fc.nat(9),
    }),
    { minLength: 20, maxLength: 80 },
  );
  const property = fc.property(records, fc.constantFrom(...PACKERS), (shapes, packer) => {
    const bodies = shapes.map(({ words, at, hasUrl }) => {
      const body = Buffer.alloc(8 * (2 + words), "a:/b//");
      if (hasUrl === 0) url.copy(body, at % (body.length - url.length + 1));
      return body;
    });
    const mask = (bytes: Buffer) => {
      for (let at = 0; (at = bytes.indexOf(url, at) + 1);) bytes.write("******", at + 3);
      return bytes;
    };
    const given = asRecords(shapes.map(({ tid }, row) => ({ ...recordOf(3, row, []), tid, body: bodies[row] })));
    const [encoder, rows, found] = [new SnapshotEncoder(CHUNK_SIZE, packer), new ChunkRows(catalogue), []];
    const onFull = () => {
      const { count } = rows.unpack(encoder.take(0).payload);
      for (let row = 0; row < count; row++) found.push(rows.record(row).body.toString("latin1"));
    };
    encoder.addProbes(catalogue.layouts);
    expect(encoder.add({ ...given, onUrl: mask }, { onFull })).toBe(true);
    onFull();
    expect(found).toEqual(bodies.map((body) => mask(body).toString("latin1")));
  });
  fc.assert(property, SEEDED);
});

test.each([
  ["an unknown probe", RECORD.probe, FIELDS.length],
  ["no length", RECORD.length, 0],
  ["a length that is no multiple of a word", RECORD.length, RECORD.size + 57],
  ["the length of another probe's", RECORD.length, RECORD.size + 8],
  ["a length past the end", RECORD.length, 2 ** 32 - 8],
])("the records before one that has %s are kept, and packing stops there each time", (_, field, value) => {
  const records = Array.from({ length: 20 }, (_, row) => recordOf(1, row, Array(7).fill(scrambled(row))));
  for (const onUrl of [undefined, () => undefined]) {
    const given = { ...asRecords(records), onUrl };
    given.source.writeUInt32LE(value, 12 * recordSize(records[0]) + field);
    const [encoder, rows] = [new SnapshotEncoder(CHUNK_SIZE), new ChunkRows(catalogue)];
    encoder.addProbes(catalogue.layouts);
    const add = () => encoder.add(given, { onFull: expect.unreachable });
    expect([add(), add()]).toEqual([false, false]);
    const { count } = rows.unpack(encoder.take(0).payload);
    const bodies = Array.from({ length: count }, (_, row) => Buffer.from(rows.record(row).body));
    expect(bodies).toEqual(records.slice(0, 12).map(({ body }) => body));
  }
});
