// Starts a program and holds it at its entry point, with its libraries loaded.

import { errors } from "./errors.js";
import { GatedProgram, type Streams } from "./held-program.js";
import { runToEntry, type Start } from "./ptrace/entry-point.js";
import { guardianPid } from "./ptrace/guardian.js";
import { hasGone, Thread } from "./ptrace/thread.js";

export class LaunchedProgram extends GatedProgram {
  /** Held where `start` says. */
  readonly mainThread: Thread;

  constructor(command: readonly (string | Buffer)[], settings: Streams & { agent?: boolean }, start: Start = "entry") {
    // Under Yama, the guardian must still be allowed in when the host has died. The Frida helper is not its descendant.
    super(command, settings, settings.agent ? process.pid : guardianPid());
    let hasExecuted = false;
    try {
      const thread = Thread.hold(this.pid, this.pid, { followsExec: true, isPatient: true });
      if (!thread) throw errors.ended(this.pid);
      this.mainThread = thread;
      this.openGate();
      thread.run("exec", Infinity);
      hasExecuted = true;
      runToEntry(thread, start);
    } catch (error) {
      this.discard();
      if (!hasGone(error)) throw error;
      throw hasExecuted ? errors.endedBeforeEntry(this.name) : this.launchFailure();
    }
  }

  /** The kernel reports a held thread's exit to its tracer first, so the guardian must let go before it is reaped. */
  override discard(): void {
    this.signal("SIGKILL");
    (this.mainThread as Thread | undefined)?.release();
    super.discard();
  }
}
