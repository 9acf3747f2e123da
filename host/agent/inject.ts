// Gets Frida into a process that it can enter without harm.

import { holdsFrida } from "../process/refusals.js";
import type { Tracee } from "../process/tracee.js";
import type { Program } from "../symbols/program.js";
import { type Frida, startBootstrap } from "../tracer/install/bootstrap-thread.js";
import type { Runtime } from "../tracer/install/runtime.js";
import { Agent } from "./agent.js";
import { errors } from "./errors.js";
import { spentCodeIn } from "./glibc.js";
import { FridaHelper } from "./helper/frida-helper.js";
import { refuseForAgent } from "./refusals.js";
import { stopAtSafePoint } from "./safe-point.js";

/** Refuses a process that Frida cannot enter, and otherwise starts the Frida helper. It changes nothing. */
export async function prepareFrida(tracee: Tracee, program: Program): Promise<Frida> {
  const glibc = refuseForAgent(tracee, program);
  const helper = await FridaHelper.start(tracee.pid);
  const inject = async (runtime: Runtime): Promise<Agent> => {
    await helper.ready;
    if (holdsFrida(tracee.pid)) throw errors.hasFrida(tracee.pid);
    // Only the process itself can tell this.
    if (runtime.ask("CALL_FUNCTION", { arguments: [runtime.addressOf("try_writable_code")] }).result < 0n)
      throw errors.noAgent(tracee.pid, "it may have no writable code (MDWE, or a security policy)");
    const { held } = tracee;
    tracee.held ??= stopAtSafePoint(tracee, program);
    if (!tracee.held)
      throw errors.noAgent(tracee.pid, "its threads stay inside the C library, where they may hold its locks");
    try {
      startBootstrap(runtime, glibc);
    } finally {
      if (!held) tracee.letGo();
    }
    return Agent.load(runtime, helper, spentCodeIn(glibc.loader));
  };
  return { inject, close: () => helper.close() };
}
