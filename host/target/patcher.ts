// Places and undoes patches. The resident writes the code; meanwhile the host holds every other thread, and moves any
// that stands where the code changes.

import { NATIVE, PART, SETTINGS } from "../generated/layout.js";
import { advance, contains, liveAddress, type LiveAddress } from "../model/address.js";
import type { Mapping } from "../system/maps.js";
import { TRAP_SIZE } from "../x86/regions.js";
import type { Installation, Part } from "./installation.js";
import type { HeldThreads } from "./ptrace/hold.js";
import { changeFrame, findSignalFrames, mappingAt, type SignalFrame } from "./ptrace/signal-frames.js";
import { type Registers, signalBit, type Thread, unlessEnded } from "./ptrace/thread.js";
import type { Resident } from "./resident.js";
import { packWord } from "./struct.js";
import { admitGuard, dismissGuard } from "./thread-marks.js";
import type { Tracee } from "./tracee.js";

/** A hit takes far less. A thread that is still in ours after this long is left there, and our code stays mapped. */
const STRAGGLER_PATIENCE_MS = 200;
const STRAGGLER_RUN_MS = 0.02;

export class Patcher {
  readonly #tracee: Tracee;
  /** Read before the threads are held, and again only for a stack that is new. */
  #mappings: readonly Mapping[];
  /** A thread that has not run has the same registers, and the same frames. */
  readonly #frames = new WeakMap<Registers, SignalFrame[]>();

  constructor(
    readonly resident: Resident,
    readonly installation: Pick<Installation, "token" | "guard" | "parts" | "areas">,
  ) {
    this.#tracee = resident.runtime.tracee;
    this.#mappings = this.#tracee.mappings();
  }

  /** Places the `added` parts. `isFirst` says that there are no others yet. After a failure, `disarm` puts all back. */
  async arm(added: readonly Part[], isFirst: boolean): Promise<void> {
    const { guard } = this.installation;
    await this.resident.withThreadsHeld((threads, command) => {
      this.#listParts();
      // Before the patches, so that no thread can be caught out if the host dies between the two.
      this.#forEach(threads, (thread, frames) => {
        if (isFirst) admitGuard(guard, thread, frames, this.#tracee.memory);
        for (const part of added) this.#move(thread, frames, part.movesIn);
      });
      command(NATIVE.COMMAND_PATCH);
    });
  }

  /** Says whether every thread is out of our code, so that it can be unmapped. */
  async disarm(): Promise<boolean> {
    const { guard, parts } = this.installation;
    return this.resident.withThreadsHeld((threads, command) => {
      this.#forEach(threads, (thread, frames) => parts.forEach((part) => this.#move(thread, frames, part.movesOut)));
      command(NATIVE.COMMAND_UNPATCH);
      const deadline = performance.now() + STRAGGLER_PATIENCE_MS;
      for (const thread of threads) unlessEnded(() => this.#runOutOfOurCode(thread, deadline));
      command(NATIVE.COMMAND_UNGUARD);

      let isClear = true;
      this.#forEach(threads, (thread, frames) => {
        dismissGuard(guard, thread);
        isClear &&= ![thread.registers.rip, ...frames.map((frame) => frame.pc)].some((pc) => this.#isOurs(pc));
      });
      return isClear;
    });
  }

  /** From the end, so that a thread that is held half way along the list still finds its way. */
  #listParts(): void {
    const { parts, token } = this.installation;
    let next = 0n;
    for (const { tables } of parts.toReversed()) {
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

  #move(thread: Thread, frames: readonly SignalFrame[], moves: ReadonlyMap<LiveAddress, LiveAddress>): void {
    if (moves.size === 0) return;
    const registers = thread.registers;
    const rip = moves.get(liveAddress(registers.rip));
    if (rip !== undefined) thread.registers = { ...registers, rip };
    for (const frame of frames) {
      const pc = moves.get(frame.pc);
      if (pc !== undefined) changeFrame(this.#tracee.memory, frame, "rip", pc);
    }
  }

  #isOurs(pc: bigint): boolean {
    return this.installation.areas.some((area) => contains(area, liveAddress(pc)));
  }

  /** It is in our code; or it has run one of our traps, and the kernel has yet to deliver the signal. */
  #isInside(thread: Thread): boolean {
    const { rip } = thread.registers;
    const followsTrap = this.installation.parts.some(({ traps }) => traps.has(liveAddress(rip - BigInt(TRAP_SIZE))));
    return this.#isOurs(rip) || (followsTrap && (thread.pendingSignals & signalBit("SIGTRAP")) !== 0n);
  }

  /** It stops at any system call, so it cannot reach the kernel from the program's code while the guard is half out. */
  #runOutOfOurCode(thread: Thread, deadline: number): void {
    while (this.#isInside(thread) && performance.now() < deadline) {
      let stop;
      do {
        thread.resume("system-call");
        stop = thread.nextStop(STRAGGLER_RUN_MS);
      } while (stop?.kind === "system-call" && this.#isOurs(thread.registers.rip) && performance.now() < deadline);
      if (!stop) thread.interrupt();
      thread.settle(stop);
    }
  }
}
