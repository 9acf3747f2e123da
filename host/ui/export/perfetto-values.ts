// Readings as Perfetto's debug annotations.

import type { PbfWriter } from "pbf";
import type { NamedReading } from "../../analysis/call-values.js";
import { floatOf, plainText } from "../../analysis/value-types.js";
import { WORD_BITS } from "../../compile/expression/types.js";
import type { Reading } from "../../trace/values/reading.js";
import { meaningOf } from "../../trace/values/scalars.js";
import { placeText } from "../../trace/values/text.js";
import { ANNOTATION } from "./perfetto-schema.js";

const VARINT_MORE = 0x80;
const VARINT = { wireType: 0, bits: 7n };

export const fitsInt64 = (value: bigint): boolean => BigInt.asIntN(WORD_BITS, value) === value;

export function writeMessage(out: PbfWriter, field: number, fill: () => void): void {
  out.writeMessage(field, fill, undefined);
}

/** pbf has no integers of more than 53 bits. */
export function writeWord(out: PbfWriter, field: number, value: bigint): void {
  out.writeTag(field, VARINT.wireType);
  let rest = BigInt.asUintN(WORD_BITS, value);
  for (; rest >= VARINT_MORE; rest >>= VARINT.bits) {
    out.realloc(1);
    out.buf[out.pos++] = Number(BigInt.asUintN(Number(VARINT.bits), rest)) | VARINT_MORE;
  }
  out.writeVarint(Number(rest));
}

function writeScalar(out: PbfWriter, reading: Extract<Reading, { kind: "scalar" }>): void {
  const { type, bits } = reading;
  if (type.kind === "pointer" || type.kind === "reference") return writeWord(out, ANNOTATION.pointer, bits);
  if (type.kind === "float") return out.writeDoubleField(ANNOTATION.double, floatOf(reading));
  const meaning = meaningOf(type, bits);
  if (meaning.kind === "boolean") return out.writeBooleanField(ANNOTATION.bool, meaning.value);
  if (meaning.kind === "integer" && fitsInt64(meaning.value)) return writeWord(out, ANNOTATION.int, meaning.value);
  if (meaning.kind === "integer" && meaning.value >> BigInt(WORD_BITS) === 0n)
    return writeWord(out, ANNOTATION.uint, meaning.value);
  out.writeStringField(ANNOTATION.string, plainText(reading));
}

function writeValue(out: PbfWriter, reading: Reading, intern: (name: string) => number): void {
  switch (reading.kind) {
    case "scalar":
      return writeScalar(out, reading);
    case "record":
      return writeAnnotations(out, ANNOTATION.dictEntries, reading.members, intern);
    case "array":
      return reading.items.forEach((item) =>
        writeMessage(out, ANNOTATION.arrayValues, () => writeValue(out, item, intern)),
      );
    case "stack":
      return reading.entries.forEach((entry) =>
        writeMessage(out, ANNOTATION.arrayValues, () =>
          out.writeStringField(ANNOTATION.string, entry.function === null ? entry.pc : placeText(entry)),
        ),
      );
    case "missing":
      return out.writeStringField(ANNOTATION.string, `<${reading.why}>`);
    default:
      return out.writeStringField(ANNOTATION.string, plainText(reading));
  }
}

export function writeAnnotations(
  out: PbfWriter,
  field: number,
  values: readonly NamedReading[],
  intern: (name: string) => number,
): void {
  for (const [name, reading] of values) {
    writeMessage(out, field, () => {
      out.writeVarintField(ANNOTATION.nameIid, intern(name));
      writeValue(out, reading, intern);
    });
  }
}
