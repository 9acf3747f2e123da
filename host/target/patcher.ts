// Places and undoes patches. The resident writes the code; meanwhile the host holds every other thread, and moves any
// that stands where the code changes.

import { NATIVE, PART, SETTINGS } from "../generated/layout.js";
import { advance, contains, liveAddress, type LiveAddress } from "../model/address.js";
import type { Mapping } from "../system/maps.js";
import { TRAP_SIZE } from "../x86/regions.js";
import { errors } from "./errors.js";
import type { Installation, Part } from "./installation.js";
import { markWithdrawn } from "./part-tables.js";
import type { HeldThreads } from "./ptrace/hold.js";
import { changeFrame, findSignalFrames, mappingAt, type SignalFrame } from "./ptrace/signal-frames.js";
import { type Registers, signalBit, type Thread, unlessEnded } from "./ptrace/thread.js";
import type { Command, Resident } from "./resident.js";
import { aimExits, type Moves, pinFaults, setRetired } from "./retired-parts.js";
import { packWord } from "./struct.js";
import { admitGuard, dismissGuard, isAgents, stopStepping } from "./thread-marks.js";
import type { Tracee } from "./tracee.js";
import type { Watchpoints } from "./watchpoints.js";

/** A hit takes far less. A thread that is still in ours after this long is left there, and our code stays mapped. */
const STRAGGLER_PATIENCE_MS = 1000;
const STRAGGLER_RUN_MS = 0.02;
const LONGEST_STRAGGLER_RUN_MS = 20;

export const GUARD = { none: NATIVE.GUARD_NONE, faults: NATIVE.GUARD_FAULTS, traps: NATIVE.GUARD_TRAPS };

type Patches = Pick<Installation, "token" | "guard" | "parts" | "retired" | "areas">;

const movesInto = ({ parts }: Patches): Moves => new Map(parts.flatMap(({ movesIn }) => [...movesIn]));

const hasTrapPending = (thread: Thread): boolean => (thread.pendingSignals & signalBit("SIGTRAP")) !== 0n;

export class Patcher {
  readonly #tracee: Tracee;
  /** Read before the threads are held, and again only for a stack that is new. */
  #mappings: readonly Mapping[];
  /** A thread that has not run has the same registers, and the same frames. */
  readonly #frames = new WeakMap<Registers, SignalFrame[]>();

  constructor(
    readonly resident: Resident,
    readonly installation: Patches,
    readonly watchpoints: Watchpoints,
  ) {
    this.#tracee = resident.runtime.tracee;
    this.#mappings = this.#tracee.mappings();
  }

