// Generated code that replaces signal handlers by a system call of its own gets no trap or fault of tracepin's.

import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { infoOf, tracepin } from "../../support/tracepin.js";
import { finish, newOutputPath, READY, start, WAYS_IN } from "./support.js";

const command = (...words: string[]) => [compile("harm/generated.c"), ...words];
const record = (method: string) => ["record", "--method", method, "-e", "hot collect n, *pointer"];
const UNHARMED = { status: 0, stdout: `${READY}${2 * (4950 * 1000 + 100)}\n` };
const hitsIn = (file: string) => infoOf(file).tracepoints[0].hits;

test.each([
  ["plain", "memory"],
  ["wrapper", "file"],
])("traps are refused where there is a %s call in %s", async (form, way) => {
  const program = await start(command(form, way, "before"));

  const run = tracepin([...record("trap"), "-o", newOutputPath(), "-p", program.pid]);

  expect(run.stderr).toMatch(/generated code that may change signal handling[^]*--method jump/);
  expect(run.status).not.toBe(0);
  program.send();
  expect(await finish(program)).toMatchObject(UNHARMED);
});

test.each([
  ["early", "memory"],
  ["pushed", "file"],
])("a run with traps ends before a call, %s, becomes executable in %s", async (form, way) => {
  const run = await WAYS_IN.launched(record("trap"), command(form, way, "during"));

  expect(run).toMatchObject({ ...UNHARMED, stderr: expect.stringMatching(/run was ended, since .* generated code/) });
  expect(hitsIn(run.file)).toBe(100);
});

test.each([
  ["a run with jumps goes on, and meets bad pointers with no fault", "jump", "plain"],
  ["code that only has the bytes of such a call keeps its traps", "trap", "harmless"],
])("%s", async (_, method, form) => {
  for (const when of ["before", "during"]) {
    const run = await WAYS_IN.attached(record(method), command(form, "memory", when));

    expect(run).toMatchObject(UNHARMED);
    expect(hitsIn(run.file)).toBe(200);
  }
});
