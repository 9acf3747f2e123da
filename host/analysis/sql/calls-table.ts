import { BIGINT, INTEGER, VARCHAR } from "@duckdb/node-api";
import { onceEach } from "../../model/memo.js";
import { taskAt } from "../../model/task.js";
import type { CallEvents } from "../../trace/pairing.js";
import type { TraceFile } from "../../trace/trace-file.js";
import type { CallSite } from "../call-sites.js";
import { Calls, type OptimisticPass } from "../calls.js";
import { IN_ORDER } from "./column-writer.js";
import { type Source, SOURCE_COLUMNS, type SourceBatch, TASK_COLUMN, THREAD_COLUMNS } from "./source.js";
import type { Column, Table } from "./table.js";

class CallBatch implements SourceBatch {
  readonly rows = IN_ORDER;
  readonly length: number;

  constructor(
    readonly source: Source,
    readonly sites: readonly CallSite[],
    readonly columns: CallEvents,
  ) {
    this.length = columns.count;
  }

  /** A call that began before the run has no start. */
  get time(): Float64Array {
    const { start, duration, entryFrame } = this.columns;
    for (let at = 0; at < this.length; at++) {
      if (Number.isNaN(duration[at]) && Number.isNaN(entryFrame[at])) start[at] = NaN;
    }
    return start;
  }

  tasks(): Float64Array {
    const { site, lane } = this.columns;
    return lane.subarray(0, this.length).map((each, at) => taskAt(this.sites[site[at]!]!.probe, each));
  }

  get self(): Float64Array {
    const { self, duration } = this.columns;
    for (let at = 0; at < this.length; at++) if (Number.isNaN(duration[at])) self[at] = NaN;
    return self;
  }
}

const callsOf = onceEach((file: TraceFile) => new Calls(file));

function* callBatches(sources: readonly Source[], optimistic: OptimisticPass): Generator<CallBatch> {
  for (const source of sources) {
    const calls = callsOf(source.file);
    for (const ended of calls.endings(optimistic)) yield new CallBatch(source, calls.sites.sites, ended);
  }
}

function bigColumn(name: string, valuesOf: (batch: CallBatch) => Float64Array): Column<CallBatch> {
  return { name, type: BIGINT, write: (output, batch) => output.bigIntegers(valuesOf(batch), batch.rows) };
}

function functionColumn(name: string, key: "name" | "module"): Column<CallBatch> {
  return {
    name,
    type: VARCHAR,
    write: (output, { columns, rows, sites }) =>
      output.repeatedTexts(columns.site, rows, (site) => sites[site]!.function[key]),
  };
}

/** In the order that they end. */
export function callsTable(sources: readonly Source[], optimistic: OptimisticPass): Table<CallBatch> {
  return {
    name: "calls",
    columns: [
      functionColumn("function", "name"),
      ...THREAD_COLUMNS,
      TASK_COLUMN,
      bigColumn("start", ({ time }) => time),
      bigColumn("duration", ({ columns }) => columns.duration),
      { name: "depth", type: INTEGER, write: (output, { columns, rows }) => output.integers(columns.depth, rows) },
      bigColumn("entry_frame", ({ columns }) => columns.entryFrame),
      bigColumn("return_frame", ({ columns }) => columns.returnFrame),
      bigColumn("self", ({ self }) => self),
      functionColumn("module", "module"),
      ...SOURCE_COLUMNS,
    ],
    size: sources.reduce((sum, { file }) => sum + file.frameCount, 0),
    batches: () => callBatches(sources, optimistic),
  };
}
