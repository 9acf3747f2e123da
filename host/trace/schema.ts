// The notes of a trace as the file has them. Every name here, of a member or of a choice, is part of the format. When
// a member is renamed in the code this fails to compile: change its key, and keep the file's name with `storedAs`.
//
// A sound checksum says only that a note is as its writer meant, so reading checks all that readers rely on.

import { deflateSync, inflateSync } from "node:zlib";
import { Packr } from "msgpackr";
import { liveAddress, type LiveAddress } from "../model/address.js";
import type { Collected, Collection, KeptScope, MetadataFields } from "../model/collection.js";
import type { SourcePosition } from "../model/location.js";
import type { Case, Field, ItemProgram, Walker } from "../model/probe.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import { layOut, MAX_SNAPSHOT_BYTES } from "../model/record-layout.js";
import { asRecorded, constant, splitOffset, type Term, type Text } from "../model/term.js";
import type { Dimension, Member, StructType, Type, TypeLink } from "../model/type.js";
import type { Place, Value, Variable } from "../model/value.js";
import {
  type DynamicType,
  type DynamicView,
  followPrinter,
  type Item,
  type Printed,
  type PrinterLink,
  type View,
} from "../model/view.js";
import type { Walk } from "../model/walk.js";
// prettier-ignore
import {
  type Codec, finished, leftOut, linkTo, listOf, mapOf, type Node, object, oneOf, optional, readNodes, recursive, scalar, storedAs,
  uncounted, union, unshared, type Variants, writeNodes,
} from "./codecs.js";
import { type Contents, type Format3Struct, withPrinter } from "./format-3-types.js";
import type { Misses, Note, TracedProcess } from "./notes.js";

// Each is well above what tracepin writes.
const MOST_TERM = { size: 1 << 17, depth: 1500 };
const MOST_PLACE = { size: 1 << 20, depth: 1600 };
const MOST_TYPE = { size: 1 << 22, depth: 900 };
const MOST_VIEW = { size: 1 << 22, depth: 2000 };
const MOST_WALKER = { size: Infinity, depth: 2000 };
const MOST_ITEM_WORDS = 64;
const MOST_SCALAR_BYTES = 1024;
const MOST_RECORD_BYTES = 4 * MAX_SNAPSHOT_BYTES;
const MOST_NOTE_BYTES = 1 << 30;
/** In milliseconds: the range of a `Date`. */
const LATEST_DATE = 8.64e15;

const between = (least: number, most: number): Codec<number> =>
  scalar((slot) => Number.isInteger(slot) && least <= (slot as number) && (slot as number) <= most);

const string = scalar<string>((slot) => typeof slot === "string");
const boolean = oneOf(true, false);
const bytes = scalar<Uint8Array>((slot) => slot instanceof Uint8Array);
const integer = scalar<number>(Number.isInteger);
const natural = between(0, Infinity);
const time = scalar<number>(Number.isFinite);
const bigint = scalar<bigint>((slot) => typeof slot === "bigint");
const word = scalar<bigint>((slot) => typeof slot === "bigint" && slot === BigInt.asUintN(64, slot));
const address = bigint as unknown as Codec<LiveAddress>;

/** A probe is described once it has been relocated. */
type StoredTerm = Exclude<Term, { op: "loadBias" }>;

/** A constant term, as its value. */
const constantTerm: Codec<Term> = {
  write: (it, writer) => address.write(liveAddress(splitOffset(it).offset), writer),
  read: (...given) => constant(address.read(...given)),
};

const term: Codec<Term> = {
  write: (it, writer) => terms.write(asRecorded(it) as StoredTerm, writer),
  read: (slot, reader) => terms.read(slot, reader),
};
const type: Codec<Type> = recursive(() => types);
const place: Codec<Place> = recursive(() => places);

const walk = object<Walk>({
  name: string,
  words: between(1, MOST_ITEM_WORDS),
  stride: optional(natural),
  code: leftOut as Codec<Walk["code"]>,
});

const text = union<Text, "kind">("kind", {
  literal: { bytes, length: optional(term) },
  memory: { address: term, length: term, terminated: boolean },
});

