// A process, as GDB's target. GDB believes it stopped whenever it shows its prompt. In truth only a launched program
// that is still at its entry point stands still, or a thread at a breakpoint.

import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { say, warn } from "../../../command/streams.js";
import { orNothing } from "../../../compile/language/errors.js";
import { liveAddress } from "../../../model/address.js";
import { isDynamicLoader } from "../../../model/dynamic-loader.js";
import { WORD } from "../../../model/record-layout.js";
import { count } from "../../../model/words.js";
import type { LaunchedProgram } from "../../../process/launch.js";
import { Thread } from "../../../process/ptrace/thread.js";
import { refuseByState, refuseOtherMachines } from "../../../process/refusals.js";
import { openMemory } from "../../../process/tracee.js";
import { Program } from "../../../symbols/program.js";
import { hasEnded, listThreads, liveThreadOf, readStatus } from "../../../system/proc.js";
import type { ProcessMemory } from "../../../system/process-memory.js";
import type { TraceInfo } from "../../../trace/info.js";
import { errors } from "../errors.js";
import type { Experiment } from "../format/experiment.js";
import { hexOf, numberIn, partsOf, wordIn } from "../format/hex.js";
import { PC, REGISTER_BLOCK_SIZE, REGISTERS } from "../format/registers.js";
import { LoadedFiles } from "../loaded-files.js";
import { type Frames, type Handlers, type RegisterSet, type GdbTarget, transferring } from "../server/packets.js";
import { Breakpoints, Probes, type RunOptions } from "./probes.js";
import { DEFAULT_BUFFER_SIZE, Tracing } from "./tracing.js";

const isGone = (pid: number): boolean => listThreads(pid).every((tid) => hasEnded(readStatus(tid)));

function filesOf(pid: number): LoadedFiles {
  const opened = Program.ofProcess(pid);
  const [program, ...libraries] = opened.modules.map((it) => ({ file: it.file, bias: opened.image.biasOf(it) }));
  // GDB could not open a library that was loaded from memory.
  const onDisk = libraries.filter(({ file }) => !file.path.startsWith("/memfd:"));
  return new LoadedFiles(program, onDisk, opened);
}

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

const POLL_MS = 10;
/** GDB's own numbers. */
const SIGNAL = { none: "00", interrupt: "02", trap: "05" };
/** Z0 and Z1 are software and hardware breakpoints. The later kinds are watchpoints. */
const LAST_BREAKPOINT_KIND = 1;

export class LiveTarget implements GdbTarget {
  // prettier-ignore
  readonly features = [
    "qXfer:auxv:read", "swbreak", "ConditionalTracepoints", "TracepointSource", "FastTracepoints", "InstallInTrace",
    "EnableDisableTracepoints", "QTBuffer:size", "tracenz",
  ];
  readonly handlers: Handlers;
  readonly frames: Frames;
  files: LoadedFiles;
  registers: RegisterSet;
  readonly #memory: ProcessMemory;
  readonly #probes: Probes;
  readonly #tracing: Tracing;
  readonly #breakpoints: Breakpoints;
  /** What GDB was last told. */
  #state: "stopped" | "at breakpoint" | "running" | "interrupting" | "ended" = "stopped";

