import { randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  type DuckDBConnection,
  type DuckDBDataChunk,
  DuckDBInstance,
  type DuckDBPreparedStatement,
  type DuckDBResult,
  StatementType,
} from "@duckdb/node-api";
import { OptimisticPass } from "../calls.js";
import { errors } from "../errors.js";
import { type Batch, scannerOf, type Table } from "./table.js";

/** No file can be made under this. */
const NOWHERE = "/dev/null/extensions";

const SETTINGS = {
  // DuckDB would fetch an extension from the network as soon as a query called for one.
  autoinstall_known_extensions: "false",
  autoload_known_extensions: "false",
  allow_community_extensions: "false",
  extension_directory: NOWHERE,
  custom_extension_repository: NOWHERE,
  autoinstall_extension_repository: NOWHERE,
  // A scan waits for this thread. With no workers, none goes on in the background while this thread waits for DuckDB.
  threads: "1",
};
/** The client has no message for SQL that holds nothing else. */
const NO_STATEMENT = /--.*|\/\*[^]*?\*\/|[\s;]+/g;
const EXTENSION_STATEMENTS = [StatementType.LOAD, StatementType.UPDATE_EXTENSIONS];

export interface Answer {
  /** For its columns. Its rows are in `chunks`. */
  readonly result: DuckDBResult;
  readonly chunks: AsyncIterable<DuckDBDataChunk>;
}

async function* chunksFrom(first: DuckDBDataChunk | null, rest: DuckDBResult): AsyncGenerator<DuckDBDataChunk> {
  if (!first?.rowCount) return;
  yield first;
  yield* rest;
}

/** A DuckDB in memory. */
export class Database {
  /** Allowed only while a statement can still be run again before any of its rows is shown. */
  readonly optimistic = new OptimisticPass(false);
  /** Collecting a statement as garbage takes a lock that a running scan holds, so none is let go. */
  readonly #held: object[] = [];
  #failure: unknown;

  private constructor(readonly connection: DuckDBConnection) {}

  /** Errors of DuckDB's come out of here as the user's. */
  static async use<T>(work: (database: Database) => Promise<T>): Promise<T> {
    // DuckDB makes this only if a query outgrows memory, and removes it.
    const spill = join(tmpdir(), `tracepin-${randomUUID()}`);
    const instance = await DuckDBInstance.create(":memory:", { ...SETTINGS, temp_directory: spill });
    const database = new Database(await instance.connect());
    try {
      await database.run("SET lock_configuration = true");
      return await work(database);
    } catch (error) {
      const cause = database.#failure ?? error;
      // The binding throws bare errors. Node's have a code, and ours a class.
      const isDuckDbs = cause instanceof Error && cause.constructor === Error && !("code" in cause);
      throw isDuckDbs ? errors.sql(cause.message) : cause;
    } finally {
      database.connection.closeSync();
      instance.closeSync();
    }
  }

  async add<B extends Batch>(table: Table<B>): Promise<void> {
    const { scanner, view } = scannerOf(table, (error) => (this.#failure ??= error));
    this.connection.registerTableFunction(this.#hold(scanner));
    await this.run(view);
  }

  /** Runs each statement, and gives the whole result of the last. */
  async run(sql: string): Promise<DuckDBResult> {
    return this.#hold(await (await this.#lastOf(sql)).run());
  }

  /**
   * Like `run`, with rows as they come. A query that sums or sorts has read all its input by the time that its first
   * rows are ready, so an optimistic pass can be known to be right by then, or the query be run again.
   */
  async stream(sql: string): Promise<Answer> {
    const statement = await this.#lastOf(sql);
    const begin = async (): Promise<Answer> => {
      const result = this.#hold(await statement.stream());
      return { result, chunks: chunksFrom(await result.fetchChunk(), result) };
    };
    Object.assign(this.optimistic, { isAllowed: statement.statementType === StatementType.SELECT, unconfirmed: 0 });
    const attempt = begin();
    const answer = await attempt.catch(() => undefined);
    this.optimistic.isAllowed = false;
    if (this.optimistic.isValid) return attempt;
    answer?.result.closeSync();
    return begin();
  }

  /** Runs the others. */
  async #lastOf(sql: string): Promise<DuckDBPreparedStatement> {
    if (sql.replace(NO_STATEMENT, "") === "") throw errors.noStatement();
    const statements = this.#hold(await this.connection.extractStatements(sql));
    for (let index = 0; ; index++) {
      const statement = this.#hold(await statements.prepare(index));
      if (EXTENSION_STATEMENTS.includes(statement.statementType)) throw errors.extension();
      if (index === statements.count - 1) return statement;
      this.#hold(await statement.run());
    }
  }

  #hold<T extends object>(thing: T): T {
    this.#held.push(thing);
    return thing;
  }
}
