// Calls a function on one of the program's threads, which afterwards cannot tell.
//
// The function returns into rt_sigreturn, under a frame that holds the thread's whole state. The host stops the thread
// at that system call and restores it exactly; if the host dies first, the thread restores itself.

import { constants } from "node:os";
import { NATIVE, SYSCALL } from "../../generated/layout.js";
import { liveAddress, type LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { RED_ZONE } from "../../model/registers.js";
import type { ProcessMemory } from "../../system/process-memory.js";
import { errors } from "../errors.js";
import { buildFrame, type ThreadState } from "./signal-frames.js";
import {
  isWaiting,
  NO_SYSTEM_CALL,
  type Registers,
  rewound,
  signalBit,
  STOP_TIMEOUT_MS,
  type Thread,
} from "./thread.js";

const DIRECTION_FLAG = 1n << 10n;
/** glibc sends this to every thread when one changes its user or group, and waits for them all. */
const SIGSETXID = 33;
const FAULTS = [constants.signals.SIGSEGV, constants.signals.SIGBUS];

/** Threads started by the call inherit this, so Frida's take none of the program's signals. */
const MASK_DURING_CALL = [...FAULTS, constants.signals.SIGTRAP, SIGSETXID].reduce(
  (mask, signal) => mask & ~signalBit(signal),
  BigInt.asUintN(64, -1n),
);

const SYNCHRONOUS = (["SIGSEGV", "SIGBUS", "SIGTRAP", "SIGFPE", "SIGILL"] as const).reduce(
  (mask, name) => mask | signalBit(name),
  0n,
);

export interface Call {
  /** For messages: "map memory". */
  readonly purpose: string;
  /** `rip`, and the parameters. */
  readonly registers: Partial<Registers>;
  /** Code that moves rax to rdi, and ends in rt_sigreturn. */
  readonly returnAddress: LiveAddress;
  /** Without one, the call runs on the thread's own stack, as a signal handler would. */
  readonly stackTop?: LiveAddress | undefined;
}

/** A fault that it has raised already is about its own registers, and must not be delivered with ours. */
function deliverPendingFault(thread: Thread): void {
  if ((thread.pendingSignals & SYNCHRONOUS & ~thread.signalMask) === 0n) return;
  thread.resume("signal");
  thread.settle();
}

/** Gives the function's result. The thread is settled before, and after. */
export function callOn(thread: Thread, memory: ProcessMemory, call: Call): bigint {
  deliverPendingFault(thread);
  const original = thread.registers;
  const selfSufficient = isWaiting(original) ? rewound(original) : { ...original, orig_rax: NO_SYSTEM_CALL };
  const state = { registers: selfSufficient, extended: thread.extendedState, mask: thread.signalMask };
  const frame = buildFrame(state, call.returnAddress, call.stackTop ?? liveAddress(original.rsp - BigInt(RED_ZONE)));
  memory.write(frame.address, frame.bytes);

  const eflags = original.eflags & ~DIRECTION_FLAG & ~BigInt(NATIVE.TRAP_FLAG);
  thread.registers = { ...selfSufficient, ...call.registers, eflags, rsp: frame.address };
  thread.signalMask = MASK_DURING_CALL;

  const result = runToReturn(thread, frame.address, call.purpose);
  restore(thread, state, original);
  if (result === undefined) throw errors.callFailed(call.purpose, "the call faulted");
  return result;
}

/** Undefined where it faulted. */
function runToReturn(thread: Thread, frame: LiveAddress, purpose: string): bigint | undefined {
  for (let signal = 0; ;) {
    thread.resume("system-call", signal);
    const stop = thread.nextStop(STOP_TIMEOUT_MS);
    if (!stop) {
      // The call cannot be taken back. The thread finishes it by itself, and returns through the frame.
      thread.interrupt();
      thread.settle();
      throw errors.callFailed(purpose, "the call did not return in time");
    }
    signal = stop.kind === "signal" ? stop.signal : 0;
    if (FAULTS.includes(signal)) return undefined;
    if (stop.kind !== "system-call") continue;
    const { orig_rax, rsp, rdi } = thread.registers;
    if (orig_rax === BigInt(SYSCALL.rt_sigreturn) && rsp === frame + BigInt(WORD)) return rdi;
  }
}

/** Only from an interruption does the kernel decide whether a signal cuts a wait short, so the thread ends at one. */
function restore(thread: Thread, state: ThreadState, original: Registers): void {
  thread.extendedState = state.extended;
  thread.signalMask = state.mask;
  thread.registers = state.registers;
  thread.interrupt();
  thread.resume("signal");
  thread.settle();
  thread.registers = original;
}
