import { randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type DuckDBConnection, DuckDBInstance, type DuckDBResult, StatementType } from "@duckdb/node-api";
import { TracepinError } from "../../model/error.js";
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

/** A DuckDB in memory. */
export class Database {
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
      const isDuckDbs = !(cause instanceof TracepinError) && /^[\w :]*Error: /.test((cause as Error).message);
      throw isDuckDbs ? errors.sql((cause as Error).message) : cause;
    } finally {
      database.connection.closeSync();
      instance.closeSync();
    }
  }

  async add<B extends Batch>(table: Table<B>): Promise<void> {
    const { scanner, view } = scannerOf(table, (error) => (this.#failure ??= error));
    this.#held.push(scanner);
    this.connection.registerTableFunction(scanner);
    await this.run(view);
  }

  /** Runs each statement, and gives the result of the last: whole, or else as it comes. */
  async run(sql: string, { isStreamed = false } = {}): Promise<DuckDBResult> {
    if (sql.replace(NO_STATEMENT, "") === "") throw errors.noSql();
    const statements = await this.connection.extractStatements(sql);
    for (let index = 0; ; index++) {
      const statement = await statements.prepare(index);
      this.#held.push(statements, statement);
      if (EXTENSION_STATEMENTS.includes(statement.statementType)) throw errors.extension();
      const isLast = index === statements.count - 1;
      const result = await (isLast && isStreamed ? statement.stream() : statement.run());
      this.#held.push(result);
      if (isLast) return result;
    }
  }
}
