// `continue` and `step`. GDB believes the process stopped whenever it shows its prompt. In truth only a launched program
// that is still at its entry point stands still, or a thread at a breakpoint.

import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { report } from "../../../command/failure.js";
import { say, warn } from "../../../command/streams.js";
import { TracepinError } from "../../../model/error.js";
import { WORD } from "../../../model/record-layout.js";
import type { LaunchedProgram } from "../../../process/launch.js";
import { Thread } from "../../../process/ptrace/thread.js";
import { hasEnded, listThreads, liveThreadOf, readStatus } from "../../../system/proc.js";
import { errors } from "../errors.js";
import { hexOf, Malformed, partsOf, wordIn } from "../format/hex.js";
import { PC, REGISTER_BLOCK_SIZE, REGISTERS } from "../format/registers.js";
import { type Handlers, type RegisterSet, threadOf } from "../server/packets.js";
import type { Breakpoints, Stop } from "./breakpoints.js";
import type { Probes } from "./probes.js";
import { endsOfStep, isWithin, NO_RANGE, type StepRange, type StoppedThread } from "./stepping.js";
import type { Tracing } from "./tracing.js";

export const isGone = (pid: number): boolean => listThreads(pid).every((tid) => hasEnded(readStatus(tid)));

function registersOf(thread: Thread): RegisterSet {
  const values: Readonly<Record<string, bigint>> = thread.registers;
  const known = new Set(REGISTERS.filter(({ name }) => name in values));
  const registers = Buffer.alloc(REGISTER_BLOCK_SIZE);
  for (const { name, offset, size } of known)
    registers.set(new Uint8Array(BigInt64Array.of(values[name]!).buffer, 0, Math.min(size, WORD)), offset);
  return { pc: registers.readBigUInt64LE(PC.offset), registers, known };
}

/** The registers of the main thread, which is stopped only while they are read. */
function sampleRegisters(pid: number): RegisterSet | undefined {
  const thread = Thread.hold(pid, liveThreadOf(pid));
  thread?.release();
  return thread && registersOf(thread);
}

/** In the order of GDB's own numbers, from 1, which are the same on every system. */
const NAMES = (
  "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM URG STOP TSTP CONT CHLD TTIN TTOU IO XCPU XFSZ " +
  "VTALRM PROF WINCH LOST USR1 USR2 PWR"
).split(" ");
const UNKNOWN = 143;

function gdbSignalOf(signal: number): number {
  return NAMES.findIndex((name) => constants.signals[`SIG${name}` as NodeJS.Signals] === signal) + 1 || UNKNOWN;
}

const POLL_MS = 1;
const IDLE_POLL_MS = 10;
/** A `continue` that has lasted this long is worth a change that takes out the probes of earlier steps. */
const SWEEP_AFTER_MS = 300;
/** Goroutines that wait at breakpoints may hold every processor of Go's. A step that lasts this long gives way to them. */
const STARVED_AFTER_MS = 100;
/** How often a step is lengthened, where no probe fits at its end. */
const MOST_STEP_ATTEMPTS = 4;
/** GDB's own numbers. */
const SIGNAL = { none: "00", interrupt: "02", trap: "05" };

interface Parts extends Pick<StoppedThread, "code" | "read"> {
  readonly probes: Probes;
  readonly breakpoints: Breakpoints;
  readonly tracing: Tracing;
}

export class Execution {
  /** Those of the thread that GDB is shown. */
  registers: RegisterSet;
  /** For a process that has gone. Its last stop may have been one in the loader, of which the user knows nothing. */
  readonly #firstRegisters: RegisterSet;
  /** What GDB was last told. */
  #state: "stopped" | "running" | "interrupting" | "ended" = "stopped";
  /** The thread that GDB is shown, if it does stand still. */
  #stop: Stop | undefined;
  #wasAtBreakpoint = false;
  #watchesLibraries = true;

