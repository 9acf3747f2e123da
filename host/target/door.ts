// The door is the thread through which Frida comes in. native/runtime/door.c is its code.

import { DOOR, NATIVE } from "../generated/layout.js";
import { describeErrno } from "../system/errno.js";
import { pollFor } from "../system/libc.js";
import { findThread, hasEnded, readLink, readStatus } from "../system/proc.js";
import { errors } from "./errors.js";
import type { Glibc } from "./libraries.js";
import type { Runtime } from "./runtime.js";
import { packStruct } from "./struct.js";

const TIMEOUT_MS = 5000;
const PURPOSE = "start a thread for the agent";

/** The door fills its standard streams with the root directory. */
export function descendsFromDoor(tid: number): boolean {
  return readLink(tid, "fd/1") === "/";
}

export class Door {
  #tid: number | undefined;

  /** The tracee's held thread must be at a safe point. */
  constructor(
    readonly runtime: Runtime,
    glibc: Glibc,
  ) {
    const { pthread_create, pthread_detach } = glibc;
    const { __errno_location: errno_location, __register_atfork: register_atfork, __cxa_finalize: finalize } = glibc;
    runtime.write(
      "door",
      packStruct(DOOR, { pthread_create, pthread_detach, errno_location, register_atfork, finalize }),
    );
    runtime.call(PURPOSE, "open_door");
  }

  /** Gives its thread id. */
  awaitOpen(): number {
    const { pid } = this.runtime.tracee;
    const door = pollFor(TIMEOUT_MS, () => {
      const bytes = this.runtime.read("door", DOOR.size);
      return bytes.readUInt32LE(DOOR.state) !== NATIVE.DOOR_SHUT && bytes;
    });
    if (!door) throw errors.callFailed(PURPOSE, "it did not start in time");
    this.#tid = findThread(pid, door.readInt32LE(DOOR.tid));
    if (door.readUInt32LE(DOOR.state) !== NATIVE.DOOR_OPEN) {
      throw errors.callFailed(PURPOSE, describeErrno(door.readInt32LE(DOOR.error)));
    }
    if (this.#tid === undefined) throw errors.ended(pid);
    return this.#tid;
  }

  /** Says whether it has gone. Until then it runs the runtime's code. */
  dismiss(): boolean {
    const tid = this.#tid;
    if (tid === undefined || !this.runtime.tracee.isAlive) return false;
    this.runtime.write("door", Buffer.from(Uint32Array.of(NATIVE.DOOR_DISMISSED).buffer), DOOR.state);
    return pollFor(TIMEOUT_MS, () => hasEnded(readStatus(tid))) ?? false;
  }
}
