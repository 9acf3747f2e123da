import { once } from "node:events";
import { copyFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { hostname } from "node:os";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { Database } from "../../../host/analysis/sql/database.js";
import { expectationsIn, keep, missOf } from "../../../host/analysis/sql/metric.js";
import { addTables } from "../../../host/analysis/sql/tables.js";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { compile, ROOT, scratchDirectory } from "../../support/compile.js";
import { jsonLines, newTracePath, record, tracepin } from "../../support/tracepin.js";
import { NOTES, recordValues } from "../support.js";

let values;
beforeAll(() => void (values = recordValues()));

async function withDatabase<T>(sql: string, paths: string[], use: (database: Database) => Promise<T>) {
  const sources = paths.map((path) => ({ path, file: TraceFile.open(path) }));
  try {
    return await Database.use(async (database) => (await addTables(database, sources, sql), use(database)));
  } finally {
    sources.forEach(({ file }) => file.close());
  }
}

const rowsOf = (sql: string, paths = [values.file]) =>
  withDatabase(sql, paths, async (database) => (await database.run(sql)).getRowsJS());

test("JSON has every digit, nested structs and lists, and hostile strings as they were", () => {
  const { stdout } = tracepin(["query", values.file, `SELECT big, least, "*order", rush, file FROM tp1`, "--json"]);
  expect(stdout.split("\n")[1]).toContain(
    '{"big":18446744073709551614,"least":-9223372036854775807,' +
      '"*order":{"id":-1,"state":"PAID","cost":{"price":-0.5,"rate":0.1},"sizes":[1,2,3],"sku":"@sku"},"rush":true,',
  );
  expect(jsonLines(stdout).map((row) => row.file)).toEqual([...NOTES, null]);
  expect(jsonLines(stdout)[4]["*order"]).toBeNull();
});

test("a table for people lets no escape sequence through", () => {
  const { stdout } = tracepin(["query", values.file, `SELECT "*order".id AS id, file FROM tp1 WHERE id <= -2`]);
  expect(stdout).toBe('id  file\n-2  \\u001b[2J"q",\\nü\n-3  -2+3\n');
});

test("columns have the program's types, widened where sites differ", async () => {
  expect(
    await rowsOf(`SELECT typeof(big), typeof("*order".sizes), "$stack"[2].function, _file FROM tp1 LIMIT 1`),
  ).toEqual([["UBIGINT", "SMALLINT[]", "main", "values.c"]]);
  expect(await rowsOf("SELECT function, value FROM tp3")).toEqual([
    ["sized_narrow", -3n],
    ["sized_wide", 4294967295n],
  ]);
  expect(await rowsOf("SELECT host, n, N_2, _host FROM tp4")).toEqual([[-(2n ** 100n), 1, 2, hostname()]]);
});

test.each([
  `SELECT "*order".id, t."*ORDER".cost.price FROM tp1 t ORDER BY frame`,
  `SELECT "*order".id, "*order" FROM tp1 ORDER BY frame`,
  `SELECT "*order".id, t FROM tp1 t ORDER BY frame`,
  `SELECT "*order".id, tp1 FROM tp1 ORDER BY frame`,
  `SELECT "*order".id, * FROM tp1 ORDER BY frame`,
  `SELECT "*order".id, COLUMNS('order') FROM tp1 ORDER BY frame`,
  `SELECT "*order".id, "*order".to_json() FROM tp1 ORDER BY frame`,
  `SELECT "*order".id, "*order"['sku'] FROM tp1 ORDER BY frame`,
  `SELECT s.o.sku, i FROM (SELECT "*order" AS o, "*order".id AS i FROM tp1) s ORDER BY i`,
  `SELECT data_type, i FROM information_schema.columns, (SELECT min("*order".id) AS i FROM tp1) WHERE column_name = '*order'`,
])("a query that names some members of a struct sees what it would of the whole: %s", async (sql) => {
  // The tables are made for a query that needs all of them.
  const ofWhole = await withDatabase("FROM tp1", [values.file], async (it) => (await it.run(sql)).getRowsJS());
  expect(await rowsOf(sql)).toEqual(ofWhole);
});

test("a struct's other members are not read where a query names only some", async () => {
  const type = await withDatabase(`SELECT "*order".sku FROM tp1`, [values.file], async (database) =>
    (await database.run(`SELECT typeof("*order") FROM tp1 LIMIT 1`)).getRowsJS(),
  );
  expect(type).toEqual([["STRUCT(sku VARCHAR)"]]);
});

test("members of a base that a class has twice each keep their value", async () => {
  const { file } = record("show collect *both", compile("analysis/repeated-base.cc", "g++ -O2 -g"));
  const both = { "Base::x": 1, "Base::x (2)": 2, x: 3 };
  expect(jsonLines(tracepin(["dump", file, "--json"]).stdout)[0].values).toEqual({ "*both": both });
  expect(await rowsOf(`SELECT "*both" FROM tp1`, [file])).toEqual([[both]]);
});

test("frames has what dump prints, in a released sample too", async () => {
  const rows = await rowsOf(
    `SELECT frame::INT, tracepoint, time::DOUBLE, pid, tid, task::INT, function, file, line, pc FROM frames`,
  );
  expect(rows).toEqual(values.snapshots.map((snapshot) => Object.values(snapshot).slice(0, 10)));
  const old = join(ROOT, "test/trace/samples/format-3/shop.trace");
  expect(await rowsOf(`SELECT "values"->>'$."*order".customer', missing FROM frames LIMIT 1`, [old])).toEqual([
    ["harbour-cafe", '{"*(int *)8":"unreadable at 0x8"}'],
  ]);
});

test("calls lead to their arguments and results", async () => {
  const sql = `SELECT "*order".id, "$retval", duration = "$duration" AND start = tp1.time, depth FROM calls
    JOIN tp1 ON tp1.frame = entry_frame JOIN tp2 ON tp2.frame = return_frame WHERE rush`;
  expect(await rowsOf(sql)).toEqual([[-1n, -1, true, 0]]);
  expect(await rowsOf("SELECT duration, return_frame FROM calls WHERE function = 'huge'")).toEqual([[null, null]]);
});

test("many traces are told apart, and share the wall clock", async () => {
  const copy = join(scratchDirectory(), "it's.tpin");
  copyFileSync(values.file, copy);
  const rows = await rowsOf("SELECT trace, host, count(*), min(wall_time) FROM tp1 GROUP BY ALL", [values.file, copy]);
  expect(rows.map((row) => row.slice(0, 3)).sort()).toEqual(
    [values.file, copy].sort().map((path) => [path, hostname(), 5n]),
  );
  const first = Date.parse(values.info.started) + values.snapshots[0].time / 1e6;
  expect(Math.abs((rows[0][3] as Date).getTime() - first)).toBeLessThan(2);
  expect(await rowsOf("SELECT sum(hits) FROM tracepoints JOIN traces USING (trace)", [values.file, copy])).toEqual([
    [26n],
  ]);
});

test("sums over many chunks are those of the program", async () => {
  const count = 40_000n;
  const program = compile("../../bench/peers/hot.c");
  const file = newTracePath();
  tracepin([
    "record",
    "-o",
    file,
    "--on-full",
    "wait",
    "-e",
    "work",
    "-e",
    "work%return",
    "--",
    program,
    String(count / 2n),
    2,
  ]);
  const sql = `SELECT count(*), sum(id), count(DISTINCT calls.tid), sum("$retval" - 1000003 * id - amount) FROM calls
    JOIN tp1 ON tp1.frame = entry_frame JOIN tp2 ON tp2.frame = return_frame`;
  expect(await rowsOf(sql, [file])).toEqual([[count, (count / 2n) * (count / 2n - 1n), 2n, 0n]]);
});

describe("on more rows than a batch holds", () => {
  let run: ReturnType<typeof record>;
  beforeAll(() => {
    const tracepoints = ["show collect *item, first, second", "dive", "dive%return", "surface", "surface%return"];
    run = record(tracepoints, compile("analysis/plain.c"));
  });
  const printed = (sql: string) => jsonLines(tracepin(["query", run.file, sql, "--json"]).stdout);

  test("strings, enums, pointers and structs are those that dump shows", () => {
    const shown = run.snapshots.filter(({ tracepoint }) => tracepoint === 1).map(({ values }) => values);
    const textOrNull = (key: string, value) => (key !== "link" && value === "0x0" ? null : value);
    const unnamedAsText = (key: string, value) => (key === "color" ? String(value) : textOrNull(key, value));
    const rows = printed(`SELECT "*item", first, second FROM tp1`);
    expect(rows[2]).toEqual({
      "*item": { name: "abc", note: "thirteen bytes", link: "0x1", inner: { number: -2, color: "2" }, is_odd: false },
      first: "thirteen bytes",
      second: "",
    });
    expect(rows).toEqual(JSON.parse(JSON.stringify(shown), unnamedAsText));
  });

  test("calls that never return nest, and end together, though the first pass at a query is optimistic", () => {
    const sql = "SELECT function, count(*) AS n, max(depth) AS depth FROM calls GROUP BY 1 ORDER BY 1";
    expect(printed(sql).map(Object.values)).toEqual([
      ["dive", 3000, 2999],
      ["show", 2100, 0],
      ["surface", 1, 0],
    ]);
  });
});

test("a metric in a file fails where it misses its threshold", () => {
  const path = join(scratchDirectory(), "my metric.sql");
  const lines = [
    "\uFEFF-- expect: slowest < 100s",
    "-- expect: calls > 5",
    "SELECT max(duration) AS slowest, count(duration) AS calls FROM calls;",
  ];
  writeFileSync(path, lines.join("\r\n"));
  const { status, stdout, stderr } = tracepin(["query", values.file, "-f", path, "--json"]);
  expect([status, jsonLines(stdout)[0].calls]).toEqual([1, 5]);
  expect(stderr).toMatch(
    /^tracepin: the metric missed its threshold\n {2}`calls > 5` does not hold for slowest = \d+, calls = 5\n$/,
  );
  for (const sql of [path, lines.join("\r\n").slice(1)])
    expect(tracepin(["query", values.file, sql, "--json"])).toMatchObject({ status, stdout, stderr });
  writeFileSync(path, lines.join("\r\n"), "utf16le");
  expect(tracepin(["query", values.file, path]).stderr).toContain("not SQL in UTF-8");
});

test("a metric that measures nothing misses, and quoted text is left alone", async () => {
  expect(expectationsIn("SELECT '-- expect: a' /* -- expect: b */ -- Expect: c")).toEqual(["c"]);
  const miss = (sql: string, condition: string) =>
    Database.use(async (database) => (await keep(database, await database.stream(sql)), missOf(database, condition)));
  expect(await miss("SELECT 1500 AS t, '2ms' AS s", "t = 1.5us AND s = '2ms'")).toBeUndefined();
  expect(await miss("SELECT NULL::INT AS t", "t < 1")).toContain("t = NULL");
  expect(await miss("SELECT 1 AS t WHERE false", "t < 2")).toContain("no row");
});

test("mistakes in SQL are explained", async () => {
  await expect(rowsOf("SELEC 1")).rejects.toMatchObject({ kind: "syntax" });
  await expect(rowsOf("SELECT bog FROM tp1")).rejects.toMatchObject({
    kind: "expression",
    message: expect.stringContaining("bog"),
  });
  await expect(rowsOf("/* nothing */")).rejects.toMatchObject({ kind: "usage" });
});

test("no extension is fetched", async () => {
  let connections = 0;
  const server = createServer((socket) => (connections++, socket.destroy())).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as { port: number }).port}`;
  await Database.use(async (database) => {
    await expect(database.run(`INSTALL httpfs FROM '${url}'`)).rejects.toThrow("cannot install");
    await expect(database.run(`SET autoinstall_known_extensions = true`)).rejects.toThrow("locked");
    await expect(database.run(`FROM read_csv('${url}/a.csv')`)).rejects.toThrow("httpfs");
  }).finally(() => server.close());
  expect(connections).toBe(0);
});
