// What readers rely on in a note. A sound checksum says only that the note is as its writer meant, whoever that was.

import { applyBinary, applyUnary } from "../model/arithmetic.js";
import { layOut, MAX_SNAPSHOT_BYTES } from "../model/record-layout.js";
import type { Field } from "../model/probe.js";
import type { BinaryOperator, UnaryOperator } from "../model/term.js";
import type { Note } from "./notes.js";
// prettier-ignore
import {
  all, between, bigint, boolean, bounded, bytes, checkShape, integer, lazy, listOf, mapOf, natural, object, oneOf,
  optional, type Shape, string, tagged, where,
} from "./shapes.js";

// Each is well above what tracepin writes.
const MOST_TERM = { size: 1 << 17, depth: 1500 };
const MOST_PLACE = { size: 1 << 20, depth: 1600 };
const MOST_TYPE = { size: 1 << 22, depth: 900 };
const MOST_SCALAR_BYTES = 1024;
const MOST_RECORD_BYTES = 4 * MAX_SNAPSHOT_BYTES;
/** In milliseconds: the range of a `Date`. */
const LATEST_DATE = 8.64e15;

const word = where((value) => typeof value === "bigint" && value === BigInt.asUintN(64, value));
const isOwnName = (name: unknown): boolean => typeof name === "string" && !(name in Object.prototype);

// These lead back to themselves.
const term: Shape = (value, later) => termShape(value, later);
const type: Shape = (value, later) => typeShape(value, later);
const place: Shape = (value, later) => placeShape(value, later);
const scope: Shape = (value, later) => scopeShape(value, later);

const text = tagged("kind", { literal: { bytes }, memory: { address: term, length: term, terminated: boolean } });

const termShape = all(
  bounded(MOST_TERM),
  tagged(
    "op",
    {
      constant: { value: word },
      load: { address: term, size: oneOf(1, 2, 4, 8) },
      unary: {
        operator: where((name) => isOwnName(name) && applyUnary(name as UnaryOperator, 1n) >= 0n),
        operand: term,
      },
      binary: {
        operator: where((name) => isOwnName(name) && applyBinary(name as BinaryOperator, 1n, 1n) !== undefined),
        left: term,
        right: term,
      },
      select: { condition: term, then: term, otherwise: term },
      missing: { why: string },
      atEntry: { value: term },
      state: { name: string, update: optional(object({ operand: term })) },
      compareText: { left: text, right: text },
    },
    // The others are only looked for among a record's fields.
    {},
  ),
);

const scalarSize = between(0, MOST_SCALAR_BYTES);
const pointer = { size: scalarSize, target: lazy(type) };
const member = object({
  name: string,
  type,
  offset: integer,
  bits: optional(object({ shift: natural, size: between(0, 8 * MOST_SCALAR_BYTES) })),
  virtualBaseSlot: optional(integer),
});
const record = {
  members: listOf(member),
  contents: optional(object({ element: lazy(type), pointerOffset: natural, extent: object({ offset: natural }) })),
};

const typeShape = all(
  bounded(MOST_TYPE, "enumerators"),
  object({ name: string, size: integer }),
  tagged("kind", {
    integer: { size: scalarSize },
    float: { size: scalarSize, format: oneOf("f32", "f64", "x87", "f128") },
    enum: {
      size: scalarSize,
      enumerators: listOf(object({ name: string, value: bigint })),
      flags: optional(object({ field: bigint, radix: oneOf(8, 16) })),
    },
    pointer,
    reference: pointer,
    array: { element: type, length: optional(integer) },
    struct: record,
    union: record,
    variants: {
      tag: optional(object({ offset: natural, size: scalarSize })),
      variants: listOf(object({ name: string, tag: optional(bigint), type: all(type, object(record)) })),
    },
    void: {},
    function: {},
    opaque: {},
  }),
);

const placeShape = all(
  bounded(MOST_PLACE),
  tagged("kind", {
    memory: { address: term },
    word: { term },
    bytes: { bytes },
    pieces: { pieces: listOf(object({ size: natural, place })) },
    implicitPointer: { target: place, offset: integer },
    missing: { why: string },
  }),
);

const value = object({ type, place, length: optional(term) });
const variables = listOf(all(value, object({ name: string, home: optional(term) })));

const scopeShape = object({
  pc: bigint,
  language: string,
  frameAddress: term,
  parameters: variables,
  locals: variables,
  given: optional(mapOf(string, value)),
  globals: mapOf(string, value),
  types: mapOf(string, type),
  errno: optional(value),
  entry: optional(scope),
});

const field = tagged("kind", {
  word: { term },
  result: { term },
  block: { address: term, size: natural },
  span: { address: term, length: term, limit: natural },
  text: { address: term, limit: natural },
  stack: { limit: natural },
});
const fields = all(
  listOf(field),
  where((list) => layOut(list as Field[]).maxSize <= MOST_RECORD_BYTES),
);

const index = optional(natural);
const collection = object({
  collected: listOf(all(object({ name: string }), tagged("kind", { value: { value }, entry: { value }, stack: {} }))),
  fields,
  scope,
  limits: object({ stringSize: natural, elements: natural, stackDepth: natural }),
  landmarks: optional(object({ pc: index, call: index, duration: index, period: index, preempted: index })),
  entry: optional(object({ index: natural, fields })),
});

const name = optional(string);
const position = object({
  function: name,
  file: name,
  directory: name,
  line: optional(integer),
  module: name,
  offset: optional(natural),
});
const probe = object({
  tracepoint: between(1, 2 ** 31),
  space: natural,
  address: word,
  kind: name,
  module: string,
  image: optional(object({ path: string, bias: bigint, buildId: name })),
  position,
  method: string,
  reason: string,
  collection,
});

const time = where(Number.isFinite);
const process = { pid: integer, command: listOf(string) };
const stateValues = optional(mapOf(string, bigint));
const misses = listOf(
  object({
    lost: natural,
    skipped: natural,
    undecided: natural,
    overwritten: optional(natural),
    unsampled: optional(natural),
    withdrawn: optional(natural),
  }),
);

const note = tagged(
  "note",
  {
    run: {
      ...process,
      others: optional(listOf(object(process))),
      host: string,
      started: where((date) => typeof date === "number" && Math.abs(date) < LATEST_DATE),
      tracepoints: listOf(string),
      variables: stateValues,
    },
    tracepoint: { time, number: natural, text: string },
    probes: { first: natural, probes: listOf(probe) },
    positions: { space: natural, positions: mapOf(bigint, listOf(position)) },
    renamed: { space: natural, since: time, positions: mapOf(bigint, listOf(position)) },
    misses: { since: optional(time), time, misses },
    withdrawn: { time, probes: listOf(natural) },
    processorTime: { total: time, unsampled: time },
    threads: { names: mapOf(natural, string) },
    sources: { files: mapOf(string, string) },
    end: {
      time,
      stop: string,
      misses,
      frames: listOf(natural),
      steps: optional(listOf(natural)),
      variables: stateValues,
    },
  },
  // Notes of other kinds are passed over.
  {},
);

/** Throws where a reader could not use it. */
export function checkNote(candidate: Note): void {
  checkShape(candidate, note);
}
