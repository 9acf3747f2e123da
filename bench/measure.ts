import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "../..");
export const PEERS = join(ROOT, "bench/peers");
export const CLI = join(ROOT, "dist/cli/main.js");
export const SCRATCH = mkdtempSync(join(tmpdir(), "tracepin-bench-"));
process.on("exit", () => rmSync(SCRATCH, { recursive: true, force: true }));
// The benchmark has a cache of its own, and leaves the user's alone.
export const CACHE = (process.env.XDG_CACHE_HOME = join(SCRATCH, "cache"));

export const ROUNDS = 5;
export const NS_A_MS = 1e6;
export const MEMORY_TARGET_MB = 300;

export function compile(source: string, name: string): string {
  const output = join(SCRATCH, name);
  execFileSync("gcc", ["-O2", "-g", "-pthread", source, "-o", output]);
  return output;
}

export interface Finished {
  readonly stdout: string;
  readonly stderr: string;
  readonly seconds: number;
  /** The peak of the largest process, with the shared buffer counted in. */
  readonly megabytes: number;
}

export function run(command: readonly string[]): Finished {
  const { status, stdout, stderr } = spawnSync("/usr/bin/time", ["--format=%e %M", ...command], {
    encoding: "utf8",
    maxBuffer: 1 << 30,
  });
  if (status !== 0) throw new Error(`${command.join(" ")} failed:\n${stderr}`);
  const [seconds, kilobytes] = stderr.trim().split("\n").at(-1)!.split(" ").map(Number);
  return { stdout, stderr, seconds: seconds!, megabytes: kilobytes! / 1024 };
}

export function tracepin(...parameters: string[]): Finished {
  return run([process.execPath, CLI, ...parameters]);
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;
}

/** Prints whether a target was met. A miss fails the benchmark. */
export function judge(target: string, measured: string, isMet: boolean): void {
  console.log(`${isMet ? "met   " : "MISSED"}  ${target}: ${measured}`);
  if (!isMet) process.exitCode = 1;
}

export function nanosecondsIn(stderr: string): number {
  return Number(/^ns\/call (\S+)$/m.exec(stderr)![1]);
}
