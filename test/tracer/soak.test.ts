import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compile, PROGRAMS, scratchDirectory } from "../support/compile.js";
import { holdingsOf, stateBesidesTraps } from "../support/process.js";
import { loadMachine, LONG_ROUNDS, planRounds, play, SEED, Server, SETTLING } from "./soak.js";

/** The same however many rounds there are, so a leak of any size shows in a long enough soak. */
const MOST_GROWTH = { residentKb: 256, addressSpaceKb: 512, mappings: 4, descriptors: 0 };
/**
 * glibc keeps an arena and a stack for each thread that has run at once, and how many of Frida's do is up to the
 * scheduler. Without those caches, only the stack of a detached thread stays, until the next one ends.
 */
const NO_THREAD_CACHES = { GLIBC_TUNABLES: "glibc.malloc.arena_max=1:glibc.pthread.stack_cache_size=0" };
const MOST_GROWTH_WITH_AGENT = { ...MOST_GROWTH, addressSpaceKb: (8 + 1) * 1024, mappings: 8 };
/** Far less than a buffer or a table of open calls. */
const MOST_KB_LEFT_MAPPED = 2048;

/** The server's main thread passes each of these before it answers. */
const TRACEPOINTS = [
  "hot_* every 1000",
  "hot_*%return every 1000",
  "hot_mix collect *order, order->name every 100",
  // x is no address, so this read faults.
  "hot_twice collect *(long *)x every 100",
  "hot_twice collect $stack every 100",
  "soak_server.c:checksum collect name every 100",
  "libc.so.6!malloc every 100",
  "syscall:write",
];

const CHOICES = fc.record({
  method: fc.constantFrom("auto", "auto", "trap"),
  tracepoints: fc.subarray(TRACEPOINTS, { minLength: 1, maxLength: 3 }),
  percent: fc.integer({ min: 0, max: 100 }),
});

type Holdings = ReturnType<typeof holdingsOf>;

/** Compares the least of the last third with the most of the first, so that what one run leaves to the next is no growth. */
function expectNoGrowth(samples: Holdings[], most: Holdings) {
  const third = Math.ceil(samples.length / 3);
  for (const key of Object.keys(most) as (keyof Holdings)[]) {
    const values = samples.map((sample) => sample[key]);
    const [early, late] = [Math.max(...values.slice(0, third)), Math.min(...values.slice(-third))];
    expect.soft(late - early, `${key} went from ${early} to ${late}`).toBeLessThanOrEqual(most[key]);
  }
}

function scriptFlags() {
  const script = join(scratchDirectory(), "soak.ts");
  copyFileSync(join(PROGRAMS, "agent/soak.ts"), script);
  return ["--agent", "--agent-script", script, "--agent-reload"];
}

test.for([
  { route: "by default", flags: [], count: LONG_ROUNDS || 13, seed: SEED },
  { route: "with the agent", flags: ["--agent"], count: Math.ceil(LONG_ROUNDS / 5) || 7, seed: SEED + 1 },
  { route: "with a script", flags: scriptFlags(), count: Math.ceil(LONG_ROUNDS / 5) || 4, seed: SEED + 2 },
])(
  "a server comes through $count runs $route, a third of them killed",
  { timeout: 180_000 + LONG_ROUNDS * 5000 },
  async ({ flags, count, seed }) => {
    const command = [compile("target/soak_server.c"), compile("target/plugin.c", "gcc -O2 -shared -fPIC", "plugin.so")];
    const env = flags.includes("--agent") ? NO_THREAD_CACHES : {};
    const server = await new Server(command, scratchDirectory(), env).printed(" threads\n");
    // Threads come and go, so the server says how many it has in between.
    const before = { ...stateBesidesTraps(server.pid), threads: /\d+/.exec(server.stdout)![0] };
    // Frida's last thread leaves its stack behind.
    const mostMappedKb = flags.includes("--agent")
      ? Infinity
      : holdingsOf(server.pid).addressSpaceKb + MOST_KB_LEFT_MAPPED;
    const samples: Holdings[] = [];
    loadMachine();

    for (const round of planRounds(CHOICES, count, seed)) {
      try {
        await play(round, server, flags);
        // With everything killed, the cleaning up falls to the next run.
        if (round.kill?.of === "everything") continue;
        const hasEnded = () => (server.child.exitCode ?? server.child.signalCode) !== null;
        await expect.poll(() => (hasEnded() ? before : stateBesidesTraps(server.pid)), SETTLING).toEqual(before);
        expect(hasEnded()).toBe(false);
        await expect.poll(() => holdingsOf(server.pid).addressSpaceKb, SETTLING).toBeLessThan(mostMappedKb);
        expect(readdirSync(server.directory), "stray files").toEqual([]);
        if (!round.kill) samples.push(holdingsOf(server.pid));
      } catch (error) {
        await server.explain(round, error);
      }
    }

    server.child.stdin.end();
    expect(await server.ended).toMatchObject({ status: 0, stdout: expect.stringMatching(/\nok\n$/), stderr: "" });
    expectNoGrowth(samples, flags.includes("--agent") ? MOST_GROWTH_WITH_AGENT : MOST_GROWTH);
  },
);
