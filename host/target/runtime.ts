// Maps native/runtime into the process, and has it start the door: the thread through which Frida comes in.

import { readFileSync } from "node:fs";
import { DOOR, GATE, NATIVE } from "../generated/layout.js";
import { RUNTIME_SYMBOLS } from "../generated/runtime-symbols.js";
import { advance, type LiveAddress, type Range } from "../model/address.js";
import { BUILT_FILES } from "../system/built-files.js";
import { describeErrno } from "../system/errno.js";
import { pollFor, PROT } from "../system/libc.js";
import { findThread, hasEnded, readStatus } from "../system/proc.js";
import type { RuntimeSymbol } from "../x86/hit-frame.js";
import { errors } from "./errors.js";
import { packStruct } from "./struct.js";
import type { Tracee } from "./tracee.js";

const DOOR_TIMEOUT_MS = 5000;
const PURPOSE = "start a thread for the agent";

export class Runtime {
  readonly range: Range<LiveAddress>;
  /** Where libc keeps a thread's id, from its fs base. Known once the door is open. */
  tidOffset = 0;
  readonly #tracee: Tracee;
  #door: number | undefined;

  private constructor(tracee: Tracee, start: LiveAddress) {
    this.#tracee = tracee;
    this.range = { start, end: advance(start, RUNTIME_SYMBOLS.runtime_end) };
  }

  /** On failure, nothing is left in the process. */
  static load(tracee: Tracee): Runtime {
    const image = readFileSync(BUILT_FILES.runtime);
    const { pthread_create, pthread_detach, __errno_location: errno_location } = tracee.libc;
    return tracee.borrowThread((call) => {
      const runtime = new Runtime(tracee, tracee.map(call, RUNTIME_SYMBOLS.runtime_end, PROT.READ | PROT.WRITE));
      const { start } = runtime.range;
      try {
        tracee.memory.write(start, image);
        runtime.write("door", packStruct(DOOR, { pthread_create, pthread_detach, errno_location }));
        tracee.systemCall(call, "mprotect", start, RUNTIME_SYMBOLS.runtime_data, PROT.READ | PROT.EXEC);
      } catch (error) {
        tracee.systemCall(call, "munmap", start, RUNTIME_SYMBOLS.runtime_end);
        throw error;
      }
      call({
        purpose: PURPOSE,
        target: runtime.addressOf("open_door"),
        stackTop: runtime.addressOf("borrowed_stack_top"),
      });
      return runtime;
    });
  }

  addressOf(symbol: RuntimeSymbol): LiveAddress {
    return advance(this.range.start, RUNTIME_SYMBOLS[symbol]);
  }

  write(symbol: RuntimeSymbol, bytes: Uint8Array, offset = 0): void {
    this.#tracee.memory.write(advance(this.addressOf(symbol), offset), bytes);
  }

  /** Gives the door's thread id. */
  awaitDoor(): number {
    const { pid, memory } = this.#tracee;
    const door = pollFor(DOOR_TIMEOUT_MS, () => {
      const bytes = memory.read(this.addressOf("door"), DOOR.size);
      if (bytes.length < DOOR.size) throw errors.ended(pid);
      return bytes.readUInt32LE(DOOR.state) !== NATIVE.DOOR_SHUT && bytes;
    });
    if (!door) throw errors.callFailed(PURPOSE, "it did not start in time");
    this.#door = findThread(pid, door.readInt32LE(DOOR.tid));
    if (door.readUInt32LE(DOOR.state) !== NATIVE.DOOR_OPEN) {
      throw errors.callFailed(PURPOSE, describeErrno(door.readInt32LE(DOOR.error)));
    }
    if (this.#door === undefined) throw errors.ended(pid);
    this.tidOffset = door.readUInt32LE(DOOR.tid_offset);
    return this.#door;
  }

  /** Says whether the door has gone. Until then it runs the runtime's code. */
  dismissDoor(): boolean {
    const door = this.#door;
    if (door === undefined) return false;
    this.#writeIfAlive("door", Buffer.from(Uint32Array.of(NATIVE.DOOR_DISMISSED).buffer), DOOR.state);
    return pollFor(DOOR_TIMEOUT_MS, () => hasEnded(readStatus(door))) ?? false;
  }

  /** From now on, hits record nothing. */
  closeGate(): void {
    this.#writeIfAlive("gate", Buffer.from(BigUint64Array.of(0n).buffer), GATE.writers);
  }

  /** For when the agent never came, and so cannot do it. */
  unload(): void {
    const tracee = this.#tracee;
    if (!this.dismissDoor() || !tracee.isAlive) return;
    tracee.borrowThread((call) => tracee.systemCall(call, "munmap", this.range.start, RUNTIME_SYMBOLS.runtime_end));
  }

  #writeIfAlive(symbol: RuntimeSymbol, bytes: Uint8Array, offset: number): void {
    try {
      this.write(symbol, bytes, offset);
    } catch (error) {
      if (this.#tracee.isAlive) throw error;
    }
  }
}
