import koffi from "koffi";
import { constants } from "node:os";
import { SYSCALL } from "../../generated/layout.js";
import { pollFor } from "../../system/libc.js";
import { errors } from "../errors.js";
import { isGone, OPTION, peekSignals, ptrace, REQUEST, type Stop, takeStop } from "./calls.js";

/** In the order of `struct user_regs_struct`. */
// prettier-ignore
const REGISTER_NAMES = [
  "r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi", "rdi", "orig_rax",
  "rip", "cs", "eflags", "rsp", "ss", "fs_base", "gs_base", "ds", "es", "fs", "gs",
] as const;

/** Signed, so that an error number reads as negative. */
export type Registers = Readonly<Record<(typeof REGISTER_NAMES)[number], bigint>>;

/** A copy of this has its shape from the start. An object that is given so many keys one by one becomes a hash table. */
const NO_REGISTERS = Object.fromEntries(REGISTER_NAMES.map((name) => [name, 0n])) as Record<keyof Registers, bigint>;
const registerWords = new BigInt64Array(REGISTER_NAMES.length);

const SYSCALL_SIZE = 2n;
/** In `orig_rax`: the thread is in no system call. */
export const NO_SYSTEM_CALL = -1n;

/** What the kernel leaves in rax when it means to run a system call again. */
const RESTART = { SYS: -512n, NOINTR: -513n, NOHAND: -514n, BLOCK: -516n };

/** These fail with EINTR after any stop, even where no handler runs, and have done nothing when they do. */
// prettier-ignore
const FAIL_AFTER_A_STOP = new Set([
  SYSCALL.epoll_wait, SYSCALL.epoll_pwait, SYSCALL.epoll_pwait2, SYSCALL.rt_sigtimedwait, SYSCALL.semop,
  SYSCALL.semtimedop, SYSCALL.io_getevents, SYSCALL.io_uring_enter, SYSCALL.accept, SYSCALL.accept4, SYSCALL.connect,
  SYSCALL.read, SYSCALL.readv, SYSCALL.recvfrom, SYSCALL.recvmsg, SYSCALL.recvmmsg,
  SYSCALL.write, SYSCALL.writev, SYSCALL.sendto, SYSCALL.sendmsg, SYSCALL.sendmmsg,
].map(BigInt));

const NT_X86_XSTATE = 0x202;
const LARGEST_XSAVE_AREA = 1 << 14;
const MASK_SIZE = 8;
const SYSCALL_INFO_ENTRY = 1;
export const STOP_TIMEOUT_MS = 5000;

export class ThreadEnded extends Error {}

export function signalBit(signal: keyof typeof constants.signals | number): bigint {
  return 1n << BigInt((typeof signal === "number" ? signal : constants.signals[signal]) - 1);
}

/** Whether the stop broke into a system call, which the kernel will run again. */
export function isWaiting({ orig_rax, rax }: Registers): boolean {
  return orig_rax >= 0n && Object.values(RESTART).includes(rax);
}

/** Registers that run the system call again by themselves, for where the kernel will not do it. */
export function rewound(registers: Registers): Registers {
  return { ...registers, rip: registers.rip - SYSCALL_SIZE, rax: registers.orig_rax, orig_rax: NO_SYSTEM_CALL };
}

/** A thread that we have seized. Every method but `interrupt` and the waits needs it to be stopped. */
export class Thread {
  /** Until it next runs. */
  #registers: Registers | undefined;

  /** For a thread that is seized already. */
  constructor(readonly tid: number) {}

  /** The thread keeps running. Throws a SystemError where it may not be traced. */
  static seize(tid: number, options = 0): Thread {
    ptrace(REQUEST.SEIZE, tid, 0, options | OPTION.TRACESYSGOOD);
    return new Thread(tid);
  }

