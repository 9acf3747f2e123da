import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROGRAMS, scratchDirectory } from "../../support/compile.js";
import { record, valuesOf } from "../../support/tracepin.js";

const directory = join(PROGRAMS, "cases");
const cases = JSON.parse(readFileSync(join(directory, "cases.json"), "utf8")).filter(({ returns }) => returns);

test.each(cases)(
  "$name is unharmed and gives its results, beside its entries",
  ({ name, build, location, ...known }) => {
    const program = join(scratchDirectory(), name);
    execSync(build, { cwd: directory, env: { ...process.env, OUT: program } });
    for (const method of ["auto", "trap"]) {
      const run = record([location, `${location}%return`], program, ["--method", method]);
      const returns = run.snapshots.filter(({ tracepoint }) => tracepoint === 2);
      expect(run).toMatchObject({ status: 0, stdout: known.stdout });
      expect(run.info.tracepoints.map(({ hits }) => hits)).toEqual([known.hits, known.returns.hits]);
      expect(valuesOf(returns, "$retval")).toEqual(known.returns.values.$retval);
    }
  },
);
