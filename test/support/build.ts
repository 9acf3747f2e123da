// Tests load dist/, so it is brought up to date before any of them runs.

import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import type { TestProject } from "vitest/node";

export default function setup(project: TestProject) {
  // The lock keeps two runs of the tests from building at once.
  const build = () =>
    void execFileSync("flock", ["Makefile", "make", "--silent", "package"], {
      cwd: project.config.root,
      stdio: "inherit",
    });
  build();
  // What an earlier run of the tests left would decide which paths this one takes.
  rmSync(process.env.XDG_CACHE_HOME!, { recursive: true, force: true });
  project.onTestsRerun(build);
}
