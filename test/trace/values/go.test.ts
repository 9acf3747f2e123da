import { expect, test } from "vitest";
import { jsonLines, tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { choosing, traced } from "./tracing.js";

test("Go's strings and package variables decide conditions, at a hit and afterwards", () => {
  const [equal, ordered] = ['path == "/café"', 'path < "/d" && len(body) == 3'].map((it) =>
    choosing("main.handle", it, "id"),
  );
  const all = "main.handle collect $args, main.counter";
  const run = traced([equal, ordered, all], buildGo("values/server.go"));
  expect(run.stdout).toBe("hello 43 12\n");
  expect([equal, ordered].map((it) => run.of(it).map(({ values }) => values.id))).toEqual([[2], [0, 2]]);
  const { stdout } = tracepin(["dump", run.file, "--json", "--where", 'main.counter > 40 && path != "/café"']);
  expect(jsonLines(stdout).map((it) => it.values)).toEqual([
    { id: 1, path: "/index", body: "\x01\x02\x01", weight: 1.5, urgent: false, "main.counter": 41 },
  ]);
});
