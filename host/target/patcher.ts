// Places and undoes the patches. The agent writes the code; meanwhile the host holds every other thread, and moves any
// that stands where the code changes. The two meet through the shared buffer, since Frida's own threads are held too.

import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { NATIVE } from "../generated/layout.js";
import { contains, liveAddress, type LiveAddress } from "../model/address.js";
import { describeErrno } from "../system/errno.js";
import { pollFor } from "../system/libc.js";
import { readMappings } from "../system/maps.js";
import { hasEnded, readStatus } from "../system/proc.js";
import { TRAP_SIZE } from "../x86/regions.js";
import { type Agent, ANSWER_TIMEOUT_MS } from "./agent.js";
import type { Blueprint } from "./blueprint.js";
import { errors } from "./errors.js";
import type { LoadedCode } from "./load-code.js";
import { type HeldThreads, whileHolding } from "./ptrace/hold.js";
import { changeFrame, findSignalFrames, type SignalFrame } from "./ptrace/signal-frames.js";
import { type Registers, signalBit, type Thread, unlessEnded } from "./ptrace/thread.js";
import type { SharedBuffer } from "./shared-buffer.js";
import { admitGuard, dismissGuard } from "./thread-marks.js";

/** A hit takes far less. A thread that is still in ours after this long is left there, and our code stays mapped. */
const STRAGGLER_PATIENCE_MS = 200;
const STRAGGLER_RUN_MS = 0.02;

export class Patcher {
  constructor(
    readonly agent: Agent,
    readonly buffer: SharedBuffer,
    readonly code: LoadedCode,
    readonly guard: Blueprint["guard"],
  ) {}

  /** After a failure, `disarm` puts back whatever was changed. */
  async arm(): Promise<void> {
    await this.#withThreadsHeld((threads) => {
      const frames = this.#signalFramesOf(threads);
      // Before the patches, so that no thread can be caught out if the host dies between the two.
      this.#forEach(threads, (thread, registers) => {
        admitGuard(this.guard, thread, registers, frames.get(thread)!, this.agent.tracee.memory);
        this.#move(thread, frames.get(thread)!, this.code.movesIn);
      });
      this.#command(NATIVE.COMMAND_PATCH);
    });
  }

  /** Says whether every thread is out of our code, so that it can be unmapped. */
  async disarm(): Promise<boolean> {
    return this.#withThreadsHeld((threads) => {
      this.#command(NATIVE.COMMAND_UNPATCH);
      const before = this.#signalFramesOf(threads);
      const deadline = performance.now() + STRAGGLER_PATIENCE_MS;
      let isClear = true;
      this.#forEach(threads, (thread) => this.#move(thread, before.get(thread)!, this.code.movesOut));
      this.#forEach(threads, (thread) => threads.set(thread, this.#runOutOfOurCode(thread, deadline)));
      this.#command(NATIVE.COMMAND_UNGUARD);

      const after = this.#signalFramesOf(threads);
      this.#forEach(threads, (thread, registers) => {
        dismissGuard(this.guard, thread, registers);
        const counters = [liveAddress(registers.rip), ...after.get(thread)!.map((frame) => frame.pc)];
        isClear &&= !counters.some((pc) => this.#isOurs(pc));
      });
      return isClear;
    });
  }

  async #withThreadsHeld<T>(action: (threads: HeldThreads) => T): Promise<T> {
    const { agent, buffer } = this;
    const { pid, launched } = agent.tracee;
    const served = agent.serve();
    while (buffer.get("server") === 0) await Promise.race([served, sleep(0)]);
    try {
      return whileHolding(pid, { except: agent.tid, held: launched?.held }, action);
    } finally {
      buffer.set("command", NATIVE.COMMAND_LEAVE);
      await served;
    }
  }

  #command(command: number): void {
    const { buffer } = this;
    const { tracee } = this.agent;
    buffer.set("command", command);
    const isDone = (): boolean => buffer.get("command") === NATIVE.COMMAND_NONE;
    pollFor(ANSWER_TIMEOUT_MS, () => isDone() || hasEnded(readStatus(this.agent.tid)));
    if (!isDone()) throw errors.agentSilent(tracee.pid);
    const errno = -buffer.get("result");
    if (errno === constants.errno.ESTALE) throw errors.codeChanged();
    if (errno !== 0) throw errors.callFailed("have its code changed", describeErrno(errno));
  }

  #forEach(threads: HeldThreads, action: (thread: Thread, registers: Registers) => void): void {
    for (const [thread, registers] of threads) unlessEnded(() => action(thread, registers));
  }

  #signalFramesOf(threads: HeldThreads): Map<Thread, SignalFrame[]> {
    const { pid, memory } = this.agent.tracee;
    const mappings = readMappings(pid);
    return new Map(Array.from(threads, ([thread, { rsp }]) => [thread, findSignalFrames(memory, mappings, rsp)]));
  }

  #move(thread: Thread, frames: readonly SignalFrame[], moves: ReadonlyMap<LiveAddress, LiveAddress>): void {
    const registers = thread.registers;
    const rip = moves.get(liveAddress(registers.rip));
    if (rip !== undefined) thread.registers = { ...registers, rip };
    for (const frame of frames) {
      const pc = moves.get(frame.pc);
      if (pc !== undefined) changeFrame(this.agent.tracee.memory, frame, "rip", pc);
    }
  }

  #isOurs(pc: LiveAddress): boolean {
    return this.code.ranges.some((range) => contains(range, pc));
  }

  /** It has run one of our traps, and the kernel has yet to deliver the signal. */
  #awaitsTrap(thread: Thread, pc: bigint): boolean {
    if (!this.code.traps.has(liveAddress(pc - BigInt(TRAP_SIZE)))) return false;
    return (BigInt(`0x${readStatus(thread.tid)?.get("SigPnd") ?? 0}`) & signalBit("SIGTRAP")) !== 0n;
  }

  /** It stops at any system call, so it cannot reach the kernel from the program's code while the guard is half out. */
  #runOutOfOurCode(thread: Thread, deadline: number): Registers {
    let registers = thread.registers;
    const isInside = (): boolean => this.#isOurs(liveAddress(registers.rip)) || this.#awaitsTrap(thread, registers.rip);
    while (isInside() && performance.now() < deadline) {
      thread.resume("system-call");
      let stop = thread.nextStop(STRAGGLER_RUN_MS);
      while (stop?.kind === "system-call" && this.#isOurs(liveAddress(thread.registers.rip))) {
        thread.resume("system-call");
        stop = thread.nextStop(STRAGGLER_RUN_MS);
      }
      if (!stop) thread.interrupt();
      registers = thread.settle(stop);
    }
    return registers;
  }
}
