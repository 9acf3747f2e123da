// --container and --cgroup with --ssh, against Debian's sshd. The engine's command, which is a mock, and the cgroup's
// directory are only in the server's root, so a search on this side would find neither.

import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { inRoot, Sshd } from "../../bench/sshd.js";
import { compile, ROOT, scratchDirectory } from "../support/compile.js";
import { childrenOf } from "../support/process.js";
import { FRONT, newTracePath, readTrace, Started, valuesOf } from "../support/tracepin.js";

const ID = "3e025dd50a72".padEnd(64, "c");
const CGROUP = "/tmp/my café; $(id)";
let sshd: Sshd;

function start(command: string, ...words: (string | number)[]) {
  const env = { ...process.env, DEBUGINFOD_URLS: "", TRACEPIN_SSH: sshd.client };
  return new Started([FRONT, command, "--ssh", "web", ...words.map(String)], { cwd: scratchDirectory(), env });
}

beforeAll(async () => {
  sshd = await new Sshd(join(ROOT, "build/interop/ssh"), scratchDirectory()).listen();
  copyFileSync(compile("target/stepper.c"), join(sshd.root, "usr/bin/stepper"));
});
afterAll(() => sshd.close());

test("the host's engine is asked for a container", async () => {
  const inContainer = inRoot(sshd.root, ["/usr/bin/stepper"], `mount -t tmpfs ${ID} "$0/home"`);
  const container = await new Started(["unshare", "-pf", "--kill-child", ...inContainer]).printed("ready");
  const [Pid] = childrenOf(container.pid);
  const answer = JSON.stringify([{ Id: ID, Name: "shop", State: { Status: "running", Pid } }]);
  const podman = `#!/bin/sh\n[ "$*" = "container inspect -- shop" ] && echo '${answer}'\n`;
  writeFileSync(join(sshd.root, "usr/bin/podman"), podman, { mode: 0o755 });

  const file = newTracePath();
  const run = start("record", "--container", "shop", "-o", file, "-e", "step collect index");
  await run.printed(`tracing process ${Pid} on web`);
  container.child.stdin.end("3\n");
  expect((await run.ended).status, run.stderr).toBe(0);
  expect(valuesOf(readTrace(file).snapshots, "index")).toEqual([0, 1, 2]);
  expect((await start("list", "--container", "other").ended).stderr).toContain("found no container `other`");
});

test("`ctl` finds the run among the processes of the host's cgroup, whichever of them it has", async () => {
  const programs = await Promise.all(
    [0, 1].map(() => new Started(inRoot(sshd.root, ["/usr/bin/stepper"])).printed("ready")),
  );
  const [first, last] = programs.map(({ pid }) => pid).sort((a, b) => a - b);
  mkdirSync(join(sshd.root, CGROUP));
  writeFileSync(join(sshd.root, CGROUP, "cgroup.procs"), `${first}\n${last}\n`);
  const record = (pid: number) => start("record", "--cgroup", CGROUP, "-p", pid, "-e", "step").printed("tracing ");
  const ctl = (...words: (string | number)[]) => start("ctl", "--cgroup", CGROUP, ...words).ended;

  const runs = [await record(last)];
  expect((await ctl("status")).stdout).toContain(`tracepin (process ${runs[0].pid}) is recording`);
  runs.push(await record(first));
  expect((await ctl("status")).stderr).toContain(`-p\n  ${first}  /usr/bin/stepper\n  ${last}  /usr/bin/stepper\n`);
  for (const pid of [first, last]) expect(await ctl("-p", pid, "stop")).toMatchObject({ status: 0 });
  for (const run of runs) expect((await run.ended).status, run.stderr).toBe(0);

  expect((await start("list", "--cgroup", CGROUP, "-p", first, "batch_*").ended).stdout).toContain("batch_done");
  const counted = await start("stat", "--cgroup", CGROUP, "--duration", "1ms").ended;
  expect(counted).toMatchObject({ status: 0, stderr: expect.stringContaining(`${last} on web`) });
});
