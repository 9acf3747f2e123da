// The tables `traces` and `tracepoints`, which hold what `info` shows.

import * as duck from "@duckdb/node-api";
import type { TraceInfo, TracepointInfo } from "../../trace/info.js";
import { BATCH_ROWS } from "./column-writer.js";
import { type Source, startOf } from "./source.js";
import type { Table } from "./table.js";

type Columns<Row> = Record<string, readonly [duck.DuckDBType, (row: Row) => duck.DuckDBValue]>;

function smallTable<Row>(
  name: string,
  size: number,
  rowsOf: () => Row[],
  columns: Columns<Row>,
): Table<readonly Row[]> {
  return {
    name,
    size,
    columns: Object.entries(columns).map(([name, [type, valueOf]]) => ({
      name,
      type,
      write: (output, rows) => output.values((at) => valueOf(rows[at]!)),
    })),
    *batches() {
      for (const rows = rowsOf(); rows.length > 0;) yield rows.splice(0, BATCH_ROWS);
    },
  };
}

export function tracesTable(sources: readonly Source[]): Table<readonly (Source & TraceInfo)[]> {
  return smallTable("traces", sources.length, () => sources.map((source) => ({ ...source, ...source.file.info() })), {
    trace: [duck.VARCHAR, ({ path }) => path],
    host: [duck.VARCHAR, ({ host }) => host],
    pid: [duck.INTEGER, ({ pid }) => pid],
    command: [duck.LIST(duck.VARCHAR), ({ command }) => duck.listValue(command)],
    started: [duck.TIMESTAMP_NS, (source) => duck.timestampNanosValue(startOf(source))],
    duration: [duck.BIGINT, ({ duration }) => BigInt(Math.round(duration))],
    frames: [duck.BIGINT, ({ frames }) => BigInt(frames)],
    lost: [duck.BIGINT, ({ lost }) => BigInt(lost)],
    stop: [duck.VARCHAR, ({ stop }) => stop],
  });
}

export function tracepointsTable(sources: readonly Source[]): Table<readonly (Source & TracepointInfo)[]> {
  const rowsOf = (): (Source & TracepointInfo)[] =>
    sources.flatMap((source) => source.file.info().tracepoints.map((tracepoint) => ({ ...source, ...tracepoint })));
  return smallTable("tracepoints", sources.length, rowsOf, {
    tracepoint: [duck.INTEGER, ({ number }) => number],
    spec: [duck.VARCHAR, ({ spec }) => spec],
    hits: [duck.BIGINT, ({ hits }) => BigInt(hits)],
    frames: [duck.BIGINT, ({ frames }) => BigInt(frames)],
    lost: [duck.BIGINT, ({ lost }) => BigInt(lost)],
    trace: [duck.VARCHAR, ({ path }) => path],
    host: [duck.VARCHAR, ({ file }) => file.catalogue.run.host],
  });
}
