// DuckDB tells a table which columns a query needs, but not which members of a struct. Its syntax tree can, where the
// query reaches columns only by name.

import type { Database } from "./database.js";
import { quotedText } from "./table.js";

/** The members that matter here, of any node in what `json_serialize_sql` gives. */
interface SyntaxNode {
  readonly error?: boolean;
  /** Of an expression. A table has a `query_location` and no class. */
  readonly class?: string;
  readonly query_location?: number;
  readonly type?: unknown;
  readonly column_names?: readonly string[];
  readonly table_name?: string;
  readonly alias?: string;
  readonly schema?: string;
  readonly ref_type?: string;
  readonly using_columns?: unknown;
  readonly column_name_alias?: unknown;
}

// prettier-ignore
const PLAIN_EXPRESSIONS = new Set([
  "BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION", "LAMBDA",
  "OPERATOR", "SUBQUERY", "TYPE", "WINDOW",
]);
const PLAIN_TABLES = new Set<unknown>(["BASE_TABLE", "EMPTY", "JOIN", "SUBQUERY"]);
/** The tree of a statement is tens of times its size. */
const LONGEST_SQL = 1 << 16;

/** False for what may reach a column without a reference to it: `*`, `#1`, `USING`, or `column.function()`. */
function isPlain(node: SyntaxNode): boolean {
  if (node.class !== undefined) return PLAIN_EXPRESSIONS.has(node.class) && !node.schema;
  if (node.query_location === undefined) return !node.error;
  return PLAIN_TABLES.has(node.type) && node.ref_type !== "NATURAL" && !node.using_columns && !node.column_name_alias;
}

const folded = (name: string): string => name.toLowerCase();

export class ColumnUse {
  /** Each reference is its dotted names. */
  private constructor(private readonly references: readonly (readonly string[])[]) {}

  /** Undefined unless `sql` is only queries, and they reach every column by its name. */
  static async of(database: Database, sql: string): Promise<ColumnUse | undefined> {
    if (sql.length > LONGEST_SQL || !sql.includes(".")) return undefined;
    const result = await database.run(
      `SELECT json_serialize_sql(${quotedText(sql)}, skip_null := true, skip_empty := true)::VARCHAR`,
    );
    const nodes: SyntaxNode[] = [];
    JSON.parse((await result.getRows())[0]![0] as string, (_, value: unknown) => {
      if (typeof value === "object" && value !== null) nodes.push(value);
      return value;
    });
    const references = nodes.flatMap(({ column_names: names }) => (names ? [names.map(folded)] : []));
    // A table's name stands for its whole row.
    const tables = nodes.flatMap(({ table_name: name, alias = "" }) => (name ? [folded(name), folded(alias)] : []));
    const hasRows = references.some((names) => tables.includes(names.at(-1)!));
    return nodes.every(isPlain) && !hasRows ? new ColumnUse(references) : undefined;
  }

  /** Those of a struct's members that the query can see. Undefined where that may be all. */
  membersOf(column: string, members: readonly string[]): ReadonlySet<string> | undefined {
    const byName = new Map(members.map((member) => [folded(member), member]));
    if (byName.size < members.length) return undefined;
    const [own, used] = [folded(column), new Set<string>()];
    for (const names of this.references) {
      for (const [at, name] of names.entries()) {
        // A column whose name was taken has a suffix.
        if (name !== own && !(name.startsWith(own) && /^_\d+$/.test(name.slice(own.length)))) continue;
        const member = name === own ? byName.get(names[at + 1] ?? "") : undefined;
        if (!member) return undefined;
        used.add(member);
      }
    }
    return used.size > 0 ? used : undefined;
  }
}
