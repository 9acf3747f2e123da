// Tables that DuckDB reads from a trace as a query runs, and only in the columns that the query names.

import { DuckDBTableFunction } from "@duckdb/node-api";
import { type Batch, type Column, Scan } from "./scan.js";

export type { Batch, Column };

export interface Table<B extends Batch> {
  readonly name: string;

  readonly columns: readonly Column<B>[];
  /** A guess, by which joins are ordered. */
  readonly size: number;
  /** How many batches a scan may lay out before DuckDB asks for them. One by default. */
  readonly batchesAhead?: number;
  /** A batch lasts until the next is asked for. */
  batches(): Iterator<B>;
}

export const quotedName = (name: string): string => `"${name.replaceAll('"', '""')}"`;
export const quotedText = (text: string): string => `'${text.replaceAll("'", "''")}'`;

/** `onFailure` is told of an error in reading, which DuckDB passes on only as text. */
export function scannerOf<B extends Batch>(
  table: Table<B>,
  onFailure: (error: unknown) => void,
): { scanner: DuckDBTableFunction; view: string } {
  const { columns } = table;
  const name = `read_${table.name}`;
  const scanner = DuckDBTableFunction.create({
    name,
    supportsProjectionPushdown: true,
    bindFunction(info) {
      for (const column of columns) info.addResultColumn(column.name, column.type);
      info.setCardinality(table.size, false);
    },
    initFunction(info) {
      const chosen = info.getColumnIndexes().map((index) => columns[index]);
      info.setInitData(new Scan(table.batches(), chosen, table.batchesAhead ?? 1));
    },
    mainFunction(info, chunk) {
      try {
        (info.initData as Scan<B>).fill(chunk);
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
