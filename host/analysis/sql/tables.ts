import { callsTable } from "./calls-table.js";
import type { Database } from "./database.js";
import { framesTable, tracepointTable } from "./frame-tables.js";
import { tracepointsTable, tracesTable } from "./run-tables.js";
import type { Source } from "./source.js";

/** Working out the columns of a tracepoint takes time where it has many sites, so one that `sql` cannot mean is left out. */
export async function addTables(database: Database, sources: readonly Source[], sql: string): Promise<void> {
  await database.add(framesTable(sources));
  await database.add(callsTable(sources, database.optimistic));
  await database.add(tracesTable(sources));
  await database.add(tracepointsTable(sources));
  const tracepoints = Math.max(...sources.map(({ file }) => file.catalogue.run.tracepoints.length));
  const listsTables =
    /\b(show|describe|pragma|information_schema|duckdb_\w+|sqlite_\w+|query|query_table|export)\b/i.test(sql);
  for (let number = 1; number <= tracepoints; number++) {
    if (listsTables || new RegExp(`\\btp${number}\\b`, "i").test(sql))
      await database.add(tracepointTable(sources, number));
  }
}
