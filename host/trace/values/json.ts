// Readings as JSON text, and as the JavaScript values that it stands for.

import { BYTE_BITS } from "../../compile/expression/types.js";
import { type ByteWriter, bytesOf, codeOf, Literal, textOf } from "../../model/byte-writer.js";
import { Escapes, REPLACEMENT_CHARACTER } from "../../model/escapes.js";
import { f32Of, f64Of } from "../../model/halves.js";
import { onceEach } from "../../model/memo.js";
// prettier-ignore
import {
  isBare, isTuple, type NamedReading, onceEachValue, type Reading, type RecordReading, type ScalarReading,
  type StackReading, type Template, type Templates, type TextReading, type VariantReading,
} from "./reading.js";
import { decoded, meaningOf, shortestF32 } from "./scalars.js";
import type { StackEntry } from "./stack.js";
import { makeTemplate } from "./template.js";
import { quoted } from "./terminal.js";

export { mayNeedNotes, NOTE_KINDS, Notes } from "./json-notes.js";

export type SnapshotValue =
  | null
  | boolean
  | number
  | bigint
  | string
  | readonly SnapshotValue[]
  | readonly StackEntry[]
  | { readonly [member: string]: SnapshotValue };

type Plain = null | boolean | number | string;

/** For JSON that is not made of readings. Items and members are JSON already. */
export const AS_TEXT = {
  plain: (value: Plain): string => (typeof value === "string" ? quoted(value) : String(value)),
  array: (items: readonly string[]): string => `[${items.join()}]`,
  object: (members: readonly (readonly [string, string])[]): string =>
    `{${members.map(([name, value]) => `${quoted(name)}:${value}`).join()}}`,
};

export function plainMembers(members: Record<string, Plain>): [string, string][] {
  return Object.entries(members).map(([name, value]) => [name, AS_TEXT.plain(value)]);
}

export const entryJson = (entry: StackEntry): string => AS_TEXT.object(plainMembers({ ...entry }));

export const meaningIn = onceEachValue(meaningOf);

/** The double that is spelt as the scalar is, if it is a number that has one. Else NaN. */
export function numberOf(scalar: ScalarReading): number {
  const { form } = scalar;
  if (form === "address" || form === "other") return NaN;
  const { number } = scalar;
  if (form === "integer") return Number.isSafeInteger(number) ? number : NaN;
  return spelling(number, form);
}

function spelling(float: number, form: "f32" | "f64"): number {
  if (!Number.isFinite(float) || Object.is(float, -0)) return NaN;
  return form === "f32" ? shortestF32(float) : float;
}

/** False, with nothing written, unless it is a float that a double is spelt as. */
export function writeFloat(out: ByteWriter, scalar: ScalarReading): boolean {
  const { form } = scalar;
  if (form !== "f64" && form !== "f32") return false;
  const number = spelling(form === "f64" ? f64Of(scalar.low, scalar.high) : f32Of(scalar.low), form);
  if (Number.isNaN(number)) return false;
  out.decimal(number);
  return true;
}

/** The one field of a variant that is written like a tuple stands for the whole. */
function onlyField({ fields }: VariantReading): Reading | undefined {
  return isTuple(fields) && fields.members.length === 1 ? fields.members[0]![1] : undefined;
}

const [QUOTE, COMMA, COLON] = [codeOf('"'), codeOf(","), codeOf(":")];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [codeOf("["), codeOf("]"), codeOf("{"), codeOf("}")];
const AS_IT_IS = new Escapes((text) => text);

/** How JSON's strings are written: as they are, or within a cell of CSV, where each quote is doubled. */
export class Quoting {
  readonly escapes: Escapes;
  /** Its two bytes, of which `size` count. */
  readonly #quote = QUOTE | (QUOTE << BYTE_BITS);
  readonly #size: number = 1;

  constructor(readonly isInCell: boolean) {
    this.#size = isInCell ? 2 : 1;
    this.escapes = new Escapes((text) => this.ofJson(quoted(text).slice(1, -1)));
  }

  ofJson(json: string): string {
    return this.isInCell ? json.replaceAll('"', '""') : json;
  }

