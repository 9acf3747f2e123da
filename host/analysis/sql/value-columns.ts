// One typed column for each collected expression.

import * as duck from "@duckdb/node-api";
import { onceEach } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import type { TraceFile } from "../../trace/trace-file.js";
import type { Reading } from "../../trace/values/reading.js";
import { integerOf } from "../../trace/values/scalars.js";
import { ABSENT, commonType, DistinctNames, floatOf, plainText, type ValueType, valueTypeOf } from "../value-types.js";
import type { FrameBatch } from "./frame-batches.js";
import { plainWriterOf } from "./plain-columns.js";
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

function holdsWideInteger(type: ValueType): boolean {
  return type.kind === "record"
    ? [...type.members.values()].some(holdsWideInteger)
    : "size" in type && type.size > WORD;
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
    const writerOf = onceEach((file: TraceFile) => plainWriterOf(file, tracepoint, name, type));
    const mayBePlain = !(options.hasWideIntegersAsText && holdsWideInteger(type));
    return {
      name,
      type: sqlType.type,
      write(output, batch) {
        if (mayBePlain && writerOf(batch.source.file)(output, batch)) return;
        output.values((at) => valueOf(sqlType, batch.readings(at).find(([key]) => key === name)?.[1]));
      },
    };
  });
}
