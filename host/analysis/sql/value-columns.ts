// One typed column for each collected expression.

import * as duck from "@duckdb/node-api";
import { INT } from "../../compile/expression/types.js";
import type { Collection } from "../../model/collection.js";
import { onceEach } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { reasons } from "../../trace/values/absence.js";
import { machineOver } from "../../trace/values/machine.js";
import { collectedReader, type Reader } from "../../trace/values/reader.js";
import { type Reading, scalarReading, type StackReading, TextReading } from "../../trace/values/reading.js";
import { ABSENT, commonType, DistinctNames, type ValueType, valueTypeOf } from "../value-types.js";
import type { ColumnUse } from "./column-use.js";
import type { FrameBatch } from "./frame-batches.js";
import type { Source } from "./source.js";
import type { Column } from "./table.js";
// prettier-ignore
import {
  BooleanVector, FloatVector, IntegerVector, ListVector, StructVector, TextVector, type VectorBuilder, WideIntegerVector,
} from "./vectors.js";

export interface ValueOptions {
  /** Parquet has no integers of 128 bits, and DuckDB would round them. */
  readonly hasWideIntegersAsText?: boolean;
  /** Where it is known, a struct has only the members that the query can see. */
  readonly columnUse?: ColumnUse | undefined;
}

interface SqlType {
  readonly type: duck.DuckDBType;
  readonly vector: VectorBuilder;
}

const SIGNED = [duck.TINYINT, duck.SMALLINT, duck.INTEGER, duck.BIGINT, duck.HUGEINT];
const UNSIGNED = [duck.UTINYINT, duck.USMALLINT, duck.UINTEGER, duck.UBIGINT, duck.UHUGEINT];

const STACK_ENTRY: ValueType = {
  kind: "record",
  members: new Map<string, ValueType>([
    ["function", { kind: "text" }],
    ["file", { kind: "text" }],
    ["line", { kind: "integer", size: INT.size, signed: true }],
    ["pc", { kind: "text" }],
  ]),
};

function readingOf(value: string | number | null): Reading {
  if (value === null) return { kind: "missing", why: reasons.notKnown };
  return typeof value === "string" ? new TextReading(Buffer.from(value)) : scalarReading(INT, BigInt(value));
}

const entriesOf = onceEach(({ entries }: StackReading) =>
  entries.map((entry): Reading => {
    const members = Object.entries({ ...entry }).map(([name, value]) => [name, readingOf(value)] as const);
    return { kind: "record", members, cut: false };
  }),
);

function itemsOf(reading: Reading): readonly Reading[] | undefined {
  return reading.kind === "array" ? reading.items : reading.kind === "stack" ? entriesOf(reading) : undefined;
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
    vector: new StructVector(parts),
  };
}

function sqlTypeOf(type: ValueType, options: ValueOptions): SqlType {
  switch (type.kind) {
    case "integer": {
      if (type.size > WORD && options.hasWideIntegersAsText) return { type: duck.VARCHAR, vector: new TextVector() };
      const vector = type.size > WORD ? new WideIntegerVector() : new IntegerVector(type.size);
      return { type: (type.signed ? SIGNED : UNSIGNED)[Math.log2(type.size)]!, vector };
    }
    case "float":
      return { type: type.size === WORD ? duck.DOUBLE : duck.FLOAT, vector: new FloatVector(type.size) };
    case "boolean":
      return { type: duck.BOOLEAN, vector: new BooleanVector() };
    case "record":
      return structType(type.members, options);
    case "stack":
    case "list": {
      const element = sqlTypeOf(type.kind === "list" ? type.element : STACK_ENTRY, options);
      return { type: duck.LIST(element.type), vector: new ListVector(element.vector, itemsOf) };
    }
    default:
      return { type: duck.VARCHAR, vector: new TextVector(type.kind === "text") };
  }
}

function gather(vector: VectorBuilder, readerAt: (probe: number) => Reader | null, batch: FrameBatch): void {
  const { columns, rows } = batch;
  const machine = machineOver(columns);
  for (let at = 0; at < rows.length;) {
    const reader = readerAt(columns.probe[rows[at]!]!);
    if (!reader) vector.addNull();
    at = reader ? vector.addRows(reader, machine, rows, at) : at + 1;
  }
}

/** By probe. It gives null where the probe does not collect that name. */
function readersIn(file: TraceFile, name: string, members?: ReadonlySet<string>): (probe: number) => Reader | null {
  const readerFor = onceEach((collection: Collection) => {
    const item = collection.collected.find((each) => each.name === name);
    return item ? collectedReader(item, collection, members) : null;
  });
  const readers = new Array<Reader | null | undefined>(file.probes.length);
  return (probe) => readers[probe] ?? (readers[probe] = readerFor(file.probes[probe]!.collection));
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
    const members = type.kind === "record" ? options.columnUse?.membersOf(name, [...type.members.keys()]) : undefined;
    const kept = type.kind === "record" && members && new Map([...type.members].filter(([each]) => members.has(each)));
    const sqlType = sqlTypeOf(kept ? { kind: "record", members: kept } : type, options);
    const readersOf = onceEach((file: TraceFile) => readersIn(file, name, members));
    return {
      name,
      type: sqlType.type,
      write(output, batch) {
        gather(sqlType.vector, readersOf(batch.source.file), batch);
        output.take(sqlType.vector);
      },
    };
  });
}
