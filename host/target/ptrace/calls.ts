// ptrace and waitid. The kernel takes requests only from the thread that attached, so every call here is synchronous.
//
// Callers never return to the event loop while a seized thread runs: if it were a child of this process, libuv would
// take its next stop for an exit.

import koffi from "koffi";
import { constants } from "node:os";
import { libc, SystemError } from "../../system/libc.js";
import { readStatus } from "../../system/proc.js";

export const REQUEST = {
  CONT: 7,
  GETREGS: 12,
  SETREGS: 13,
  DETACH: 17,
  SYSCALL: 24,
  GETREGSET: 0x4204,
  SETREGSET: 0x4205,
  SEIZE: 0x4206,
  INTERRUPT: 0x4207,
  PEEKSIGINFO: 0x4209,
  GETSIGMASK: 0x420a,
  SETSIGMASK: 0x420b,
  GET_SYSCALL_INFO: 0x420e,
} as const;

export const OPTION = { TRACESYSGOOD: 1, TRACEEXEC: 0x10 } as const;

const EVENT_EXEC = 4;
const EVENT_SHIFT = 8;
const SYSTEM_CALL_STOP = constants.signals.SIGTRAP | 0x80;
const P_PID = 1;
const WAIT = { NOHANG: 1, STOPPED: 2, EXITED: 4, NOWAIT: 0x1000000, ALL: 0x40000000 };
const CHILD = { EXITED: 1, KILLED: 2, DUMPED: 3 };
/** Indexes into a siginfo_t, as 32-bit words. */
const INFO = { signal: 0, code: 2, pid: 4, status: 6, length: 32 };

/** Of glibc's `struct sigaction`, likewise. */
const ACTION = { flags: 34, length: 38 };
const SA_NOCLDSTOP = 1;
const SIGNALS_A_PEEK = 32;

const withNumber = libc.func("long ptrace(int request, int pid, uintptr_t address, uintptr_t data)");
const withPointer = libc.func("long ptrace(int request, int pid, uintptr_t address, void *data)");
const withPointers = libc.func("long ptrace(int request, int pid, void *address, void *data)");
const sigaction = libc.func("int sigaction(int signal, const void *wanted, void *previous)");
const waitid = libc.func("int waitid(int type, int id, void *info, int options)");

export function ptrace(request: number, tid: number, address = 0, data: number | ArrayBufferView = 0): void {
  const call = typeof data === "number" ? withNumber : withPointer;
  if (call(request, tid, address, data) === -1) throw new SystemError("ptrace");
}

const peeked = new Int32Array(SIGNALS_A_PEEK * INFO.length);

/** The signals that are queued for a stopped thread itself, and not for its process. */
export function peekSignals(tid: number): number[] {
  const signals: number[] = [];
  for (let count = SIGNALS_A_PEEK; count === SIGNALS_A_PEEK;) {
    // A 64-bit offset, flags, and how many to take.
    const range = Uint32Array.of(signals.length, 0, 0, SIGNALS_A_PEEK);
    count = Number(withPointers(REQUEST.PEEKSIGINFO, tid, range, peeked));
    if (count === -1) throw new SystemError("ptrace");
    for (let index = 0; index < count; index++) signals.push(peeked[index * INFO.length + INFO.signal]!);
  }
  return signals;
}

/** Otherwise each thread that stops would interrupt us with a SIGCHLD. Exits still do. */
export function withoutStopNotices<T>(action: () => T): T {
  const before = new Int32Array(ACTION.length);
  sigaction(constants.signals.SIGCHLD, null, before);
  sigaction(constants.signals.SIGCHLD, before.with(ACTION.flags, before[ACTION.flags]! | SA_NOCLDSTOP), null);
  try {
    return action();
  } finally {
    sigaction(constants.signals.SIGCHLD, before, null);
  }
}

export function isGone(error: unknown): boolean {
  return error instanceof SystemError && error.errno === constants.errno.ESRCH;
}

export type Stop =
  /** By our own request, or because the whole process has been stopped. */
  | { readonly kind: "interrupted" }
  | { readonly kind: "signal"; readonly signal: number }
  | { readonly kind: "system-call" }
  | { readonly kind: "exec" }
  | { readonly kind: "ended" };

export interface Exit {
  readonly code: number;
  readonly signal: number;
}

const info = new Int32Array(INFO.length);

/** True where there is an event, and undefined where there is no such child or tracee. */
function look(tid: number, options: number): boolean | undefined {
  info[INFO.pid] = 0;
  if (waitid(P_PID, tid, info, options | WAIT.NOHANG | WAIT.ALL) === 0) return info[INFO.pid] !== 0;
  if (koffi.errno() === constants.errno.ECHILD) return undefined;
  throw new SystemError("waitid");
}

function exitInInfo(): Exit | undefined {
  const [code, status] = [info[INFO.code]!, info[INFO.status]!];
  if (code === CHILD.EXITED) return { code: status, signal: 0 };
  return code === CHILD.KILLED || code === CHILD.DUMPED ? { code: 0, signal: status } : undefined;
}

function isOwnChild(tid: number): boolean {
  const status = readStatus(tid);
  return status?.get("Tgid") === String(tid) && status.get("PPid") === String(process.pid);
}

/** The seized thread's next stop, if it has come. The exit of our own child is left for whoever started it. */
export function takeStop(tid: number): Stop | undefined {
  const waiting = look(tid, WAIT.STOPPED | WAIT.EXITED | WAIT.NOWAIT);
  if (waiting === false) return undefined;
  if (waiting === undefined) return { kind: "ended" };
  if (exitInInfo()) {
    if (!isOwnChild(tid)) look(tid, WAIT.EXITED);
    return { kind: "ended" };
  }
  const status = info[INFO.status]!;
  // Taking a signal's stop would drop the signal if we died before passing it on. Resuming the thread clears the stop.
  if (status !== SYSTEM_CALL_STOP && status >> EVENT_SHIFT === 0) return { kind: "signal", signal: status };
  if (!look(tid, WAIT.STOPPED)) return undefined;
  if (status === SYSTEM_CALL_STOP) return { kind: "system-call" };
  return { kind: status >> EVENT_SHIFT === EVENT_EXEC ? "exec" : "interrupted" };
}

/** Reaps a child that has ended. */
export function takeExit(pid: number): Exit | undefined {
  const waiting = look(pid, WAIT.EXITED);
  if (waiting === undefined) throw new SystemError("waitid", constants.errno.ECHILD);
  return waiting ? exitInInfo() : undefined;
}
