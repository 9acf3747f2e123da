// What the bundle offers.

import { fitAddressSpace } from "../command/address-space.js";
import { report } from "../command/failure.js";
import { isHangupIgnored } from "../command/inheritance.js";
import { ignoreHangups } from "../system/signals.js";
import { leaveV8Untuned } from "../system/v8-flags.js";
import { defineCommands } from "../ui/cli/commands.js";

export async function main(): Promise<void> {
  // The patches are undone without the host, so it can simply go.
  process.on("uncaughtException", (error) => process.exit(report(error)));
  try {
    if (isHangupIgnored()) ignoreHangups();
    await fitAddressSpace();
    await defineCommands().parseAsync();
  } catch (error) {
    process.exitCode = report(error);
  }
}

/** Does what most commands begin with, as far as that touches no process. `sample` is a program with DWARF. */
export async function rehearsePlanning(sample: string): Promise<void> {
  defineCommands();
  await Promise.all([
    import("../command/running.js"),
    import("../agent/agent.js"),
    import("../ui/cli/trace.js"),
    import("../ui/cli/dump.js"),
    import("../ui/cli/info.js"),
    import("../ui/cli/serve.js"),
    import("../command/ssh.js"),
    import("../remote/session.js"),
  ]);
  const { Program } = await import("../symbols/program.js");
  const { makePlan } = await import("../compile/make-plan.js");
  const { settle } = await import("../tracer/options.js");
  const { Tracepoints } = await import("../compile/tracepoints.js");
  const settings = settle({ tracepoints: ["*", "main%return", "main if $arg0 > 1 collect *(char **)$arg1"] });
  const program = Program.ofFile(sample);
  const specs = Tracepoints.of(settings).inProcess();
  makePlan({ pid: process.pid, program, specs, settings, isStarting: true, isLate: false, leastGuard: "none" });
  program.close();
}

/** Traces `sample`, which must be this process's last argument. Each command runs twice, so that the cache serves it once. */
export async function rehearseTracing(sample: string): Promise<void> {
  leaveV8Untuned();
  const record = ["record", "-o", `${sample}.tpin`, "-e", "main"];
  const trace = ["trace", "-e", "main%return", "-e", "syscall:write%return"];
  for (const words of [record, record, trace, trace])
    await defineCommands().parseAsync([...words, "--", sample], { from: "user" });
}
