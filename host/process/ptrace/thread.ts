// Threads that the guardian holds for the host.

import { GUARDIAN, HELD_THREAD, INTERRUPTION, THREAD_REGISTERS } from "../../generated/layout.js";
import { liveAddress, type LiveAddress } from "../../model/address.js";
import { TracepinError } from "../../model/error.js";
import { askGuardian, type Order, type Reply } from "./guardian.js";

type RegisterName = Exclude<keyof typeof THREAD_REGISTERS, "size">;
const REGISTER_NAMES = Object.keys(THREAD_REGISTERS).filter((name) => name !== "size") as RegisterName[];

/** Signed, so that an error number reads as negative. */
export type Registers = Readonly<Record<RegisterName, bigint>>;

/** `detour` is the system call in the one that `writeDetour` has written. An exec ends any run. */
const UNTIL = { exec: GUARDIAN.UNTIL_EXEC, "any call": GUARDIAN.UNTIL_ANY_CALL, detour: GUARDIAN.UNTIL_DETOUR };
export type Stop = "exec" | "call entry" | "call exit" | "timed out";
const STOPS: Readonly<Record<number, Stop>> = {
  [GUARDIAN.STOP_EXEC]: "exec",
  [GUARDIAN.STOP_CALL_ENTRY]: "call entry",
  [GUARDIAN.STOP_CALL_EXIT]: "call exit",
  [GUARDIAN.STOP_TIMED_OUT]: "timed out",
};

export const STOP_TIMEOUT_MS = 5000;
const LONGEST_RUN_MS = 2 ** 31;

export const hasGone = (error: unknown): boolean => error instanceof TracepinError && error.kind === "no-process";

/** Undefined where the thread or its process ended meanwhile. */
export function unlessEnded<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (hasGone(error)) return undefined;
    throw error;
  }
}

export class Thread {
  /** A thread that execs takes over the main thread's. */
  tid = 0;
  #registers = Buffer.alloc(0) as Buffer;
  #isHeld = true;

  private constructor(readonly pid: number) {}

  /**
   * Stops it so that it will not notice. Undefined where it has ended. If the host stalls it is let go, unless
   * `isPatient` says that it is a program which has not started.
   */
  static hold(pid: number, tid: number, options: Pick<Order, "followsExec" | "isPatient"> = {}): Thread | undefined {
    const thread = new Thread(pid);
    return unlessEnded(() => (thread.#take(askGuardian("HOLD_THREAD", { pid, tid, ...options })), thread));
  }

  get registers(): Registers {
    const entries = REGISTER_NAMES.map((name) => [name, this.#registers.readBigInt64LE(THREAD_REGISTERS[name])]);
    return Object.fromEntries(entries) as Registers;
  }

  set registers(registers: Registers) {
    for (const name of REGISTER_NAMES) this.#registers.writeBigInt64LE(registers[name], THREAD_REGISTERS[name]);
    askGuardian("SET_REGISTERS", { pid: this.pid, tid: this.tid, registers: this.#registers });
  }

  /** Where it stood when each signal came whose handler it is in. A handler that has ended may have left one. */
  interruptions(): Pick<Registers, "rip" | "rax">[] {
    const { payload } = askGuardian("HOLD_THREAD", { pid: this.pid, tid: this.tid, arguments: [1] });
    return Array.from({ length: payload.length / INTERRUPTION.size }, (_, index) => ({
      rip: payload.readBigInt64LE(index * INTERRUPTION.size + INTERRUPTION.rip),
      rax: payload.readBigInt64LE(index * INTERRUPTION.size + INTERRUPTION.rax),
    }));
  }

  /** Its signals are passed on meanwhile. It must be settled before a remote call, or to stay held. */
  run(until: keyof typeof UNTIL, timeoutMs: number): Stop {
    const milliseconds = Math.max(0, Math.ceil(Math.min(timeoutMs, LONGEST_RUN_MS)));
    const reply = askGuardian("RUN_THREAD", { pid: this.pid, tid: this.tid, arguments: [UNTIL[until], milliseconds] });
    this.#take(reply);
    return STOPS[Number(reply.result)]!;
  }

  /** Leaves it with no signal half delivered and no system call half made. */
  settle(): void {
    this.#take(askGuardian("SETTLE_THREAD", { pid: this.pid, tid: this.tid }));
  }

  /** Gives the address of code that makes a harmless system call, and then jumps to `target`. */
  writeDetour(target: bigint): LiveAddress {
    return liveAddress(askGuardian("WRITE_DETOUR", { pid: this.pid, tid: this.tid, arguments: [target] }).result);
  }

  /** It may have ended, or have been let go already. */
  release(): void {
    if (this.#isHeld) askGuardian("RELEASE_THREAD", { pid: this.pid, arguments: [this.tid] });
    this.#isHeld = false;
  }

  #take({ tid, registers }: Reply): void {
    this.tid = tid;
    this.#registers = registers;
  }
}

export interface HeldThread {
  readonly tid: number;
  readonly isAgents: boolean;
}

/** Stops a process's threads, all but `except`, for as long as `action` takes. */
export function whileHolding<T>(pid: number, action: (threads: readonly HeldThread[]) => T, except = 0): T {
  const { payload } = askGuardian("HOLD_PROCESS", { pid, arguments: [except] });
  try {
    return action(
      Array.from({ length: payload.length / HELD_THREAD.size }, (_, index) => ({
        tid: payload.readInt32LE(index * HELD_THREAD.size + HELD_THREAD.tid),
        isAgents: payload.readUInt32LE(index * HELD_THREAD.size + HELD_THREAD.is_agents) !== 0,
      })),
    );
  } finally {
    askGuardian("RELEASE_PROCESS", { pid });
  }
}
