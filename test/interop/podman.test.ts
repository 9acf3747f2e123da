// A real container, with Podman's default seccomp profile. Its root is a folder, so nothing is pulled.

import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, scratchDirectory } from "../support/compile.js";
import { statusOf } from "../support/process.js";
import { FRONT, newTracePath, readTrace, Started, valuesOf } from "../support/tracepin.js";

const SECCOMP_MODE_FILTER = "2";

/** Keeps Podman's state out of the machine's. It would raise two limits, which not every root may. */
function settingsIn(directory: string) {
  const [storage, containers] = ["storage.conf", "containers.conf"].map((name) => join(directory, name));
  writeFileSync(storage, `[storage]\ndriver = "vfs"\ngraphroot = "${directory}/graph"\nrunroot = "${directory}/run"\n`);
  writeFileSync(
    containers,
    `[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
     [engine]\nruntime = "runc"\ntmp_dir = "${directory}/tmp"\nevents_logger = "none"\n`,
  );
  return { ...process.env, DEBUGINFOD_URLS: "", CONTAINERS_STORAGE_CONF: storage, CONTAINERS_CONF: containers };
}

test("a container is traced by its name alone", async () => {
  const [root, env, file] = [scratchDirectory(), settingsIn(scratchDirectory()), newTracePath()];
  copyFileSync(compile("target/stepper.c", "gcc -O2 -g -static"), join(root, "stepper"));
  const podman = ["podman", "run", "--rm", "--interactive", "--name=shop", "--network=none"];
  const container = await new Started([...podman, "--rootfs", root, "/stepper", "7"], { env }).printed("ready");

  const run = new Started([FRONT, "record", "--container", "shop", "-o", file, "-e", "step"], { env });
  await run.printed("tracing process");
  const pid = Number(/tracing process (\d+)/.exec(run.stderr)![1]);
  expect([statusOf(pid, "Seccomp"), statusOf(pid, "NSpid")]).toEqual([SECCOMP_MODE_FILTER, `${pid}\t1`]);
  container.child.stdin.end("3\n");

  expect(await container.ended).toMatchObject({ status: 7, stdout: expect.stringContaining("did 3") });
  expect((await run.ended).status, run.stderr).toBe(0);
  const { snapshots } = readTrace(file);
  expect(valuesOf(snapshots, "index")).toEqual([0, 1, 2]);
  expect(valuesOf(snapshots, "label")).toEqual(["even", "odd", "even"]);
});
