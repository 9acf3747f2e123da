import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, chownSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { PROGRAMS, scratchDirectory } from "../support/compile.js";
import { attachTo, infoOf, newTracePath, readTrace, Started, startTracepin, until } from "../support/tracepin.js";

const NOBODY = 65534;

function directoryForNobody() {
  const directory = scratchDirectory();
  chmodSync(dirname(directory), 0o755);
  chownSync(directory, NOBODY, NOBODY);
  return directory;
}

/** Arming every function takes a minute, so that is left to `npm run soak`. */
const CPYTHON = process.env.TRACEPIN_SOAK_ROUNDS
  ? { functions: "*", leastSites: 10_000, leastHits: 10_000_000 }
  : { functions: "Py[A-Z]*", leastSites: 2000, leastHits: 1_000_000 };

test(
  `CPython's own tests give the same results with a tracepoint on each of ${CPYTHON.functions}`,
  { timeout: 400_000 },
  async () => {
    const modules = ["bool", "dict", "exceptions", "generators", "struct", "math", "class", "contextlib", "thread"];
    const command = ["/usr/bin/python3.11", "-m", "unittest", ...modules.map((name) => `test.test_${name}`)];
    const verdict = (stderr: string) => stderr.match(/^(Ran \d+ tests|OK.*|FAIL.*|ERROR.*)/gm);
    const untraced = spawnSync(command[0], command.slice(1), { encoding: "utf8", cwd: scratchDirectory() });
    const file = newTracePath();

    const traced = await startTracepin([
      "record",
      "-o",
      file,
      "-e",
      `python3.11!${CPYTHON.functions} collect $rdi every 1000`,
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
  const command = ["lua5.4", join(PROGRAMS, "target/interpreter_work.lua")];
  const file = newTracePath();

  const traced = await startTracepin(["record", "-o", file, "-e", "lvm.c:* collect $rax", "--", ...command]).ended;

  expect(traced).toMatchObject({ status: 0, stdout: execFileSync(command[0], command.slice(1), { encoding: "utf8" }) });
  const [{ sites, hits }] = infoOf(file).tracepoints;
  expect(sites.filter((site) => site.function === "luaV_execute").length).toBeGreaterThan(300);
  expect(hits).toBeGreaterThan(50_000);
});

test("PostgreSQL serves pgbench while its backends are followed", async () => {
  const directory = directoryForNobody();
  const asNobody = { uid: NOBODY, gid: NOBODY, cwd: directory, env: { PGHOST: directory, PGDATABASE: "postgres" } };
  const bin = (name: string) => `/usr/lib/postgresql/15/bin/${name}`;
  const run = (name: string, ...args: string[]) =>
    execFileSync(bin(name), args, { ...asNobody, encoding: "utf8", stdio: "pipe" });
  run("initdb", "--no-sync", "data");
  const options = ["-D", "data", "-k", directory, "-c", "listen_addresses=", "-c", "fsync=off"];
  const server = await new Started([bin("postgres"), ...options], asNobody).printed("ready to accept connections");
  run("pgbench", "--initialize");

  const tracing = await attachTo(server.pid, ["pg_parse_query collect (char *)$arg0", "WaitLatch"], ["--follow-forks"]);
  const report = run("pgbench", "--client=4", "--transactions=100");
  tracing.child.kill("SIGINT");

  expect(await tracing.ended).toMatchObject({ status: 0, stderr: expect.not.stringContaining("warning") });
  expect(report).toContain("number of transactions actually processed: 400/400");
  const inserts = readTrace(tracing.file).snapshots.filter(({ values }) =>
    values["(char *)$arg0"]?.startsWith("INSERT"),
  );
  expect(inserts).toHaveLength(400);
  expect(new Set(inserts.map(({ pid }) => pid)).size).toBe(4);
  expect(run("pgbench", "--transactions=10")).toContain("10/10");
  server.child.kill("SIGINT");
  expect(await server.ended).toMatchObject({
    status: 0,
    stderr: expect.not.stringMatching(/ERROR|PANIC|terminated by signal/),
  });
});

test("nginx serves every request, through a reload, while its workers are followed", async () => {
  const directory = directoryForNobody();
  const socketPath = join(directory, "socket");
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    .map((name) => `${name}_temp_path tmp;`)
    .join("");
  const configure = (answer: string) => {
    const http = `http { access_log off; ${temporary} server { listen unix:${socketPath}; return 200 ${answer}; } }`;
    writeFileSync(join(directory, "nginx.conf"), `daemon off; pid pid; worker_processes 2; events {} ${http}`);
  };
  let requests = 0;
  const request = () =>
    new Promise((resolve, reject) => {
      requests++;
      get({ socketPath, agent: false }, (response) => response.setEncoding("utf8").on("data", resolve)).on(
        "error",
        reject,
      );
    });
  configure("before");
  const server = new Started(["/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"], {
    uid: NOBODY,
    gid: NOBODY,
  });
  await until(
    () =>
      existsSync(socketPath) &&
      readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, "utf8").split(" ").length > 2,
  );

  const tracing = await attachTo(server.pid, "ngx_http_process_request", ["--follow-forks"]);
  for (let count = 0; count < 50; count++) expect(await request()).toBe("before");
  configure("after");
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