  get registers(): Registers {
    if (this.#registers) return this.#registers;
    this.#request(REQUEST.GETREGS, 0, registerWords);
    const registers = { ...NO_REGISTERS };
    REGISTER_NAMES.forEach((name, index) => (registers[name] = registerWords[index]!));
    return (this.#registers = registers);
  }

  set registers(registers: Registers) {
    this.#registers = undefined;
    this.#request(
      REQUEST.SETREGS,
      0,
      BigInt64Array.from(REGISTER_NAMES, (name) => registers[name]),
    );
  }

  get signalMask(): bigint {
    const mask = new BigUint64Array(1);
    this.#request(REQUEST.GETSIGMASK, MASK_SIZE, mask);
    return mask[0]!;
  }

  set signalMask(mask: bigint) {
    this.#request(REQUEST.SETSIGMASK, MASK_SIZE, BigUint64Array.of(mask));
  }

  /** The floating-point and vector registers, as XSAVE lays them out. */
  get extendedState(): Buffer {
    const area = Buffer.alloc(LARGEST_XSAVE_AREA);
    return area.subarray(0, this.#transferState(REQUEST.GETREGSET, area));
  }

  set extendedState(area: Buffer) {
    this.#transferState(REQUEST.SETREGSET, area);
  }

  get pendingSignals(): bigint {
    return this.#whileAlive(() => peekSignals(this.tid)).reduce((mask, signal) => mask | signalBit(signal), 0n);
  }

  /** At a system-call stop: whether the call is still to be made. */
  get isEnteringCall(): boolean {
    const operation = new Uint8Array(1);
    this.#request(REQUEST.GET_SYSCALL_INFO, operation.length, operation);
    return operation[0] === SYSCALL_INFO_ENTRY;
  }

  interrupt(): void {
    this.#request(REQUEST.INTERRUPT);
  }

  resume(until: "signal" | "system-call", signal = 0): void {
    this.#registers = undefined;
    this.#request(until === "signal" ? REQUEST.CONT : REQUEST.SYSCALL, 0, signal);
  }

  nextStop(timeoutMs: number): Exclude<Stop, { kind: "ended" }> | undefined {
    const stop = pollFor(timeoutMs, () => takeStop(this.tid));
    if (stop?.kind === "ended") throw new ThreadEnded();
    return stop;
  }

  /**
   * After `interrupt`: waits until the thread stands still, with no signal half delivered and no system call half made,
   * so that it would not notice if it were let go. `stop` is one that has been taken already.
   */
  settle(stop = this.nextStop(STOP_TIMEOUT_MS)): Registers {
    for (; stop; stop = this.nextStop(STOP_TIMEOUT_MS)) {
      const registers = this.registers;
      if (stop.kind === "interrupted") return this.#hideInterruption(registers);
      // A call that began now would see the interruption as a signal.
      if (stop.kind === "system-call" && this.isEnteringCall) this.registers = rewound(registers);
      this.interrupt();
      this.resume("signal", stop.kind === "signal" ? stop.signal : 0);
    }
    this.#detachOnceStopped();
    throw errors.wouldNotStop(this.tid);
  }

  /** False for a thread that has been killed. Its parent sees that once we have taken its exit, which may be yet to come. */
  detach(): boolean {
    try {
      ptrace(REQUEST.DETACH, this.tid);
      return true;
    } catch (error) {
      if (!isGone(error)) throw error;
      takeStop(this.tid);
      return false;
    }
  }

  /** It was killed. Until we take its exit, its process cannot finish ending. */
  awaitExit(): void {
    pollFor(STOP_TIMEOUT_MS, () => takeStop(this.tid));
  }

  /** With this code the kernel restarts the call, unless a handler of the program's runs first. */
  #hideInterruption(registers: Registers): Registers {
    if (registers.rax !== -BigInt(constants.errno.EINTR) || !FAIL_AFTER_A_STOP.has(registers.orig_rax))
      return registers;
    return (this.registers = { ...registers, rax: RESTART.NOHAND });
  }

  /** Only a stopped thread can be let go. The kernel does it if this process ends first. */
  #detachOnceStopped(): void {
    const timer = setInterval(() => {
      const stop = takeStop(this.tid);
      if (!stop) return;
      clearInterval(timer);
      if (stop.kind !== "ended") ptrace(REQUEST.DETACH, this.tid, 0, stop.kind === "signal" ? stop.signal : 0);
    }).unref();
  }

  #transferState(request: number, area: Buffer): number {
    const vector = BigUint64Array.of(koffi.address(area), BigInt(area.length));
    this.#request(request, NT_X86_XSTATE, vector);
    return Number(vector[1]);
  }

  #request(request: number, address = 0, data: number | ArrayBufferView = 0): void {
    this.#whileAlive(() => ptrace(request, this.tid, address, data));
  }

  #whileAlive<T>(request: () => T): T {
    try {
      return request();
    } catch (error) {
      if (!isGone(error)) throw error;
      this.awaitExit();
      throw new ThreadEnded();
    }
  }
}

/** Undefined where the thread ended meanwhile. */
export function unlessEnded<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (error instanceof ThreadEnded) return undefined;
    throw error;
  }
}
