import { execFileSync } from "node:child_process";
import { chownSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { compile, ROOT, scratchDirectory } from "../../support/compile.js";
import { postgresProgram } from "../../support/installed.js";
import { jsonLines, Started, startTracepin, tracepin } from "../../support/tracepin.js";
import { rowsOf } from "./support.js";

const NAP = 20e6;
const NOBODY = 65534;

const glib = execFileSync("pkg-config", ["--cflags", "--libs", "glib-2.0"], { encoding: "utf8" }).trim();
const habits = compile("script/habits.c", `gcc -O2 -g -w ${glib}`);
const example = (name: string) => ["script", "-s", join(ROOT, `examples/${name}.d`)];

function runExample(name: string, ...args: string[]) {
  const { status, stdout, stderr } = tracepin([...example(name), "--json", ...args, "--", habits]);
  expect({ status, stderr }).toEqual({ status: 0, stderr: expect.not.stringContaining("error") });
  const rows = jsonLines(stdout);
  return {
    rows,
    of: (aggregation: string) => rowsOf(rows, aggregation),
    meanNap: Number(/mean nap +(\d+)/.exec(stderr)![1]),
  };
}

function expectBetween(value: unknown, least: number, most: number) {
  expect(value).toBeGreaterThanOrEqual(least);
  expect(value).toBeLessThanOrEqual(most);
}

test("system calls by name are those that strace sees, once the program has begun", () => {
  const cwd = scratchDirectory();
  execFileSync("strace", ["-o", "log", habits], { cwd, stdio: "ignore" });
  const names = readFileSync(join(cwd, "log"), "utf8").match(/^\w+(?=\()/gm)!;
  const own = names.slice(names.indexOf("creat"));
  const counts = runExample("system-calls").of("calls");
  // Whether the heap is first set up before the entry point is GLib's affair.
  const rest = Object.fromEntries(Object.entries(counts).filter(([name]) => name !== "brk" && name !== "getrandom"));
  expect(rest).toEqual(Object.fromEntries(own.map((name) => [name, own.filter((it) => it === name).length])));
});

test("the distribution of allocation sizes", () => {
  expect(runExample("allocation-sizes").of("bytes")).toEqual({ "": { 0: 4, 16: 10, 32: 4, 4096: 4 } });
});

test("the mean lifetime of GLib's allocations", () => {
  const { of, meanNap } = runExample("allocation-lifetime");
  expect(of("freed")).toEqual({ "allocations freed": 3 });
  expectBetween(of("lifetime")["mean lifetime (ns)"], NAP, meanNap);
});

test("the stacks of zero-byte allocations", () => {
  const stacks = runExample("zero-allocations").rows.map(({ keys: [stack], value }) => [
    stack.slice(0, 3).map((frame: string) => frame.replace(/\+0x.*/, "")),
    value,
  ]);
  expect(stacks).toEqual([
    [["libc.so.6`malloc", "habits`allocate", "habits`main"], 1],
    [["libc.so.6`malloc", "habits`allocate", "habits`careless"], 3],
  ]);
});

test("the average time between two USDT probes", () => {
  const { of, meanNap } = runExample("probe-interval", "habits", "nap-start", "nap-done");
  expect(of("intervals")).toEqual({ intervals: 3 });
  expectBetween(of("average")["average (ns)"], NAP, meanNap);
});

test("time blocked in system calls, by stack", () => {
  const { rows, meanNap } = runExample("blocked-time");
  const naps = rows.filter(
    ({ keys: [name, stack] }) => name === "clock_nanosleep" && /habits`nap\+/.test(stack.join()),
  );
  expectBetween(
    naps.reduce((sum, { value }) => sum + value, 0),
    3 * NAP * 0.9,
    3 * meanNap + 3,
  );
});

test("bytes read and written, by file", () => {
  const { of } = runExample("file-bytes");
  expect([of("read"), of("written")]).toEqual([{ notes: 120 }, { notes: 300, 2: 30 }]);
});

test("PostgreSQL's slowest queries", async () => {
  const directory = mkdtempSync(join(tmpdir(), "tracepin-postgres-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  chownSync(directory, NOBODY, NOBODY);
  const asNobody = { uid: NOBODY, gid: NOBODY, cwd: directory, env: { PGHOST: directory, PGDATABASE: "postgres" } };
  execFileSync(postgresProgram("initdb"), ["--no-sync", "data"], { ...asNobody, stdio: "pipe" });
  const options = ["-D", "data", "-k", directory, "-c", "listen_addresses=", "-c", "fsync=off"];
  const server = await new Started([postgresProgram("postgres"), ...options], asNobody).printed(
    "ready to accept connections",
  );
  const tracing = await startTracepin([...example("slow-queries"), "--follow-forks", "-p", server.pid]).printed(
    "tracing ",
  );

  const queries = ["select pg_sleep(0.3)", "select 1", "select pg_sleep(0.1)"];
  const client = ["-X", "-c", "\\timing", ...queries.flatMap((query) => ["-c", query])];
  const report = execFileSync(postgresProgram("psql"), client, { ...asNobody, encoding: "utf8" });
  const waited = [...report.matchAll(/^Time: ([\d.]+) ms/gm)].map(([, time]) => Number(time) * 1000);
  tracing.child.kill("SIGINT");
  const { stdout } = await tracing.ended;
  server.child.kill("SIGINT");
  expect((await server.ended).status).toBe(0);

  const rows = [...stdout.matchAll(/^ *(\d+) {2}(.*)$/gm)].map(([, time, query]) => [query, Number(time)] as const);
  const times = Object.fromEntries(rows);
  expect(rows.map(([, time]) => time)).toEqual(rows.map(([, time]) => time).sort((a, b) => a - b));
  expect(rows).toHaveLength(3);
  [300e3, 0, 100e3].forEach((least, index) => expectBetween(times[queries[index]], least, waited[index]));
});
