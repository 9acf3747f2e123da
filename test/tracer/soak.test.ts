import { readdirSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compile, scratchDirectory } from "../support/compile.js";
import {
  childrenOf,
  descendantsOf,
  holdingsOf,
  killDescendants,
  stateBesidesTraps,
  statusOf,
  unlessGone,
} from "../support/process.js";
import { CLI, infoOf, Started, until } from "../support/tracepin.js";

/** `npm run soak` asks for 1,000. A fifth as many are run with the agent. */
const LONG_ROUNDS = Number(process.env.TRACEPIN_SOAK_ROUNDS ?? 0);
const SEED = Number(process.env.TRACEPIN_SOAK_SEED ?? 20261225);
const SETTLING = { timeout: 30_000, interval: 5 };
const TRACE = "trace.tpin";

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
/**
 * A run changes the process in two short spells, which a moment drawn from its whole length would seldom meet. So the
 * kills take the spells in turn, and only the moment within one is drawn.
 */
const SPELLS = ["leaving", "recording", "arming", "recording", "starting", "arming", "leaving"] as const;
const LONGEST_MS = { starting: 300, arming: 40, recording: 100, leaving: 40 };

function planRounds(count: number, seed: number) {
  return fc.sample(CHOICES, { seed, numRuns: count, unbiased: true }).map((choices, number) => {
    const isKilled = number % 3 === 2 && number < count - 1;
    const spell = SPELLS[Math.floor(number / 3) % SPELLS.length];
    const kill = isKilled ? { of: number % 12 === 5 ? "everything" : "tracepin", while: spell } : undefined;
    return { number, ...choices, kill };
  });
}
type Round = ReturnType<typeof planRounds>[number];
type Holdings = ReturnType<typeof holdingsOf>;

class Server extends Started {
  #questions = 0;

  constructor(
    readonly directory: string,
    env: object,
  ) {
    const plugin = compile("target/plugin.c", "gcc -O2 -shared -fPIC", "plugin.so");
    super([compile("target/soak_server.c"), plugin], { cwd: directory, env: { ...env, TMPDIR: directory } });
  }

  async ask(command: "e" | "s" | "?") {
    this.send(command);
    await this.printed(`answer ${++this.#questions}\n`);
  }

  /** The server's own account of a harm says more than whatever check failed because it had exited. */
  async explain(round: Round, cause: unknown): Promise<never> {
    const end = await Promise.race([this.ended, sleep(1000)]);
    const account = end ? `the server ended with ${end.status}: ${end.stderr}` : String(cause);
    throw new Error(`${account}\nin round ${JSON.stringify(round)}`, { cause });
  }
}

function loadMachine() {
  const spin = ["setpriv", "--pdeathsig=KILL", "nice", "-n", "15", "sh", "-c", "while :; do :; done"];
  for (let count = 0; count < availableParallelism(); count++) new Started(spin);
}

/** Returns once tracepin and all that it started have ended. */
async function play({ method, tracepoints, kill, percent }: Round, server: Server, flags: string[]) {
  const { directory, pid } = server;
  const record = ["record", "-p", `${pid}`, "--method", method, ...flags, ...tracepoints.flatMap((t) => ["-e", t])];
  if (kill?.of === "everything") await server.ask("e");
  const run = new Started([compile("target/reaper.c"), process.execPath, CLI, ...record], {
    cwd: directory,
    env: { ...process.env, DEBUGINFOD_URLS: "", TMPDIR: directory, XDG_RUNTIME_DIR: directory },
  });
  const signal = (name: NodeJS.Signals) => {
    const tracepin = parseInt(run.stdout);
    if (childrenOf(run.pid).includes(tracepin)) unlessGone(() => process.kill(tracepin, name));
  };
  const hasTouched = () =>
    run.stderr !== "" || statusOf(pid, "TracerPid") !== "0" || readFileSync(`/proc/${pid}/maps`).includes("memfd:");
  const linger = (spell: keyof typeof LONGEST_MS) => sleep((LONGEST_MS[spell] * percent) / 100);

  const runUpToKill = async () => {
    await until(() => run.stdout !== "");
    if (kill?.while === "starting") return;
    await until(hasTouched);
    if (kill?.while === "arming") return;
    await run.printed("tracing ");
    await server.ask("?");
    if (kill?.while === "recording") return;
    await linger("recording");
    signal("SIGINT");
  };
  try {
    await runUpToKill();
    if (kill) await linger(kill.while);
    if (kill?.of === "tracepin") signal("SIGKILL");
    if (kill?.of === "everything") killDescendants(run.pid);
    const commandOf = (each: number) => unlessGone(() => readFileSync(`/proc/${each}/cmdline`, "utf8"));
    const strays = () => (run.child.exitCode === null ? [run.pid, ...descendantsOf(run.pid)].map(commandOf) : []);
    await expect.poll(strays, { ...SETTLING, message: "processes that outlive the run" }).toEqual([]);
  } finally {
    if (run.child.exitCode === null) killDescendants(run.pid);
  }
  if (kill?.of === "everything") await server.ask("s");

  if (!kill) {
    expect(await run.ended, run.stderr).toMatchObject({ status: 0 });
    const hit = infoOf(join(directory, TRACE)).tracepoints.map(({ hits }) => hits > 0);
    expect(hit, "which tracepoints hit").toEqual(tracepoints.map(() => true));
  }
  rmSync(join(directory, TRACE), { force: true });
}

/** Compares the least of the last third with the most of the first, so that what one run leaves to the next is no growth. */
function expectNoGrowth(samples: Holdings[], most: Holdings) {
  const third = Math.ceil(samples.length / 3);
  for (const key of Object.keys(most) as (keyof Holdings)[]) {
    const values = samples.map((sample) => sample[key]);
    const [early, late] = [Math.max(...values.slice(0, third)), Math.min(...values.slice(-third))];
    expect.soft(late - early, `${key} went from ${early} to ${late}`).toBeLessThanOrEqual(most[key]);
  }
}

test.for([
  { route: "by default", flags: [], count: LONG_ROUNDS || 20, seed: SEED },
  { route: "with the agent", flags: ["--agent"], count: Math.ceil(LONG_ROUNDS / 5) || 13, seed: SEED + 1 },
])(
  "a server comes through $count runs $route, a third of them killed",
  { timeout: 180_000 + LONG_ROUNDS * 5000 },
  async ({ flags, count, seed }) => {
    const server = await new Server(scratchDirectory(), flags.includes("--agent") ? NO_THREAD_CACHES : {}).printed(
      " threads\n",
    );
    // Threads come and go, so the server says how many it has in between.
    const before = { ...stateBesidesTraps(server.pid), threads: /\d+/.exec(server.stdout)![0] };
    // Frida's last thread leaves its stack behind.
    const mostMappedKb = flags.includes("--agent")
      ? Infinity
      : holdingsOf(server.pid).addressSpaceKb + MOST_KB_LEFT_MAPPED;
    const samples: Holdings[] = [];
    loadMachine();

    for (const round of planRounds(count, seed)) {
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
