// A run never goes on, unasked, beside a library that could change signal handling behind the guard's back.

import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { infoOf, tracepin } from "../../support/tracepin.js";
import { finish, newOutputPath, READY, start, WAYS_IN } from "./support.js";

const library = (call: string) =>
  compile("harm/unhookable.S", `gcc -shared -nostdlib -Wl,-z,noseparate-code -DNUMBER=SYS_${call}`, "unhookable.so");
const command = (call: string, when: string) => [compile("harm/loader.c"), library(call), when];
const RECORD = ["record", "-e", "hot collect n"];
const UNHARMED = { status: 0, stdout: `${READY}3002 default\n` };
const hitsIn = (file: string) => infoOf(file).tracepoints[0].hits;

test("a process that has the library is refused, and the flag that is named goes on", async () => {
  const program = await start(command("rt_sigaction", "before"));

  const refused = tracepin([...RECORD, "-o", newOutputPath(), "-p", program.pid]);

  expect(refused.stderr).toMatch(/unhookable\.so!\*0x\w+ may change signal handling[^]*--kernel-reads/);
  expect(refused.status).not.toBe(0);
  program.send();
  expect(await finish(program)).toMatchObject(UNHARMED);

  const run = await WAYS_IN.attached([...RECORD, "--kernel-reads"], command("rt_sigaction", "before"));
  expect(run).toMatchObject(UNHARMED);
  expect(hitsIn(run.file)).toBe(2);
});

test.each([[[]], [["--follow-forks"]]])("a run with %j leaves as the library is loaded", async (flags) => {
  const run = await WAYS_IN.launched([...RECORD, ...flags], command("rt_sigaction", "during"));

  expect(run).toMatchObject({ ...UNHARMED, stderr: expect.stringMatching(/unhookable\.so[^]*can place no hook/) });
  expect(hitsIn(run.file)).toBe(1);
});

test("another call, constants and operands that look like a signal call leave a run its traps", async () => {
  const run = await WAYS_IN.attached([...RECORD, "--method=trap"], command("sched_yield", "before"));

  expect(run).toMatchObject(UNHARMED);
  expect(hitsIn(run.file)).toBe(2);
});
