// --ssh through a stand-in for ssh, which runs the command here. test/interop/ssh.test.ts has a real sshd.

import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDirectory } from "../support/compile.js";
import { childrenOf, stateOf, statusOf, unlessGone } from "../support/process.js";
import { serverLine, strippedServer } from "../support/stripped.js";
import { newTracePath, readTrace, Started, startTracepin, until, valuesOf } from "../support/tracepin.js";

function start(ssh: string, words: (string | number)[], cwd = scratchDirectory()) {
  const path = join(scratchDirectory(), "ssh");
  writeFileSync(path, `#!/bin/sh\n${ssh}\n`, { mode: 0o755 });
  return startTracepin(words, { cwd, env: { ...process.env, DEBUGINFOD_URLS: "", TRACEPIN_SSH: path } });
}

test("a stripped program is traced by line, and is restored when the connection drops", async () => {
  const { program, debugDirectory } = strippedServer();
  const server = await new Started([program]).printed("ready");
  const [before, file] = [stateOf(server.pid), newTracePath()];
  const ssh = `echo a login prints this; cat | XDG_CACHE_HOME=${scratchDirectory()} sh`;
  const tracepoint = `server.c:${serverLine("MEASURED")} collect size, $stack`;
  const words = ["-p", server.pid, "--debug-dir", debugDirectory, "-o", file, "-e", tracepoint];
  const run = await start(ssh, ["trace", "--ssh", "web", ...words]).printed(`tracing process ${server.pid} on web`);
  server.send("2\n");
  await run.printed("size = 6");
  const [cat, hostSide] = childrenOf(childrenOf(run.pid)[0]);
  process.kill(cat, "SIGKILL");
  expect(await run.ended).toMatchObject({ status: 1, stderr: expect.stringContaining("connection to web was lost") });
  await until(() => /^[ZX]/.test(unlessGone(() => statusOf(hostSide, "State")) ?? "X"));
  expect(stateOf(server.pid)).toEqual(before);
  const { snapshots, info } = readTrace(file);
  expect([valuesOf(snapshots, "size"), info.stop]).toEqual([[3, 6], "cut"]);
  expect(snapshots[0].values.$stack[1]).toMatchObject({ function: "serve", file: "server.c" });
});

test("an unreachable host is named with ssh's reason, and no file is made", async () => {
  const [ssh, folder] = ["echo 'ssh: connect to host web port 22: No route to host' >&2; exit 255", scratchDirectory()];
  const { status, stderr } = await start(ssh, ["record", "--ssh", "web", "-p", "shop", "-e", "main"], folder).ended;
  expect([status, readdirSync(folder)]).toEqual([1, []]);
  expect(stderr).toMatch(/^tracepin: cannot reach web: connect to host web port 22: No route to host\n/);
});

test.each(["-oProxyCommand=x", "web;x $(x)"])("the host name %s never reaches ssh", async (host) => {
  const mark = join(scratchDirectory(), "ran");
  const { status, stderr } = await start(`touch ${mark}`, ["list", `--ssh=${host}`, "-p", "shop"]).ended;
  expect([status, existsSync(mark)]).toEqual([2, false]);
  expect(stderr).toContain("is not the name of a host");
});
