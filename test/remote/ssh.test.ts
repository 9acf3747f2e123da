// --ssh through a stand-in for ssh, which runs the command here. test/interop/ssh.test.ts has a real sshd.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { expect, test, vi } from "vitest";
import { ownShareOf } from "../../host/command/several-hosts.js";
import { checkHostName } from "../../host/remote/connect.js";
import { BUILT_FILES } from "../../host/system/built-files.js";
import { scratchDirectory } from "../support/compile.js";
import { childrenOf, stateOf, statusOf, unlessGone } from "../support/process.js";
import { serverLine, strippedServer } from "../support/stripped.js";
import { newTracePath, readTrace, Started, startTracepin, until, valuesOf } from "../support/tracepin.js";

const hostCache = scratchDirectory();

function start(ssh: string, words: (string | number)[], cwd = scratchDirectory()) {
  const path = join(scratchDirectory(), "ssh");
  writeFileSync(path, `#!/bin/sh\n${ssh}\n`, { mode: 0o755 });
  return startTracepin(words, { cwd, env: { ...process.env, DEBUGINFOD_URLS: "", TRACEPIN_SSH: path } });
}

test("a stripped program is traced by line, and is restored when the connection drops", async () => {
  const { program, debugDirectory } = strippedServer();
  const server = await new Started([program]).printed("ready");
  const [before, file] = [stateOf(server.pid), newTracePath()];
  const ssh = `echo a login prints this; cat | XDG_CACHE_HOME=${hostCache} sh`;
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

test("a program that stat launches does not write to ssh's own stream, which closes with the connection", async () => {
  const words = ["stat", "--ssh", "web", "-e", "task-clock", "--", "sh", "-c", "echo carried >&2"];
  const run = start(`XDG_CACHE_HOME=${hostCache} sh 2>/dev/null`, words);
  expect(await run.ended).toMatchObject({ status: 0, stderr: expect.stringContaining("carried\n") });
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

test("no part of a name may be an option, a glob or an escape", () => {
  for (const name of ["me@-x", "ssh://-x", "ssh://%24%28x%29@web", "ssh://a+b@web", "web[1-3]", "web\n", ""])
    expect(() => checkHostName(name), name).toThrow("is not the name of a host");
  for (const name of ["wéb-1.example", "a@b.c@web", "ssh://me@[::1]:22", "fe80::1%eth0", "gate+web"])
    expect(() => checkHostName(name), name).not.toThrow();
});

test("two spellings of a host, which would share a file, are refused", async () => {
  const words = ["record", "--ssh", "web", "--ssh", "ssh://web", "-p", "shop", "-e", "main"];
  expect(await start("exit 255", words).ended).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("same file"),
  });
});

test.each([
  ["/dev/shm/t.tpin", "/dev/shm/t.b.tpin"],
  ["/dev/null", "/dev/null"],
])("of several hosts, one writes %s as %s", (output, own) => {
  const command = new Command();
  for (const [name, value] of Object.entries({ ssh: ["a", "b"], output, background: true }))
    command.setOptionValue(name, value);
  vi.stubEnv("TRACEPIN_OWN_HOST", "b");
  ownShareOf(command);
  vi.unstubAllEnvs();
  expect(command.opts().output).toBe(own);
});

/** Runs the host's script with an archive that is none, and gives its reports. */
function bootstrap(cache: string, temporary: string) {
  const input = "not an archive";
  const words = [BUILT_FILES.bootstrap, createHash("sha256").update(input).digest("hex"), String(input.length), ""];
  const env = { PATH: process.env.PATH, XDG_CACHE_HOME: cache, TMPDIR: temporary };
  return spawnSync("sh", words, { input, env, encoding: "utf8" }).stdout;
}

test("the copy does not go below a directory that others can change, and a failed one gives its cause", () => {
  const [shared, sticky] = [join(scratchDirectory(), "a b"), join(scratchDirectory(), "sticky")];
  for (const [path, mode] of [
    [shared, 0o777],
    [sticky, 0o3777],
  ] as const) {
    mkdirSync(path);
    chmodSync(path, mode);
  }
  const reports = bootstrap(join(shared, "cache"), sticky);
  expect(reports).toContain(`another user can change ${shared}\n`);
  expect(reports).toContain(`copy ${sticky}/tracepin-installed-`);
  expect(reports).toContain("not in gzip format");
});
