// One typed column for each collected expression.

import * as duck from "@duckdb/node-api";
import { WORD } from "../../model/record-layout.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { onceEach } from "../../values/once.js";
import type { Reading } from "../../values/reading.js";
import { integerOf } from "../../values/scalars.js";
import { HALVES } from "../columns.js";
import { placeIn, type PlainScalar, plainScalarOf } from "../plain-scalars.js";
import { ABSENT, commonType, DistinctNames, floatOf, plainText, type ValueType, valueTypeOf } from "../value-types.js";
import type { ColumnWriter } from "./column-writer.js";
import type { FrameBatch } from "./frame-batches.js";
import type { Source } from "./source.js";
import type { Column } from "./table.js";

export interface ValueOptions {
  /** Parquet has no integers of 128 bits, and DuckDB would round them. */
  readonly hasWideIntegersAsText?: boolean;
}

interface SqlType {
  readonly type: duck.DuckDBType;
  /** Of a reading that is not missing. */
  convert(reading: Reading): duck.DuckDBValue;
}

const HALF_SIZE = WORD / HALVES;
const SIGNED = [duck.TINYINT, duck.SMALLINT, duck.INTEGER, duck.BIGINT, duck.HUGEINT];
const UNSIGNED = [duck.UTINYINT, duck.USMALLINT, duck.UINTEGER, duck.UBIGINT, duck.UHUGEINT];

const SPELT_OUT: SqlType = { type: duck.VARCHAR, convert: plainText };

/** A null `char *` is read as a pointer, and is no text. */
const TEXT: SqlType = {
  type: duck.VARCHAR,
  convert: (reading) =>
    reading.kind === "scalar" && reading.type.kind === "pointer" && reading.bits === 0n ? null : plainText(reading),
};

const STACK: SqlType = {
  type: duck.LIST(duck.STRUCT({ function: duck.VARCHAR, file: duck.VARCHAR, line: duck.INTEGER, pc: duck.VARCHAR })),
  convert: (reading) =>
    reading.kind === "stack" ? duck.listValue(reading.entries.map((entry) => duck.structValue({ ...entry }))) : null,
};

function valueOf(type: SqlType, reading: Reading | undefined): duck.DuckDBValue {
  return !reading || reading.kind === "missing" ? null : type.convert(reading);
}

function scalar(
  type: duck.DuckDBType,
  convert: (reading: Extract<Reading, { kind: "scalar" }>) => duck.DuckDBValue,
): SqlType {
  return { type, convert: (reading) => (reading.kind === "scalar" ? convert(reading) : null) };
}

function structType(members: ReadonlyMap<string, ValueType>, options: ValueOptions): SqlType {
  // The client keeps the members of a struct in a plain object.
  const names = new DistinctNames(["__proto__", ""]);
  const parts = Array.from(members, ([name, type]) => ({
    name,
    sqlName: names.take(name),
    ...sqlTypeOf(type, options),
  }));
  return {
    type: new duck.DuckDBStructType(
      parts.map(({ sqlName }) => sqlName),
      parts.map(({ type }) => type),
    ),
    convert(reading) {
      const found = new Map(reading.kind === "record" ? reading.members : []);
      return duck.structValue(
        Object.fromEntries(parts.map((part) => [part.sqlName, valueOf(part, found.get(part.name))])),
      );
    },
  };
}

function sqlTypeOf(type: ValueType, options: ValueOptions): SqlType {
  switch (type.kind) {
    case "integer":
      if (type.size > WORD && options.hasWideIntegersAsText) return SPELT_OUT;
      return scalar((type.signed ? SIGNED : UNSIGNED)[Math.log2(type.size)]!, (reading) => {
        const value = integerOf(reading.type, reading.bits);
        return type.size < WORD ? Number(value) : value;
      });
    case "float":
      return scalar(type.size === WORD ? duck.DOUBLE : duck.FLOAT, floatOf);
    case "boolean":
      return scalar(duck.BOOLEAN, ({ bits }) => bits !== 0n);
    case "stack":
      return STACK;
    case "record":
      return structType(type.members, options);
    case "list": {
      const element = sqlTypeOf(type.element, options);
      return {
        type: duck.LIST(element.type),
        convert: (reading) =>
          reading.kind === "array" ? duck.listValue(reading.items.map((item) => valueOf(element, item))) : null,
      };
    }
    case "text":
      return TEXT;
    default:
      return SPELT_OUT;
  }
}

