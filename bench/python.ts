// How soon tracepin has armed a large running program that has separate debug files, beside GDB's attach, and how much
// memory that takes on each side.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { CLI, judge, median, MEMORY_TARGET_MB, ROUNDS, run, SCRATCH } from "./measure.js";

const FUNCTION = "builtin_divmod";
const RESOLVE_TARGET_SECONDS = 1;
const TARGET_MEMORY_MB = 20;
/** Long enough to look at both processes while they are armed. */
const DURATION = "200ms";
/** With this variable set, Node spends 30 ms or more on certificates before it runs anything. */
const ENVIRONMENT = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };

const WORK = [
  { name: "one function", flags: ["-e", FUNCTION], rounds: ROUNDS, timesGdb: 0.5 },
  { name: "one function, with --agent", flags: ["-e", FUNCTION, "--agent"], rounds: ROUNDS, timesGdb: 0.5 },
  { name: "every function of python3.11", flags: ["-e", "python3.11!*"], rounds: 1, timesGdb: 3 },
  { name: "every function, with the libraries", flags: ["-e", "*"], rounds: 1, timesGdb: 3 },
] as const;

interface Arming {
  readonly seconds: number;
  readonly gdbSeconds: number;
  readonly hostMegabytes: number;
  readonly addedMegabytes: number;
}

/** What is resident, less the shared buffer. */
function megabytesOf(pid: string): number {
  const mappings = readFileSync(`/proc/${pid}/smaps`, "utf8").matchAll(/^[0-9a-f]+-.*$[^]*?^Rss: +(\d+)/gm);
  const counted = [...mappings].filter(([text]) => !text.includes("/memfd:tracepin"));
  return counted.reduce((sum, [, kilobytes]) => sum + Number(kilobytes), 0) / 1024;
}

/** A new one each time, since a process keeps the pages that a run has made it touch. */
async function withPython<T>(use: (pid: string) => T | Promise<T>): Promise<T> {
  const python = spawn("/usr/bin/python3.11", ["-c", "print(flush=True); input()"]);
  await once(python.stdout, "data");
  try {
    return await use(String(python.pid));
  } finally {
    python.kill();
  }
}

async function arm(pid: string, flags: readonly string[]): Promise<Arming> {
  const record = [CLI, "record", "-p", pid, "-o", join(SCRATCH, "python.tpin"), "--duration", DURATION, ...flags];
  const before = megabytesOf(pid);
  const start = performance.now();
  const host = spawn("/usr/bin/time", ["--format=%M", process.execPath, ...record], { env: ENVIRONMENT });
  const lines: string[] = [];
  let armed: Pick<Arming, "seconds" | "addedMegabytes"> | undefined;
  for await (const line of createInterface(host.stderr)) {
    if (line.startsWith("tracing "))
      armed = { seconds: (performance.now() - start) / 1000, addedMegabytes: megabytesOf(pid) - before };
    lines.push(line);
  }
  if (!armed) throw new Error(lines.join("\n"));
  const gdbSeconds = run(["gdb", "-nx", "-p", pid, "-batch"]).seconds;
  return { ...armed, gdbSeconds, hostMegabytes: Number(lines.at(-1)) / 1024 };
}

function judgeResolving(pid: string): void {
  const resolve = [process.execPath, join(import.meta.dirname, "resolve.js"), pid, FUNCTION];
  const resolutions = Array.from({ length: ROUNDS }, () => run(resolve));
  if (resolutions[0]!.stdout !== "module,args,nargs\n") throw new Error(`${FUNCTION} resolved wrongly`);
  const seconds = median(resolutions.map((resolution) => resolution.seconds));
  const target = `one function resolves within ${RESOLVE_TARGET_SECONDS} s`;
  judge(target, `${seconds} s, with Node's own start`, seconds <= RESOLVE_TARGET_SECONDS);
}

export async function benchmarkPython(): Promise<void> {
  await withPython(judgeResolving);
  console.log(`Node alone starts in ${run([process.execPath, "-e", "0"]).seconds} s`);
  const gdbTimes: number[] = [];
  for (const { name, flags, rounds, timesGdb } of WORK) {
    const armings: Arming[] = [];
    while (armings.length < rounds) armings.push(await withPython((pid) => arm(pid, flags)));
    gdbTimes.push(...armings.map((it) => it.gdbSeconds));

    const [seconds, gdb] = [median(armings.map((it) => it.seconds)), median(gdbTimes)];
    const host = Math.max(...armings.map((it) => it.hostMegabytes));
    const added = Math.max(...armings.map((it) => it.addedMegabytes));
    const ratio = `${seconds.toFixed(2)} s, ${(seconds / gdb).toFixed(2)} times GDB's ${gdb} s`;
    judge(`${name}, armed within ${timesGdb} times GDB's attach`, ratio, seconds <= timesGdb * gdb);
    judge(`${name}, host under ${MEMORY_TARGET_MB} MB`, `${host.toFixed(0)} MB`, host < MEMORY_TARGET_MB);
    const target = `${name}, the target grows by its buffer and ${TARGET_MEMORY_MB} MB`;
    judge(target, `${added.toFixed(1)} MB`, added <= TARGET_MEMORY_MB);
  }
}
