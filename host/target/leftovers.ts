// Patches that an earlier run could not take out: it was killed where it had no agent, or they came by a fork.

import { setTimeout as sleep } from "node:timers/promises";
import { CONTROL, NATIVE, SETTINGS } from "../generated/layout.js";
import { advance, liveAddress } from "../model/address.js";
import { WORD } from "../model/record-layout.js";
import { BorrowedResident } from "./borrowed-resident.js";
import { errors } from "./errors.js";
import { Patcher } from "./patcher.js";
import { mappingAt } from "./ptrace/signal-frames.js";
import { Runtime } from "./runtime.js";
import { BUFFER_PATH } from "./shared-buffer.js";
import type { Tracee } from "./tracee.js";
import { Watchpoints } from "./watchpoints.js";

const MUTEX_OWNER_MASK = 0x3fffffff;
const GRACE_MS = 100;

function bufferOf(runtime: Runtime): { hasLiveHost: boolean } | undefined {
  const { tracee } = runtime;
  const control = liveAddress(runtime.read("settings", WORD, SETTINGS.control).readBigUInt64LE());
  if (mappingAt(tracee.mappings(), control)?.path !== BUFFER_PATH) return undefined;
  const owner = tracee.memory.read(advance(control, CONTROL.host_mutex), WORD).readUInt32LE();
  return { hasLiveHost: (owner & MUTEX_OWNER_MASK) !== 0 };
}

/** Another run may be following this process, without holding its lock. */
export function refuseIfFollowed(tracee: Tracee): void {
  if (Runtime.findActive(tracee).some((it) => bufferOf(it)?.hasLiveHost)) throw errors.alreadyTraced(tracee.pid);
}

/** Where that run's trampolines are is not known here, so they stay mapped. */
export async function clearLeftovers(tracee: Tracee): Promise<void> {
  for (const runtime of Runtime.findActive(tracee)) {
    const resident = new BorrowedResident(runtime);
    const level = runtime.read("settings", WORD, SETTINGS.guard_level).readUInt32LE();
    const guard = level === NATIVE.GUARD_NONE ? "none" : "traps";
    // Traps and short jumps go first, and threads get time to leave them.
    await resident.withThreadsHeld((_, command) => command(NATIVE.COMMAND_UNPATCH_LEANING));
    await sleep(GRACE_MS);
    await new Patcher(
      resident,
      {
        token: runtime.token,
        guard,
        parts: [],
        retired: [],
        areas: [runtime.range],
      },
      new Watchpoints(),
    ).disarm();
    if (bufferOf(runtime)) await resident.release();
  }
}
