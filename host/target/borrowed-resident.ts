// The agent's few duties, done over ptrace: for programs that cannot host Frida, and for children, which have no agent.

import type { Program } from "../debuginfo/program.js";
import { liveAddress, type LiveAddress, type Range } from "../model/address.js";
import { MAP, PROT } from "../system/libc.js";
import { sendDescriptor } from "../system/send-descriptor.js";
import { errors } from "./errors.js";
import { hasThreadBlocks } from "./libraries.js";
import { type HeldThreads, whileHolding } from "./ptrace/hold.js";
import type { Command, Resident } from "./resident.js";
import { Runtime } from "./runtime.js";
import type { SharedBuffer } from "./shared-buffer.js";
import type { Caller, Tracee } from "./tracee.js";

const MADV_DONTFORK = 10;
const MADV_DONTDUMP = 16;

/** Each method is done by the time it returns; they give promises only because the agent's must. */
export class BorrowedResident implements Resident {
  readonly #tracee: Tracee;

  /**
   * With `holdsOthers` false, only the tracee's held thread stands still. That is enough for code which none can have
   * reached yet; and another may be in a vfork, whose child is waiting for us.
   */
  constructor(
    readonly runtime: Runtime,
    readonly holdsOthers = true,
  ) {
    this.#tracee = runtime.tracee;
    this.#tracee.spareStack = runtime.addressOf("borrowed_stack_top");
  }

  /** This is the first change to the process. */
  static enter(tracee: Tracee, program: Program): BorrowedResident {
    return tracee.borrowThread((caller) => {
      const runtime = Runtime.load(tracee, caller);
      caller.call("prepare for tracing", runtime.addressOf("prepare_runtime"), [Number(hasThreadBlocks(program))]);
      return new BorrowedResident(runtime);
    });
  }

  mapBuffer({ descriptor, layout: { size } }: SharedBuffer, inherited: boolean): Promise<LiveAddress> {
    const purpose = "take the shared buffer";
    // Touching the pages now saves hits a fault each, but would add 10 ms to the pause of a running program.
    const flags = MAP.SHARED | (this.#tracee.held && !inherited ? MAP.POPULATE : 0);
    return this.#withHeld((_, caller) => {
      const channel = caller.call(purpose, this.runtime.addressOf("open_channel"));
      sendDescriptor(descriptor, this.#tracee.pid, Number(channel));
      const start = liveAddress(caller.call(purpose, this.runtime.addressOf("map_from_channel"), [size, flags]));
      caller.systemCall("madvise", start, size, MADV_DONTDUMP);
      if (!inherited) caller.systemCall("madvise", start, size, MADV_DONTFORK);
      return start;
    });
  }

  map(use: "code" | "data", size: number, places: readonly LiveAddress[] = []): Promise<LiveAddress> {
    const protection = PROT.READ | (use === "code" ? PROT.EXEC : PROT.WRITE);
    const flags = MAP.PRIVATE | MAP.ANONYMOUS | (places.length > 0 ? MAP.FIXED_NOREPLACE : 0);
    const mapAtFirstFree = (caller: Caller, [place = 0n, ...others]: readonly bigint[]): LiveAddress => {
      try {
        return caller.systemCall("mmap", place, size, protection, flags, -1, 0);
      } catch (error) {
        if (others.length === 0) throw error;
        return mapAtFirstFree(caller, others);
      }
    };
    return Promise.resolve(this.#tracee.borrowThread((caller) => mapAtFirstFree(caller, places)));
  }

  withThreadsHeld<T>(action: (threads: HeldThreads, command: Command) => T): Promise<T> {
    return this.#withHeld((threads, caller) =>
      action(threads, (command) => {
        const errno = Number(caller.call("have its code changed", this.runtime.addressOf("obey"), [command]));
        if (errno !== 0) throw errors.commandFailed(errno);
      }),
    );
  }

  release(areas?: readonly Range<LiveAddress>[]): Promise<void> {
    this.#tracee.borrowThread((caller) => {
      if (!areas) caller.call("give back the buffer", this.runtime.addressOf("go_inert"));
      if (areas) this.#tracee.spareStack = undefined;
      for (const { start, end } of areas ?? []) caller.systemCall("munmap", start, end - start);
    });
    return Promise.resolve();
  }

  #withHeld<T>(action: (threads: HeldThreads, caller: Caller) => T): Promise<T> {
    const tracee = this.#tracee;
    const { held } = tracee;
    if (held && !this.holdsOthers) return Promise.resolve(action(new Set([held]), tracee.callerOn(held)));
    const result = whileHolding(tracee.pid, { held }, (threads) => {
      const [any] = threads;
      if (!any) throw errors.ended(tracee.pid);
      return action(threads, tracee.callerOn(any));
    });
    return Promise.resolve(result);
  }
}
