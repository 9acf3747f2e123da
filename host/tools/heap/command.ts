import { run as record } from "../../command/record.js";
import type { RunFlags } from "../../command/running.js";
import { warn } from "../../command/streams.js";
import { heapTracepoints } from "./tracepoints.js";

export async function run(command: readonly string[], flags: RunFlags): Promise<void> {
  if (flags.agent) warn("--agent is not used: its threads would allocate from the heap that is being measured");
  await record(command, { ...flags, specs: heapTracepoints(), pending: true, early: true, agent: false });
}
