// The host's own C library, for the system calls that Node lacks.

import koffi from "koffi";
import { describeErrno } from "./errno.js";

export const libc = koffi.load("libc.so.6");

export class SystemError extends Error {
  constructor(
    call: string,
    readonly errno: number = koffi.errno(),
  ) {
    super(`${call}: ${describeErrno(errno)}`);
  }
}

/** In the C locale, which Node leaves as it is. */
export const strerror = (errno: number): string => libc.func("const char *strerror(int)")(errno) as string;

/** A list that ends in NULL, as `execve` takes. */
export function cStrings(words: readonly (string | Buffer)[]): (Buffer | null)[] {
  return [...words.map((word) => Buffer.concat([Buffer.from(word), Buffer.of(0)])), null];
}

export const PROT = { READ: 1, WRITE: 2, EXEC: 4 } as const;
export const MAP = {
  SHARED: 1,
  PRIVATE: 2,
  FIXED: 0x10,
  ANONYMOUS: 0x20,
  POPULATE: 0x8000,
  FIXED_NOREPLACE: 0x100000,
} as const;

const neverSignalled = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
const SHORTEST_PAUSE_MS = 0.01;
const LONGEST_PAUSE_MS = 1;

/** Sleeps without letting the event loop run. */
export function pause(milliseconds: number): void {
  Atomics.wait(neverSignalled, 0, 0, milliseconds);
}

/** Blocks until `attempt` gives something, or until the time is up. */
export function pollFor<T>(timeoutMs: number, attempt: () => T | undefined | false): T | undefined {
  const deadline = performance.now() + timeoutMs;
  for (let wait = SHORTEST_PAUSE_MS; ; wait = Math.min(1.25 * wait, LONGEST_PAUSE_MS)) {
    const expired = performance.now() > deadline;
    const result = attempt();
    if (result !== undefined && result !== false) return result;
    if (expired) return undefined;
    pause(wait);
  }
}

const O_CLOEXEC = 0x80000;
const pipe2 = libc.func("int pipe2(void *descriptors, int flags)");

/** Both ends block, and are closed by an exec. */
export function openPipe(): [readEnd: number, writeEnd: number] {
  const ends = new Int32Array(2);
  if (pipe2(ends, O_CLOEXEC) !== 0) throw new SystemError("pipe2");
  return [ends[0]!, ends[1]!];
}

const F_DUPFD_CLOEXEC = 1030;
const fcntl = libc.func("int fcntl(int descriptor, int command, int argument)");

/** The copy is closed by an exec. */
export function duplicate(descriptor: number): number {
  const copy = fcntl(descriptor, F_DUPFD_CLOEXEC, descriptor) as number;
  if (copy < 0) throw new SystemError("fcntl");
  return copy;
}
