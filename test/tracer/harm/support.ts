import { spawnSync, type SpawnOptions } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { compile, scratchDirectory } from "../../support/compile.js";
import { Started, startTracepin, tracepin } from "../../support/tracepin.js";

export const READY = "ready\n";
export const END_OF_ROUND = "end of round\n";

export const plugin = () => compile("harm/plugin.c", "gcc -O2 -g -shared -fPIC -Wl,--no-as-needed -lc", "plugin.so");

/** Where `record` or `cover` is to write. */
export const newOutputPath = () => join(scratchDirectory(), "output");

export function untraced([program, ...args]: string[], rounds = 1) {
  const options = { cwd: scratchDirectory(), input: "\n".repeat(rounds), encoding: "utf8" } as const;
  const { status, signal, stdout, stderr } = spawnSync(program, args, options);
  return { status: status ?? signal, stdout, stderr };
}

export function start(command: string[], options: SpawnOptions = {}) {
  return new Started(command, { cwd: scratchDirectory(), ...options }).printed(READY);
}

/** Has the program make one more round, and returns when it has, or has died. */
export async function makeRound(program: Started) {
  const rounds = () => program.stdout.split(END_OF_ROUND).length;
  const before = rounds();
  let hasEnded = false;
  void program.ended.then(() => (hasEnded = true));
  // The exit status tells of a program that has died, and does so better than EPIPE.
  program.child.stdin.on("error", () => {});
  program.send();
  while (rounds() === before && !hasEnded) await sleep(5);
}

export function finish(program: Started) {
  program.child.stdin.end();
  return program.ended;
}

export function leave(run: Started) {
  run.child.kill("SIGINT");
  return run.ended;
}

/** `args` start with `record` or `cover`. */
export async function attach(args: string[], ...programs: Started[]) {
  const file = newOutputPath();
  const targets = programs.flatMap(({ pid }) => ["-p", pid]);
  return Object.assign(await startTracepin([...args, "-o", file, ...targets]).printed("tracing "), { file });
}

/**
 * For cases that spend their time waiting. The first test that asks for an outcome runs them all at once, and to their
 * end, since the end of a test kills what it has started.
 */
export function sideBySide<Case, Outcome>(cases: Record<string, Case>, run: (each: Case) => Promise<Outcome>) {
  let outcomes: Map<string, Promise<Outcome>> | undefined;
  return async (name: string) => {
    outcomes ??= new Map(Object.entries(cases).map(([key, each]) => [key, run(each)]));
    await Promise.allSettled(outcomes.values());
    return outcomes.get(name)!;
  };
}

/** One round of a program, all of it traced. The status and the output are the program's. */
export const WAYS_IN = {
  async launched(args: string[], command: string[]) {
    const file = newOutputPath();
    return { ...tracepin([...args, "-o", file, "--", ...command], { input: "\n" }), file };
  },
  async attached(args: string[], command: string[]) {
    const program = await start(command);
    const run = await attach(args, program);
    program.send();
    const [ended] = await Promise.all([finish(program), run.ended]);
    return { ...ended, file: run.file };
  },
};
