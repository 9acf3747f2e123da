// Runs tracepin on one server again and again, and kills a third of the runs.

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import { compile } from "../support/compile.js";
import { childrenOf, descendantsOf, killDescendants, statusOf, unlessGone } from "../support/process.js";
import { CLI, infoOf, Started, until } from "../support/tracepin.js";

/** `npm run soak` asks for 1,000. A fifth as many are run with the agent, and on Go. */
export const LONG_ROUNDS = Number(process.env.TRACEPIN_SOAK_ROUNDS ?? 0);
export const SEED = Number(process.env.TRACEPIN_SOAK_SEED ?? 20261225);
export const SETTLING = { timeout: 30_000, interval: 5 };
const TRACE = "trace.tpin";

/**
 * A run changes the process in two short spells, which a moment drawn from its whole length would seldom meet. So the
 * kills take the spells in turn, and only the moment within one is drawn.
 */
const SPELLS = ["leaving", "recording", "arming", "recording", "starting", "arming", "leaving"] as const;
const LONGEST_MS = { starting: 300, arming: 40, recording: 100, leaving: 40 };

type Choices = fc.Arbitrary<{ method: string; tracepoints: string[]; percent: number }>;

export function planRounds(allChoices: Choices, count: number, seed: number) {
  return fc.sample(allChoices, { seed, numRuns: count, unbiased: true }).map((choices, number) => {
    const isKilled = number % 3 === 2 && number < count - 1;
    const spell = SPELLS[Math.floor(number / 3) % SPELLS.length];
    const kill = isKilled ? { of: number % 12 === 5 ? "everything" : "tracepin", while: spell } : undefined;
    return { number, ...choices, kill };
  });
}
type Round = ReturnType<typeof planRounds>[number];

export class Server extends Started {
  #questions = 0;

  constructor(
    command: string[],
    readonly directory: string,
    env: object,
  ) {
    super(command, { cwd: directory, env: { ...env, TMPDIR: directory } });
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

export function loadMachine() {
  const spin = ["setpriv", "--pdeathsig=KILL", "nice", "-n", "15", "sh", "-c", "while :; do :; done"];
  for (let count = 0; count < availableParallelism(); count++) new Started(spin);
}

/** Returns once tracepin and all that it started have ended. An agent script must hold the server, and then throw. */
export async function play({ method, tracepoints, kill, percent }: Round, server: Server, flags: string[]) {
  const { directory, pid } = server;
  const script = flags.includes("--agent-script") ? flags[flags.indexOf("--agent-script") + 1] : undefined;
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
    if (script) {
      await run.printed("as planned");
      writeFileSync(script, readFileSync(script));
      await run.printed("reloaded ");
    }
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
  // Nobody is left to remove the compiler's project.
  for (const name of kill?.of === "everything" ? readdirSync(directory) : [])
    if (name.startsWith("tracepin-script-")) rmSync(join(directory, name), { recursive: true });

  if (!kill) {
    expect(await run.ended, run.stderr).toMatchObject({ status: 0 });
    const hit = infoOf(join(directory, TRACE)).tracepoints.map(({ hits }) => hits > 0);
    expect(hit.slice(0, tracepoints.length), "which tracepoints hit").toEqual(tracepoints.map(() => true));
  }
  rmSync(join(directory, TRACE), { force: true });
}
