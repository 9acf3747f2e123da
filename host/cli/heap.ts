import { heapTracepoints } from "../heap/tracepoints.js";
import { run as record } from "./record.js";
import type { RunFlags } from "./running.js";
import { warn } from "./streams.js";

export async function run(command: readonly string[], flags: RunFlags): Promise<void> {
  if (flags.agent) warn("--agent is not used: its threads would allocate from the heap that is being measured");
  await record(command, { ...flags, specs: heapTracepoints(), pending: true, early: true, agent: false });
}
