// The tables `frames` and `tp1`, `tp2` and so on.

import { BIGINT, INTEGER, VARCHAR } from "@duckdb/node-api";
import { hex } from "../../model/address.js";
import { onceEach } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { AS_TEXT, JsonConversion } from "../../trace/values/snapshot.js";
import { DistinctNames } from "../value-types.js";
import { type FrameBatch, frameBatches } from "./frame-batches.js";
import { type Source, SOURCE_COLUMNS, TASK_COLUMN, THREAD_COLUMNS } from "./source.js";
import type { Column, Table } from "./table.js";
import { valueColumns, type ValueOptions } from "./value-columns.js";

type Place = Pick<RawSnapshot, "pc" | "position">;

const hasFixedPlaces = onceEach((file: TraceFile) =>
  file.probes.every(({ collection }) => collection.metadata?.pc === undefined),
);
const tracepointsOf = onceEach((file: TraceFile) => Float64Array.from(file.probes, ({ tracepoint }) => tracepoint));
const linesOf = onceEach((file: TraceFile) => Float64Array.from(file.probes, ({ position }) => position.line ?? NaN));

function placeColumn(name: string, textOf: (place: Place) => string | undefined): Column<FrameBatch> {
  return {
    name,
    type: VARCHAR,
    write(output, batch) {
      const { file } = batch.source;
      if (!hasFixedPlaces(file)) return output.values((at) => textOf(batch.frame(at)) ?? null);
      output.repeatedTexts(batch.columns.probe, batch.rows, (probe) => {
        const { address, position } = file.probes[probe]!;
        return textOf({ pc: address, position }) ?? null;
      });
    },
  };
}

const FRAME: Column<FrameBatch> = {
  name: "frame",
  type: BIGINT,
  write: (output, { columns, rows }) => output.bigIntegers(null, rows, BigInt(columns.firstFrame)),
};

const TRACEPOINT: Column<FrameBatch> = {
  name: "tracepoint",
  type: INTEGER,
  write: (output, { source, columns, rows }) => output.integers(columns.probe, rows, tracepointsOf(source.file)),
};

const WHEN_AND_WHERE: readonly Column<FrameBatch>[] = [
  { name: "time", type: BIGINT, write: (output, { columns, rows }) => output.bigIntegers(columns.time, rows) },
  ...THREAD_COLUMNS,
  TASK_COLUMN,
  placeColumn("function", ({ position }) => position.function),
  placeColumn("file", ({ position }) => position.file),
  {
    name: "line",
    type: INTEGER,
    write(output, batch) {
      const { file } = batch.source;
      if (!hasFixedPlaces(file)) return output.values((at) => batch.frame(at).position.line ?? null);
      output.integers(batch.columns.probe, batch.rows, linesOf(file));
    },
  },
  placeColumn("pc", ({ pc }) => hex(pc)),
];

/** A key of what `dump --json` prints, from `values` on. */
function jsonColumn(name: string): Column<FrameBatch> {
  const jsonAt = (batch: FrameBatch, at: number): string | null => {
    const conversion = new JsonConversion(AS_TEXT);
    const values = AS_TEXT.object(batch.readings(at).map(([key, reading]) => [key, conversion.convert(reading, key)]));
    return name === "values" ? values : (conversion.notes.find(([key]) => key === name)?.[1] ?? null);
  };
  return { name, type: VARCHAR, isJson: true, write: (output, batch) => output.values((at) => jsonAt(batch, at)) };
}

const sizeOf = (sources: readonly Source[]): number => sources.reduce((sum, { file }) => sum + file.frameCount, 0);

export function framesTable(sources: readonly Source[]): Table<FrameBatch> {
  return {
    name: "frames",
    columns: [
      FRAME,
      TRACEPOINT,
      ...WHEN_AND_WHERE,
      ...["values", "missing", "truncated"].map(jsonColumn),
      ...SOURCE_COLUMNS,
    ],
    size: sizeOf(sources),
    batches: () => frameBatches(sources),
  };
}

export interface TracepointTableOptions extends ValueOptions {
  /** Names that no column may have. */
  readonly reserved?: readonly string[];
}

/** A collected `file` or `time` keeps its name, and the column that all tables have gives way, as `_file` or `_time`. */
export function tracepointTable(
  sources: readonly Source[],
  number: number,
  options: TracepointTableOptions = {},
): Table<FrameBatch> {
  const { reserved = [] } = options;
  const names = new DistinctNames(reserved);
  const collected = valueColumns(sources, number, options);
  const probes = sources.flatMap(({ file }) => file.probes.filter(({ tracepoint }) => tracepoint === number));
  // Under a glob, the `pid` of one function among many must not hide the pid of every row.
  const claimed = collected.map(({ name }) =>
    probes.every(({ collection }) => collection.collected.some((item) => item.name === name))
      ? names.take(name)
      : undefined,
  );
  const common = (columns: readonly Column<FrameBatch>[]): Column<FrameBatch>[] =>
    columns
      .filter(({ name }) => !reserved.includes(name))
      .map((column) => ({ ...column, name: names.takeGivingWay(column.name) }));
  const [before, after] = [common([FRAME, ...WHEN_AND_WHERE]), common(SOURCE_COLUMNS)];
  const values = collected.map((column, at) => ({ ...column, name: claimed[at] ?? names.take(column.name) }));
  return {
    name: `tp${number}`,
    columns: [...before, ...values, ...after],
    size: sizeOf(sources),
    batches: () => frameBatches(sources, number),
  };
}
