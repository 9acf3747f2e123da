import { heapTracepoints } from "../heap/tracepoints.js";
import { run as record } from "./record.js";
import type { RunFlags } from "./running.js";

export async function run(command: readonly string[], flags: RunFlags): Promise<void> {
  // The agent's threads would allocate from the program's heap, and leave it arenas and stacks to use again.
  await record(command, { ...flags, specs: heapTracepoints(), pending: true, early: true, agent: false });
}
