// One typed column for each collected expression.

import * as duck from "@duckdb/node-api";
import { INT } from "../../compile/expression/types.js";
import type { Collection } from "../../model/collection.js";
import { onceEach } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { reasons } from "../../trace/values/absence.js";
import { NONE } from "../../trace/values/body.js";
import { machineOver } from "../../trace/values/machine.js";
import { collectedReader, type Reader } from "../../trace/values/reader.js";
import {
  type Reading,
  recordReading,
  scalarReading,
  type Slot,
  type StackReading,
  TextReading,
} from "../../trace/values/reading.js";
import { mapEntries } from "../map-entries.js";
import { ABSENT, commonType, DistinctNames, type ValueType, valueTypeOf } from "../value-types.js";
import type { ColumnUse } from "./column-use.js";
import type { FrameBatch } from "./frame-batches.js";
import type { Source } from "./source.js";
import type { Column } from "./table.js";
// prettier-ignore
import {
  BooleanVector, DecimalVector, FloatVector, IntegerVector, ListVector, StructVector, TextVector, TimeVector,
  type VectorBuilder, WideIntegerVector,
} from "./vectors.js";

export interface ValueOptions {
  /** Parquet has no integers of 128 bits, and DuckDB would round them. A duration fits a decimal. */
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
  if (typeof value === "number") return scalarReading(INT, BigInt(value));
  const bytes = Buffer.from(value);
  return Object.assign(new TextReading(bytes), { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length) });
}

const entriesOf = onceEach(({ entries }: StackReading) =>
  entries.map((entry): Reading => {
    const members = Object.entries({ ...entry }).map(([name, value]): Slot => [name, readingOf(value), undefined]);
    return recordReading(members);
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
      if (type.size > WORD && options.hasWideIntegersAsText) {
        return type.isDuration
          ? { type: duck.DECIMAL(DecimalVector.DIGITS, 0), vector: new DecimalVector() }
          : { type: duck.VARCHAR, vector: new TextVector() };
      }
      const vector = type.size > WORD ? new WideIntegerVector() : new IntegerVector(type.size);
      return { type: (type.signed ? SIGNED : UNSIGNED)[Math.log2(type.size)]!, vector };
    }
    case "float":
      return { type: type.size === WORD ? duck.DOUBLE : duck.FLOAT, vector: new FloatVector(type.size) };
    case "boolean":
      return { type: duck.BOOLEAN, vector: new BooleanVector() };
    case "time":
      return { type: duck.TIMESTAMP_NS, vector: new TimeVector() };
    case "map": {
      const [key, value] = [sqlTypeOf(type.key, options), sqlTypeOf(type.value, options)];
      const entries = new StructVector([
        { name: "key", vector: key.vector },
        { name: "value", vector: value.vector },
      ]);
      return { type: duck.MAP(key.type, value.type), vector: new ListVector(entries, mapEntries(type.key)) };
    }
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

/** In a `struct fixed_place` of native/host/gather.c. */
const PLACE_MEMBERS = 3;

/** Reads one collected name from the rows of one file. */
class ColumnReader {
  /** These two are by probe, and are filled in as each is met. A reader is null where the probe lacks the name. */
  readonly #readers: (Reader | null | undefined)[];
  readonly #places: Int32Array;

  constructor(
    private readonly file: TraceFile,
    private readonly vector: VectorBuilder,
    private readonly readerFor: (collection: Collection) => Reader | null,
  ) {
    this.#readers = new Array<undefined>(file.probes.length).fill(undefined);
    this.#places = new Int32Array(PLACE_MEMBERS * file.probes.length).fill(NONE);
  }

  gather({ columns, rows }: FrameBatch): void {
    const { vector } = this;
    const [machine, places] = [machineOver(columns), this.#places];
    // A copy that gets nowhere costs more than reading the row, so it is not tried twice in a batch.
    let mayCopy = true;
    for (let at = 0; at < rows.length;) {
      const probe = columns.probe[rows[at]!]!;
      const known = this.#readers[probe];
      const reader = known === undefined ? this.#meet(probe) : known;
      if (mayCopy && places[PLACE_MEMBERS * probe] !== NONE) {
        const end: number = vector.copyItemsFrom(columns, places, rows, at);
        mayCopy = end > at;
        at = end;
      } else {
        vector.add(reader?.read(machine.moveTo(rows[at]!)));
        at++;
      }
    }
  }

  #meet(probe: number): Reader | null {
    const reader = this.readerFor(this.file.probes[probe]!.collection);
    this.#places.set((reader && this.vector.placeIn(reader)) ?? [], PLACE_MEMBERS * probe);
    return (this.#readers[probe] = reader);
  }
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
    const readerFor = onceEach((collection: Collection) => {
      const item = collection.collected.find((each) => each.name === name);
      return item ? collectedReader(item, collection, members) : null;
    });
    const readerOf = onceEach((file: TraceFile) => new ColumnReader(file, sqlType.vector, readerFor));
    return {
      name,
      type: sqlType.type,
      write(output, batch) {
        readerOf(batch.source.file).gather(batch);
        output.take(sqlType.vector);
      },
    };
  });
}
