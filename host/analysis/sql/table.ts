// Tables that DuckDB reads from a trace as a query runs, and only in the columns that the query names.

import { DuckDBTableFunction, type DuckDBType } from "@duckdb/node-api";
import { ColumnWriter } from "./column-writer.js";

export interface Batch {
  /** At least 1, and at most `BATCH_ROWS`. */
  readonly length: number;
}

export interface Column<B extends Batch> {
  readonly name: string;
  readonly type: DuckDBType;
  /** The column is text, which SQL sees as JSON. */
  readonly isJson?: boolean;
  write(output: ColumnWriter, batch: B): void;
}

export interface Table<B extends Batch> {
  readonly name: string;

  readonly columns: readonly Column<B>[];
  /** A guess, by which joins are ordered. */
  readonly size: number;
  /** A batch lasts until the next is asked for. */
  batches(): Iterator<B>;
}

export const quotedName = (name: string): string => `"${name.replaceAll('"', '""')}"`;
export const quotedText = (text: string): string => `'${text.replaceAll("'", "''")}'`;

/** Makes the next batch ready while DuckDB, on its own thread, works through the last. */
class Lookahead<B> {
  #ready: (() => IteratorResult<B>) | undefined;
  #turn: NodeJS.Immediate | undefined;

  constructor(private readonly batches: Iterator<B>) {}

  /** A batch lasts until this thread is next idle. */
  next(): IteratorResult<B> {
    clearImmediate(this.#turn);
    const next = this.#ready?.() ?? this.batches.next();
    this.#ready = undefined;
    this.#turn = setImmediate(() => this.#prepare());
    return next;
  }

  #prepare(): void {
    try {
      const next = this.batches.next();
      this.#ready = () => next;
    } catch (error) {
      this.#ready = () => {
        throw error;
      };
    }
  }
}

/** `onFailure` is told of an error in reading, which DuckDB passes on only as text. */
export function scannerOf<B extends Batch>(
  table: Table<B>,
  onFailure: (error: unknown) => void,
): { scanner: DuckDBTableFunction; view: string } {
  interface Scan {
    readonly batches: Lookahead<B>;
    readonly chosen: readonly number[];
  }
  const { columns } = table;
  const name = `read_${table.name}`;
  const scanner = DuckDBTableFunction.create({
    name,
    supportsProjectionPushdown: true,
    bindFunction(info) {
      for (const column of columns) info.addResultColumn(column.name, column.type);
      info.setCardinality(table.size, false);
    },
    initFunction: (info) =>
      info.setInitData({ batches: new Lookahead(table.batches()), chosen: info.getColumnIndexes() } satisfies Scan),
    mainFunction(info, chunk) {
      const { batches, chosen } = info.initData as Scan;
      try {
        const next = batches.next();
        chunk.rowCount = next.done ? 0 : next.value.length;
        if (next.done) return;
        chosen.forEach((column, at) =>
          columns[column]?.write(new ColumnWriter(chunk, at, next.value.length), next.value),
        );
      } catch (error) {
        onFailure(error);
        throw error;
      }
    },
  });
  const casts = columns
    .filter(({ isJson }) => isJson)
    .map(({ name }) => `${quotedName(name)}::JSON AS ${quotedName(name)}`);
  const replacing = casts.length > 0 ? `REPLACE (${casts.join()})` : "";
  return { scanner, view: `CREATE VIEW ${table.name} AS SELECT * ${replacing} FROM ${name}()` };
}
