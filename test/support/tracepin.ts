import { type ChildProcessWithoutNullStreams, spawn, spawnSync, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterEach, expect } from "vitest";
import { TraceFile } from "../../host/trace/trace-file.js";
import { snapshotJson } from "../../host/trace/values/snapshot.js";
import { ROOT, scratchDirectory } from "./compile.js";

export const CLI = join(ROOT, "dist/cli/main.js");
/** The command as it is installed. */
export const FRONT = join(ROOT, "dist/native/tracepin");

const ENVIRONMENT = { ...process.env, DEBUGINFOD_URLS: "" };
const PATIENCE_MS = 100_000;

const started = new Set<ChildProcessWithoutNullStreams>();
afterEach(() => {
  for (const child of started) child.kill("SIGKILL");
  started.clear();
});

/** A process that a test has started. It is killed when the test ends. */
export class Started {
  stdout = "";
  stderr = "";
  readonly child: ChildProcessWithoutNullStreams;
  readonly ended: Promise<{ status: number | string; stdout: string; stderr: string }>;

  constructor(command: string[], options: SpawnOptions = {}) {
    this.child = spawn(command[0], command.slice(1), { env: ENVIRONMENT, ...options, stdio: "pipe" });
    started.add(this.child);
    this.child.stdout.setEncoding("utf8").on("data", (text) => (this.stdout += text));
    this.child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    this.ended = once(this.child, "close").then(([code, signal]) => {
      return { status: code ?? signal, stdout: this.stdout, stderr: this.stderr };
    });
  }

  get pid() {
    return this.child.pid!;
  }

  /** Waits until either of its streams has shown this. */
  async printed(text: string) {
    const hasEnded = () => this.child.stderr.readableEnded && this.child.stdout.readableEnded;
    await until(() => (this.stdout + this.stderr).includes(text) || hasEnded());
    expect(this.stdout + this.stderr).toContain(text);
    return this;
  }

  send(text = "\n") {
    this.child.stdin.write(text);
  }
}

export async function until(holds: () => boolean) {
  await expect.poll(holds, { timeout: PATIENCE_MS, interval: 5 }).toBe(true);
}

export function startTracepin(args: (string | number)[], options: SpawnOptions = {}) {
  return new Started([process.execPath, CLI, ...args.map(String)], { cwd: scratchDirectory(), ...options });
}

export function tracepin(args: (string | number)[], options: { cwd?: string; input?: string } = {}) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [CLI, ...args.map(String)], {
    cwd: scratchDirectory(),
    env: ENVIRONMENT,
    encoding: "utf8",
    maxBuffer: 1 << 30,
    timeout: PATIENCE_MS,
    killSignal: "SIGKILL",
    ...options,
  });
  return { status, stdout, stderr };
}

export function jsonLines(text: string) {
  return text.split("\n").flatMap((line) => (line === "" ? [] : [JSON.parse(line)]));
}

/** What `info --json` and `dump --json` print, without the cost of starting them. */
export function readTrace(path: string) {
  const file = TraceFile.open(path);
  try {
    return {
      info: JSON.parse(JSON.stringify(file.info())),
      snapshots: Array.from(file.frames(), (frame) => JSON.parse(snapshotJson(frame))),
    };
  } finally {
    file.close();
  }
}

/** For a trace whose snapshots are many, and not wanted. */
export function infoOf(path: string) {
  const file = TraceFile.open(path);
  try {
    return file.info();
  } finally {
    file.close();
  }
}

export function newTracePath() {
  return join(scratchDirectory(), "trace.tpin");
}

const withE = (tracepoints: string | string[]) => [tracepoints].flat().flatMap((tracepoint) => ["-e", tracepoint]);

/** Launches a program under `tracepin record`, and reads the trace back. */
export function record(tracepoints: string | string[], command: string | string[], flags: (string | number)[] = []) {
  const file = newTracePath();
  const run = tracepin(["record", "-o", file, ...withE(tracepoints), ...flags, "--", ...[command].flat()]);
  expect(run.stderr).toMatch(/^tracing /m);
  return { ...run, file, ...readTrace(file) };
}

/** Attaches `tracepin record`, and returns once its tracepoints are armed. */
export async function attachTo(pid: number | string, tracepoints: string | string[], flags: (string | number)[] = []) {
  const file = newTracePath();
  const run = await startTracepin(["record", "-o", file, "-p", pid, ...withE(tracepoints), ...flags]).printed(
    "tracing ",
  );
  return Object.assign(run, { file });
}

/** The value of one expression in each snapshot. */
export function valuesOf(snapshots: { values: Record<string, unknown> }[], expression: string) {
  return snapshots.map((snapshot) => snapshot.values[expression]);
}
