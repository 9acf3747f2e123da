// It downloads and builds tokio, so only TRACEPIN_DIFFERENTIAL=full runs it.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROGRAMS, ROOT } from "../../support/compile.js";
import { attachTo, readTrace, Started } from "../../support/tracepin.js";

const IS_FULL = process.env.TRACEPIN_DIFFERENTIAL === "full";

test.runIf(IS_FULL)(
  "--within keeps a tokio server's slow requests whole, and nothing else",
  { timeout: 600_000 },
  async () => {
    const [target, cwd] = [join(ROOT, "build/cargo"), join(PROGRAMS, "steering/tokio")];
    execFileSync("cargo", ["build", "--quiet", "--locked", "--release", "--target-dir", target], { cwd });
    const server = await new Started([join(target, "release/server")]).printed("listening");
    const within = ["--within", "server::handle if $duration > 250ms"];
    const run = await attachTo(server.pid, "server::work collect id, piece, $task, ++$self->hits as hits", within);
    server.send();
    const log = (await server.ended).stdout
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => line.split(" ").map(Number));
    await run.ended;
    const { snapshots, info } = readTrace(run.file);
    // On a loaded machine, other requests may be slow too.
    const returns = snapshots.filter(({ values }) => "$duration" in values);
    expect(returns.map(({ values }) => values.$retval)).toEqual(expect.arrayContaining([500, 1500]));
    expect([snapshots.length, info.lost]).toEqual([5 * returns.length, 0]);
    for (const { task, values } of returns) {
      const [id, logged, took] = log.find(([id]) => id === values.$retval)!;
      const work = snapshots.filter((it) => it.tracepoint === 1 && it.values.id === id);
      // Each of the 8 connections has a task, and each request works 4 times.
      const earlier = 4 * Math.floor((id - 1) / 8) + 1;
      expect(work.map((it) => it.values)).toEqual(
        [0, 1, 2].map((piece) => ({ id, piece, $task: logged, hits: earlier + piece + 1 })),
      );
      expect(task).toBe(logged);
      expect(values.$duration).toBeGreaterThan(0.99 * took);
    }
  },
);
