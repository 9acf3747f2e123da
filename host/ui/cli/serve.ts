// The hidden command `serve`: the host's side of `--ssh`, with what the tools need done there.

import { fstatSync } from "node:fs";
import { report } from "../../command/failure.js";
import { candidatesFor } from "../../command/group-targets.js";
import { STDIN, STDOUT } from "../../command/streams.js";
import { usage } from "../../model/error.js";
import { findProcess } from "../../process/find-process.js";
import { listOf } from "../../process/groups/members.js";
import { serve, type Services } from "../../remote/server.js";
import { readCommand, readStatusText } from "../../system/proc.js";
import { planSamplingHere as planSampling } from "../../tools/profile/plan.js";
import { PerfSampler } from "../../tools/profile/sampler.js";

const runCommand: Services["runCommand"] = async (name, command, flags, planner, stderr) => {
  try {
    // GDB compiles its own tracepoints, so `gdbserver` has no use for debug files.
    if (name === "gdbserver") await (await import("./gdbserver.js")).run(command, flags);
    else
      await (
        await import("../../tools/stat/command.js")
      ).run(command, { ...flags, planner, streams: [STDIN, STDOUT, stderr] });
    return Number(process.exitCode ?? 0);
  } catch (error) {
    return report(error);
  }
};

export async function run(): Promise<void> {
  if (![STDIN, STDOUT].map((it) => fstatSync(it)).every((it) => it.isFIFO() || it.isSocket()))
    throw usage("`serve` is what --ssh runs on a host, and talks only through pipes");
  await serve({
    queries: { findProcess, candidatesFor, listOf, readCommand, readStatusText, planSampling },
    startSampler: (...given) => new PerfSampler(...given),
    runCommand,
  });
  // A launched program's children may still hold its pipes.
  process.exit(0);
}
