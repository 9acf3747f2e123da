import { BIGINT, INTEGER, VARCHAR } from "@duckdb/node-api";
import type { TraceFile } from "../../trace/trace-file.js";
import { onceEach } from "../../values/once.js";
import type { TracedFunction } from "../call-sites.js";
import { type Call, type CallVisitor, NO_FRAME } from "../call.js";
import { Calls } from "../calls.js";
import { BATCH_ROWS, IN_ORDER } from "./column-writer.js";
import { type Source, SOURCE_COLUMNS, type SourceBatch, THREAD_COLUMNS } from "./source.js";
import type { Column, Table } from "./table.js";

/** NaN stands for null. */
class CallColumns {
  length = 0;
  readonly function = new Uint32Array(BATCH_ROWS);
  readonly pid = new Uint32Array(BATCH_ROWS);
  readonly tid = new Uint32Array(BATCH_ROWS);
  readonly depth = new Uint32Array(BATCH_ROWS);
  /** The start. */
  readonly time = new Float64Array(BATCH_ROWS);
  readonly duration = new Float64Array(BATCH_ROWS);
  readonly self = new Float64Array(BATCH_ROWS);
  readonly entry = new Float64Array(BATCH_ROWS);
  readonly return = new Float64Array(BATCH_ROWS);
}

interface CallBatch extends SourceBatch {
  readonly columns: CallColumns;
  readonly functions: readonly TracedFunction[];
}

class Collector implements CallVisitor<never> {
  readonly #all = [new CallColumns()];
  #filling = 0;

  leave(call: Call<never>): void {
    let columns = this.#all[this.#filling]!;
    if (columns.length === BATCH_ROWS) columns = this.#all[++this.#filling] ??= new CallColumns();
    const row = columns.length++;
    const isTimed = !Number.isNaN(call.duration);
    columns.function[row] = call.site.function.index;
    columns.pid[row] = call.thread.pid;
    columns.tid[row] = call.tid;
    columns.depth[row] = call.depth;
    columns.time[row] = isTimed || call.entryFrame !== NO_FRAME ? call.start : NaN;
    columns.duration[row] = call.duration;
    columns.self[row] = isTimed ? call.self : NaN;
    columns.entry[row] = call.entryFrame === NO_FRAME ? NaN : call.entryFrame;
    columns.return[row] = call.returnFrame === NO_FRAME ? NaN : call.returnFrame;
  }

  /** Each is emptied, to be used again, when the next is asked for. */
  *drain(): Generator<CallColumns> {
    for (const columns of this.#all) {
      if (columns.length > 0) yield columns;
      columns.length = 0;
    }
    this.#filling = 0;
  }
}

const callsOf = onceEach((file: TraceFile) => new Calls(file));

function* callBatches(sources: readonly Source[]): Generator<CallBatch> {
  const collector = new Collector();
  for (const source of sources) {
    const calls = callsOf(source.file);
    const walk = calls.walk(collector);
    for (let hasMore = true; hasMore;) {
      hasMore = walk.step();
      for (const columns of collector.drain()) {
        yield { source, columns, length: columns.length, rows: IN_ORDER, functions: calls.sites.functions };
      }
    }
  }
}

function bigColumn(name: string, key: "time" | "duration" | "self" | "entry" | "return"): Column<CallBatch> {
  return { name, type: BIGINT, write: (output, { columns, rows }) => output.bigIntegers(columns[key], rows) };
}

function functionColumn(name: string, key: "name" | "module"): Column<CallBatch> {
  return {
    name,
    type: VARCHAR,
    write: (output, { columns, rows, functions }) =>
      output.repeatedTexts(columns.function, rows, (index) => functions[index]![key]),
  };
}

/** In the order that they end. */
export function callsTable(sources: readonly Source[]): Table<CallBatch> {
  return {
    name: "calls",
    columns: [
      functionColumn("function", "name"),
      ...THREAD_COLUMNS,
      bigColumn("start", "time"),
      bigColumn("duration", "duration"),
      { name: "depth", type: INTEGER, write: (output, { columns, rows }) => output.integers(columns.depth, rows) },
      bigColumn("entry_frame", "entry"),
      bigColumn("return_frame", "return"),
      bigColumn("self", "self"),
      functionColumn("module", "module"),
      ...SOURCE_COLUMNS,
    ],
    size: sources.reduce((sum, { file }) => sum + file.frameCount, 0),
    batches: () => callBatches(sources),
  };
}
