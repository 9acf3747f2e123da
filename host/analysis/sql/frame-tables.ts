// The tables `frames` and `tp1`, `tp2` and so on.

import { BIGINT, INTEGER, VARCHAR } from "@duckdb/node-api";
import { hex } from "../../model/address.js";
import { onceEach } from "../../model/memo.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { writeObject } from "../../trace/values/json.js";
import { type NoteKind, writeNotesOfKind } from "../../trace/values/json-notes.js";
import type { HitPlace, Machine } from "../../trace/values/machine.js";
import { readingsAt } from "../../trace/values/reader.js";
import { DistinctNames } from "../value-types.js";
import { IN_ORDER } from "./column-writer.js";
import { type FrameBatch, frameBatches } from "./frame-batches.js";
import { type Source, SOURCE_COLUMNS, TASK_COLUMN, THREAD_COLUMNS } from "./source.js";
import type { Column, Table } from "./table.js";
import { valueColumns, type ValueOptions } from "./value-columns.js";
import { TextVector } from "./vectors.js";

type Place = Pick<HitPlace, "pc" | "position">;

const hasFixedPlaces = onceEach((file: TraceFile) =>
  file.probes.every(({ collection }) => collection.metadata?.pc === undefined),
);
const tracepointsOf = onceEach((file: TraceFile) => Float64Array.from(file.probes, ({ tracepoint }) => tracepoint));
const linesOf = onceEach((file: TraceFile) => Float64Array.from(file.probes, ({ position }) => position.line ?? NaN));

function placeColumn(name: string, textOf: (place: Place) => string | undefined): Column<FrameBatch> {
  const texts = new TextVector();
  return {
    name,
    type: VARCHAR,
    write(output, batch) {
      const { file } = batch.source;
      if (!hasFixedPlaces(file)) {
        batch.forEach((machine) => texts.addText(textOf(machine.hitPlace)));
        return output.take(texts);
      }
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
      if (hasFixedPlaces(file)) return output.integers(batch.columns.probe, batch.rows, linesOf(file));
      const lines: number[] = [];
      batch.forEach(({ position }) => lines.push(position.line ?? NaN));
      output.integers(IN_ORDER, IN_ORDER, Float64Array.from(lines));
    },
  },
  placeColumn("pc", ({ pc }) => hex(pc)),
];

/** A key of what `dump --json` prints, from `values` on. */
function jsonColumn(name: "values" | NoteKind): Column<FrameBatch> {
  const texts = new TextVector();
  const add = (machine: Machine): void => {
    if (name === "values") writeObject(texts.joined, readingsAt(machine));
    else if (!writeNotesOfKind(texts.joined, readingsAt(machine), name)) return texts.addNull();
    texts.end();
  };
  return { name, type: VARCHAR, isJson: true, write: (output, batch) => (batch.forEach(add), output.take(texts)) };
}

const sizeOf = (sources: readonly Source[]): number => sources.reduce((sum, { file }) => sum + file.frameCount, 0);

export function framesTable(sources: readonly Source[]): Table<FrameBatch> {
  return {
    name: "frames",
    columns: [
      FRAME,
      TRACEPOINT,
      ...WHEN_AND_WHERE,
      ...(["values", "missing", "truncated", "symbols"] as const).map(jsonColumn),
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