  writeQuote(out: ByteWriter): void {
    const at = out.reserve(this.#size);
    out.view.setUint16(at, this.#quote, true);
  }
}

const PLAIN = new Quoting(false);
export const IN_CELL = new Quoting(true);

export function writeString(out: ByteWriter, text: string, quoting = PLAIN): void {
  quoting.writeQuote(out);
  quoting.escapes.write(out, text);
  quoting.writeQuote(out);
}

function writeScalar(out: ByteWriter, scalar: ScalarReading, quoting: Quoting | undefined): void {
  if (scalar.form === "integer") return out.integer(scalar.low, scalar.high, scalar.isSigned);
  if (writeFloat(out, scalar)) return;
  if (scalar.form === "address") {
    quoting?.writeQuote(out);
    out.hex(scalar.low, scalar.high);
    quoting?.writeQuote(out);
    return;
  }
  const meaning = meaningIn(scalar);
  if (!("text" in meaning)) out.text(meaning.kind === "float" ? meaning.digits : String(meaning.value));
  else if (quoting) writeString(out, meaning.text, quoting);
  else out.text(meaning.text);
}

const stackJson = onceEach(({ entries }: StackReading) =>
  bytesOf((out) => out.text(AS_TEXT.array(entries.map(entryJson)))),
);

const stackInCell = onceEach((stack: StackReading) => Buffer.from(IN_CELL.ofJson(stackJson(stack).toString())));

/** Gives whether it may need notes, since JSON cannot show some part of it as it is. */
export function writeJson(out: ByteWriter, reading: Reading, quoting: Quoting): boolean {
  // This is short, so that V8 writes most parts without a call.
  if (reading.kind !== "scalar" || !reading.isSmallNatural) return writeAny(out, reading, quoting);
  out.natural(reading.low);
  return false;
}

function writeAny(out: ByteWriter, reading: Reading, quoting: Quoting): boolean {
  switch (reading.kind) {
    case "scalar":
      writeScalar(out, reading, quoting);
      return reading.symbol !== undefined;
    case "text":
      return writeText(out, reading, quoting);
    case "array":
      return writeArray(out, reading.items, quoting) || reading.cut;
    case "record":
      return reading.templates
        ? writeTemplate(out, templateOf(reading, reading.templates, quoting), quoting)
        : writeRecord(out, reading, quoting);
    case "variant":
      if (!isBare(reading)) return writeObject(out, [[reading.name, onlyField(reading) ?? reading.fields]], quoting);
      writeString(out, reading.name, quoting);
      return false;
    case "stack":
      out.bytes(quoting.isInCell ? stackInCell(reading) : stackJson(reading));
      return reading.cut;
    case "null":
    case "missing":
      out.text("null");
      return reading.kind === "missing";
  }
}

function writeText(out: ByteWriter, reading: TextReading, quoting: Quoting): boolean {
  quoting.writeQuote(out);
  const isExact = quoting.escapes.writeBytes(out, reading) || writeOddText(out, reading, quoting);
  quoting.writeQuote(out);
  return reading.cut || !isExact;
}

/** Gives whether the text shows its bytes exactly. */
function writeOddText(out: ByteWriter, reading: TextReading, { escapes }: Quoting): boolean {
  const text = decoded(reading);
  escapes.write(out, text);
  return !text.includes(REPLACEMENT_CHARACTER);
}

function writeRecord(out: ByteWriter, record: RecordReading, quoting: Quoting): boolean {
  const { members, cut } = record;
  if (!isTuple(record)) return writeObject(out, members, quoting) || cut;
  const items = members.map((member) => member[1]);
  return writeArray(out, items, quoting);
}

function templateOf(record: RecordReading, templates: Templates, quoting: Quoting): Template {
  return (quoting.isInCell ? templates.cell : templates.json) ?? newTemplate(record, templates, quoting);
}

function newTemplate(record: RecordReading, templates: Templates, quoting: Quoting): Template {
  const template = makeTemplate(record, (out, sample) => writeRecord(out, sample, quoting));
  return (templates[quoting.isInCell ? "cell" : "json"] = template);
}

function writeTemplate(out: ByteWriter, { holes, end, isCut }: Template, quoting: Quoting): boolean {
  let needsNotes = isCut;
  for (let index = 0; index < holes.length; index++) {
    const hole = holes[index]!;
    const reading = hole.slot[1];
    out.literal(hole.before);
    if (reading.kind === "scalar" && reading.isSmallNatural) out.natural(reading.low);
    else if (reading.kind === "text" ? writeText(out, reading, quoting) : writeAny(out, reading, quoting))
      needsNotes = true;
  }
  out.literal(end);
  return needsNotes;
}

function writeArray(out: ByteWriter, items: readonly Reading[], quoting: Quoting): boolean {
  let needsNotes = false;
  out.byte(OPEN_ARRAY);
  for (let index = 0; index < items.length; index++) {
    if (index > 0) out.byte(COMMA);
    if (writeJson(out, items[index]!, quoting)) needsNotes = true;
  }
  out.byte(CLOSE_ARRAY);
  return needsNotes;
}

function writeKey(out: ByteWriter, name: string, quoting: Quoting): void {
  out.byte(COMMA);
  writeString(out, name, quoting);
  out.byte(COLON);
}

const keyLiteral = (name: string, quoting: Quoting): Literal =>
  new Literal(textOf((out) => writeKey(out, name, quoting)));

/** As `writeJson`. */
export function writeObject(out: ByteWriter, members: readonly NamedReading[], quoting = PLAIN): boolean {
  let needsNotes = false;
  const start = out.length;
  for (let index = 0; index < members.length; index++) {
    const member = members[index]!;
    const spellings = member[2];
    if (!spellings) writeKey(out, member[0], quoting);
    else if (quoting.isInCell) out.literal((spellings.cell ??= keyLiteral(member[0], quoting)));
    else out.literal((spellings.json ??= keyLiteral(member[0], quoting)));
    if (writeJson(out, member[1], quoting)) needsNotes = true;
  }
  // It takes the place of the first key's comma.
  if (members.length > 0) out.buffer[start] = OPEN_OBJECT;
  else out.byte(OPEN_OBJECT);
  out.byte(CLOSE_OBJECT);
  return needsNotes;
}

/** What JSON shows as a string, without the quotes; anything else as JSON. */
export function writePlain(out: ByteWriter, reading: Reading): void {
  if (reading.kind === "scalar") writeScalar(out, reading, undefined);
  else if (reading.kind === "text") writeDecoded(out, reading);
  else if (reading.kind === "variant" && isBare(reading)) out.text(reading.name);
  else writeJson(out, reading, PLAIN);
}

function writeDecoded(out: ByteWriter, reading: TextReading): void {
  if (!AS_IT_IS.writeBytes(out, reading)) out.text(decoded(reading));
}

export const plainText = (reading: Reading): string => textOf((out) => writePlain(out, reading));

function scalarValue(scalar: ScalarReading): SnapshotValue {
  if (scalar.isSmallNatural) return scalar.low;
  const number = numberOf(scalar);
  if (!Number.isNaN(number)) return number;
  const meaning = meaningIn(scalar);
  switch (meaning.kind) {
    case "integer":
      return Number.isSafeInteger(Number(meaning.value)) ? Number(meaning.value) : meaning.value;
    case "float": {
      const { digits } = meaning;
      return digits === "-0" || String(Number(digits)) === digits ? Number(digits) : digits;
    }
    case "boolean":
      return meaning.value;
    default:
      return meaning.text;
  }
}

export function valueOf(reading: Reading): SnapshotValue {
  switch (reading.kind) {
    case "scalar":
      return scalarValue(reading);
    case "text": {
      const { source, start, end, cut } = reading;
      return !cut && source instanceof Buffer ? source.toString("utf8", start, end) : decoded(reading);
    }
    case "array":
      return reading.items.map(valueOf);
    case "record": {
      const { members } = reading;
      return isTuple(reading) ? members.map((member) => valueOf(member[1])) : objectOf(members);
    }
    case "variant":
      return isBare(reading) ? reading.name : objectOf([[reading.name, onlyField(reading) ?? reading.fields]]);
    case "stack":
      return reading.entries.map((entry) => ({ ...entry }));
    case "null":
    case "missing":
      return null;
  }
}

export function objectOf(members: readonly NamedReading[]): Record<string, SnapshotValue> {
  let object: Record<string, SnapshotValue> = {};
  for (const member of members) {
    // Assigning to this name would set the prototype.
    if (member[0] === "__proto__") object = { ...object, [member[0]]: valueOf(member[1]) };
    else object[member[0]] = valueOf(member[1]);
  }
  return object;
}
