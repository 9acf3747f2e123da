// Gets Frida into a process that it can enter without harm.

import type { Program } from "../debuginfo/program.js";
import { errors } from "./agent-errors.js";
import { refuseForAgent } from "./agent-refusals.js";
import { Agent } from "./agent.js";
import { type Frida, startDoor } from "./door.js";
import { Engine } from "./engine/engine.js";
import { spentCodeIn } from "./libraries.js";
import { holdsFrida } from "./refusals.js";
import type { Runtime } from "./runtime.js";
import { stopAtSafePoint } from "./safe-point.js";
import type { Tracee } from "./tracee.js";

/** Refuses a process that Frida cannot enter, and otherwise starts the engine. It changes nothing. */
export async function prepareFrida(tracee: Tracee, program: Program): Promise<Frida> {
  const glibc = refuseForAgent(tracee, program);
  const engine = await Engine.start(tracee.pid);
  const inject = async (runtime: Runtime): Promise<Agent> => {
    await engine.ready;
    if (holdsFrida(tracee.pid)) throw errors.hasFrida(tracee.pid);
    // Only the process itself can tell this.
    if (runtime.ask("CALL_FUNCTION", { arguments: [runtime.addressOf("try_writable_code")] }).result < 0n)
      throw errors.noAgent(tracee.pid, "it may have no writable code (MDWE, or a security policy)");
    const { held } = tracee;
    tracee.held ??= stopAtSafePoint(tracee, program);
    if (!tracee.held)
      throw errors.noAgent(tracee.pid, "its threads stay inside the C library, where they may hold its locks");
    try {
      startDoor(runtime, glibc);
    } finally {
      if (!held) tracee.letGo();
    }
    return Agent.load(runtime, engine, spentCodeIn(glibc.loader));
  };
  return { inject, close: () => engine.close() };
}
