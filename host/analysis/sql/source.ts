import { BIGINT, INTEGER, TIMESTAMP_NS, VARCHAR } from "@duckdb/node-api";
import { NS_A_MS } from "../../model/time.js";
import type { TraceFile } from "../../trace/trace-file.js";
import type { Selection } from "../selection.js";
import { IN_ORDER } from "./column-writer.js";
import type { Batch, Column } from "./table.js";

/** One of the traces of a query. */
export interface Source {
  /** As it was typed. */
  readonly path: string;
  readonly file: TraceFile;
  readonly selection?: Selection;
  /** Told how many of its chunks a scan has passed. */
  readonly onProgress?: (chunks: number) => void;
}

/** Some rows of columns that come from one trace. */
export interface SourceBatch extends Batch {
  readonly source: Source;
  readonly rows: Uint32Array;
  readonly time: Float64Array;
  /** In the order of `rows`. NaN where it is not known. */
  tasks(): Float64Array;
  readonly columns: { readonly pid: Uint32Array; readonly tid: Uint32Array };
}

export function startOf({ file }: Source): bigint {
  const { started } = file.catalogue.run;
  const whole = Math.floor(started);
  return BigInt(whole) * BigInt(NS_A_MS) + BigInt(Math.round((started - whole) * NS_A_MS));
}

function constantColumn(name: string, textOf: (source: Source) => string): Column<SourceBatch> {
  return {
    name,
    type: VARCHAR,
    write: (output, { source }) => output.constantText(textOf(source)),
  };
}

export const THREAD_COLUMNS = (["pid", "tid"] as const).map((name): Column<SourceBatch> => ({
  name,
  type: INTEGER,
  write: (output, { columns, rows }) => output.integers(columns[name], rows),
}));

export const TASK_COLUMN: Column<SourceBatch> = {
  name: "task",
  type: BIGINT,
  write: (output, batch) => output.bigIntegers(batch.tasks(), IN_ORDER),
};

export const SOURCE_COLUMNS: readonly Column<SourceBatch>[] = [
  constantColumn("trace", ({ path }) => path),
  constantColumn("host", ({ file }) => file.catalogue.run.host),
  {
    name: "wall_time",
    type: TIMESTAMP_NS,
    write: (output, { source, time, rows }) => output.bigIntegers(time, rows, startOf(source)),
  },
];
