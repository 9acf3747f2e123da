// Readings as attributes, in OTLP's JSON. The messages are KeyValue and AnyValue, of opentelemetry/proto/common/v1/common.proto.

import { type ByteWriter, bytesOf, codeOf, Literal } from "../../model/byte-writer.js";
import { onceEach } from "../../model/memo.js";
import { meaningIn, Notes, numberOf, plainText, Quoting, writePlain, writeString } from "../../trace/values/json.js";
// prettier-ignore
import {
  isBare, isTuple, type NamedReading, type Reading, type ScalarReading, type StackReading,
} from "../../trace/values/reading.js";
import { decoded } from "../../trace/values/scalars.js";
import { quoted } from "../../trace/values/terminal.js";
import { entryText, readingText } from "../../trace/values/text.js";

type Plain = string | number | readonly string[];

function plainValue(value: Plain): string {
  if (typeof value === "number") return `{"intValue":"${value}"}`;
  if (typeof value === "string") return `{"stringValue":${quoted(value)}}`;
  return `{"arrayValue":{"values":[${value.map(plainValue).join()}]}}`;
}

/** Each has a comma before it. */
export function plainAttributes(attributes: Readonly<Record<string, Plain | undefined>>): string {
  return Object.entries(attributes)
    .map(([key, value]) => (value === undefined ? "" : `,{"key":${quoted(key)},"value":${plainValue(value)}}`))
    .join("");
}

const literals = <Name extends string>(texts: Record<Name, string>): Record<Name, Literal> =>
  Object.fromEntries(Object.entries<string>(texts).map(([name, it]) => [name, new Literal(it)])) as never;

// prettier-ignore
const PART = literals({
  integer: '{"intValue":"', double: '{"doubleValue":', boolean: '{"boolValue":', string: '{"stringValue":', text: '{"stringValue":"',
  array: '{"arrayValue":{"values":[', map: '{"kvlistValue":{"values":[', key: '{"key":', value: ',"value":', empty: "{}",
  quotedEnd: '"}', listEnd: "]}}",
});
const [COMMA, END] = [codeOf(","), codeOf("}")];
const { escapes } = new Quoting(false);

function writeText(out: ByteWriter, text: string): void {
  out.literal(PART.string);
  writeString(out, text);
  out.byte(END);
}

function writeBetween(out: ByteWriter, opening: Literal, reading: ScalarReading, isQuoted: boolean): void {
  out.literal(opening);
  writePlain(out, reading);
  if (isQuoted) out.literal(PART.quotedEnd);
  else out.byte(END);
}

/** A number that OTLP's types cannot hold is a string of its digits. */
function writeScalar(out: ByteWriter, reading: ScalarReading): void {
  const { form } = reading;
  if (form === "integer" && (reading.isSigned || reading.high >= 0))
    return writeBetween(out, PART.integer, reading, true);
  if (reading.symbol !== undefined) return writeText(out, readingText(reading));
  if (form === "address") return writeBetween(out, PART.text, reading, true);
  if (form !== "integer" && !Number.isNaN(numberOf(reading))) return writeBetween(out, PART.double, reading, false);
  if (meaningIn(reading).kind === "boolean") return writeBetween(out, PART.boolean, reading, false);
  writeText(out, plainText(reading));
}

const stackValue = onceEach(({ entries }: StackReading) =>
  bytesOf((out) => out.text(plainValue(entries.map((entry) => entryText(entry))))),
);

/** These give whether any part was cut. */
function writeArray(out: ByteWriter, items: readonly Reading[]): boolean {
  let isCut = false;
  out.literal(PART.array);
  for (let index = 0; index < items.length; index++) {
    if (index > 0) out.byte(COMMA);
    isCut = writeValue(out, items[index]!) || isCut;
  }
  out.literal(PART.listEnd);
  return isCut;
}

function writeMap(out: ByteWriter, members: readonly NamedReading[]): boolean {
  let isCut = false;
  out.literal(PART.map);
  members.forEach(([name, reading], index) => {
    if (index > 0) out.byte(COMMA);
    out.literal(PART.key);
    writeString(out, name);
    out.literal(PART.value);
    isCut = writeValue(out, reading) || isCut;
    out.byte(END);
  });
  out.literal(PART.listEnd);
  return isCut;
}

function writeValue(out: ByteWriter, reading: Reading): boolean {
  // This is short, so that V8 writes most parts without a call.
  if (reading.kind !== "scalar" || !reading.isSmallNatural) return writeAny(out, reading);
  out.literal(PART.integer);
  out.natural(reading.low);
  out.literal(PART.quotedEnd);
  return false;
}

function writeAny(out: ByteWriter, reading: Reading): boolean {
  switch (reading.kind) {
    case "scalar":
      return (writeScalar(out, reading), false);
    case "text":
      out.literal(PART.text);
      if (!escapes.writeBytes(out, reading)) escapes.write(out, decoded(reading));
      out.literal(PART.quotedEnd);
      return reading.cut;
    case "array":
      return writeArray(out, reading.items) || reading.cut;
    case "record": {
      const { members, cut } = reading;
      if (!isTuple(reading)) return writeMap(out, members) || cut;
      const items = members.map((member) => member[1]);
      return items.length === 1 ? writeValue(out, items[0]!) : writeArray(out, items);
    }
    case "variant":
      return isBare(reading) ? (writeText(out, reading.name), false) : writeMap(out, [[reading.name, reading.fields]]);
    case "stack":
      return (out.bytes(stackValue(reading)), reading.cut);
    case "null":
      return (out.literal(PART.empty), false);
    case "missing":
      return (writeText(out, `<${reading.why}>`), false);
  }
}

/** The key of a value, and those of its members. */
export class AttributeKey {
  readonly opening: Literal;
  readonly #members: AttributeKey[] = [];

  constructor(
    private readonly name = "",
    private readonly path = name,
  ) {
    this.opening = new Literal(`,{"key":${quoted(path)},"value":`);
  }

  /** A struct's members nearly always come in the same order. */
  member(name: string, index: number): AttributeKey {
    const known = this.#members[index];
    if (known?.name === name) return known;
    return (this.#members[index] = new AttributeKey(name, this.path === "" ? name : `${this.path}.${name}`));
  }
}

/** Each member of a struct is an attribute in itself, since most backends search only those. A map stays whole. */
export function writeAttribute(out: ByteWriter, key: AttributeKey, reading: Reading): boolean {
  if (reading.kind !== "record" || reading.keys || reading.members.length === 0) {
    out.literal(key.opening);
    const isCut = writeValue(out, reading);
    out.byte(END);
    return isCut;
  }
  let isCut = reading.cut;
  for (let index = 0; index < reading.members.length; index++) {
    const member = reading.members[index]!;
    isCut = writeAttribute(out, key.member(member[0], index), member[1]) || isCut;
  }
  return isCut;
}

export const truncatedIn = (readings: readonly NamedReading[]): string[] => new Notes(readings).truncated;
