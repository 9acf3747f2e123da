import { createReadStream, existsSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { ResultReturnType } from "@duckdb/node-api";
import { errors } from "../../analysis/errors.js";
import { type Answer, Database } from "../../analysis/sql/database.js";
import { expectationsIn, keep, missOf } from "../../analysis/sql/metric.js";
import { isNumeric, jsonOf, textOf } from "../../analysis/sql/results.js";
import type { Source } from "../../analysis/sql/source.js";
import { addTables } from "../../analysis/sql/tables.js";
import { print } from "../../command/streams.js";
import { TextTable } from "../../command/table.js";
import { unreadableFile } from "../../trace/errors.js";
import { AS_TEXT } from "../../trace/values/json.js";
import { openReadable, type ReaderFlags, warnOfDamage, warnOfLosses } from "./open-trace.js";

interface Flags extends ReaderFlags {
  readonly file?: string;
  readonly expect?: readonly string[];
  readonly json?: boolean;
}

const MOST_SQL_MB = 16;

/** A single word can be no statement. With spaces it may be one, as `FROM runs SELECT runs.sql` is. */
const isSqlFile = (word: string): boolean => /\.sql$/i.test(word) && (!/\s/.test(word) || existsSync(word));

async function readSql(path: string): Promise<string> {
  const most = MOST_SQL_MB << 20;
  const stream = createReadStream(path === "-" ? "/dev/stdin" : path, { end: most });
  const bytes = await buffer(stream).catch((error: unknown) => Promise.reject(unreadableFile(path, error)));
  if (bytes.length > most) throw errors.sqlTooLong(path, `${MOST_SQL_MB} MB`);
  if (bytes.includes(0)) throw errors.sqlNotText(path);
  return new TextDecoder().decode(bytes);
}

async function printResult({ result, chunks }: Answer, { json }: Flags): Promise<void> {
  if (result.returnType !== ResultReturnType.QUERY_RESULT) return;
  const [names, types] = [result.deduplicatedColumnNames(), result.columnTypes()];
  const table = new TextTable((column) => isNumeric(types[column]!));
  const heading = json ? [] : [names];
  for await (const chunk of chunks) {
    const rows = chunk.getRows();
    const lines = json
      ? rows.map((row) => AS_TEXT.object(row.map((value, at) => [names[at]!, jsonOf(value, types[at]!)])))
      : table.lines([...heading.splice(0), ...rows.map((row) => row.map((value, at) => textOf(value, types[at]!)))]);
    if (!(await print(lines, String))) return result.closeSync();
  }
  await print(table.lines(heading), String);
}

async function answer(database: Database, sources: readonly Source[], sql: string, flags: Flags): Promise<string[]> {
  const conditions = [...expectationsIn(sql), ...(flags.expect ?? [])];
  await addTables(database, sources, [sql, ...conditions.map((condition) => `SELECT (${condition}\n)`)].join("\n;"));
  const result = await database.stream(sql);
  await printResult(conditions.length > 0 ? await keep(database, result) : result, flags);
  const misses: (string | undefined)[] = [];
  for (const condition of conditions) misses.push(await missOf(database, condition));
  return misses.filter((miss) => miss !== undefined);
}

export async function run(words: readonly string[], flags: Flags): Promise<void> {
  const paths = flags.file === undefined ? words.slice(0, -1) : words;
  const sqlFile = flags.file ?? words.slice(-1).find(isSqlFile);
  const sql = sqlFile === undefined ? words.at(-1)! : await readSql(sqlFile);
  if (paths.length === 0) throw errors.noSql();
  const sources: Source[] = [];
  try {
    for (const path of paths) sources.push({ path, file: await openReadable(path, flags) });
    const misses = await Database.use((database) => answer(database, sources, sql, flags));
    for (const { path, file } of sources) {
      warnOfLosses(path, file);
      warnOfDamage(path, file.damage);
    }
    if (misses.length > 0) throw errors.missedThreshold(misses);
  } finally {
    for (const { file } of sources) file.close();
  }
}
