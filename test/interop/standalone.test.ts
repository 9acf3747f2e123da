// The standalone archive, in a root that has only a static busybox.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { inRoot } from "../../bench/sshd.js";
import { compile, ROOT, scratchDirectory } from "../support/compile.js";
import { serverLine } from "../support/stripped.js";
import { jsonLines, Started, valuesOf } from "../support/tracepin.js";

const PLACE = "/opt/my: tôols";
const [root, archive] = [join(scratchDirectory(), "root"), join(scratchDirectory(), "tracepin.tar.gz")];

const start = (...words: string[]) => new Started(inRoot(root, [`${PLACE}/tracepin/bin/tracepin`, ...words]));

beforeAll(() => {
  execFileSync(process.execPath, [join(ROOT, "dist/remote/standalone.js"), archive]);
  execFileSync("cp", ["-a", join(ROOT, "build/interop/ssh/bare"), root]);
  mkdirSync(root + PLACE, { recursive: true });
  execFileSync("tar", ["-xzf", archive], { cwd: root + PLACE });
  copyFileSync(compile("remote/server.c", "gcc -O1 -g -gz -static"), join(root, "bin/server"));
});

test("it is under 50 MB, and has the licence of each part", () => {
  expect(statSync(archive).size).toBeLessThan(50e6);
  const licences = `${root}${PLACE}/tracepin/licenses`;
  const parts = readFileSync(join(licences, "INDEX"), "utf8").match(/^[^:]+/gm)!;
  for (const part of [/^node-/, /^libc6/, /^libdw1/, /^koffi-/, /^iced-x86-/, /^uplot-/])
    expect(parts).toContainEqual(expect.stringMatching(part));
  for (const part of parts) expect(readdirSync(join(licences, part))).not.toEqual([]);
});

test("it records in the background, and reads", async () => {
  const server = await new Started(inRoot(root, ["/bin/server"])).printed("ready");
  const [target, line] = [["-p", String(server.pid)], `server.c:${serverLine("MEASURED")} collect request->path`];
  expect(await start("record", "--background", ...target, "-e", line).ended).toMatchObject({ status: 0 });
  server.send("2\n");
  await server.printed("total 9");
  expect(await start("ctl", ...target, "stop").ended).toMatchObject({ status: 0 });
  const { stdout } = await start("dump", "--json", "trace.tpin").ended;
  expect(valuesOf(jsonLines(stdout), "request->path")).toEqual(["/odd", "/even"]);
  const planted = join(root, "opt/node_modules/@duckdb/node-bindings");
  mkdirSync(planted, { recursive: true });
  writeFileSync(join(planted, "index.js"), "process.exit(9)");
  const { status, stderr } = await start("query", "trace.tpin", "select 1").ended;
  expect([status, stderr]).toEqual([1, expect.stringMatching(/has no SQL[^]*npm/)]);
});