// prettier-ignore
const terms = union<StoredTerm, "op">("op", {
  constant: { value: word },
  register: {
    register: oneOf(
      "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
      "eflags", "fs_base",
    ),
  },
  vector: { index: natural, word: natural },
  x87: { index: natural, word: natural },
  load: { address: term, size: oneOf(1, 2, 4, 8) },
  unary: {
    operator: oneOf(
      "signExtend8", "signExtend16", "signExtend32", "f32ToF64", "f64ToF32", "signedToF32", "signedToF64", "f64ToSigned",
      "bitLength",
    ),
    operand: term,
  },
  binary: {
    operator: oneOf(
      "add", "subtract", "multiply", "and", "or", "xor", "divideSigned", "divideUnsigned", "remainderSigned",
      "remainderUnsigned", "shiftLeft", "shiftRightSigned", "shiftRightUnsigned", "equal", "lessSigned", "lessUnsigned",
      "addF64", "subtractF64", "multiplyF64", "divideF64", "equalF64", "lessF64", "lessOrEqualF64",
    ),
    left: term,
    right: term,
  },
  select: { condition: term, then: term, otherwise: term },
  missing: { why: string },
  threadId: {},
  goroutine: { offset: natural },
  event: { offset: natural },
  processor: {},
  threadTime: {},
  runTime: {},
  snapshotTime: {},
  time: {},
  local: { offset: natural },
  threadMemory: {},
  call: { part: oneOf("duration", "kept", "keptLength", "hasReturned", "number", "isMatch") },
  poll: { part: oneOf("begin", "future", "end", "running", "enter", "leave", "current"), operands: listOf(term) },
  atEntry: { value: term },
  state: { name: string, occurrence: integer, update: optional(object({ kind: oneOf("set", "add"), operand: term })) },
  compareText: { left: text, right: text, ignoresCase: optional(oneOf(true)) },
  matchText: { text, glob: bytes },
  demangled: { name: term },
  exceptionMessage: { object: term, typeInfo: term },
  textLength: { text },
  searchText: { search: oneOf("startsWith", "endsWith", "contains", "address"), text, part: text },
  variable: { index: natural },
  search: {
    walk, arguments: listOf(term), sought: listOf(term), matches: term, gives: natural, isTest: boolean, size: optional(term),
    standsFor: leftOut as Codec<Term | undefined>,
  },
}, MOST_TERM);

const link = linkTo("type", type) as Codec<TypeLink>;
const printerLink = optional(
  linkTo(
    "printed",
    recursive((): Codec<Printed> => printed),
  ) as Codec<PrinterLink>,
);
/** Most types have no printer, and those take no node for one. */
const printer: typeof printerLink = {
  write: (it, writer) => printerLink.write(followPrinter(it) && it, writer),
  read: printerLink.read,
};
const named = { name: string, size: integer, printer };
const small = { ...named, size: between(0, MOST_SCALAR_BYTES) };
const member = object<Member>({
  name: string,
  type,
  offset: integer,
  bits: optional(object({ shift: natural, size: between(0, 8 * MOST_SCALAR_BYTES) })),
  base: optional(oneOf(true)),
  virtualBaseSlot: optional(integer),
});
const contents = object<Contents>({
  element: link,
  text: boolean,
  pointerOffset: natural,
  extent: object({ kind: oneOf("count", "end"), offset: natural }),
});
const dimensions = optional(listOf(object<Dimension>({ lower: term, length: term, stride: term })));
const statics = optional(object<NonNullable<StructType["statics"]>>({ owner: string, names: listOf(string) }));
const struct = { ...named, members: listOf(member), statics, contents: optional(contents) };
const pointer = { ...small, target: link, code: optional(oneOf("return", "closure")) };
const variant = union<Format3Struct, "kind">("kind", { struct, union: struct });

// prettier-ignore
const types = finished(union<Exclude<Type, StructType> | Format3Struct, "kind">("kind", {
  integer: {
    ...small,
    signed: boolean,
    role: oneOf("number", "boolean", "char", "unicode", "duration", "time", "ip"),
    isWideChar: optional(oneOf(true)),
  },
  float: { ...small, format: oneOf("f32", "f64", "x87", "f128") },
  enum: {
    ...small,
    signed: boolean,
    enumerators: uncounted(listOf(object({ name: string, value: bigint }))),
    flags: optional(object({ field: bigint, radix: oneOf(8, 16) })),
  },
  pointer,
  reference: pointer,
  array: {
    ...named,
    element: type,
    length: optional(integer),
    counted: optional(oneOf(true)),
    dimensions,
    data: optional(term),
    rank: optional(natural),
  },
  struct,
  union: struct,
  variants: {
    ...named,
    tag: optional(object({ offset: natural, size: small.size })),
    variants: listOf(object({ name: string, tag: optional(bigint), type: variant })),
  },
  void: named,
  function: named,
  opaque: named,
}, MOST_TYPE), withPrinter);

