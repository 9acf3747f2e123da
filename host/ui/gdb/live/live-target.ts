// A process, as GDB's target.

import { readFileSync } from "node:fs";
import { warn } from "../../../command/streams.js";
import { advance, contains, liveAddress } from "../../../model/address.js";
import { WORD } from "../../../model/record-layout.js";
import { count } from "../../../model/words.js";
import type { LaunchedProgram } from "../../../process/launch.js";
import { refuseByState, refuseOtherMachines } from "../../../process/refusals.js";
import { openMemory } from "../../../process/tracee.js";
import { readMappings } from "../../../system/maps.js";
import { liveThreadOf } from "../../../system/proc.js";
import type { ProcessMemory } from "../../../system/process-memory.js";
import type { TraceInfo } from "../../../trace/info.js";
import { errors } from "../errors.js";
import type { Experiment } from "../format/experiment.js";
import { bytesIn, numberIn, partsOf, wordIn } from "../format/hex.js";
import type { LoadedFiles } from "../loaded-files.js";
import { type Frames, type Handlers, type RegisterSet, type GdbTarget, transferring } from "../server/packets.js";
import { Breakpoints } from "./breakpoints.js";
import { Code } from "./code.js";
import { Execution, isGone } from "./execution.js";
import { Probes, type RunOptions } from "./probes.js";
import { DEFAULT_BUFFER_SIZE, Tracing } from "./tracing.js";

const AT = { ignore: 1n, vdso: 33n };

/** Without the vDSO, whose extent GDB would look for in /proc by a packet that is not served. */
function auxiliaryVectorOf(pid: number): Buffer {
  const vector = readFileSync(`/proc/${liveThreadOf(pid)}/auxv`);
  for (let at = 0; at < vector.length; at += 2 * WORD)
    if (vector.readBigUInt64LE(at) === AT.vdso) vector.writeBigUInt64LE(AT.ignore, at);
  return vector;
}

/** Z0 and Z1 are software and hardware breakpoints. The later kinds are watchpoints. */
const LAST_BREAKPOINT_KIND = 1;
const SEMAPHORE_SIZE = 2;

export class LiveTarget implements GdbTarget {
  // prettier-ignore
  readonly features = [
    "qXfer:auxv:read", "swbreak", "ConditionalTracepoints", "TracepointSource", "FastTracepoints", "InstallInTrace",
    "EnableDisableTracepoints", "QTBuffer:size", "tracenz",
  ];
  readonly handlers: Handlers;
  readonly frames: Frames;
  readonly #memory: ProcessMemory;
  readonly #code: Code;
  readonly #probes: Probes;
  readonly #tracing: Tracing;
  readonly #breakpoints: Breakpoints;
  readonly #execution: Execution;

  constructor(
    readonly pid: number,
    private readonly launched: LaunchedProgram | undefined,
    private readonly options: RunOptions,
  ) {
    if (!launched) refuseByState(pid);
    refuseOtherMachines(pid);
    this.#memory = openMemory(pid, launched ? "r+" : "r");
    this.#code = new Code(pid);
    const auxiliaryVector = auxiliaryVectorOf(pid);
    this.#probes = new Probes(pid, launched, options, {
      isListening: () => this.#tracing.isTaking || this.#breakpoints.mayBeHit,
      onEnd: (outcome) => this.#onRunEnd(outcome),
    });
    this.#breakpoints = new Breakpoints(this.#probes, this.#code);
    const renew = (address: bigint): void => this.#breakpoints.renew(address);
    this.#tracing = new Tracing(this.#probes, this.#code, renew, () => this.#execution.tidy());
    this.#execution = new Execution(pid, launched, {
      code: this.#code,
      probes: this.#probes,
      breakpoints: this.#breakpoints,
      tracing: this.#tracing,
      read: (address, size) => this.read(address, size),
    });
    this.frames = this.#tracing.frames;
    this.handlers = {
      ...this.#tracing.handlers,
      ...this.#execution.handlers,
      QTStart: () => this.#tracing.start(),
      "qXfer:auxv": transferring(() => auxiliaryVector),
      "qXfer:libraries-svr4": transferring(() => this.#libraryList()),
      qAttached: () => (launched ? "0" : "1"),
      Z: (rest) => this.#setBreakpoint(rest, true),
      z: (rest) => this.#setBreakpoint(rest, false),
      M: (rest) => this.#write(rest),
    };
  }

  get files(): LoadedFiles {
    return this.#code.files;
  }

  get registers(): RegisterSet {
    return this.#execution.registers;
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
    this.#execution.interrupt();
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

  #libraryList(): string {
    this.#code.refresh();
    this.#breakpoints.dropUnloaded();
    return this.files.libraryList;
  }

  /** Only the data of a program that was launched for GDB can be assigned to. */
  #write(text: string): void {
    const [range, digits] = partsOf(text, ":", 2);
    const [address, bytes] = [liveAddress(wordIn(partsOf(range!, ",", 2)[0])), bytesIn(digits)];
    // GDB counts itself in a USDT probe's semaphore. The run does that for each probe that it places, and always undoes it.
    if (bytes.length === SEMAPHORE_SIZE && this.files.hasSemaphoreAt(address)) return;
    if (!this.launched) throw errors.readOnly();
    if (isGone(this.pid)) throw errors.hasEnded();
    const data = readMappings(this.pid).filter(({ writable, executable }) => writable && !executable);
    const isData = (_: number, index: number): boolean => data.some((it) => contains(it, advance(address, index)));
    if (!bytes.every(isData)) throw errors.notData(address);
    this.#memory.write(address, bytes);
  }

  #setBreakpoint(text: string, isInserted: boolean): string {
    const [kind, place] = partsOf(text, ",", 3);
    const address = wordIn(place);
    if (numberIn(kind) > LAST_BREAKPOINT_KIND) return "";
    if (isInserted) this.#breakpoints.insert(address);
    else this.#breakpoints.inserted.delete(address);
    return "OK";
  }

  /** After an exit the experiment still counts as running, since GDB refuses `tstop` otherwise. */
  #onRunEnd(outcome: TraceInfo | Error): void {
    this.#execution.forgetStops();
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
