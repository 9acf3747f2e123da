// Shows the text of each SQLite statement as it starts to run, by asking SQLite itself.
//   tracepin trace --types /usr/include/sqlite3.h --agent-script sqlite.ts -- sqlite3 :memory: 'select 1'

import { emit, type HeldHit, tracepoint } from "tracepin/agent";

// Neither function takes a lock or changes anything, so they are safe to call while the thread waits.
function showStatement(hit: HeldHit): void {
  const statement = hit.evaluate("$arg0");
  if (!hit.invoke("sqlite3_stmt_busy", statement)) emit({ sql: hit.invoke("sqlite3_sql", statement) });
}

tracepoint("sqlite3_step", showStatement, { hold: 30_000 });
