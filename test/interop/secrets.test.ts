// Masking and --otlp beside the other ways to run: over a real sshd and TLS, within calls, with an agent script, SQL and an empty cache.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { inRoot, Sshd } from "../../bench/sshd.js";
import { compile, ROOT, scratchDirectory } from "../support/compile.js";
import {
  jsonLines,
  newTracePath,
  readTrace,
  record,
  Started,
  startTracepin,
  tracepin,
  valuesOf,
} from "../support/tracepin.js";
import { decompressed, plantedIn } from "../trace/secrets/support.js";
import { expectOrders, ORDER_TRACEPOINTS } from "../ui/export/orders.js";

const REDACT = ["--redact", "password", "--redact", "*_token", "--redact", "token", "--redact", "cookie"];

async function tlsCollector() {
  const [key, certificate] = ["key", "certificate"].map((name) => join(scratchDirectory(), name));
  const request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(" ");
  execFileSync("openssl", [...request, "-keyout", key, "-out", certificate], { stdio: "ignore" });
  const bodies: string[] = [];
  const server = createServer(
    { key: readFileSync(key), cert: readFileSync(certificate) },
    async (request, response) => {
      bodies.push(await text(request));
      response.end("{}");
    },
  );
  onTestFinished(() => (server.close(), server.closeAllConnections()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, certificate, bodies };
}

function starter(variables = {}) {
  const [cwd, env] = [scratchDirectory(), { ...process.env, DEBUGINFOD_URLS: "", ...variables }];
  const start = (...words: (string | number)[]) => startTracepin(words, { cwd, env });
  function masked(name = "trace.tpin") {
    expect(plantedIn(decompressed(join(cwd, name)))).toEqual([]);
    return readTrace(join(cwd, name)).snapshots;
  }
  return { cwd, start, masked };
}

test("--redact and --otlp hold over ssh, in a saved copy too", async () => {
  const sshd = await new Sshd(join(ROOT, "build/interop/ssh"), scratchDirectory()).listen();
  onTestFinished(() => sshd.close());
  copyFileSync(compile("secrets/orders.c"), join(sshd.root, "usr/bin/orders"));
  const [since, { url, certificate, bodies }] = [Date.now(), await tlsCollector()];
  const { start, masked } = starter({ TRACEPIN_SSH: sshd.client, NODE_EXTRA_CA_CERTS: certificate });
  const program = await new Started(inRoot(sshd.root, ["/usr/bin/orders", "--token=PLANT-flag"])).printed("ready");
  const target = ["--ssh", "web", "-p", program.pid];
  const run = await start("record", ...target, "--otlp", url, ...REDACT, ...ORDER_TRACEPOINTS).printed("tracing ");
  program.send("2\n");
  await program.printed("served 2");
  expect((await start("ctl", ...target, "save", "saved.tpin").ended).status).toBe(0);
  program.send("0\n");
  expect((await run.ended).stderr).toContain(`sent 12 spans and 4 logs to ${url}, 0 dropped`);
  expectOrders(bodies.join(""), since);
  expect([masked().length, masked("saved.tpin").length]).toEqual([28, 28]);
});

test("nothing goes to a collector whose certificate is not trusted", async () => {
  const { url, bodies } = await tlsCollector();
  const run = starter().start("record", "--otlp", url, "-e", "charge", "--", compile("secrets/orders.c"));
  run.send("1\n0\n");
  expect((await run.ended).stderr).toMatch(/dropped 4 spans and 0 logs: self.signed certificate/);
  expect(bodies).toEqual([]);
});

test("--redact holds within calls, and in what a circular run saves", async () => {
  const { start, masked } = starter();
  const program = await new Started([compile("secrets/orders.c")]).printed("ready");
  const words = ["--circular", "--within", "serve if $retval == 104", "-e", "charge", "-e", "note", ...REDACT];
  const run = await start("record", "-p", program.pid, ...words).printed("tracing ");
  program.send("2\n");
  await program.printed("served 2");
  expect((await start("ctl", "-p", program.pid, "save", "saved.tpin").ended).status).toBe(0);
  program.send("0\n");
  await run.ended;
  for (const name of ["trace.tpin", "saved.tpin"]) {
    const charges = masked(name).filter((it) => it.function === "charge");
    expect(valuesOf(charges, "cents").toSorted()).toEqual([100, 100, 2, 2]);
    expect(valuesOf(charges, "password")).toEqual([null, null, null, null]);
  }
});

test("--redact holds for what an agent script emits", async () => {
  const { cwd, start, masked } = starter();
  const script = `import { emit, tracepoint } from "tracepin/agent";
    tracepoint("charge", ({ values }) => emit({ password: values.password, size: values.password.length }));`;
  writeFileSync(join(cwd, "script.js"), script);
  const program = await new Started([compile("secrets/orders.c")]).printed("ready");
  const words = ["-o", "trace.tpin", "--agent-script", "script.js", "-e", "note", ...REDACT];
  const run = await start("trace", "-p", program.pid, ...words).printed("tracing ");
  program.send("1\n");
  await run.printed("size = 9");
  run.child.kill("SIGINT");
  await run.ended;
  expect(masked().map(({ values }) => values)).toContainEqual({ password: null, size: "PLANT-one".length });
});

test("neither SQL nor a condition takes a mask for a value", () => {
  const tracepoints = ["login collect pin, $rdx, tries", "save collect *account"];
  const { file } = record(tracepoints, compile("secrets/login.c"), ["--redact", "pin"]);
  const sql = 'SELECT pin, "$rdx" AS rdx, tries FROM tp1';
  expect(jsonLines(tracepin(["query", file, sql, "--json"]).stdout)).toEqual([{ pin: null, rdx: null, tries: 2 }]);
  expect(tracepin(["dump", file, "--where", 'account->url == "pg://ada:*********@db/shop"']).stdout).toBe("");
});

test("the cache keeps neither a string of a condition, nor a number that --redact hides", () => {
  const env = { ...process.env, DEBUGINFOD_URLS: "", XDG_CACHE_HOME: scratchDirectory() };
  for (const words of [['query if sql == "PLANT-typed"'], ["query if rows == 1414417488", "--redact", "rows"]]) {
    const { status } = tracepin(["record", "-o", newTracePath(), "-e", ...words, "--", compile("secrets/common.c")], {
      env,
    });
    expect(status).toBe(0);
  }
  const folder = join(env.XDG_CACHE_HOME, "tracepin/index");
  const entries = readdirSync(folder).map((name) => readFileSync(join(folder, name)));
  expect(entries.length).toBeGreaterThan(0);
  expect(plantedIn(Buffer.concat(entries))).toEqual([]);
});
