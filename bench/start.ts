// How soon tracepin has armed a large running program that has separate debug files, beside GDB, and how much memory that
// takes on each side. A cold run has an empty cache, and a cached one follows the same command.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { CACHE, CLI, type Finished, judge, median, MEMORY_TARGET_MB, ROOT, ROUNDS, run, SCRATCH } from "./measure.js";

const JDK = "/usr/lib/jvm/java-17-openjdk-amd64/bin";
const RESOLVE_TARGET_SECONDS = 1;
const TARGET_GROWTH_MB = 20;
const QUIET_TARGET_MB = 150;
const SYSTEM_CALLS_TIMES_NODE = 5;
const FORKS = 20_000;
/** V8 may enlarge its young generation by this much. */
const FORKS_GROWTH_MB = 16;
/** Long enough to look at both processes while they are armed. */
const GLANCE_MS = 200;
const QUIET_MS = 1000;
/** With this variable set, Node spends 30 ms or more on certificates before it runs anything. */
const ENVIRONMENT = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };

/** Each prints a line once it has started, and then waits for input. */
const PYTHON = ["/usr/bin/python3.11", "-c", "print(flush=True); input()"];
const JVM = [`${JDK}/java`, "-cp", SCRATCH, "Idle"];
const PYTHON_FUNCTION = "builtin_divmod";

type Warmth = "cold" | "cached";

interface Work {
  readonly name: string;
  readonly program: readonly string[];
  readonly location: string;
  readonly flags?: readonly string[];
  readonly rounds: number;
  /** Only the runs that have a target are made. A cached one needs a cold one before it. */
  readonly timesGdb: { readonly cold: number; readonly cached?: number };
  /** GDB sets a breakpoint too, and its memory is the target. */
  readonly isOneFunction?: boolean;
  readonly staysQuiet?: boolean;
}

// prettier-ignore
const WORK: readonly Work[] = [
  { name: "one function of python3.11", program: PYTHON, location: PYTHON_FUNCTION, rounds: ROUNDS,
    timesGdb: { cold: 0.5, cached: 0.2 }, isOneFunction: true },
  { name: "the same with --agent", program: PYTHON, location: PYTHON_FUNCTION, flags: ["--agent"], rounds: 3,
    timesGdb: { cold: 0.5 } },
  { name: "one function of a JVM", program: JVM, location: "JVM_Sleep", rounds: 3,
    timesGdb: { cold: 0.5, cached: 0.1 }, isOneFunction: true, staysQuiet: true },
  { name: "every function of python3.11", program: PYTHON, location: "python3.11!*", rounds: 1,
    timesGdb: { cold: 3, cached: 1 } },
  { name: "every function, with the libraries", program: PYTHON, location: "*", rounds: 1, timesGdb: { cold: 3 } },
];

interface Arming {
  readonly seconds: number;
  readonly peakMegabytes: number;
  /** Of the host, with the buffer, at the end of the wait. */
  readonly armedMegabytes: number;
  readonly addedMegabytes: number;
}

/** What is resident. */
function megabytesOf(pid: string, countsBuffer: boolean): number {
  const mappings = readFileSync(`/proc/${pid}/smaps`, "utf8").matchAll(/^[0-9a-f]+-.*$[^]*?^Rss: +(\d+)/gm);
  const counted = [...mappings].filter(([text]) => countsBuffer || !text.includes("/memfd:tracepin"));
  return counted.reduce((sum, [, kilobytes]) => sum + Number(kilobytes), 0) / 1024;
}

/** A new one each time, since a process keeps the pages that a run has made it touch. */
async function withProgram<T>([file, ...words]: readonly string[], use: (pid: string) => T | Promise<T>): Promise<T> {
  const program = spawn(file!, words);
  await once(program.stdout, "data");
  try {
    return await use(String(program.pid));
  } finally {
    program.kill();
  }
}

async function arm(pid: string, { location, flags = [], staysQuiet }: Work): Promise<Arming> {
  const wait = staysQuiet ? QUIET_MS : 0;
  const output = ["-o", join(SCRATCH, "start.tpin"), "--duration", `${wait + GLANCE_MS}ms`];
  const record = [process.execPath, CLI, "record", "-p", pid, "-e", location, ...output, ...flags];
  const before = megabytesOf(pid, false);
  const start = performance.now();
  const timer = spawn("/usr/bin/time", ["--format=%M", ...record], { env: ENVIRONMENT });
  const lines: string[] = [];
  let armed: Omit<Arming, "peakMegabytes"> | undefined;
  for await (const line of createInterface(timer.stderr)) {
    lines.push(line);
    if (!line.startsWith("tracing ")) continue;
    const seconds = (performance.now() - start) / 1000;
    const host = readFileSync(`/proc/${timer.pid}/task/${timer.pid}/children`, "utf8").trim();
    const addedMegabytes = megabytesOf(pid, false) - before;
    await sleep(wait);
    armed = { seconds, addedMegabytes, armedMegabytes: megabytesOf(host, true) };
  }
  if (!armed) throw new Error(lines.join("\n"));
  return { ...armed, peakMegabytes: Number(lines.at(-1)) / 1024 };
}

