// Other tools on the same workload. Each script fails unless every event arrived.

import { spawnSync } from "node:child_process";
import { join } from "node:path";
import which from "which";
import { PEERS } from "./measure.js";

export interface Peer {
  readonly name: string;
  readonly script: string;
  readonly command: string;
  /** Fewer for the slow ones. */
  readonly hits: number;
  readonly needsRoot?: boolean;
}

export const FLOOR: Peer = { name: "compiled in: the floor", script: "run-floor.sh", command: "gcc", hits: 20e6 };
export const LTTNG: Peer = { name: "LTTng-UST", script: "run-lttng.sh", command: "lttng", hits: 2e6, needsRoot: true };
export const UFTRACE: Peer = {
  name: "uftrace, entry and exit",
  script: "run-uftrace.sh",
  command: "uftrace",
  hits: 1e6,
};
export const OTHER_PEERS: readonly Peer[] = [
  { name: "uprobe, by bpftrace", script: "run-uprobe.sh", command: "bpftrace", hits: 50e3, needsRoot: true },
  { name: "GDB ftrace", script: "run-gdb-ftrace.sh", command: "gdbserver", hits: 50e3 },
  { name: "GDB trace", script: "run-gdb-trace.sh", command: "gdbserver", hits: 10e3 },
];

/** With its default buffers, LTTng drops events at this rate. */
const ENVIRONMENT = { ...process.env, CHAN: "--subbuf-size 4M --num-subbuf 8" };

/** Nanoseconds a call, or why there is no figure. */
export function measurePeer({ script, command, hits, needsRoot }: Peer, threads = 1): number | string {
  if (!which.sync(command, { nothrow: true })) return `${command} is not installed`;
  if (needsRoot && process.geteuid?.() !== 0) return "needs root";
  const { status, stdout, stderr } = spawnSync(join(PEERS, script), [String(hits), String(threads)], {
    encoding: "utf8",
    env: ENVIRONMENT,
  });
  const lastLine = (text: string): string => text.trim().split("\n").at(-1) ?? "";
  return status === 0 ? Number(lastLine(stdout)) : lastLine(stderr);
}
