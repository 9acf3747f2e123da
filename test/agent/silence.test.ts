// The bound on a script that says nothing as it loads. It is half a minute, so the clock and Frida are mocks here.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { ScriptRunner } from "../../host/agent/script/runner.js";
import { scratchDirectory } from "../support/compile.js";
import { startProgram } from "../support/process.js";

const STEP_MS = 200;

test("a script that goes silent as it loads fails after 30 s, though the launched program stands still", async () => {
  const [program, path] = [await startProgram("target/stepper.c"), join(scratchDirectory(), "silent.js")];
  writeFileSync(path, "export {};");
  const runner = new ScriptRunner(path, { stateVariables: new Map() } as never);
  onTestFinished(() => void vi.restoreAllMocks());
  await runner.compiled;
  program.child.kill("SIGSTOP");
  let now = 0;
  vi.spyOn(performance, "now").mockImplementation(() => (now += STEP_MS));
  const helper = { loadScript: async () => ({ post() {} }) };
  const runtime = { tracee: { pid: program.pid, isAlive: true, held: {} }, agent: { helper }, addressOf: () => 0n };

  await expect(runner.load(runtime as never, undefined as never)).rejects.toThrow("stuck in a native call");

  expect(now).toBeGreaterThan(30_000);
});
