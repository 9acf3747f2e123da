import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compile, PROGRAMS, scratchDirectory } from "../support/compile.js";
import { attachTo, readTrace, record, Started, valuesOf } from "../support/tracepin.js";

const directory = join(PROGRAMS, "cases");
const cases = JSON.parse(readFileSync(join(directory, "cases.json"), "utf8"));

describe.each(cases)("$name", ({ name, build, location, collect, stdout, with_children, ...alone }) => {
  const program = join(scratchDirectory(), name);
  const tracepoint = `${location} collect ${collect.join(", ")}`;
  beforeAll(() => void execSync(build, { cwd: directory, env: { ...process.env, OUT: program } }));

  function expectValues({ info, snapshots }: ReturnType<typeof readTrace>, method: string, { hits, values } = alone) {
    expect(info).toMatchObject({ frames: hits, lost: 0, stop: "exited", tracepoints: [{ hits }] });
    for (const expression of collect) expect(valuesOf(snapshots, expression)).toEqual(values[expression]);
    if (method === "trap") for (const site of info.tracepoints[0].sites) expect(site.method).toBe("trap");
  }

  test.each(["auto", "trap"])("is unharmed and gives its values, launched, by %s", (method) => {
    const run = record(tracepoint, program, ["--method", method]);
    expect(run).toMatchObject({ status: 0, stdout });
    expectValues(run, method);
  });

  test.each(["auto", "trap"])("is unharmed and gives its values, attached, by %s", async (method) => {
    const env = { LD_PRELOAD: compile("target/wait_at_start.c", "gcc -shared -fPIC") };
    const held = await new Started([program], { env }).printed("waiting");
    const run = await attachTo(held.pid, tracepoint, ["--method", method]);
    held.send();

    expect(await held.ended).toMatchObject({ status: 0, stdout });
    await run.ended;
    expectValues(readTrace(run.file), method);
  });

  test.each(with_children ? ["auto", "trap"] : [])(
    "gives its child's values too with --follow-forks, by %s",
    (method) => {
      const run = record(tracepoint, program, ["--method", method, "--follow-forks"]);
      expect(run).toMatchObject({ status: 0, stdout });
      expectValues(run, method, with_children);
      expect(new Set(run.snapshots.map(({ pid }) => pid)).size).toBe(2);
    },
  );
});
