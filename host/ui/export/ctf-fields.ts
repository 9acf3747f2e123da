// Values as fields of CTF 1.8: how each is declared in TSDL, and how it is written.

import { DistinctNames, floatOf, plainText, type ValueType } from "../../analysis/value-types.js";
import { BYTE_BITS } from "../../compile/expression/types.js";
import { HALF_RANGE, WORD } from "../../model/record-layout.js";
import type { EnumType } from "../../model/type.js";
import type { Reading } from "../../trace/values/reading.js";
import { integerOf } from "../../trace/values/scalars.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { placeText } from "../../trace/values/text.js";

/** Little-endian bytes, in a buffer that grows. */
export class ByteWriter {
  length = 0;
  #buffer = Buffer.allocUnsafe(1 << 16);

  uint32(value: number): void {
    const at = this.#reserve(WORD / 2);
    this.#buffer.writeUInt32LE(value >>> 0, at);
  }

  uint64(value: number): void {
    this.uint32(value);
    this.uint32(Math.floor(value / HALF_RANGE));
  }

  integer(value: bigint, size: number): void {
    const at = this.#reserve(size);
    for (let byte = 0; byte < size; byte++)
      this.#buffer[at + byte] = Number(BigInt.asUintN(BYTE_BITS, value >> BigInt(byte * BYTE_BITS)));
  }

  bytes(source: Uint8Array, start = 0, size = source.length): void {
    const at = this.#reserve(size);
    for (let byte = 0; byte < size; byte++) this.#buffer[at + byte] = source[start + byte]!;
  }

  /** A copy of what has been written, after which it is empty. */
  take(): Buffer {
    const bytes = Buffer.from(this.#buffer.subarray(0, this.length));
    this.length = 0;
    return bytes;
  }

  #reserve(size: number): number {
    if (this.length + size > this.#buffer.length)
      this.#buffer = Buffer.concat([this.#buffer], 2 * (this.length + size));
    return (this.length += size) - size;
  }
}

export interface CtfField {
  /** As members of a struct. */
  declare(name: string): string;
  /** False where the reading does not fit, as when a part of it is missing. */
  write(out: ByteWriter, reading: Reading): boolean;
  /** Where it is written just as the program held it: its size. */
  readonly plainSize?: number;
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

function writeText(out: ByteWriter, text: string): true {
  out.bytes(Buffer.from(`${text.replaceAll("\0", "\\0")}\0`));
  return true;
}

export const TEXT_FIELD: CtfField = {
  declare: (name) => `string ${name};`,
  write: (out, reading) => writeText(out, plainText(reading)),
};

function wordField(type: string, size: number): CtfField {
  return {
    plainSize: size,
    declare: (name) => `${type} ${name};`,
    write: (out, reading) => reading.kind === "scalar" && (out.integer(reading.bits, size), true),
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
    plainSize: size,
    declare: (name) => `floating_point { ${FLOAT_DIGITS[size]} align = ${BYTE_BITS}; } ${name};`,
    write(out, reading) {
      if (reading.kind === "scalar")
        out.bytes(new Uint8Array((size === WORD ? Float64Array : Float32Array).of(floatOf(reading)).buffer));
      return reading.kind === "scalar";
    },
  };
}

function structField(
  members: readonly (readonly [string, CtfField])[],
  partsOf: (reading: Reading) => readonly (Reading | undefined)[],
): CtfField {
  return {
    declare: (name) => `struct { ${structBody(members)} } ${name};`,
    write(out, reading) {
      const parts = partsOf(reading);
      return members.every(
        ([, field], at) => parts[at] !== undefined && parts[at].kind !== "missing" && field.write(out, parts[at]),
      );
    },
  };
}

function listField(element: CtfField, itemsOf: (reading: Reading) => readonly Reading[] | undefined): CtfField {
  return {
    declare: (name) => `${integerType(LENGTH_SIZE)} ${LENGTH_NAME}; ${element.declare(`${name}[${LENGTH_NAME}]`)}`,
    write(out, reading) {
      const items = itemsOf(reading);
      out.uint32(items?.length ?? 0);
      return items?.every((item) => item.kind !== "missing" && element.write(out, item)) ?? false;
    },
  };
}

function stackTexts(reading: Reading): Reading[] | undefined {
  if (reading.kind !== "stack") return undefined;
  const texts = reading.entries.map((entry) => `${entry.pc} in ${placeText(entry)}`);
  return texts.map((text) => ({ kind: "text", bytes: Buffer.from(text), cut: false }));
}

export function ctfFieldOf(type: ValueType): CtfField {
  switch (type.kind) {
    case "integer":
      return type.size > WORD ? TEXT_FIELD : wordField(integerType(type.size, type.signed), type.size);
    case "boolean":
      return wordField(integerType(1), 1);
    case "pointer":
      return wordField(integerType(WORD, false, "base = 16; "), WORD);
    case "enum":
      return type.type.size > WORD ? TEXT_FIELD : enumField(type.type);
    case "float":
      return floatField(type.size);
    case "stack":
      return listField(TEXT_FIELD, stackTexts);
    case "list": {
      const element = ctfFieldOf(type.element);
      // An inner list needs a struct to hold its length.
      const held = type.element.kind === "list" ? structField([["items", element]], (items) => [items]) : element;
      return listField(held, (reading) => (reading.kind === "array" ? reading.items : undefined));
    }
    case "record": {
      const known = [...type.members].filter(([, member]) => member.kind !== "absent");
      const partsOf = (reading: Reading): (Reading | undefined)[] => {
        const found = new Map(reading.kind === "record" ? reading.members : []);
        return known.map(([name]) => found.get(name));
      };
      const fields = known.map(([name, member]) => [name, ctfFieldOf(member)] as const);
      return structField(fields, partsOf);
    }
    default:
      return TEXT_FIELD;
  }
}
