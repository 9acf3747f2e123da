// It downloads and builds tokio, so only TRACEPIN_DIFFERENTIAL=full runs it.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROGRAMS, ROOT } from "../../support/compile.js";
import { slowRequests } from "../../support/slow-requests.js";

const IS_FULL = process.env.TRACEPIN_DIFFERENTIAL === "full";

test.runIf(IS_FULL)(
  "--within keeps a tokio server's slow requests whole, and nothing else",
  { timeout: 600_000 },
  async () => {
    const [target, cwd] = [join(ROOT, "build/cargo"), join(PROGRAMS, "steering/tokio")];
    execFileSync("cargo", ["build", "--quiet", "--locked", "--release", "--target-dir", target], { cwd });
    const work = "server::work collect id, piece, $task, ++$self->hits as hits";
    for (const { id, task, hits } of await slowRequests(join(target, "release/server"), "server::handle", work, 3)) {
      // Each of the 8 connections has a task, and each request works 4 times.
      const earlier = 4 * Math.floor((id - 1) / 8) + 1;
      expect(hits.map(({ values }) => values)).toEqual(
        [0, 1, 2].map((piece) => ({ id, piece, $task: task, hits: earlier + piece + 1 })),
      );
    }
  },
);
