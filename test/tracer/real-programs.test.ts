import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROGRAMS, scratchDirectory } from "../support/compile.js";
import { LUA, PYTHON, PYTHON_MODULE } from "../support/installed.js";
import { attachTo, infoOf, newTracePath, readTrace, startTracepin } from "../support/tracepin.js";
import { fetchFrom, startNginx, startPostgres } from "./servers.js";

/** Arming every function takes a minute, so that is left to `npm run soak`. */
const CPYTHON = process.env.TRACEPIN_SOAK_ROUNDS
  ? { functions: "*", leastSites: 10_000, leastHits: 10_000_000 }
  : { functions: "Py[A-Z]*", leastSites: 2000, leastHits: 1_000_000 };

test(
  `CPython's own tests give the same results with a tracepoint on each of ${CPYTHON.functions}`,
  { timeout: 400_000 },
  async () => {
    const modules = ["bool", "dict", "exceptions", "generators", "struct", "math", "class", "contextlib", "thread"];
    const command = [PYTHON, "-m", "unittest", ...modules.map((name) => `test.test_${name}`)];
    const verdict = (stderr: string) => stderr.match(/^(Ran \d+ tests|OK.*|FAIL.*|ERROR.*)/gm);
    const untraced = spawnSync(command[0], command.slice(1), { encoding: "utf8", cwd: scratchDirectory() });
    const file = newTracePath();

    const traced = await startTracepin([
      "record",
      "-o",
      file,
      "-e",
      `${PYTHON_MODULE}!${CPYTHON.functions} collect $rdi every 1000`,
      "--",
      ...command,
    ]).ended;

    expect(verdict(untraced.stderr)?.[0]).toMatch(/Ran \d{3,} tests/);
    expect(verdict(traced.stderr)).toEqual(verdict(untraced.stderr));
    expect(traced.status).toBe(untraced.status);
    const [{ sites, hits }] = infoOf(file).tracepoints;
    expect(sites.length).toBeGreaterThan(CPYTHON.leastSites);
    expect(hits).toBeGreaterThan(CPYTHON.leastHits);
  },
);

test("Lua gives the same result with a tracepoint on every line of its interpreter", async () => {
  const command = [LUA, join(PROGRAMS, "target/interpreter_work.lua")];
  const file = newTracePath();

  const traced = await startTracepin(["record", "-o", file, "-e", "lvm.c:* collect $rax", "--", ...command]).ended;

  expect(traced).toMatchObject({ status: 0, stdout: execFileSync(command[0], command.slice(1), { encoding: "utf8" }) });
  const [{ sites, hits }] = infoOf(file).tracepoints;
  expect(sites.filter((site) => site.function === "luaV_execute").length).toBeGreaterThan(300);
  expect(hits).toBeGreaterThan(50_000);
});

test("PostgreSQL serves pgbench while its backends are followed", async () => {
  const { server, run } = await startPostgres();
  await run("pgbench", "--initialize");

  const tracing = await attachTo(server.pid, ["pg_parse_query collect (char *)$arg0", "WaitLatch"], ["--follow-forks"]);
  const report = await run("pgbench", "--client=4", "--transactions=100");
  tracing.child.kill("SIGINT");

  expect(await tracing.ended).toMatchObject({ status: 0, stderr: expect.not.stringContaining("warning") });
  expect(report).toContain("number of transactions actually processed: 400/400");
  const inserts = readTrace(tracing.file).snapshots.filter(({ values }) =>
    values["(char *)$arg0"]?.startsWith("INSERT"),
  );
  expect(inserts).toHaveLength(400);
  expect(new Set(inserts.map(({ pid }) => pid)).size).toBe(4);
  expect(await run("pgbench", "--transactions=10")).toContain("10/10");
  server.child.kill("SIGINT");
  expect(await server.ended).toMatchObject({
    status: 0,
    stderr: expect.not.stringMatching(/ERROR|PANIC|terminated by signal/),
  });
});

test("nginx serves every request, through a reload, while its workers are followed", async () => {
  const { server, socket, configure } = await startNginx("return 200 before;");
  let requests = 0;
  const request = () => {
    requests++;
    return fetchFrom(socket);
  };

  const tracing = await attachTo(server.pid, "ngx_http_process_request", ["--follow-forks"]);
  for (let count = 0; count < 50; count++) expect(await request()).toBe("before");
  configure("return 200 after;");
  server.child.kill("SIGHUP");
  while ((await request()) !== "after" && requests < 20_000);
  for (let count = 0; count < 50; count++) await request();
  tracing.child.kill("SIGINT");

  expect(await tracing.ended).toMatchObject({ status: 0, stderr: expect.not.stringContaining("warning") });
  expect(infoOf(tracing.file)).toMatchObject({ frames: requests, lost: 0 });
  expect(await request()).toBe("after");
  server.child.kill("SIGTERM");
  expect(await server.ended).toMatchObject({ status: 0, stderr: "" });
});
