// A query with conditions that each row of its result must meet.

import type { DuckDBDataChunk } from "@duckdb/node-api";
import { DURATION, nanosecondsOf } from "../../model/time.js";
import { count } from "../../model/words.js";
import type { Answer, Database } from "./database.js";
import { textOf } from "./results.js";
import { quotedName } from "./table.js";

/** What is quoted comes first in each pattern, so that nothing is found within it. */
const QUOTED = /'[^']*'|"[^"]*"/.source;
const COMMENTS = new RegExp(`${QUOTED}|/\\*[^]*?\\*/|--[ \\t]*expect[ \\t]*:(.*)|--.*`, "gi");
const DURATIONS = new RegExp(`${QUOTED}|(?<![\\w.])${DURATION.source}`, "g");
const KEPT = "metric_result";

/** The conditions in the `-- expect:` comments of some SQL. */
export function expectationsIn(sql: string): string[] {
  return Array.from(sql.matchAll(COMMENTS), ([, condition]) => condition?.trim()).filter((each) => each !== undefined);
}

/** Keeps a result in a table, for `missOf`, and gives it again. */
export async function keep(database: Database, { result, chunks }: Answer): Promise<Answer> {
  const columns = result
    .deduplicatedColumnNames()
    .map((name, at) => `${quotedName(name)} ${String(result.columnType(at))}`);
  const all: DuckDBDataChunk[] = [];
  for await (const chunk of chunks) all.push(chunk);
  await database.run(`CREATE TABLE ${KEPT} (${columns.join()})`);
  const appender = await database.connection.createAppender(KEPT);
  for (const chunk of all) appender.appendDataChunk(chunk);
  appender.closeSync();
  // A stream would have to be read to its end before the conditions could be tested.
  const kept = await database.run(`FROM ${KEPT}`);
  return { result: kept, chunks: kept };
}

/** In words, where the kept result misses the condition. With no row, or a null, nothing was measured, so it misses. */
export async function missOf(database: Database, condition: string): Promise<string | undefined> {
  const sql = condition
    .replace(/;\s*$/, "")
    .replace(DURATIONS, (text, number?: string, unit?: string) =>
      number ? String(nanosecondsOf(number, unit!)) : text,
    );
  const failing = await database.run(`FROM ${KEPT} WHERE (${sql}\n) IS NOT TRUE`);
  const rows = await failing.getRows();
  const [first] = rows;
  if (first) {
    const values = first.map((value, at) => `${failing.columnName(at)} = ${textOf(value, failing.columnType(at))}`);
    const others = rows.length > 1 ? `, and for ${count(rows.length - 1, "more row")}` : "";
    return `\`${condition}\` does not hold for ${values.join(", ")}${others}`;
  }
  const any = await database.run(`FROM ${KEPT} LIMIT 1`);
  return (await any.getRows()).length > 0
    ? undefined
    : `\`${condition}\` has nothing to hold for: the query gave no row`;
}