function judgeArmings(work: Work, warmth: Warmth, armings: readonly Arming[], gdbs: readonly Finished[]): void {
  const [name, timesGdb] = [`${work.name}, ${warmth}`, work.timesGdb[warmth]!];
  const most = (figure: keyof Arming): number => Math.max(...armings.map((it) => it[figure]));
  const judgeMemory = (target: string, megabytes: number, limit: number): void =>
    judge(`${name}, ${target} ${limit.toFixed(0)} MB`, `${megabytes.toFixed(0)} MB`, megabytes <= limit);

  const [seconds, gdb] = [median(armings.map((it) => it.seconds)), median(gdbs.map((it) => it.seconds))];
  const ratio = `${seconds.toFixed(2)} s, ${(seconds / gdb).toFixed(2)} times GDB's ${gdb} s`;
  const against = work.isOneFunction ? "attach and break" : "attach";
  judge(`${name}, armed within ${timesGdb} times GDB's ${against}`, ratio, seconds <= timesGdb * gdb);
  const gdbMegabytes = Math.max(...gdbs.map((it) => it.megabytes));
  if (work.isOneFunction) judgeMemory("the host's peak within GDB's", most("peakMegabytes"), gdbMegabytes);
  else judgeMemory("the host's peak within", most("peakMegabytes"), MEMORY_TARGET_MB);
  if (work.staysQuiet) judgeMemory("a quiet host with its buffer within", most("armedMegabytes"), QUIET_TARGET_MB);
  if (warmth === "cold") judgeMemory("the target grows by its buffer and", most("addedMegabytes"), TARGET_GROWTH_MB);
}

async function benchmarkWork(work: Work): Promise<void> {
  const warmths = Object.keys(work.timesGdb) as Warmth[];
  const armings: Record<Warmth, Arming[]> = { cold: [], cached: [] };
  const gdbs: Finished[] = [];
  const breaking = work.isOneFunction ? ["-ex", `break ${work.location}`] : [];
  for (let round = 0; round < work.rounds; round++) {
    rmSync(CACHE, { recursive: true, force: true });
    for (const warmth of warmths) armings[warmth].push(await withProgram(work.program, (pid) => arm(pid, work)));
    gdbs.push(await withProgram(work.program, (pid) => run(["gdb", "-nx", "-p", pid, "-batch", ...breaking])));
  }
  for (const warmth of warmths) judgeArmings(work, warmth, armings[warmth], gdbs);
}

function judgeResolving(pid: string): void {
  const resolve = [process.execPath, join(import.meta.dirname, "resolve.js"), pid, PYTHON_FUNCTION];
  const resolutions = Array.from(
    { length: ROUNDS },
    () => (rmSync(CACHE, { recursive: true, force: true }), run(resolve)),
  );
  if (resolutions[0]!.stdout !== "module,args,nargs\n") throw new Error(`${PYTHON_FUNCTION} resolved wrongly`);
  const seconds = median(resolutions.map((resolution) => resolution.seconds));
  const target = `one function resolves within ${RESOLVE_TARGET_SECONDS} s`;
  judge(target, `${seconds} s, with Node's own start`, seconds <= RESOLVE_TARGET_SECONDS);
}

/** The median, after a run that fills the cache. time(1) is too coarse for Node's start. */
function secondsOfNode(...words: string[]): number {
  const times = Array.from({ length: 1 + ROUNDS }, () => {
    const start = performance.now();
    execFileSync(process.execPath, words, { env: ENVIRONMENT, cwd: ROOT, stdio: "pipe" });
    return (performance.now() - start) / 1000;
  });
  return median(times.slice(1));
}

function judgeSystemCalls(): void {
  const [node, traced] = [secondsOfNode("-e", "0"), secondsOfNode(CLI, "trace", "-e", "syscall:*%return", "--", "ls")];
  judge(
    `every system call of ls, cached, within ${SYSTEM_CALLS_TIMES_NODE} times Node's start`,
    `${traced.toFixed(2)} s, ${(traced / node).toFixed(1)} times ${node.toFixed(3)} s`,
    traced <= SYSTEM_CALLS_TIMES_NODE * node,
  );
}

function judgeForks(): void {
  const program = join(SCRATCH, "forks");
  execFileSync("gcc", ["-O2", "-g", join(ROOT, "bench/forks.c"), "-o", program]);
  const record = ["record", "--follow-forks", "-e", "work", "-o", join(SCRATCH, "start.tpin")];
  const printed = execFileSync(process.execPath, [CLI, ...record, "--", program, String(FORKS)], { stdio: "pipe" });
  const [early, late] = String(printed)
    .split("\n")
    .map((kilobytes) => Number(kilobytes) / 1024) as [number, number];
  judge(
    `from ${FORKS / 10} followed forks to ${FORKS}, the host grows by ${FORKS_GROWTH_MB} MB at most`,
    `from ${early.toFixed(0)} to ${late.toFixed(0)} MB of its own`,
    late - early <= FORKS_GROWTH_MB,
  );
}

export async function benchmarkStart(): Promise<void> {
  execFileSync(`${JDK}/javac`, ["-d", SCRATCH, join(ROOT, "bench/Idle.java")]);
  await withProgram(PYTHON, judgeResolving);
  for (const work of WORK) await benchmarkWork(work);
  judgeSystemCalls();
  judgeForks();
}
