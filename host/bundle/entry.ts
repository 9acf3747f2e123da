// What the bundle offers.

import { fitAddressSpace } from "../cli/address-space.js";
import { defineCommands } from "../cli/commands.js";
import { report } from "../cli/failure.js";
import { isHangupIgnored } from "../cli/inheritance.js";
import { ignoreHangups } from "../system/signals.js";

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
export async function rehearse(sample: string): Promise<void> {
  defineCommands();
  await Promise.all([
    import("../cli/record.js"),
    import("../cli/trace.js"),
    import("../cli/dump.js"),
    import("../cli/info.js"),
  ]);
  const { Program } = await import("../debuginfo/program.js");
  const { makePlan } = await import("../target/blueprint.js");
  const { settle } = await import("../target/options.js");
  const { Tracepoints } = await import("../target/tracepoints.js");
  const settings = settle({ tracepoints: ["*", "main%return", "main if $arg0 > 1 collect *(char **)$arg1"] });
  const program = Program.ofFile(sample);
  const specs = Tracepoints.of(settings).inProcess();
  makePlan({ program, specs, settings, isStarting: true, isLate: false, leastGuard: "none" });
  program.close();
}
