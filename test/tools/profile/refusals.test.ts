// Refusals that depend on the kernel, which a mock stands in for. The only process that is named is the test's own child.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROGRAMS } from "../../support/compile.js";
import { CLI, newTracePath, Started } from "../../support/tracepin.js";

async function refusalOf(target: string[], files: Record<string, string>, env = {}) {
  const path = newTracePath();
  const node = [process.execPath, "--import", join(PROGRAMS, "profile/mock-kernel.mjs")];
  const { status, stderr } = await new Started([...node, CLI, "profile", "-o", path, "--duration", "1s", ...target], {
    env: { ...process.env, MOCK_FILES: JSON.stringify(files), ...env },
  }).ended;
  expect([status, existsSync(path)]).toEqual([1, false]);
  return stderr;
}

test("what looks like a kernel thread is refused", async () => {
  const { pid } = new Started(["cat"]);
  const status = `Name:\tkworker/0:1\nState:\tI (idle)\nTgid:\t${pid}\nTracerPid:\t0\nKthread:\t1\nThreads:\t1\n`;
  expect(await refusalOf(["-p", String(pid)], { [`/proc/${pid}/status`]: status })).toMatch(/is a kernel thread/);
});

test.each([
  ["3", /perf_event_paranoid is 3\n.*sysctl kernel.perf_event_paranoid=2.*\n.*heap and cover still work/],
  ["2", /perf_event_paranoid is 2\n.*seccomp filter.*\n.*heap and cover still work/],
])("where perf events are forbidden at level %s, the cause and what still works are named", async (level, message) => {
  const files = { "/proc/sys/kernel/perf_event_paranoid": level };
  expect(await refusalOf(["--", "true"], files, { MOCK_NO_PERF: "1" })).toMatch(message);
});
