import { TracepinError } from "../model/error.js";

const QUERY_USAGE = "write `tracepin query FILE... 'SELECT ...'`, or `tracepin query FILE... -f FILE.sql`";
const SCHEMA_HINT = "`SHOW TABLES` lists the tables, and `DESCRIBE tp1` the columns of one";

export const errors = {
  limitWithoutTree: () => new TracepinError("usage", "--depth and --min-duration limit the tree", ["add --tree"]),
  comparesTablesOnly: () =>
    new TracepinError("usage", "two traces are compared by function only", [
      "leave out --tree and --callers, or name one trace",
    ]),
  noSql: () => new TracepinError("usage", "`query` needs a trace and some SQL", [QUERY_USAGE]),
  noStatement: () => new TracepinError("usage", "the SQL has no statement", [QUERY_USAGE]),
  sqlNotText: (path: string) => new TracepinError("file", `${path} holds NUL bytes, so it is not SQL in UTF-8`),
  sqlTooLong: (path: string, most: string) =>
    new TracepinError("file", `${path} is longer than the ${most} that SQL may be`, [QUERY_USAGE]),
  /** DuckDB's message shows the place on lines of its own. */
  sql(message: string): TracepinError {
    const [first = "", ...rest] = message
      .replace(/^Failed to extract statements: /, "")
      .split("\n")
      .filter((line) => line.trim() !== "");
    const hints = /^(Catalog|Binder) Error/.test(first) ? [...rest, SCHEMA_HINT] : rest;
    return new TracepinError(first.startsWith("Parser Error") ? "syntax" : "expression", first, hints);
  },
  extension: () =>
    new TracepinError("expression", "a query cannot install or load extensions", [
      "`tracepin export --format parquet` gives files for a DuckDB of your own",
    ]),
  missedThreshold: (misses: readonly string[]) =>
    new TracepinError("expression", "the metric missed its threshold", misses),
};
