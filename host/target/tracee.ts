import { Program } from "../debuginfo/program.js";
import { liveAddress, type LiveAddress, PAGE_SIZE } from "../model/address.js";
import { describeErrno, hasCode } from "../system/errno.js";
import { libc, MAP, PROT } from "../system/libc.js";
import { ProcessMemory } from "../system/process-memory.js";
import { encode } from "../x86/encode.js";
import { rax, rdi } from "../x86/operands.js";
import { SIGRETURN_CODE } from "../x86/sigreturn.js";
import { errors } from "./errors.js";
import type { LaunchedProgram } from "./launch.js";
import { findLibc, type Libc } from "./libraries.js";
import { type Call, callOn, type CallResult } from "./ptrace/borrow.js";
import { ThreadEnded } from "./ptrace/thread.js";
import { refuseByRisk, refuseByState, refuseOtherMachines } from "./refusals.js";
import { stopAtSafePoint } from "./safe-point.js";

const LOCK = { EXCLUSIVE: 2, NO_WAIT: 4 };
const flock = libc.func("int flock(int descriptor, int operation)");

export type Caller = (call: Omit<Call, "returnAddress"> & Partial<Call>) => CallResult;

export interface TraceeOptions {
  readonly debugDirectories: readonly string[];
  readonly force: boolean;
}

/** The kernel asks the same of whoever opens this as of whoever attaches. */
export function openMemory(pid: number, access: "r" | "r+"): ProcessMemory {
  try {
    return new ProcessMemory(pid, access);
  } catch (error) {
    throw hasCode(error, "EACCES", "EPERM") ? errors.noPermission(pid) : errors.ended(pid);
  }
}

/** A process that has been found fit to trace, and that no other run may have. Making one changes nothing in it. */
export class Tracee {
  readonly memory: ProcessMemory;
  readonly program: Program;
  readonly libc: Libc;

  constructor(
    readonly pid: number,
    { debugDirectories, force }: TraceeOptions,
    readonly launched?: LaunchedProgram,
  ) {
    if (!launched) refuseByState(pid);
    this.memory = openMemory(pid, "r+");
    let program: Program | undefined;
    try {
      if (flock(this.memory.descriptor, LOCK.EXCLUSIVE | LOCK.NO_WAIT) !== 0) throw errors.alreadyTraced(pid);
      refuseOtherMachines(pid);
      refuseByRisk(pid, force);
      program = Program.ofProcess(pid, { debugDirectories, callResolver: (resolver) => this.#valueOf(resolver) });
      this.libc = findLibc(program);
      this.program = program;
    } catch (error) {
      program?.close();
      this.memory.close();
      throw error;
    }
  }

  /** False once it has ended, or has become another program. */
  get isAlive(): boolean {
    return this.memory.read(this.libc.sigreturn, 1).length > 0;
  }

  /** Lends a thread that holds no lock, for calls into the process. */
  borrowThread<T>(action: (call: Caller) => T): T {
    const held = this.launched?.held;
    const thread = held ?? stopAtSafePoint(this);
    try {
      return action((call) => callOn(thread, this.memory, { returnAddress: this.libc.sigreturn, ...call }));
    } catch (error) {
      throw error instanceof ThreadEnded ? errors.ended(this.pid) : error;
    } finally {
      if (!held) thread.detach();
    }
  }

  /** Calls one of libc's wrappers of a system call. Its result is taken from the kernel, since rax does not last. */
  systemCall(call: Caller, name: "mmap" | "mprotect" | "munmap", ...parameters: (bigint | number)[]): LiveAddress {
    const purpose = "map memory for tracing";
    const result = call({ purpose, target: this.libc[name], parameters }).lastSystemCall;
    if (result < 0n) throw errors.callFailed(purpose, describeErrno(Number(result)));
    return liveAddress(result);
  }

  map(call: Caller, size: number, protection: number): LiveAddress {
    return this.systemCall(call, "mmap", 0, size, protection, MAP.PRIVATE | MAP.ANONYMOUS, -1, 0);
  }

  close(): void {
    this.program.close();
    this.memory.close();
  }

  /** The way back needs rax for its own system call, so a few instructions first move the result aside. */
  #valueOf(target: LiveAddress): LiveAddress {
    return this.borrowThread((call) => {
      const returnAddress = this.map(call, PAGE_SIZE, PROT.READ | PROT.EXEC);
      this.memory.write(returnAddress, Buffer.concat([encode("Mov_r64_rm64", [rdi, rax]), SIGRETURN_CODE]));
      const { registers } = call({ purpose: "choose a function's implementation", target, returnAddress });
      this.systemCall(call, "munmap", returnAddress, PAGE_SIZE);
      return liveAddress(registers.rdi);
    });
  }
}
