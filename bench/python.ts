// How long tracepin takes to find its way around a large program with separate debug files.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { CLI, judge, median, MEMORY_TARGET_MB, ROUNDS, run, SCRATCH, tracepin } from "./measure.js";

const FUNCTION = "builtin_divmod";
const RESOLVE_TARGET_SECONDS = 1;

async function secondsUntilArmed(command: readonly string[]): Promise<number> {
  const start = performance.now();
  const run = spawn(process.execPath, [CLI, ...command], { stdio: ["ignore", "ignore", "pipe"] });
  const [line] = (await once(run.stderr, "data")) as [Buffer];
  const seconds = (performance.now() - start) / 1000;
  if (!line.toString().startsWith("tracing ")) throw new Error(line.toString());
  await once(run, "close");
  return seconds;
}

export async function benchmarkPython(): Promise<void> {
  const python = spawn("/usr/bin/python3.11", ["-c", "print(flush=True); input()"]);
  await once(python.stdout, "data");
  try {
    const pid = String(python.pid);
    const resolve = [process.execPath, join(import.meta.dirname, "resolve.js"), pid, FUNCTION];
    const resolutions = Array.from({ length: ROUNDS }, () => run(resolve));
    if (resolutions[0]!.stdout !== "module,args,nargs\n") throw new Error(`${FUNCTION} resolved wrongly`);
    const scopes = Array.from({ length: ROUNDS }, () => tracepin("scope", "-p", pid, FUNCTION));
    const record = ["record", "-p", pid, "-o", join(SCRATCH, "python.tpin"), "--duration", "1ms", "-e", FUNCTION];
    const armings: number[] = [];
    for (let round = 0; round < ROUNDS; round++) armings.push(await secondsUntilArmed(record));

    const seconds = median(resolutions.map((resolution) => resolution.seconds));
    const megabytes = Math.max(tracepin(...record).megabytes, ...scopes.map((scope) => scope.megabytes));
    const subject = "one function of a running python3.11";
    judge(
      `${subject} resolves within ${RESOLVE_TARGET_SECONDS} s`,
      `${seconds} s, with Node's own start`,
      seconds <= RESOLVE_TARGET_SECONDS,
    );
    judge(`${subject}, host under ${MEMORY_TARGET_MB} MB`, `${megabytes.toFixed(0)} MB`, megabytes < MEMORY_TARGET_MB);
    console.log(`\`scope\`, which plans its patch too, takes ${median(scopes.map((scope) => scope.seconds))} s`);
    console.log(`${subject} is armed ${median(armings).toFixed(2)} s after the command`);
  } finally {
    python.kill();
  }
}
