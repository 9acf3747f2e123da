// Values as fields of CTF 1.8: how each is declared in TSDL, and how it is written.

import { mapEntries } from "../../analysis/map-entries.js";
import { DistinctNames, type ValueType } from "../../analysis/value-types.js";
import { BYTE_BITS, WORD_BITS } from "../../compile/expression/types.js";
import { bytesOf, type ByteWriter } from "../../model/byte-writer.js";
import { onceEach } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import type { EnumType } from "../../model/type.js";
import { writePlain } from "../../trace/values/json.js";
import {
  isAbsent,
  isNumber,
  memberOf,
  type Reading,
  type ScalarReading,
  type StackReading,
  TextReading,
} from "../../trace/values/reading.js";
import { integerOf } from "../../trace/values/scalars.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { placeText } from "../../trace/values/text.js";

export interface CtfField {
  /** As members of a struct. */
  declare(name: string): string;
  /** False where the reading does not fit, as when a part of it is missing. */
  write(out: ByteWriter, reading: Reading): boolean;
}

const FLOAT_DIGITS = { 4: "exp_dig = 8; mant_dig = 24;", 8: "exp_dig = 11; mant_dig = 53;" };
const LENGTH_SIZE = 4;

export const stringLiteral = (text: string): string => `"${forTerminal(text).replace(/["\\]/g, "\\$&")}"`;

export function integerType(size: number, signed = false, more = ""): string {
  return `integer { size = ${size * BYTE_BITS}; align = ${BYTE_BITS}; signed = ${signed}; ${more}}`;
}

/** Readers drop the first underscore, which keeps a name from being a keyword. `p->id` is `p_id`; `*p` is `at_p`. */
export function structBody(members: readonly (readonly [string, CtfField])[]): string {
  const names = new DistinctNames();
  const plain = (name: string): string =>
    name.replace(/^\*/, "at ").replace(/\W+/g, " ").trim().replaceAll(" ", "_") || "value";
  const wanted = members.map(([name]) => names.take(plain(name)));
  const withLength = (name: string, at: number): string =>
    members[at]![1].declare(`_${name}`).replaceAll(LENGTH_NAME, `_${names.take(`${name}_length`)}`);
  return wanted.map(withLength).join(" ");
}

/** Stands for the member that holds a list's length, until its struct has chosen a name for that. */
const LENGTH_NAME = "\0";

export const TEXT_FIELD: CtfField = {
  declare: (name) => `string ${name};`,
  write(out, reading) {
    if (isAbsent(reading)) return false;
    const start = out.length;
    writePlain(out, reading);
    let end = start;
    while (end < out.length && out.buffer[end] !== 0) end++;
    if (end < out.length) {
      const rest = out.buffer.toString("utf8", end, out.length);
      out.length = end;
      out.text(rest.replaceAll("\0", "\\0"));
    }
    out.byte(0);
    return true;
  },
};

const isScalar = (reading: Reading): reading is ScalarReading => reading.kind === "scalar";

const fitsLong = (reading: Reading): reading is ScalarReading =>
  isNumber(reading) && BigInt.asIntN(WORD_BITS, reading.bits) === integerOf(reading.type, reading.bits);

function wordField(type: string, size: number, fits: typeof isScalar = isNumber): CtfField {
  return {
    declare: (name) => `${type} ${name};`,
    write: (out, reading) => fits(reading) && (out.halves(reading.low, reading.high, size), true),
  };
}

function enumField(type: EnumType): CtfField {
  const valueOf = (value: bigint): bigint => integerOf(type, BigInt.asUintN(type.size * BYTE_BITS, value));
  const labels = type.enumerators.map(({ name, value }) => `${stringLiteral(name)} = ${valueOf(value)}`);
  const base = integerType(type.size, type.signed);
  return wordField(labels.length > 0 ? `enum : ${base} { ${labels.join(", ")} }` : base, type.size);
}

function floatField(size: 4 | 8): CtfField {
  return {
    declare: (name) => `floating_point { ${FLOAT_DIGITS[size]} align = ${BYTE_BITS}; } ${name};`,
    write: (out, reading) => isNumber(reading) && (out.float(reading.number, size), true),
  };
}

function structField(
  members: readonly (readonly [string, CtfField])[],
  partOf: (reading: Reading, name: string, index: number) => Reading | undefined,
): CtfField {
  return {
    declare: (name) => `struct { ${structBody(members)} } ${name};`,
    write(out, reading) {
      for (let index = 0; index < members.length; index++) {
        const member = members[index]!;
        const part = partOf(reading, member[0], index);
        if (!part || !member[1].write(out, part)) return false;
      }
      return true;
    },
  };
}

function listField(element: CtfField, itemsOf: (reading: Reading) => readonly Reading[] | undefined): CtfField {
  return {
    declare: (name) => `${integerType(LENGTH_SIZE)} ${LENGTH_NAME}; ${element.declare(`${name}[${LENGTH_NAME}]`)}`,
    write(out, reading) {
      const items = itemsOf(reading);
      if (!items) return false;
      out.uint32(items.length);
      for (const item of items) if (!element.write(out, item)) return false;
      return true;
    },
  };
}

const STACK_TEXTS = listField(TEXT_FIELD, (reading) =>
  reading.kind === "stack"
    ? reading.entries.map((entry) => new TextReading(Buffer.from(`${entry.pc} in ${placeText(entry)}`)))
    : undefined,
);
const stackBytes = onceEach((stack: StackReading) => bytesOf((out) => STACK_TEXTS.write(out, stack)));

const STACK_FIELD: CtfField = {
  declare: (name) => STACK_TEXTS.declare(name),
  write: (out, reading) => reading.kind === "stack" && (out.bytes(stackBytes(reading)), true),
};

/** An inner list needs a struct to hold its length. */
function heldInList(type: ValueType): CtfField {
  const field = partField(type);
  const hasLength = type.isNullable || type.kind === "list" || type.kind === "map";
  return hasLength ? structField([["items", field]], (items) => items) : field;
}

/** Within a value, one that may be empty is a list of one item or none. */
function partField(type: ValueType): CtfField {
  if (!type.isNullable) return ctfFieldOf(type);
  return listField(heldInList({ ...type, isNullable: false }), (reading) => (reading.kind === "null" ? [] : [reading]));
}

export function ctfFieldOf(type: ValueType): CtfField {
  switch (type.kind) {
    case "integer":
      if (type.size > WORD && type.isDuration) return wordField(integerType(WORD, true), WORD, fitsLong);
      return type.size > WORD ? TEXT_FIELD : wordField(integerType(type.size, type.signed), type.size);
    case "boolean":
      return wordField(integerType(1), 1);
    case "pointer":
      return wordField(integerType(WORD, false, "base = 16; "), WORD, isScalar);
    case "enum":
      return type.type.size > WORD ? TEXT_FIELD : enumField(type.type);
    case "float":
      return floatField(type.size);
    case "stack":
      return STACK_FIELD;
    case "list":
      return listField(heldInList(type.element), (reading) => (reading.kind === "array" ? reading.items : undefined));
    case "map": {
      const entry = Object.entries({ key: ctfFieldOf(type.key), value: partField(type.value) });
      return listField(structField(entry, memberOf), mapEntries(type.key));
    }
    case "record": {
      const known = [...type.members].filter(([, member]) => member.kind !== "absent");
      const fields = known.map(([name, member]) => [name, partField(member)] as const);
      return structField(fields, memberOf);
    }
    default:
      return TEXT_FIELD;
  }
}
