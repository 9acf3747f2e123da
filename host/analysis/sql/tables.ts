// Registers the tables. `traces` and `tracepoints`, which hold what `info` shows, are made here.

import * as duck from "@duckdb/node-api";
import type { TraceInfo, TracepointInfo } from "../../trace/info.js";
import { callsTable } from "./calls-table.js";
import { ColumnUse } from "./column-use.js";
import { BATCH_ROWS } from "./column-writer.js";
import type { Database } from "./database.js";
import { framesTable, tracepointTable } from "./frame-tables.js";
import { type Source, startOf } from "./source.js";
import type { Table } from "./table.js";

function checkedInfo({ file }: Source): TraceInfo {
  file.check();
  return file.info();
}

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

function tracesTable(sources: readonly Source[]): Table<readonly (Source & TraceInfo)[]> {
  return smallTable("traces", sources.length, () => sources.map((source) => ({ ...source, ...checkedInfo(source) })), {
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

function tracepointsTable(sources: readonly Source[]): Table<readonly (Source & TracepointInfo)[]> {
  const rowsOf = (): (Source & TracepointInfo)[] =>
    sources.flatMap((source) => checkedInfo(source).tracepoints.map((tracepoint) => ({ ...source, ...tracepoint })));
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

/** Working out the columns of a tracepoint takes time where it has many sites, so one that `sql` cannot mean is left out. */
export async function addTables(database: Database, sources: readonly Source[], sql: string): Promise<void> {
  await database.add(framesTable(sources));
  await database.add(callsTable(sources, database.optimistic));
  await database.add(tracesTable(sources));
  await database.add(tracepointsTable(sources));
  const tracepoints = Math.max(...sources.map(({ file }) => file.catalogue.run.tracepoints.length));
  const listsTables =
    /\b(show|describe|pragma|information_schema|duckdb_\w+|sqlite_\w+|query|query_table|export)\b/i.test(sql);
  // A list of columns shows each struct's whole type.
  const columnUse = listsTables ? undefined : await ColumnUse.of(database, sql);
  for (let number = 1; number <= tracepoints; number++) {
    if (listsTables || new RegExp(`\\btp${number}\\b`, "i").test(sql))
      await database.add(tracepointTable(sources, number, { columnUse }));
  }
}