// prettier-ignore
const places = union<Place, "kind">("kind", {
  memory: { address: term },
  word: { term },
  bytes: { bytes },
  pieces: { pieces: listOf(object({ size: natural, place })) },
  implicitPointer: { target: place, offset: integer },
  missing: { why: string },
}, MOST_PLACE);

const located = { type, place, length: optional(term), dimensions };
const value = object<Value>(located);
const values = mapOf(string, value);
const item = object<Item>({ key: optional(value), value });
const view: Codec<View> = recursive(() => views);

const dynamic = {
  walk,
  arguments: listOf(term),
  style: oneOf("variant", "member", "label"),
  otherwise: value,
  method: optional(string),
  types: { write: leftOut.write, read: () => ({}) } as unknown as Codec<DynamicView["types"]>,
};
type Items = Extract<View, { kind: "items" }>;
const dynamicView = union<DynamicView, "kind">("kind", { dynamic });

// prettier-ignore
const views = union<View, "kind">("kind", {
  dynamic,
  value: { value },
  record: { members: listOf(object({ name: string, value })), format: optional(string) },
  elements: { element: type, first: term, length: term, isText: boolean },
  items: { walk, arguments: listOf(term), size: optional(term), item, finder: leftOut as Codec<Items["finder"]> },
  pointer: { pointer: value },
  null: { word: string },
  choice: { condition: term, then: view, otherwise: view },
}, MOST_VIEW);
const printed = object<Printed>({
  view: optional(view),
  methods: values,
  polymorphic: optional(object({ object: dynamicView, pointer: dynamicView })),
});

const variables = listOf(object<Variable>({ name: string, ...located, home: optional(term) }));

const dynamicType = object<DynamicType>({ key: constantTerm, name: string, value, isTarget: optional(oneOf(true)) });

const scope = object<KeptScope>({
  pc: constantTerm,
  language: oneOf("c", "c++", "rust", "go", "fortran", "other"),
  atCall: boolean,
  frameAddress: term,
  parameters: variables,
  locals: variables,
  given: optional(values),
  entry: optional(recursive((): Codec<KeptScope> => scope)),
  globals: values,
  types: mapOf(string, type),
  macros: optional(mapOf(string, object({ parameters: optional(listOf(string)), body: string }))),
  reachedTypes: optional(mapOf(string, listOf(dynamicType))),
  errno: optional(value),
});

const itemProgram = object<ItemProgram>({
  key: optional(value),
  value,
  fields: recursive((): Codec<readonly Field[]> => fields),
  name: optional(string),
});
const cases = optional(listOf(object<Case>({ key: constantTerm, item: itemProgram })));
const walker = object<Walker>({ walk, most: natural, depth: natural, item: itemProgram, cases }, MOST_WALKER);

const field = union<Field, "kind">("kind", {
  word: { term },
  result: { term },
  block: { address: term, size: natural },
  span: { address: term, length: term, limit: natural },
  text: { address: term, limit: natural },
  walk: { walker, guard: term, arguments: listOf(term), limit: natural },
  stack: { limit: natural },
});
const fields = listOf(field, (list) => layOut(list).maxSize <= MOST_RECORD_BYTES);

const label = {
  name: string,
  expression: optional(string),
  format: optional(oneOf("x", "z", "d", "u", "o", "t", "c")),
};
const collected = union<Collected, "kind">("kind", {
  value: { ...label, value },
  entry: { ...label, value },
  stack: label,
});

const index = optional(natural);
const metadata = object<MetadataFields>({
  ...{ pc: index, callFrame: storedAs("call", index), callNumber: index, goroutine: index, goroutineAddress: index },
  isMatch: index,
  ...{ duration: index, period: index, preempted: index },
});
const collection = object<Omit<Collection, "script">>({
  collected: listOf(collected),
  printf: optional(object({ format: string, operands: listOf(collected) })),
  fields,
  scope: unshared(scope),
  limits: object({ stringSize: natural, elements: natural, stackDepth: natural }),
  metadata: storedAs("landmarks", optional(metadata)),
  entry: optional(object({ index: natural, fields })),
  masksWords: optional(oneOf(true)),
});

const position = object<SourcePosition>({
  function: optional(string),
  file: optional(string),
  directory: optional(string),
  line: optional(integer),
  md5: optional(string),
  module: optional(string),
  offset: optional(natural),
  origin: optional(object({ buildId: string, address: natural })),
});

