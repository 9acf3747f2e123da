import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run } from "../../host/ui/cli/export.js";
import { compile, scratchDirectory } from "../support/compile.js";
import { jsonLines, record, tracepin } from "../support/tracepin.js";

test("Rust's containers, tuples and enums have columns in SQL, and fields in CTF", async () => {
  const tracepoints = ["enums::holds collect slice, names, *order, *pair", "enums::obey collect *command"];
  const { file, snapshots } = record(tracepoints, compile("values/enums.rs", "rustc -g"));
  const sql = `SELECT slice, names, "*order", "*pair"."1" AS second, (SELECT first("*command") FROM tp2) AS command FROM tp1`;
  expect(jsonLines(tracepin(["query", file, sql, "--json"]).stdout)).toEqual([
    {
      slice: [-1, 2],
      names: ["a", "bc"],
      "*order": { id: 7, name: "bob", tags: ["new", "paid"], note: '{"Some":"soon"}', parent: "None" },
      second: 7.5,
      command: "Quit",
    },
  ]);
  const output = join(scratchDirectory(), "ctf");
  await run(file, { format: "ctf", output });
  const events = execFileSync("babeltrace2", [output], { encoding: "utf8" });
  expect(events.trim().split("\n")).toHaveLength(snapshots.length);
  expect(events).toContain('tags_length = 2, tags = [ [0] = "new", [1] = "paid" ]');
});
