// The parts of a snapshot that JSON cannot show as they are, by their paths.

import { ByteWriter, codeOf, Literal, textOf } from "../../model/byte-writer.js";
import { Escapes, REPLACEMENT_CHARACTER } from "../../model/escapes.js";
import { isBare, type NamedReading, type Reading } from "./reading.js";
import { decoded } from "./scalars.js";
import { quoted } from "./terminal.js";

export const NOTE_KINDS = ["missing", "truncated", "bytes", "symbols"] as const;
export type NoteKind = (typeof NOTE_KINDS)[number];

/** The name of a collected value, and then of members, or the indexes of items. A note says how many count. */
const steps: (string | number)[] = [];

/** The path is in `steps`. A note of what is truncated has no text. */
type OnNote = (kind: NoteKind, length: number, text: string) => void;

function visit(reading: Reading, step: string | number, depth: number, onNote: OnNote): void {
  if (reading.kind === "scalar" && reading.symbol === undefined) return;
  steps[depth] = step;
  const length = depth + 1;
  switch (reading.kind) {
    case "scalar":
      return onNote("symbols", length, reading.symbol!);
    case "text":
      if (reading.cut) onNote("truncated", length, "");
      if (!reading.isAscii && decoded(reading).includes(REPLACEMENT_CHARACTER))
        onNote("bytes", length, Buffer.from(reading.bytes).toString("hex"));
      return;
    case "array":
      if (reading.cut) onNote("truncated", length, "");
      for (let index = 0; index < reading.items.length; index++) visit(reading.items[index]!, index, length, onNote);
      return;
    case "record":
      if (reading.cut) onNote("truncated", length, "");
      return visitAll(reading.members, length, onNote);
    case "variant":
      return isBare(reading) ? undefined : visit(reading.fields, reading.name, length, onNote);
    case "stack":
      return reading.cut ? onNote("truncated", length, "") : undefined;
    case "missing":
      return onNote("missing", length, reading.why);
    case "null":
      return;
  }
}

function visitAll(members: readonly NamedReading[], depth: number, onNote: OnNote): void {
  for (let index = 0; index < members.length; index++) visit(members[index]![1], members[index]![0], depth, onNote);
}

const [POINT, COMMA, COLON, QUOTE] = [codeOf("."), codeOf(","), codeOf(":"), codeOf('"')];
const [OPEN_INDEX, CLOSE_INDEX] = [codeOf("["), codeOf("]")];

function writePath(out: ByteWriter, length: number, writeName: (out: ByteWriter, name: string) => void): void {
  for (let depth = 0; depth < length; depth++) {
    const step = steps[depth]!;
    if (typeof step === "string") {
      if (depth > 0) out.byte(POINT);
      writeName(out, step);
    } else {
      out.byte(OPEN_INDEX);
      out.natural(step);
      out.byte(CLOSE_INDEX);
    }
  }
}

const IN_STRINGS = new Escapes((text) => quoted(text).slice(1, -1));
const asItIs = (out: ByteWriter, name: string): void => out.text(name);
const asInJson = (out: ByteWriter, name: string): void => IN_STRINGS.write(out, name);

/** As JavaScript values. */
export class Notes {
  readonly missing: [string, string][] = [];
  readonly truncated: string[] = [];
  readonly bytes: [string, string][] = [];
  readonly symbols: [string, string][] = [];

  constructor(readings: readonly NamedReading[]) {
    visitAll(readings, 0, (kind, length, text) => {
      const path = textOf((out) => writePath(out, length, asItIs));
      if (kind === "truncated") this.truncated.push(path);
      else this[kind].push([path, text]);
    });
  }
}

/** The notes of one kind, as JSON. */
class NoteList {
  /** Each item has a comma before it. */
  readonly items = new ByteWriter();
  readonly key: Literal;
  readonly #isArray: boolean;

  constructor(kind: NoteKind) {
    this.key = new Literal(`,"${kind}":`);
    this.#isArray = kind === "truncated";
  }

  add(length: number, text: string): void {
    const { items } = this;
    items.byte(COMMA);
    items.byte(QUOTE);
    writePath(items, length, asInJson);
    items.byte(QUOTE);
    if (this.#isArray) return;
    items.byte(COLON);
    items.byte(QUOTE);
    IN_STRINGS.write(items, text);
    items.byte(QUOTE);
  }

  /** For one that has items. */
  writeTo(out: ByteWriter): void {
    out.text(this.#isArray ? "[" : "{");
    out.range(this.items.buffer, 1, this.items.length);
    out.text(this.#isArray ? "]" : "}");
  }
}

const lists = NOTE_KINDS.map((kind) => new NoteList(kind));
const listOf = (kind: NoteKind): NoteList => lists[NOTE_KINDS.indexOf(kind)]!;
const addNote: OnNote = (kind, length, text) => listOf(kind).add(length, text);

function listNotes(readings: readonly NamedReading[]): void {
  for (const list of lists) list.items.length = 0;
  visitAll(readings, 0, addNote);
}

/** A member of a JSON object for each kind that there is, with a comma before it. */
export function writeNotes(out: ByteWriter, readings: readonly NamedReading[]): void {
  listNotes(readings);
  for (const list of lists) {
    if (list.items.length === 0) continue;
    out.literal(list.key);
    list.writeTo(out);
  }
}

/** False, with nothing written, where there is none. */
export function writeNotesOfKind(out: ByteWriter, readings: readonly NamedReading[], kind: NoteKind): boolean {
  listNotes(readings);
  const list = listOf(kind);
  if (list.items.length > 0) list.writeTo(out);
  return list.items.length > 0;
}

/** Quicker than `Notes`, and false of most values. */
export function mayNeedNotes(reading: Reading): boolean {
  switch (reading.kind) {
    case "scalar":
      return reading.symbol !== undefined;
    case "text":
      return reading.cut || !reading.isAscii;
    case "array":
      return reading.cut || reading.items.some(mayNeedNotes);
    case "record":
      return reading.cut || reading.members.some(mayNeedNotesOn);
    default:
      return true;
  }
}

const mayNeedNotesOn = (member: NamedReading): boolean => mayNeedNotes(member[1]);
