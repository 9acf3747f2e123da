// Starts a program and holds it at its entry point, with its libraries loaded.

import { SystemError } from "../system/libc.js";
import { errors } from "./errors.js";
import { GatedProgram, type Streams } from "./gated-program.js";
import { OPTION } from "./ptrace/calls.js";
import { runToEntry, runUntilExec, type Start } from "./ptrace/entry-point.js";
import { Thread, ThreadEnded } from "./ptrace/thread.js";

export class LaunchedProgram extends GatedProgram {
  /** Held where `start` says. */
  readonly mainThread: Thread;

  constructor(command: readonly (string | Buffer)[], settings: Streams, start: Start = "entry") {
    super(command, settings);
    let hasExecuted = false;
    try {
      const thread = Thread.seize(this.pid, OPTION.TRACEEXEC);
      this.openGate();
      // The spawn returns before the launcher's own exec is over, so that may be the first to be reported.
      while (runUntilExec(thread) && this.isLauncher) thread.resume("signal");
      hasExecuted = true;
      runToEntry(thread, start);
      this.mainThread = thread;
    } catch (error) {
      this.discard();
      if (error instanceof SystemError) throw errors.noPermission(this.pid);
      if (!(error instanceof ThreadEnded)) throw error;
      throw hasExecuted ? errors.endedBeforeEntry(this.name) : this.launchFailure();
    }
  }
}
