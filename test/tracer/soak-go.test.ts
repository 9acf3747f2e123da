import fc from "fast-check";
import { expect, test } from "vitest";
import { scratchDirectory } from "../support/compile.js";
import { buildByOldGo } from "../support/old-compilers.js";
import { changedCode, statusOf } from "../support/process.js";
import { buildGo } from "../symbols/support/go.js";
import { LONG_ROUNDS, planRounds, play, SEED, Server, SETTLING } from "./soak.js";

const SOURCE = "target/soak_server.go";
/** Goroutines are parked among the lines of the server itself. */
const ALWAYS = ["net/http.* collect $task", "soak_server.go:* collect $task every 1000"];
const RETURNS = "net/http.*%return collect $duration";
/** Planning one of these takes seconds, so the short soak keeps to the first, which it then finds in the cache. */
const SETS = [
  ALWAYS,
  [...ALWAYS, RETURNS],
  [...ALWAYS, "runtime.* collect $task every 1000"],
  [...ALWAYS, RETURNS, "main.descend collect *total, $stack every 100", "runtime.mallocgc%return every 100"],
];
const CHOICES = fc.record({
  method: fc.constant("auto"),
  tracepoints: fc.constantFrom(...SETS.slice(0, LONG_ROUNDS ? undefined : 1)),
  percent: fc.integer({ min: 0, max: 100 }),
});

const BUILDS = [
  { name: "with Go's own threads", build: () => buildGo(SOURCE, "-tags=netgo"), share: 1 / 10 },
  {
    name: "with libc's threads",
    build: () => buildGo(SOURCE, "-buildmode=pie", "-ldflags=-linkmode=external"),
    share: 1 / 20,
  },
  { name: "by Go 1.19", build: () => buildByOldGo(SOURCE), share: 1 / 20 },
];

test.for(
  BUILDS.slice(0, LONG_ROUNDS ? undefined : 1).map((it, index) => {
    return { ...it, count: Math.ceil(LONG_ROUNDS * it.share) || 4, seed: SEED + index };
  }),
)(
  "a Go server $name comes through $count runs, a third of them killed",
  { timeout: 180_000 + LONG_ROUNDS * 2000 },
  async ({ build, count, seed }) => {
    const server = await new Server([build()], scratchDirectory(), {}).printed("ready\n");
    for (const round of planRounds(CHOICES, count, seed)) {
      try {
        await play(round, server, []);
        await server.ask("?");
        // With everything killed, the cleaning up falls to the next run.
        if (round.kill?.of === "everything") continue;
        await expect
          .poll(() => [changedCode(server.pid), statusOf(server.pid, "TracerPid")], SETTLING)
          .toEqual([[], "0"]);
      } catch (error) {
        await server.explain(round, error);
      }
    }
    server.child.stdin.end();
    expect(await server.ended).toMatchObject({ status: 0, stdout: expect.stringMatching(/\nok\n$/), stderr: "" });
  },
);