const probe = object<ProbeDescription>({
  tracepoint: between(1, 2 ** 31),
  space: natural,
  address: word as unknown as Codec<LiveAddress>,
  // prettier-ignore
  kind: oneOf(
    "call", "inlined", "line", "address", "return", "usdt", "syscall", "plt", "watch", "signal", "step", "sample", "wait",
    "throw",
  ),
  module: string,
  image: optional(object({ path: string, bias: bigint, buildId: optional(string) })),
  position,
  method: oneOf("jump", "trap"),
  reason: string,
  collection: unshared(collection),
});

const process = { pid: integer, command: listOf(string) };
const positions = mapOf(address, listOf(position));
const stateValues = optional(mapOf(string, bigint));
const misses = listOf(
  object<Misses>({
    lost: natural,
    unhandled: optional(natural),
    skipped: natural,
    undecided: natural,
    overwritten: optional(natural),
    unsampled: optional(natural),
    withdrawn: optional(natural),
  }),
);

const NOTES: Variants<Note, "note"> = {
  run: {
    ...process,
    others: optional(listOf(object<TracedProcess>(process))),
    host: string,
    started: scalar((date) => typeof date === "number" && Math.abs(date) < LATEST_DATE),
    tracepoints: listOf(string),
    variables: stateValues,
  },
  tracepoint: { time, number: natural, text: string, isEnabled: boolean, isDeleted: optional(boolean) },
  probes: { first: natural, probes: listOf(unshared(probe)) },
  positions: { space: natural, positions },
  renamed: { space: natural, since: time, positions },
  symbols: { space: natural, since: time, symbols: mapOf(address, string) },
  misses: { since: time, time, misses },
  withdrawn: { time, probes: listOf(natural) },
  processorTime: { total: time, unsampled: time },
  threads: { names: mapOf(natural, string) },
  sources: { files: mapOf(string, string) },
  checksums: { files: mapOf(string, object({ md5: string, isCompiled: boolean })) },
  end: {
    time,
    // prettier-ignore
    stop: oneOf(
      "exited", "exec", "duration", "limit", "interrupted", "max-size", "buffer-full", "seccomp", "failed", "cut", "running",
      "killed",
    ),
    misses,
    frames: listOf(natural),
    steps: listOf(natural),
    variables: stateValues,
  },
};
const note = union<Note, "note">("note", NOTES);

const packr = new Packr({ useRecords: false, mapsAsObjects: true, variableMapSize: true, useBigIntExtension: true });

/** MessagePack's marks for an array whose length takes 16 bits, and 32. A shorter one has its length in its mark. */
const ARRAY = { medium: 0xdc, long: 0xdd } as const;
const LONG_HEADER_SIZE = 1 + Uint32Array.BYTES_PER_ELEMENT;
const MEDIUM_HEADER_SIZE = 1 + Uint16Array.BYTES_PER_ELEMENT;
const NODES_A_RUN = 200;

/** Without the header of their array. */
function packItems(nodes: readonly Node[]): Buffer {
  const packed = packr.pack(nodes);
  return packed.subarray(
    packed[0] === ARRAY.long ? LONG_HEADER_SIZE : packed[0] === ARRAY.medium ? MEDIUM_HEADER_SIZE : 1,
  );
}

/** One array of nodes. A glob's probes make so many that they are packed as they come, in runs. */
export function encodeNote(root: Note): Buffer {
  const runs: (Buffer | Node)[] = [];
  const pending: Node[] = [];
  let count = 0;
  writeNodes(note, root, (node) => {
    if ("lazy" in node) runs.push(packItems(pending.splice(0)), node);
    else if (pending.push(node) === NODES_A_RUN) runs.push(packItems(pending.splice(0)));
    return count++;
  });
  const header = Buffer.alloc(LONG_HEADER_SIZE, ARRAY.long);
  header.writeUInt32BE(count, 1);
  const packed = runs.map((run) => (Buffer.isBuffer(run) ? run : packr.pack(run)));
  return deflateSync(Buffer.concat([header, ...packed, packItems(pending)]), { level: 1 });
}

/** Undefined for a kind of note that a later release has added. Throws where the note does not fit the schema. */
export function decodeNote(payload: Buffer): Note | undefined {
  const nodes = packr.unpack(inflateSync(payload, { maxOutputLength: MOST_NOTE_BYTES })) as Node[];
  const kind = nodes.at(-1)?.object?.note;
  return typeof kind === "string" && !Object.hasOwn(NOTES, kind) ? undefined : readNodes(note, nodes);
}
