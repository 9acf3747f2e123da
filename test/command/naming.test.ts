// A trace of a stripped program is named later, where its debug file is.

import { execFileSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { scratchDirectory } from "../support/compile.js";
import { serverLine, strippedServer } from "../support/stripped.js";
import { jsonLines, newTracePath, startTracepin, tracepin } from "../support/tracepin.js";

const trace = newTracePath();
let debugDirectory: string;

const dump = (...words: string[]) => tracepin(["dump", "--json", ...words]);
const callersIn = (stdout: string) => jsonLines(stdout).map(({ values }) => values.$stack.slice(0, 4));

beforeAll(() => {
  const server = strippedServer();
  debugDirectory = server.debugDirectory;
  const symbols = execFileSync("nm", [join(debugDirectory, "server.debug")], { encoding: "utf8" });
  const address = /^0*(\w+) t measure$/m.exec(symbols)![1];
  const tracepoints = [`server!*0x${address} collect $caller`, "libc.so.6!malloc if $arg0 == 1000 collect $stack"];
  tracepin(["record", "-o", trace, ...tracepoints.flatMap((it) => ["-e", it]), "--", server.program], { input: "1\n" });
  rmSync(server.program);
});

test("--debug-dir names sites, stacks and pointers to code, and a copy keeps the names", () => {
  expect(dump(trace).stdout).not.toMatch(/measure|server\.c/);
  const { stdout, stderr } = dump(trace, "--debug-dir", debugDirectory);
  const [site] = jsonLines(stdout);
  expect([site.function, site.file, stderr]).toEqual(["measure", "server.c", ""]);
  expect(tracepin(["dump", trace, "--debug-dir", debugDirectory]).stdout).toMatch(/<serve\+\d+>/);
  expect(callersIn(stdout.split("\n")[1])[0].slice(1)).toMatchObject([
    { function: "measure", file: "server.c", line: serverLine("MEASURED") + 1 },
    { function: "serve", line: serverLine("NEVER") - 1 },
    { function: "main" },
  ]);
  const copy = join(scratchDirectory(), "named.tpin");
  tracepin(["export", "--format", "tpin", "-o", copy, "--debug-dir", debugDirectory, trace]);
  expect(dump(copy).stdout).toBe(stdout);
});

test("a debug file of another build names nothing", () => {
  const other = strippedServer("gcc -O2 -g -Wl,--build-id").debugDirectory;
  const { stdout, stderr } = dump(trace, "--debug-dir", other);
  expect(stderr).toContain("server.debug is from another build of server");
  expect(stdout).not.toMatch(/measure|server\.c/);
});

test("so does debuginfod", async () => {
  const [store, debugFile] = [scratchDirectory(), join(debugDirectory, "server.debug")];
  const id = /Build ID: (\w+)/.exec(
    execFileSync("readelf", ["-n", debugFile], { encoding: "utf8", stdio: "pipe" }),
  )![1];
  cpSync(debugFile, join(store, "buildid", id, "debuginfo"));
  const env = { ...process.env, DEBUGINFOD_URLS: `file://${store}`, DEBUGINFOD_CACHE_PATH: scratchDirectory() };
  const { stdout } = await startTracepin(["dump", "--json", trace], { env }).ended;
  expect(jsonLines(stdout)[0]).toMatchObject({ function: "measure", file: "server.c" });
});
