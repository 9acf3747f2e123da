import { SYSCALL } from "../generated/layout.js";
import { contains, liveAddress, type LiveAddress, type Range } from "../model/address.js";
import { ARGUMENT_REGISTERS } from "../model/registers.js";
import { describeErrno, hasCode } from "../system/errno.js";
import { libc } from "../system/libc.js";
import { type Mapping, readMappings } from "../system/maps.js";
import { listThreads, liveThreadOf } from "../system/proc.js";
import { ProcessMemory } from "../system/process-memory.js";
import { errors } from "./errors.js";
import { callOn } from "./ptrace/borrow.js";
import { isMidTransfer, stopThread } from "./ptrace/hold.js";
import { mappingAt } from "./ptrace/signal-frames.js";
import { type Registers, type Thread, ThreadEnded } from "./ptrace/thread.js";
import { VdsoRoom } from "./ptrace/vdso.js";

const LOCK = { EXCLUSIVE: 2, NO_WAIT: 4 };
const flock = libc.func("int flock(int descriptor, int operation)");

/** A call on a thread's own stack needs room for a signal frame. */
const STACK_NEEDED = 16n << 10n;
const SYSTEM_CALL_REGISTERS = ["rdi", "rsi", "rdx", "r10", "r8", "r9"] as const;

/** Makes calls in a process, on one of its threads. A negative result is thrown as an error. */
export interface Caller {
  call(purpose: string, target: LiveAddress, parameters?: readonly (bigint | number)[], stackTop?: LiveAddress): bigint;
  systemCall(name: "mmap" | "mprotect" | "munmap" | "madvise", ...parameters: (bigint | number)[]): LiveAddress;
}

/** The kernel asks the same of whoever opens this as of whoever attaches. */
export function openMemory(pid: number, access: "r" | "r+"): ProcessMemory {
  try {
    return new ProcessMemory(liveThreadOf(pid), access);
  } catch (error) {
    throw hasCode(error, "EACCES", "EPERM") ? errors.noPermission(pid) : errors.ended(pid);
  }
}

/** Not a coroutine's stack, whose size is unknown. */
export function hasOwnStack(mappings: readonly Mapping[], { rsp, fs_base }: Registers): boolean {
  const stack = mappingAt(mappings, liveAddress(rsp));
  if (stack?.path === "[stack]") return true;
  // A thread's description lies at the top of its stack. Go keeps both in its heap.
  const isDescribed =
    stack !== undefined && contains(stack, liveAddress(fs_base)) && stack.end - fs_base < STACK_NEEDED;
  return isDescribed && rsp - stack.start >= STACK_NEEDED;
}

/** The main stack grows to take what is written just under it, and nothing there is in use. */
function belowMainStack(mappings: readonly Mapping[]): LiveAddress | undefined {
  return mappings.find(({ path }) => path === "[stack]")?.start;
}

/** A process, for as long as it runs one program. Making one changes nothing in it. */
export class Tracee {
  readonly memory: ProcessMemory;
  readonly #room: VdsoRoom;
  #lastMappings: readonly Mapping[] = [];
  /** The top of a stack in the runtime, while that is mapped. */
  spareStack: LiveAddress | undefined;

  /** `held` is a thread that has been stopped for us, until `letGo`. */
  constructor(
    readonly pid: number,
    public held?: Thread | undefined,
  ) {
    this.memory = openMemory(pid, "r+");
    try {
      this.#room = new VdsoRoom(pid, this.mappings(), this.memory);
    } catch (error) {
      this.memory.close();
      throw error;
    }
  }

  /** False once it has ended, or has become another program. */
  get isAlive(): boolean {
    return this.memory.read(this.#room.systemCall, 1).length > 0;
  }

  /** Keeps other runs out, until `close`. */
  lock(): void {
    if (flock(this.memory.descriptor, LOCK.EXCLUSIVE | LOCK.NO_WAIT) !== 0) throw errors.alreadyTraced(this.pid);
  }

  mappings(): Mapping[] {
    const mappings = readMappings(liveThreadOf(this.pid));
    if (mappings.length === 0) throw errors.ended(this.pid);
    this.#lastMappings = mappings;
    return mappings;
  }

  /** Lends any thread, so the calls must be ones that take no lock. */
  borrowThread<T>(action: (caller: Caller) => T, thread = this.held ?? this.#stopAnyThread()): T {
    try {
      return action(this.callerOn(thread));
    } finally {
      if (thread !== this.held) thread.detach();
    }
  }

  unmap(areas: Iterable<Range<LiveAddress>>): void {
    this.borrowThread((caller) => {
      for (const { start, end } of areas) caller.systemCall("munmap", start, end - start);
    });
  }

  callerOn(thread: Thread): Caller {
    // To read them takes milliseconds where there are many threads, and this one is standing still.
    const mappings = hasOwnStack(this.#lastMappings, thread.registers) ? this.#lastMappings : this.mappings();
    const { returnAddress } = this.#room;
    const run = (purpose: string, registers: Partial<Registers>, stackTop?: LiveAddress): bigint => {
      try {
        stackTop ??= hasOwnStack(mappings, thread.registers)
          ? undefined
          : (this.spareStack ?? belowMainStack(mappings));
        this.#room.writeCallStub();
        const result = callOn(thread, this.memory, { purpose, registers, returnAddress, stackTop });
        if (result < 0n) throw errors.callFailed(purpose, describeErrno(Number(result)));
        return result;
      } catch (error) {
        throw error instanceof ThreadEnded || !this.isAlive ? errors.ended(this.pid) : error;
      }
    };
    const inOrder = (names: readonly string[], values: readonly (bigint | number)[]): Partial<Registers> =>
      Object.fromEntries(values.map((value, index) => [names[index]!, BigInt(value)]));
    return {
      call: (purpose, rip, parameters = [], stackTop) =>
        run(purpose, { ...inOrder(ARGUMENT_REGISTERS, parameters), rip }, stackTop),
      systemCall: (name, ...parameters) => {
        const registers = {
          ...inOrder(SYSTEM_CALL_REGISTERS, parameters),
          rax: BigInt(SYSCALL[name]),
          rip: this.#room.systemCall,
        };
        return liveAddress(run("map memory for tracing", registers));
      },
    };
  }

  letGo(): void {
    this.held?.detach();
    this.held = undefined;
  }

  close(): void {
    this.memory.close();
  }

  #stopAnyThread(): Thread {
    const threads = listThreads(this.pid);
    const idlest = threads.find((tid) => !isMidTransfer(tid));
    for (const tid of idlest === undefined ? threads : [idlest, ...threads]) {
      const thread = stopThread(this.pid, tid);
      if (thread) return thread;
    }
    throw errors.ended(this.pid);
  }
}