  constructor(
    readonly pid: number,
    private readonly launched: LaunchedProgram | undefined,
    private readonly options: RunOptions,
  ) {
    if (!launched) refuseByState(pid);
    refuseOtherMachines(pid);
    this.#memory = openMemory(pid, "r");
    this.files = filesOf(pid);
    const registers = launched ? registersOf(launched.mainThread) : sampleRegisters(pid);
    if (!registers) throw errors.hasEnded();
    this.registers = registers;
    const auxiliaryVector = readFileSync(`/proc/${liveThreadOf(pid)}/auxv`);
    this.#probes = new Probes(pid, launched, options, {
      isListening: () => this.#tracing.isTaking || this.#breakpoints.areInUse,
      onEnd: (outcome) => this.#onRunEnd(outcome),
    });
    this.#breakpoints = new Breakpoints(this.#probes);
    const checkAddress = (address: bigint): void => void this.#fileWithCodeAt(address);
    this.#tracing = new Tracing(this.#probes, checkAddress, () => this.#tidy());
    this.frames = this.#tracing.frames;
    const refuseSignal = (): never => {
      throw errors.noSignals();
    };
    this.handlers = {
      ...this.#tracing.handlers,
      QTStart: () => this.#start(),
      "qXfer:auxv": transferring(() => auxiliaryVector),
      "qXfer:libraries-svr4": transferring(() => this.#currentFiles().libraryList),
      qAttached: () => (launched ? "0" : "1"),
      Z: (rest) => this.#setBreakpoint(rest, true),
      z: (rest) => this.#setBreakpoint(rest, false),
      c: (rest) => this.#resume(rest, []),
      s: (rest) => this.#stepOver(rest),
      C: refuseSignal,
      S: refuseSignal,
    };
  }

  read(address: bigint, size: number): Uint8Array {
    return this.#memory.read(liveAddress(address), size);
  }

  variable(number: number): bigint | undefined {
    return this.#tracing.variable(number);
  }

  experiment(): Promise<Experiment> {
    return this.#tracing.experiment();
  }

  interrupt(): void {
    if (this.#state === "running") this.#state = "interrupting";
  }

  /** A process that was attached to runs on, whatever GDB asks. */
  async close(how: "detach" | "kill"): Promise<void> {
    const { launched } = this;
    if (how === "kill") launched?.signal("SIGKILL");
    else if (this.#probes.isHeld) launched?.mainThread.release();
    await this.#probes.end();
    if (how === "kill") launched?.discard();
    this.files.close();
    this.#memory.close();
  }

  async #start(): Promise<void> {
    this.#breakpoints.retire();
    await this.#tracing.start();
    if (!this.#probes.isHeld) this.#announce();
  }

  #announce(): void {
    if (this.#tracing.isRunning) say(`tracing process ${this.pid} for GDB`);
  }

  #currentFiles(): LoadedFiles {
    const fresh = orNothing(() => filesOf(this.pid));
    // The trace of a process that has gone can still be read, with the files that it last had.
    if (!fresh) return this.files;
    this.files.close();
    return (this.files = fresh);
  }

  #fileWithCodeAt(address: bigint): string {
    const found = this.files.withCodeAt(address) ?? this.#currentFiles().withCodeAt(address);
    if (!found) throw errors.notCode(address);
    return found.file.path;
  }

  /** GDB's own breakpoint in the loader, which tells it of libraries, is ignored so as not to stop the program. */
  #setBreakpoint(text: string, isInserted: boolean): string {
    const [kind, place] = partsOf(text, ",", 3);
    const address = wordIn(place);
    if (numberIn(kind) > LAST_BREAKPOINT_KIND) return "";
    if (!isInserted) this.#breakpoints.inserted.delete(address);
    else if (!isDynamicLoader(basename(this.#fileWithCodeAt(address)))) this.#breakpoints.inserted.add(address);
    return "OK";
  }

  /** GDB leaves a breakpoint by taking it out and stepping once. A thread that waits at ours is past it already. */
  #stepOver(rest: string): Promise<string> {
    if (this.#state === "stopped") throw errors.noStepping();
    return this.#resume(rest, [this.registers.pc]);
  }

  async #resume(address: string, alsoAt: readonly bigint[]): Promise<string> {
    if (address !== "") throw errors.readOnly();
    if (this.#state === "ended") return this.#exitReply();
    const before = this.#state;
    this.#state = "running";
    try {
      if (!isGone(this.pid)) await this.#goOn(new Set([...this.#breakpoints.inserted, ...alsoAt]));
    } catch (error) {
      this.#state = before;
      this.#breakpoints.retire();
      if (this.#probes.isHeld) await this.#tracing.stop({ kind: "terror", text: (error as Error).message });
      throw error;
    }
    return this.#nextStop();
  }

  async #goOn(breakpoints: ReadonlySet<bigint>): Promise<void> {
    await this.#breakpoints.arm(breakpoints);
    if (!this.#probes.isHeld) return;
    await this.#probes.letGo();
    this.#announce();
  }

  async #nextStop(): Promise<string> {
    const stop = (signal: string, reason = ""): string => `T${signal}${reason}thread:${hexOf(this.pid)};`;
    for (let isFirst = true; ; isFirst = false) {
      const hit = this.#breakpoints.nextHit(isFirst);
      if (hit) {
        [this.#state, this.registers] = ["at breakpoint", hit];
        return stop(SIGNAL.trap, "swbreak:;");
      }
      if (isFirst) await this.#tidy();
      if (isGone(this.pid)) return (await this.#noticeEnd()) ?? stop(SIGNAL.none);
      if (this.#state === "interrupting") break;
      await sleep(POLL_MS);
    }
    this.#state = "stopped";
    await this.#breakpoints.arm(new Set());
    await this.#tidy();
    await this.#probes.caughtUp();
    this.registers = (await this.#probes.inTurn(() => sampleRegisters(this.pid))) ?? this.registers;
    return stop(SIGNAL.interrupt);
  }

  /** At an exit GDB hangs up, and the trace would be lost. So after a tstart, GDB first hears of a stop. */
  async #noticeEnd(): Promise<string | undefined> {
    await this.#probes.end();
    this.#state = "ended";
    if (!this.#tracing.hasBegun) return this.#exitReply();
    const status = this.launched ? ` with status ${await this.launched.exitStatus()}` : "";
    say(`process ${this.pid} has exited${status}; its trace can be read until the next \`continue\``);
    return undefined;
  }

  async #exitReply(): Promise<string> {
    const status = (await this.launched?.exitStatus()) ?? 0;
    const signal = this.launched?.fatalSignal;
    return (signal ? "X" : "W") + hexOf(signal ? gdbSignalOf(signal) : status).padStart(2, "0");
  }

  #tidy(): Promise<void> {
    return this.#probes.end(() => this.#tracing.isRunning || this.#breakpoints.areInUse);
  }

  /** After an exit the experiment still counts as running, since GDB refuses `tstop` otherwise. */
  #onRunEnd(outcome: TraceInfo | Error): void {
    this.#breakpoints.forget();
    // The run's own buffer is by default much the larger, so it overflows only after GDB's has.
    const isLossPastEnd =
      this.#tracing.isFull && !this.options.bufferSize && this.#tracing.frames.size <= DEFAULT_BUFFER_SIZE;
    if ("lost" in outcome && outcome.lost > 0 && !isLossPastEnd)
      warn(`${count(outcome.lost, "hit")} came too fast to be collected: --on-full wait loses none`);
    if (outcome instanceof Error) void this.#tracing.stop({ kind: "terror", text: outcome.message });
    else if (outcome.stop !== "exited" && !isGone(this.pid))
      void this.#tracing.stop({ kind: "tstop", text: outcome.stop });
  }
}
