// Moves records from the shared buffer into the trace, for as long as the run lasts.

import { hostname } from "node:os";
import { NATIVE } from "../generated/layout.js";
import type { Frame, ProbeDescription } from "../model/frame.js";
import { innerIdOf, readCommand } from "../system/proc.js";
import type { Chunk } from "../trace/chunk.js";
import type { TraceInfo } from "../trace/info.js";
import { LiveFrames } from "../trace/live-frames.js";
import type { Misses, StopReason } from "../trace/notes.js";
import type { TraceOutput } from "../trace/output.js";
import { TraceWriter, type TraceWriterOptions } from "../trace/trace-writer.js";
import type { TracepointSpec } from "../language/tracepoint.js";
import { RunClock } from "./clock.js";
import { Drain } from "./drain.js";
import { errors } from "./errors.js";
import type { SharedBuffer } from "./shared-buffer.js";

/** How long a snapshot may wait in the host before it is written and shown. */
const FLUSH_NS = 50e6;

export interface Recording {
  readonly pid: number;
  readonly specs: readonly TracepointSpec[];
  readonly buffer: SharedBuffer;
  readonly output: TraceOutput | undefined;
  readonly maxSize: number;
  readonly positionsAt: TraceWriterOptions["positionsAt"];
}

/** Time 0 of the run is when this is made. */
export class Recorder {
  readonly #recording: Recording;
  readonly #clock = new RunClock();
  readonly #writer: TraceWriter;
  readonly #drain: Drain;
  /** Chunks wait here until the run is armed. */
  #early: Chunk[] | undefined = [];
  #live: LiveFrames | undefined;
  #misses: readonly Misses[] = [];
  #flushedAt = 0;

  constructor(recording: Recording) {
    const { pid, specs, buffer, output, maxSize, positionsAt } = recording;
    const tracepoints = specs.map((spec) => spec.text);
    const started = this.#clock.startedAt;
    const run = { note: "run", pid, command: readCommand(pid), host: hostname(), started, tracepoints } as const;
    const innerPid = innerIdOf(pid);
    this.#recording = recording;
    this.#live = output ? undefined : new LiveFrames();
    this.#writer = new TraceWriter({ run, maxSize, positionsAt, emit: (chunk) => this.#emit(chunk) });
    this.#drain = new Drain(buffer, this.#clock, this.#writer, (found) => (found === innerPid ? pid : found));
  }

  addProbes(probes: readonly ProbeDescription[]): void {
    this.#writer.addProbes(probes);
    if (this.#early && this.#writer.full) throw errors.maxSizeTooSmall();
  }

  /** Why the buffer or the trace wants the run to end, if one does. Throws if the trace cannot be written. */
  get stopWanted(): StopReason | undefined {
    const { buffer, output } = this.#recording;
    if (output?.failure) throw output.failure;
    if (this.#writer.full) return "max-size";
    const request = buffer.get("stop_request");
    return request === NATIVE.STOP_LIMIT ? "limit" : request === NATIVE.STOP_FULL ? "buffer-full" : undefined;
  }

  /** The sites as they were placed, with no counts yet. */
  get description(): TraceInfo {
    return this.#writer.catalogue.info([], 0);
  }

  begin(): void {
    const early = this.#early ?? [];
    this.#recording.output?.commit();
    this.#early = undefined;
    for (const chunk of early) this.#emit(chunk);
  }

  batches(): AsyncIterable<Iterable<Frame>> {
    this.#live ??= new LiveFrames();
    if (this.#writer.catalogue.end) this.#live.end();
    return this.#live.batches(this.#writer.catalogue);
  }

  /** Says how many bytes it took from the buffer. It takes none while a reader of the trace is behind. */
  step(): number {
    if (this.#recording.output?.isCongested || this.#live?.isCongested) return 0;
    this.#misses = this.#readMisses();
    const taken = this.#drain.pass();
    const { time } = this.#drain;
    if (time - this.#flushedAt >= FLUSH_NS) {
      this.#writer.flush();
      const lost = this.#misses.reduce((sum, misses) => sum + misses.lost, 0);
      if (lost > this.#writer.catalogue.lost) this.#writer.noteMisses(time, this.#misses);
      this.#flushedAt = time;
    }
    return taken;
  }

  /** When hits have ceased. Past the bound on the trace's size, hits are no longer the run's. */
  takeRest(): void {
    if (this.#writer.full) return;
    this.#misses = this.#readMisses();
    this.#drain.pass();
  }

  /** The time since the run began, in nanoseconds. */
  get now(): number {
    return this.#clock.now().nanoseconds;
  }

  async end(stop: StopReason, stoppedAt: number): Promise<TraceInfo> {
    const { output } = this.#recording;
    try {
      return this.#writer.end(Math.max(stoppedAt, this.#writer.lastRecordTime), stop, this.#misses);
    } finally {
      this.#live?.end();
      await output?.close();
    }
  }

  #emit(chunk: Chunk): void {
    if (this.#early) return void this.#early.push(chunk);
    this.#recording.output?.write(chunk);
    if (chunk.kind === "SNAP") this.#live?.push(chunk.payload);
  }

  #readMisses(): Misses[] {
    const { specs, buffer } = this.#recording;
    return specs.map(({ every = 1 }, index) => {
      const passed = buffer.counter(index + 1, "passed");
      const skipped = passed - Math.ceil(passed / every);
      return { lost: buffer.counter(index + 1, "lost"), skipped, undecided: buffer.counter(index + 1, "undecided") };
    });
  }
}