  /** Places the `added` parts. `isFirst` says that there are no others yet. After a failure, `disarm` puts all back. */
  async arm(added: readonly Part[], isFirst: boolean): Promise<void> {
    const { guard } = this.installation;
    await this.resident.withThreadsHeld((threads, command) => {
      this.#listParts(this.installation);
      // Before the patches, so that no thread can be caught out if the host dies between the two.
      this.#forEach(threads, (thread, frames) => {
        if (isFirst) admitGuard(guard, thread, frames, this.#tracee.memory);
        for (const part of added) this.#move(thread, frames, part.movesIn);
      });
      command(NATIVE.COMMAND_PATCH);
      if (isFirst) this.watchpoints.set(this.resident.runtime, threads, added);
    });
  }

  /**
   * Puts these patches in place of those `before`, and gives the retired parts that no thread is in, which are no longer
   * listed. After a failure those `before` are in place. No step leaves a process that cannot run on without the host.
   */
  async swap(before: Patches, mustStay: (part: Part) => boolean): Promise<Part[]> {
    const after = this.installation;
    const moves = movesInto(after);
    const { memory } = this.#tracee;
    return this.resident.withThreadsHeld((threads, command) => {
      this.#runToWhereMovable(threads, moves, after.guard !== before.guard);
      this.#forEach(threads, (thread, frames) => {
        for (const part of before.parts) this.#move(thread, frames, part.movesOut);
      });
      this.watchpoints.set(this.resident.runtime, threads, after.parts);
      try {
        command(NATIVE.COMMAND_LIFT);
        this.#place(threads, command, after, moves, before.guard);
      } catch (error) {
        this.watchpoints.set(this.resident.runtime, threads, before.parts);
        this.#swapBack(threads, command, before, moves);
        throw error;
      }
      const vacant = this.#vacantParts(threads).filter((part) => !mustStay(part));
      const retired = after.retired.filter((part) => !vacant.includes(part));
      for (const part of retired) pinFaults(memory, part, moves);
      this.#listParts({ ...after, retired });
      return vacant;
    });
  }

  /** Undoes the patches at these addresses for good. Their trampolines stay, so no thread has to move. */
  async withdraw(patches: ReadonlySet<LiveAddress>): Promise<void> {
    for (const part of this.installation.parts) markWithdrawn(this.#tracee.memory, part, patches);
    await this.resident.withThreadsHeld((_, command) => command(NATIVE.COMMAND_WITHDRAW));
  }

  /** Says whether every thread is out of our code, so that it can be unmapped. */
  async disarm(): Promise<boolean> {
    const { guard, parts } = this.installation;
    return this.resident.withThreadsHeld((threads, command) => {
      const compareWatched = this.watchpoints.finish(this.resident.runtime);
      this.#forEach(threads, (thread, frames) => parts.forEach((part) => this.#move(thread, frames, part.movesOut)));
      command(NATIVE.COMMAND_UNPATCH);
      const deadline = performance.now() + STRAGGLER_PATIENCE_MS;
      for (const thread of threads) unlessEnded(() => this.#runWhile(thread, () => this.#isInside(thread), deadline));
      // One that is still inside may yet fault or trap, whenever it next gets a processor.
      const hasStraggler = [...threads].some((thread) => unlessEnded(() => this.#isInside(thread)));
      command(hasStraggler ? NATIVE.COMMAND_UNGUARD_PARTLY : NATIVE.COMMAND_UNGUARD);
      compareWatched();

      let isClear = !hasStraggler;
      this.#forEach(threads, (thread, frames) => {
        if (guard === "traps") stopStepping(thread, frames, this.#tracee.memory);
        dismissGuard(guard, thread);
        isClear &&= !this.#pcsOf(thread).some((pc) => this.#isOurs(pc));
      });
      return isClear;
    });
  }

  /** While no patch is in place. `guard` is the one that the threads are marked for. */
  #place(threads: HeldThreads, command: Command, patches: Patches, moves: Moves, guard: Patches["guard"]): void {
    const { memory } = this.#tracee;
    for (const part of patches.retired) setRetired(memory, part, true);
    this.#listParts(patches);
    const movesIn = movesInto(patches);
    for (const part of patches.retired) aimExits(memory, part, movesIn);
    this.#forEach(threads, (thread, frames) => {
      if (patches.guard !== guard) admitGuard(patches.guard, thread, frames, memory);
      this.#move(thread, frames, moves);
    });
    this.resident.runtime.write(
      "settings",
      Buffer.from(Uint32Array.of(GUARD[patches.guard]).buffer),
      SETTINGS.guard_level,
    );
    command(NATIVE.COMMAND_PATCH);
  }

  /** No thread has run since `moves` were made, so they can be taken back. */
  #swapBack(threads: HeldThreads, command: Command, before: Patches, moves: Moves): void {
    const { memory } = this.#tracee;
    const { guard } = this.installation;
    if (guard !== before.guard) {
      command(NATIVE.COMMAND_UNGUARD);
      this.#forEach(threads, (thread) => dismissGuard(guard, thread));
    }
    for (const part of before.parts) {
      aimExits(memory, part, new Map());
      setRetired(memory, part, false);
    }
    const back = new Map(Array.from(moves, ([from, to]) => [to, from]));
    this.#place(threads, command, before, back, guard === before.guard ? guard : "none");
  }

  /**
   * A thread that has just run a trap must stay where the guard will look for it. And one in our code may be about to
   * block a signal that the guard did not need when it looked.
   */
  #runToWhereMovable(threads: HeldThreads, moves: Moves, isGuardRising: boolean): void {
    const deadline = performance.now() + STRAGGLER_PATIENCE_MS;
    const isInRuntime = (thread: Thread): boolean => this.#isInRuntime(thread.registers.rip);
    const isMidTrap = (thread: Thread): boolean => {
      const pcs = isInRuntime(thread) ? this.#pcsOf(thread) : this.#awaitsTrap(thread) ? [thread.registers.rip] : [];
      return pcs.some((pc) => moves.has(liveAddress(pc)) && this.#followsTrap(pc));
    };
    this.#forEach(threads, (thread) => {
      this.#runWhile(
        thread,
        () => isMidTrap(thread) || (isGuardRising && this.#isOurs(thread.registers.rip)),
        deadline,
      );
      if (isMidTrap(thread)) throw errors.busyInTrap(thread.tid);
    });
  }

  /** A thread in the runtime may return to any. */
  #vacantParts(threads: HeldThreads): Part[] {
    const pcs = [...threads].flatMap((thread) => unlessEnded(() => this.#pcsOf(thread)) ?? []);
    if (pcs.some((pc) => this.#isInRuntime(pc) || this.#followsTrap(pc))) return [];
    return this.installation.retired.filter(({ code }) => !pcs.some((pc) => contains(code, liveAddress(pc))));
  }

  /** From the end, so that a thread that is held half way along the list still finds its way. */
  #listParts({ parts, retired, token }: Patches): void {
    let next = 0n;
    for (const { tables } of [...parts, ...retired].toReversed()) {
      this.#tracee.memory.write(advance(tables.start, PART.next), packWord(next));
      next = tables.start;
    }
    this.resident.runtime.write("settings", packWord(next), SETTINGS.parts);
    this.resident.runtime.write("settings", packWord(token), SETTINGS.token);
  }

  #forEach(threads: HeldThreads, action: (thread: Thread, frames: readonly SignalFrame[]) => void): void {
    for (const thread of threads) unlessEnded(() => action(thread, this.#framesOf(thread.registers)));
  }

  #framesOf(registers: Registers): SignalFrame[] {
    let frames = this.#frames.get(registers);
    if (frames) return frames;
    if (!mappingAt(this.#mappings, liveAddress(registers.rsp))) this.#mappings = this.#tracee.mappings();
    this.#frames.set(registers, (frames = findSignalFrames(this.#tracee.memory, this.#mappings, registers.rsp)));
    return frames;
  }

  #pcsOf({ registers }: Thread): bigint[] {
    return [registers.rip, ...this.#framesOf(registers).map(({ pc }) => pc)];
  }

  #move(thread: Thread, frames: readonly SignalFrame[], moves: Moves): void {
    if (moves.size === 0) return;
    const registers = thread.registers;
    const rip = moves.get(liveAddress(registers.rip));
    if (rip !== undefined) thread.registers = { ...registers, rip };
    for (const frame of frames) {
      const pc = moves.get(frame.pc);
      if (pc === undefined) continue;
      changeFrame(this.#tracee.memory, frame, "rip", pc);
      this.#frames.delete(registers);
    }
  }

  #isOurs(pc: bigint): boolean {
    return this.installation.areas.some((area) => contains(area, liveAddress(pc)));
  }

  #isInRuntime(pc: bigint): boolean {
    return contains(this.resident.runtime.range, liveAddress(pc));
  }

  #followsTrap(pc: bigint): boolean {
    const { parts, retired } = this.installation;
    return [...parts, ...retired].some(({ traps }) => traps.has(liveAddress(pc - BigInt(TRAP_SIZE))));
  }

  /** It has run one of our traps, and the kernel has yet to deliver the signal. */
  #awaitsTrap(thread: Thread): boolean {
    return this.#followsTrap(thread.registers.rip) && hasTrapPending(thread);
  }

  #isInside(thread: Thread): boolean {
    // A step or a watchpoint raises its signal at any instruction.
    const isSignalled = this.installation.guard === "traps" && !isAgents(thread) && hasTrapPending(thread);
    return this.#isOurs(thread.registers.rip) || isSignalled;
  }

  /** It stops at any system call, so it cannot reach the kernel from the program's code while the guard is half out. */
  #runWhile(thread: Thread, isWanted: () => boolean, deadline: number): void {
    for (let runMs = STRAGGLER_RUN_MS; isWanted() && performance.now() < deadline;) {
      const { rip } = thread.registers;
      let stop;
      do {
        thread.resume("system-call");
        stop = thread.nextStop(runMs);
      } while (stop?.kind === "system-call" && this.#isOurs(thread.registers.rip) && performance.now() < deadline);
      if (!stop) thread.interrupt();
      // On a busy machine it may not have had a turn at all.
      if (thread.settle(stop).rip === rip) runMs = Math.min(2 * runMs, LONGEST_STRAGGLER_RUN_MS);
    }
  }
}