/** By probe: where the number lies, null where the probe does not collect it, and undefined where it takes work. */
type Places = readonly (PlainScalar | null | undefined)[];

function placesOf(file: TraceFile, tracepoint: number, name: string, type: ValueType): Places {
  return file.probes.map((probe, index) => {
    const item = probe.tracepoint === tracepoint && probe.collection.collected.find((each) => each.name === name);
    if (!item || valueTypeOf(item, probe.collection.limits).kind === "absent") return null;
    const plain = plainScalarOf(file.catalogue, index, item);
    // An integer is widened as it is copied, but a float is not.
    return type.kind === "float" && plain?.size !== type.size ? undefined : plain;
  });
}

function copyNumber(source: DataView, from: number, target: DataView, to: number, size: number): void {
  if (size < HALF_SIZE)
    for (let byte = 0; byte < size; byte++) target.setUint8(to + byte, source.getUint8(from + byte));
  else target.setInt32(to, source.getInt32(from, true), true);
  if (size === WORD) target.setInt32(to + HALF_SIZE, source.getInt32(from + HALF_SIZE, true), true);
}

/** The usual batch: one probe's, with a number that is aligned and as wide as its column. False for any other. */
function copyAligned(output: ColumnWriter, { columns, rows }: FrameBatch, places: Places, width: number): boolean {
  const { probe, start, halves } = columns;
  const only = probe[rows[0]!]!;
  const plain = places[only];
  if (!plain || plain.size !== width || width % HALF_SIZE !== 0 || plain.offset % HALF_SIZE !== 0) return false;
  const { status, wholeStatus } = plain;
  const target = output.halves;
  const [within, isWide, count] = [plain.offset / HALF_SIZE, width === WORD, rows.length];
  for (let at = 0, to = 0; at < count; at++) {
    const row = rows[at]!;
    const body = HALVES * start[row]!;
    if (probe[row] !== only || (status >= 0 && halves[body + HALVES * status] !== wholeStatus)) return false;
    target[to++] = halves[body + within]!;
    if (isWide) target[to++] = halves[body + within + 1]!;
  }
  output.copyBytes(width);
  return true;
}

/** False where a row needs the evaluator. */
function copyNumbers(output: ColumnWriter, { columns, rows }: FrameBatch, places: Places, width: number): boolean {
  const source = new DataView(columns.halves.buffer);
  const target = new DataView(output.bytes.buffer);
  const { probe } = columns;
  const absent: number[] = [];
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at]!;
    const plain = places[probe[row]!];
    if (plain === undefined) return false;
    if (plain === null) {
      absent.push(at);
      continue;
    }
    const from = placeIn(columns, row, plain);
    if (from < 0) return false;
    const { size } = plain;
    if (size < width)
      output.bytes.fill(plain.isSigned && source.getInt8(from + size - 1) < 0 ? -1 : 0, at * width, (at + 1) * width);
    copyNumber(source, from, target, at * width, size);
  }
  for (const at of absent) output.setNull(at);
  output.copyBytes(width);
  return true;
}

export function valueColumns(
  sources: readonly Source[],
  tracepoint: number,
  options: ValueOptions,
): Column<FrameBatch>[] {
  const types = new Map<string, ValueType>();
  for (const { file } of sources) {
    for (const { collection } of file.probes.filter((probe) => probe.tracepoint === tracepoint)) {
      for (const item of collection.collected) {
        types.set(item.name, commonType(types.get(item.name) ?? ABSENT, valueTypeOf(item, collection.limits)));
      }
    }
  }
  return Array.from(types, ([name, type]) => {
    const sqlType = sqlTypeOf(type, options);
    const width = "size" in type && sqlType.type !== duck.VARCHAR ? type.size : 0;
    const places = onceEach((file: TraceFile) => placesOf(file, tracepoint, name, type));
    return {
      name,
      type: sqlType.type,
      write(output, batch) {
        const found = width > 0 && places(batch.source.file);
        if (found && (copyAligned(output, batch, found, width) || copyNumbers(output, batch, found, width))) return;
        output.values((at) => valueOf(sqlType, batch.readings(at).find(([key]) => key === name)?.[1]));
      },
    };
  });
}
