import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { PROGRAMS, scratchDirectory } from "../support/compile.js";
import { record, valuesOf } from "../support/tracepin.js";

const directory = join(PROGRAMS, "cases");
const cases = JSON.parse(readFileSync(join(directory, "cases.json"), "utf8"));

describe.each(cases)("$name", ({ name, build, location, collect, hits, values, stdout }) => {
  const program = join(scratchDirectory(), name);
  beforeAll(() => void execSync(build, { cwd: directory, env: { ...process.env, OUT: program } }));

  test.each(["auto", "trap"])("is unharmed and gives its values by %s", (method) => {
    const run = record(`${location} collect ${collect.join(", ")}`, program, ["--method", method]);

    expect(run).toMatchObject({ status: 0, stdout });
    expect(run.info).toMatchObject({ frames: hits, lost: 0, stop: "exited", tracepoints: [{ hits }] });
    for (const expression of collect) expect(valuesOf(run.snapshots, expression)).toEqual(values[expression]);
    if (method === "trap") for (const site of run.info.tracepoints[0].sites) expect(site.method).toBe("trap");
  });
});