  constructor(
    private readonly pid: number,
    private readonly launched: LaunchedProgram | undefined,
    private readonly parts: Parts,
  ) {
    const registers = launched ? registersOf(launched.mainThread) : sampleRegisters(pid);
    if (!registers) throw errors.hasEnded();
    this.registers = this.#firstRegisters = registers;
    if (launched) this.#stop = { thread: BigInt(pid), goroutine: undefined, registers };
  }

  readonly handlers: Handlers = {
    "vCont?": () => "vCont;c;C;s;S;r",
    // GDB sees one thread, so the first action is that thread's.
    vCont: (rest) => this.#act(rest.split(/[:;]/)[0]!),
    ...Object.fromEntries(["c", "C", "s", "S"].map((verb) => [verb, (rest: string) => this.#act(verb + rest)])),
  };

  interrupt(): void {
    if (this.#state === "running") this.#state = "interrupting";
  }

  /** Ends the run, unless something still needs it. */
  tidy(): Promise<void> {
    const { probes, tracing, breakpoints } = this.parts;
    return probes.end(() => tracing.isRunning || breakpoints.areInUse);
  }

  /** The run has ended, and every wait with it. */
  forgetStops(): void {
    this.parts.breakpoints.forget();
    this.#stop = undefined;
  }

  /** After an error reply GDB keeps the last stop's reason. If that was a breakpoint, it would try again for ever. */
  async #act(action: string): Promise<string> {
    try {
      return await this.#perform(action);
    } catch (error) {
      if (!this.#wasAtBreakpoint || !(error instanceof TracepinError)) throw error;
      report(error);
      return this.#stopReply(SIGNAL.none);
    }
  }

  #perform(action: string): Promise<string> {
    const [verb, rest] = [action.slice(0, 1), action.slice(1)];
    if (verb === "C" || verb === "S") throw errors.noSignals();
    if (verb === "r") {
      const [start, end] = partsOf(rest, ",", 2).map(wordIn);
      return this.#resume({ start: start!, end: end! });
    }
    if (verb !== "c" && verb !== "s") throw new Malformed("expected c, s or r");
    if (rest !== "") throw errors.readOnly();
    return this.#resume(verb === "s" ? NO_RANGE : undefined);
  }

  /** With a `range`, steps the thread that is stopped, and goes on while that is in the range. */
  async #resume(range: StepRange | undefined): Promise<string> {
    if (this.#state === "ended") return this.#exitReply();
    if (range && !this.#stop) throw errors.noStepping();
    this.#state = "running";
    for (;;) {
      const stepped = range && this.#stop;
      if (!isGone(this.pid)) await this.#goOn(range);
      this.#stop = await this.#nextStop(stepped);
      if (!this.#stop) return isGone(this.pid) ? this.#noticeEnd() : this.#noticeInterrupt();
      const { pc } = (this.registers = this.#stop.registers);
      const isAtBreakpoint = this.parts.breakpoints.inserted.has(pc);
      const isDone = isAtBreakpoint || !range || !isWithin(range, pc);
      if (!isDone && this.#state === "running") continue;
      this.#state = "stopped";
      return this.#stopReply(isDone ? SIGNAL.trap : SIGNAL.interrupt, isAtBreakpoint);
    }
  }

  #stopReply(signal: string, isAtBreakpoint = false): string {
    this.#wasAtBreakpoint = isAtBreakpoint;
    return `T${signal}${isAtBreakpoint ? "swbreak:;" : ""}thread:${threadOf(this.pid)};`;
  }

  /** If this rejects, the thread that was stopped still is. */
  async #goOn(range: StepRange | undefined): Promise<void> {
    try {
      await (range ? this.#startStep(this.#stop!, range) : this.#startRunning());
    } catch (error) {
      this.#state = "stopped";
      if (this.parts.probes.isHeld) await this.parts.tracing.stop({ kind: "terror", text: (error as Error).message });
      throw error;
    }
  }

  /** GDB always has a breakpoint in the loader. A process in which that cannot be placed can still be continued. */
  async #startRunning(): Promise<void> {
    const inserted = [...this.parts.breakpoints.inserted];
    const others = inserted.filter((address) => !this.parts.code.isInLoader(address));
    try {
      await this.#runTo(this.#watchesLibraries ? inserted : others);
    } catch (error) {
      if (isGone(this.pid)) return;
      const isNeeded = others.length > 0 || this.parts.tracing.isRunning;
      if (isNeeded || !this.#watchesLibraries || !(error instanceof TracepinError)) throw error;
      warn(errors.librariesUnwatched(error.message));
      this.#watchesLibraries = false;
      await this.#runTo([]);
    }
  }

  async #startStep(stop: Stop, range: StepRange): Promise<void> {
    const { code, read, probes } = this.parts;
    const { pc } = stop.registers;
    // GDB takes a breakpoint out to step past it, and counts on other threads to stand still meanwhile.
    const breakpoints = [...this.parts.breakpoints.inserted, ...(this.parts.breakpoints.isArmed(pc) ? [pc] : [])];
    const unfit = new Set<bigint>();
    for (let attempt = 1; ; attempt++) {
      const ends = endsOfStep({ code, read, registers: stop.registers }, range, unfit);
      if (typeof ends === "bigint") return this.parts.breakpoints.move(stop, ends);
      try {
        return await this.#runTo(breakpoints, ends);
      } catch (error) {
        // For a program that has not started, the fault may be a tracepoint's, and that must not be lost.
        if (!(error instanceof TracepinError) || probes.isHeld || attempt === MOST_STEP_ATTEMPTS) throw error;
        for (const end of ends) unfit.add(end);
      }
    }
  }

  /** `ends` stop only the thread that is stopped now. */
  async #runTo(breakpoints: readonly bigint[], ends: readonly bigint[] = []): Promise<void> {
    await this.parts.breakpoints.arm(breakpoints, this.#stop && { from: this.#stop, ends });
    if (!this.parts.probes.isHeld) return this.#stop && this.parts.breakpoints.release(this.#stop.thread);
    await this.parts.probes.letGo().catch((error: unknown) => {
      this.parts.breakpoints.forget();
      throw error;
    });
  }

  /** Undefined at Ctrl-C, and at the program's end. */
  async #nextStop(stepped: Stop | undefined): Promise<Stop | undefined> {
    const start = performance.now();
    await this.tidy();
    for (let isSwept = false; ;) {
      const elapsed = performance.now() - start;
      const isStarved = stepped?.goroutine !== undefined && elapsed >= STARVED_AFTER_MS;
      const stop =
        this.parts.breakpoints.nextStop(stepped) ?? (isStarved ? this.parts.breakpoints.nextStop() : undefined);
      if (stop || isGone(this.pid) || this.#state === "interrupting") return stop;
      if (!isSwept && elapsed >= SWEEP_AFTER_MS) {
        isSwept = true;
        await this.parts.breakpoints.sweep();
      }
      await sleep(isSwept ? IDLE_POLL_MS : POLL_MS);
    }
  }

  async #noticeInterrupt(): Promise<string> {
    this.#state = "stopped";
    await this.parts.breakpoints.arm([]);
    await this.tidy();
    await this.parts.breakpoints.sweep();
    await this.parts.probes.caughtUp();
    this.registers = (await this.parts.probes.inTurn(() => sampleRegisters(this.pid))) ?? this.registers;
    return this.#stopReply(SIGNAL.interrupt);
  }

  /** At an exit GDB hangs up, and the trace would be lost. So if GDB has yet to read it, GDB first hears of a stop. */
  async #noticeEnd(): Promise<string> {
    await this.parts.probes.end();
    this.#state = "ended";
    if (!this.parts.tracing.isUnread) return this.#exitReply();
    this.registers = this.#firstRegisters;
    const status = this.launched ? ` with status ${await this.launched.exitStatus()}` : "";
    say(`process ${this.pid} has exited${status}; its trace can be read until the next \`continue\``);
    return this.#stopReply(SIGNAL.none);
  }

  async #exitReply(): Promise<string> {
    const status = (await this.launched?.exitStatus()) ?? 0;
    const signal = this.launched?.fatalSignal;
    return (signal ? "X" : "W") + hexOf(signal ? gdbSignalOf(signal) : status).padStart(2, "0");
  }
}
