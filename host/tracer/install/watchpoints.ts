// Hardware watchpoints, as perf events that raise SIGTRAP in the thread that stores. The descriptors are the host's, so
// the kernel takes the watchpoints away if it dies. New threads inherit them.

import { closeSync } from "node:fs";
import { GATE, NATIVE, WATCH } from "../../generated/layout.js";
import { advance, type LiveAddress } from "../../model/address.js";
import type { HeldThread } from "../../process/ptrace/thread.js";
import { SystemError } from "../../system/libc.js";
import { BREAKPOINT, BREAKPOINT_ON } from "../../system/perf/events.js";
import { type Attributes, inheritance, openEvent } from "../../system/perf/open.js";
import { packWord } from "../../system/struct.js";
import { debugRegistersFor, type WatchedBytes } from "../../x86/index.js";
import { errors } from "../errors.js";
import type { PatchSet } from "./installation.js";
import type { Runtime } from "./runtime.js";

export interface WatchedMemory {
  readonly tracepoint: number;
  readonly address: LiveAddress;
  readonly size: number;
}

/** `record` is its `struct watch`. */
export type Watch = WatchedMemory & { readonly record: LiveAddress };

function watchThread(tid: number, { address, size }: WatchedBytes): number {
  const attributes: Attributes = {
    flags: [...inheritance(false), "remove_on_exec", "sigtrap"],
    sample_period: 1,
    bp_type: BREAKPOINT_ON.store,
    bp_addr: address,
    bp_len: size,
    sig_data: NATIVE.WATCH_SIGNATURE,
  };
  return openEvent(BREAKPOINT, attributes, { tid });
}

/** Those of one process. */
export class Watchpoints {
  /** Of changes that no snapshot shows. */
  readonly warnings: string[] = [];
  #watches: readonly Watch[] = [];
  readonly #descriptors: number[] = [];

  areAffectedBy(sets: readonly PatchSet[]): boolean {
    return this.#watches.length > 0 || sets.some(({ watches }) => watches.length > 0);
  }

  /** While its threads are held, and before `place` places those patch sets. After a failure it has those that it had. */
  set<T>(runtime: Runtime, threads: readonly HeldThread[], sets: readonly PatchSet[], place: () => T): T {
    const before = this.#watches;
    try {
      this.#open(
        runtime,
        threads,
        sets.flatMap((set) => set.watches),
      );
      return place();
    } catch (error) {
      this.#open(runtime, threads, before);
      throw error instanceof SystemError ? errors.noWatchpoint(error.errno) : error;
    }
  }

  /** Takes them away. What it gives is called once the runtime has had each store's signal, and fills in `warnings`. */
  finish({ tracee: { memory } }: Runtime): () => void {
    const lastSeen = ({ record, size }: Watch): Buffer => memory.read(advance(record, WATCH.value), size);
    const changed = this.#watches
      .map((watch) => ({ ...watch, seen: lastSeen(watch), value: memory.read(watch.address, watch.size) }))
      .filter(({ seen, value }) => !seen.equals(value));
    this.close();
    return () => {
      // A late signal explains the change, though what it reads may be from a still later store.
      for (const { tracepoint, seen, value } of changed.filter((watch) => lastSeen(watch).equals(watch.seen))) {
        const change = `its bytes went from ${seen.toString("hex")} to ${value.toString("hex")}`;
        this.warnings.push(`watch ${tracepoint} ended with a change by the kernel or another process: ${change}`);
      }
    };
  }

  close(): void {
    for (const descriptor of this.#descriptors.splice(0)) closeSync(descriptor);
    this.#watches = [];
  }

  #open(runtime: Runtime, threads: readonly HeldThread[], watches: readonly Watch[]): void {
    const { memory } = runtime.tracee;
    this.close();
    const pieces = debugRegistersFor(watches);
    for (const thread of threads) {
      // Frida's threads have SIGTRAP blocked.
      if (thread.isAgents) continue;
      for (const piece of pieces) this.#descriptors.push(watchThread(thread.tid, piece));
    }
    for (const { address, size, record } of watches)
      memory.write(advance(record, WATCH.value), memory.read(address, size));
    runtime.write("gate", packWord(BigInt(watches.length)), GATE.is_watched);
    this.#watches = watches;
  }
}
