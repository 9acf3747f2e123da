// The host's side of native/runtime/bootstrap_thread.c: the thread through which Frida loads and unloads.

import { setTimeout as sleep } from "node:timers/promises";
import { BOOTSTRAP, GUARDIAN, NATIVE } from "../../generated/layout.js";
import { advance, type LiveAddress, PAGE_SIZE } from "../../model/address.js";
import type { TracepinError } from "../../model/error.js";
import { holdsFrida } from "../../process/refusals.js";
import type { Tracee } from "../../process/tracee.js";
import { describeErrno } from "../../system/errno.js";
import { pollFor } from "../../system/libc.js";
import { findThread, listThreads, readLink } from "../../system/proc.js";
import { packStruct } from "../../system/struct.js";
import { errors } from "../errors.js";
import type { Removal, Runtime } from "./runtime.js";

const TIMEOUT_MS = 5000;
const UNLOAD_TIMEOUT_MS = 10_000;
const UNLOAD_POLL_MS = 2;
const PURPOSE = "start a thread for the agent";

/** The pinned Frida's loader is a page of code, a page of data and a stack. Its data holds the adapters' options. */
const LOADER = { size: 18 * PAGE_SIZE, dataAt: PAGE_SIZE, signature: "|linker-notifier-offsets:" };

/** What a run needs of an agent that is loaded. */
export interface InProcessAgent {
  /** Set once it can no longer be reached. */
  readonly failure: TracepinError | undefined;
  /** Its thread has a user's script to run, and cannot be relied on to place patches soon. */
  isBusy: boolean;
  /** `action` is given the agent's thread, which meanwhile does what the guardian asks of it. */
  whileServing<T>(action: (tid: number) => T): Promise<T>;
  /** Takes Frida out, and leaves the patches in. Waits a while for it to be out. */
  leave(): Promise<void>;
}

/** A Frida that is ready to enter one process. */
export interface Frida {
  /** On failure, Frida has left again. */
  inject(runtime: Runtime): Promise<InProcessAgent>;
  close(): void;
}

/** For an agent whose Frida helper has gone or is going. Says whether there was one to wait for. */
export async function awaitFridaOut(tracee: Tracee): Promise<boolean> {
  const deadline = performance.now() + UNLOAD_TIMEOUT_MS;
  const isIn = (): boolean => tracee.isAlive && hasBootstrapThreads(tracee.pid);
  if (!isIn()) return false;
  while (performance.now() < deadline && isIn()) await sleep(UNLOAD_POLL_MS);
  return true;
}

/** The bootstrap thread and Frida's threads. The bootstrap thread fills its standard streams with the root directory. */
export function hasBootstrapThreads(pid: number): boolean {
  return listThreads(pid).some((tid) => tid !== pid && [0, 1, 2].every((fd) => readLink(tid, `fd/${fd}`) === "/"));
}

function readBootstrap(runtime: Runtime): Record<"state" | "error" | "tid" | "lifeline" | "isNeeded", number> {
  const bytes = runtime.read("bootstrap", BOOTSTRAP.size);
  return {
    state: bytes.readUInt32LE(BOOTSTRAP.state),
    error: bytes.readInt32LE(BOOTSTRAP.error),
    tid: bytes.readInt32LE(BOOTSTRAP.tid),
    lifeline: bytes.readInt32LE(BOOTSTRAP.lifeline),
    isNeeded: bytes.readUInt32LE(BOOTSTRAP.holds_forks) | bytes.readUInt32LE(BOOTSTRAP.may_be_called),
  };
}

// prettier-ignore
export const NEEDED_OF_GLIBC = [
  "pthread_create", "pthread_detach", "__errno_location", "__register_atfork", "__cxa_finalize",
] as const;
export type GlibcFunctions = Readonly<Record<(typeof NEEDED_OF_GLIBC)[number], LiveAddress>>;

/** The tracee's held thread must be at a safe point. */
export function startBootstrap(runtime: Runtime, glibc: GlibcFunctions): void {
  const { pthread_create, pthread_detach } = glibc;
  const { __errno_location: errno_location, __register_atfork: register_atfork, __cxa_finalize: finalize } = glibc;
  runtime.write(
    "bootstrap",
    packStruct(BOOTSTRAP, { pthread_create, pthread_detach, errno_location, register_atfork, finalize }),
  );
  runtime.call(PURPOSE, "open_bootstrap");
}

/** Gives our id for the bootstrap thread, and the path of the pipe that the Frida helper is to hold. */
export function awaitBootstrap(
  runtime: Runtime,
  state: "BOOTSTRAP_WAITING" | "BOOTSTRAP_OPEN",
): { tid: number; lifeline: string } {
  const { pid } = runtime.tracee;
  const bootstrap = pollFor(TIMEOUT_MS, () => {
    const found = readBootstrap(runtime);
    return found.state >= NATIVE[state] && found;
  });
  if (bootstrap?.error)
    throw errors.noAgent(pid, `no thread could be started for it (${describeErrno(bootstrap.error)})`);
  if (bootstrap?.state !== NATIVE[state]) throw errors.callFailed(PURPOSE, "it did not start in time");
  const tid = findThread(pid, bootstrap.tid);
  if (tid === undefined) throw errors.ended(pid);
  return { tid, lifeline: `/proc/${tid}/fd/${bootstrap.lifeline}` };
}

/** What the bootstrap thread allows of a removal that the guardian has found possible. */
export function removalBesideBootstrap(runtime: Runtime, removal: Removal): Removal {
  const { pid } = runtime.tracee;
  const { state, tid, isNeeded } = readBootstrap(runtime);
  // A bootstrap thread that has not run yet has no id. In a fork there is none to come, and mostly no second thread.
  const isStarting = state === NATIVE.BOOTSTRAP_STARTING && listThreads(pid).length > 1;
  const bootstrap = tid === 0 ? undefined : findThread(pid, tid);
  // A thread that is ending is listed for a moment after it has given up the process's memory.
  if (isStarting || (bootstrap !== undefined && readLink(bootstrap, "exe") !== undefined))
    return GUARDIAN.REMOVAL_OCCUPIED;
  return isNeeded && removal === GUARDIAN.REMOVAL_WHOLE ? GUARDIAN.REMOVAL_RUNTIME_NEEDED : removal;
}

/** Frida would borrow a thread again to free its loader, which the Frida helper does not let it. After the bootstrap thread has gone. */
export function unmapFridaLoader(runtime: Runtime): void {
  const { tracee } = runtime;
  if (readBootstrap(runtime).state === NATIVE.BOOTSTRAP_SHUT || holdsFrida(tracee.pid)) return;
  const isLoader = (start: LiveAddress): boolean =>
    tracee.memory.read(advance(start, LOADER.dataAt), PAGE_SIZE).includes(LOADER.signature);
  for (const { start, end, writable, executable, inode } of tracee.mappings()) {
    if (!writable || !executable || inode || end - start < LOADER.size) continue;
    // The kernel may have joined it to a neighbour.
    const loader = [start, advance(end, -LOADER.size)].find(isLoader);
    if (loader) runtime.call("unmap memory", "unmap_frida_loader", loader, LOADER.size);
  }
}
