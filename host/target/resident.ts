import type { LiveAddress, Range } from "../model/address.js";
import type { HeldThreads } from "./ptrace/hold.js";
import type { Runtime } from "./runtime.js";
import type { SharedBuffer } from "./shared-buffer.js";

/** Has the runtime obey one of its commands. */
export type Command = (command: number) => void;

/** What does a run's work inside a process: the Frida agent, or else threads that the host borrows. */
export interface Resident {
  readonly runtime: Runtime;
  /** `inherited` says that forked children are to have it too. */
  mapBuffer(buffer: SharedBuffer, inherited: boolean): Promise<LiveAddress>;
  /** At the first of `places` that is free, or anywhere if there are none. */
  map(use: "code" | "data", size: number, places?: readonly LiveAddress[]): Promise<LiveAddress>;
  withThreadsHeld<T>(action: (threads: HeldThreads, command: Command) => T): Promise<T>;
  /** After the patches are undone. Without `areas`, a thread may be in our code, and only the buffer is given back. */
  release(areas?: readonly Range<LiveAddress>[]): Promise<void>;
}
