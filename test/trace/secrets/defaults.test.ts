// What masking must leave alone.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { collectsText } from "../../../host/trace/secrets/collected-text.js";
import { looksSecret } from "../../../host/trace/secrets/names.js";
import { Signs } from "../../../host/trace/secrets/signs.js";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { run as exportTrace } from "../../../host/ui/cli/export.js";
import { compile, scratchDirectory } from "../../support/compile.js";
import { record } from "../../support/tracepin.js";
import { readOtlp } from "../../ui/export/otlp-support.js";
import { decompressed, plantedIn } from "./support.js";

describe("by default", () => {
  let run: ReturnType<typeof record>;
  beforeAll(() => {
    const secrets = ["--password=admin", "PGPASSWORD=postgres", "--token", "1", "--otp=123456", "--api-key=k7Qzk2m9Lx"];
    const tracepoints = ["query", "compile", "move collect *point, point->y[0]@2", "move collect *peer"];
    run = record(tracepoints, [compile("secrets/common.c"), ...secrets]);
  });

  test("a common secret takes no other value with it, and what is masked gets a warning", () => {
    expect(run.snapshots.filter(({ tracepoint }) => tracepoint !== 3).map(({ values }) => values)).toEqual([
      { sql: "SELECT 1 FROM postgres_log WHERE admin = 123456", rows: Buffer.from("k7Qz").readInt32LE(), id: 1 },
      { sql: "--password=*****", rows: 1, id: 123456 },
      { sql: "postgres://postgres:********@db:5432/x", rows: 0, id: 0 },
      { pass: 1000, lines: 1000 },
      { "*peer": { port: 80, url: "pg://ada:************@db" } },
    ]);
    expect(run.stderr).toContain("masked what looks like a secret in some values");
  });

  test("OTLP keeps a number that only equals one whose name looks secret", async () => {
    const output = join(scratchDirectory(), "out");
    await exportTrace(run.file, { format: "otlp", output } as never);
    const { spans, logs } = readOtlp(readFileSync(output, "utf8"));
    const { attributes } = [...spans, ...logs].find((it) => "pass" in it.attributes);
    expect(attributes).toMatchObject({ pass: "<redacted>", lines: 1000 });
  });

  test("records are searched only where a probe collects text, which may be within a struct", () => {
    const trace = TraceFile.open(run.file);
    const searched = trace.probes.filter(({ collection }) => collectsText(collection));
    expect(new Set(searched.map(({ tracepoint }) => tracepoint))).toEqual(new Set([1, 4]));
    trace.close();
  });
});

test.each([[[]], [["--redact", "port"]]])("a URL's password is masked in wide strings, with %j", (flags) => {
  const run = record("connect_to collect *peer", [compile("secrets/wide.c")], flags);
  const url = "pg://adé:***********@db/x";
  expect(run.snapshots[0].values["*peer"]).toMatchObject({ utf16: url, utf32: url, array: url, plain: "x://h:80/é" });
  expect(plantedIn(Buffer.from(decompressed(run.file).filter(Boolean)))).toEqual([]);
});

test.each([":\0/\0/\0", ":\0\0\0/\0\0\0/\0\0\0"])("each wide URL is found wherever it lies: %j", (sought) => {
  const signs = new Signs({ inUrls: looksSecret });
  for (let before = 0; before < 300; before += 2) {
    const once = "x".repeat(before) + sought;
    for (const after of ["", "x".repeat(200)])
      expect(signs.in(Buffer.from(once + once + after), true)).toEqual([before, once.length + before]);
  }
});

test("a URL's secret is found wherever it lies, and a plain URL is passed over", () => {
  const signs = new Signs({ inUrls: looksSecret });
  for (let before = 0; before < 140; before++) {
    const found = (url: string, after = before % 2 ? 100 : 0) =>
      signs.in(Buffer.from(":x/".repeat(50).slice(0, before) + url.padEnd(after)), true);
    for (const url of ["x://a:b@c", "x://a:12@c", "x://h:80/?a=1&api_key=2", "x://a:cut@"])
      expect(found(url), url).toEqual([before + 1]);
    expect(found("x://h:80/a?page=2")).toEqual([]);
  }
});
