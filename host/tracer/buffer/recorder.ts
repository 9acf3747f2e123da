// Moves records from the shared buffer into the trace, for as long as the run lasts.

import { hostname } from "node:os";
import { MATCH_TRACEPOINT, type Tracepoints } from "../../compile/tracepoints.js";
import { NATIVE } from "../../generated/layout.js";
import type { LiveAddress, Range } from "../../model/address.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import { innerIdOf, readCommand } from "../../system/proc.js";
import type { Catalogue } from "../../trace/catalogue.js";
import type { TraceInfo } from "../../trace/info.js";
import { type SnapshotBatch, LiveFrames } from "../../trace/live-frames.js";
import { type EndNote, FLUSH_NS, type Misses, type Note, type RunNote, type StopReason } from "../../trace/notes.js";
import { CircularTrace, type TraceStore } from "../../trace/trace-store.js";
import { TraceWriter, type TraceWriterOptions, type WrittenChunk } from "../../trace/trace-writer.js";
import { CallFilter } from "../../trace/within-filter.js";
import { unsampledHits } from "../adaptive-sampling.js";
import { errors } from "../errors.js";
import type { Settings } from "../options.js";
import { SampleMerger, type Sampler } from "../sampler.js";
import type { BlockPool } from "./block-pool.js";
import { RunClock } from "./clock.js";
import { Drain } from "./drain.js";
import type { SharedBuffer } from "./shared-buffer.js";

export interface Recording {
  readonly pids: readonly number[];
  readonly tracepoints: Tracepoints;
  readonly settings: Settings;
  readonly buffer: SharedBuffer;
  readonly store: TraceStore;
  readonly positionsAt: TraceWriterOptions["positionsAt"];
}

function runNote({ pids, tracepoints, settings }: Recording, started: number): RunNote {
  const [first, ...others] = pids.map((pid) => ({ pid, command: readCommand(pid) }));
  const texts = [...tracepoints.specs.map((spec) => spec.text), ...(settings.sampling?.texts ?? [])];
  const variables = settings.stateVariables;
  return { note: "run", ...first!, others, host: hostname(), started, tracepoints: texts, variables };
}

/** Time 0 of the run is when this is made. */
export class Recorder {
  sampler: Sampler | undefined;
  readonly #recording: Recording;
  readonly #clock = new RunClock();
  readonly #writer: TraceWriter;
  readonly #filter: CallFilter | undefined;
  readonly #merger: SampleMerger;
  readonly #drain: Drain;
  #tracepoints: Tracepoints;
  #live: LiveFrames | undefined;
  /** As the process counts them. */
  #misses: readonly Misses[] = [];
  #flushedAt = 0;
  #final: TraceInfo | undefined;

  constructor(recording: Recording) {
    const { pids, tracepoints, settings, buffer, positionsAt } = recording;
    this.#recording = recording;
    this.#tracepoints = tracepoints;
    this.#live = settings.output === undefined ? new LiveFrames() : undefined;
    this.#writer = new TraceWriter({
      run: runNote(recording, this.#clock.startedAt),
      maxSize: settings.circular ? Infinity : settings.maxSize,
      positionsAt,
      variables: () => buffer.state.names,
      emit: (chunk) => this.#emit(chunk),
    });
    tracepoints.specs.forEach(({ isDisabled }, index) => isDisabled && this.noteChange(tracepoints, [index + 1]));
    const limitOf = (tracepoint: number): number | undefined => this.#tracepoints.specs[tracepoint - 1]?.limit;
    this.#filter = tracepoints.within && new CallFilter(this.#writer, tracepoints.within, settings.bufferSize, limitOf, !!this.#live);
    const targets = pids.map((pid) => [innerIdOf(pid), pid] as const);
    this.#merger = new SampleMerger(this.#filter ?? this.#writer);
    this.#drain = new Drain(buffer, this.#clock, this.#merger, targets);
  }

  addProbes(probes: readonly ProbeDescription[]): void {
    this.#writer.addProbes(probes);
    this.#filter?.addProbes(probes);
  }

  note(note: Note): void {
    this.#writer.note(note);
  }

  /** Those addresses hold other code from now on. */
  rename(space: number, range: Range<LiveAddress>): void {
    this.#writer.rename(space, range, this.now);
  }

  get pool(): BlockPool {
    return this.#drain.pool;
  }

  /** These are the run's tracepoints from now on, and those of these `numbers` are new or have changed. */
  noteChange(tracepoints: Tracepoints, numbers: readonly number[]): void {
    this.#tracepoints = tracepoints;
    for (const number of numbers) {
      const { text, isDisabled } = tracepoints.specs[number - 1]!;
      this.#writer.note({ note: "tracepoint", time: this.now, number, text, isEnabled: !isDisabled });
    }
  }

  /** The trace has no room even for what describes the run. */
  get isOverfull(): boolean {
    const { store } = this.#recording;
    return store instanceof CircularTrace ? store.tail.room < this.#writer.endNoteSize : this.#writer.full;
  }

  /** Why the buffer or the trace wants the run to end, if one does. Throws if the trace cannot be written. */
  get stopWanted(): StopReason | undefined {
    const { buffer, store } = this.#recording;
    if (store.failure) throw store.failure;
    if (this.#writer.full) return "max-size";
    if (this.#filter?.isAtLimit) return "limit";
    const request = buffer.get("stop_request");
    return request === NATIVE.STOP_LIMIT ? "limit" : request === NATIVE.STOP_FULL ? "buffer-full" : undefined;
  }

  get catalogue(): Catalogue {
    return this.#writer.catalogue;
  }

  batches(): AsyncIterable<SnapshotBatch> {
    this.#live ??= new LiveFrames();
    if (this.#final) this.#live.end();
    return this.#live.batches(this.#writer.catalogue);
  }

  /** Every snapshot until this time has been given by `batches`. */
  get liveTime(): number {
    return this.#live?.time ?? 0;
  }

  get epoch(): bigint {
    return this.#clock.origin;
  }

  /** The time since the run began, in nanoseconds. */
  get now(): number {
    return this.#clock.now().nanoseconds;
  }

  /**
   * Says how many bytes it took from the buffer. It takes none while a reader of the trace is behind.
   * Taking samples may number new probes, so `sampler` is given only while no others are being placed.
   */
  step(sampler?: Sampler): number {
    if (this.#recording.store.isCongested || this.#live?.isCongested) return 0;
    const taken = this.#pass(sampler);
    if (this.#drain.time - this.#flushedAt >= FLUSH_NS) this.#flush();
    return taken;
  }

  /** When hits have ceased. Past the bound on the trace's size, hits are no longer the run's. */
  takeRest(): void {
    if (!this.#writer.full) this.#pass(this.sampler);
  }

  /** What the trace would say if it ended now. */
  status(): TraceInfo {
    const writer = this.#writer;
    return this.#final ?? writer.catalogue.infoAt(this.#recording.store.summarize(writer, this.#present()));
  }

  async save(path: string): Promise<TraceInfo> {
    if (this.#final) throw errors.runOver();
    return this.#writer.catalogue.infoAt(await this.#recording.store.save(path, this.#writer, this.#present()));
  }

  async end(stop: StopReason, stoppedAt: number): Promise<TraceInfo> {
    const writer = this.#writer;
    let end: EndNote;
    try {
      this.#filter?.abandonCalls();
      end = this.#endNote(this.#filter?.isAtLimit ? "limit" : stop, stoppedAt);
      this.#final = writer.catalogue.infoAt(end);
      this.#live?.reach(end.time);
    } finally {
      // The buffer is about to go, so nothing may look at it again.
      this.#final ??= writer.catalogue.info({ frames: [], steps: [] }, stoppedAt);
      this.#live?.end();
    }
    return (this.#final = writer.catalogue.infoAt(await this.#recording.store.finish(writer, end)));
  }

  #present(): EndNote {
    // Probes that are just being placed may not have been described yet.
    if (!this.#recording.buffer.get("changing")) this.step();
    this.#filter?.flush();
    return this.#endNote("running", this.now);
  }

  #endNote(stop: StopReason, time: number): EndNote {
    const variables = this.#recording.buffer.state.readAll();
    return this.#writer.endNote({ time, stop, misses: this.#allMisses(), variables });
  }

  #pass(sampler: Sampler | undefined): number {
    this.#misses = this.#readMisses();
    return this.#merger.during(sampler, this.#drain);
  }

  #flush(): void {
    const { time } = this.#drain;
    this.#filter?.flush(time);
    // Nobody is waiting for a tail, and it holds more in whole chunks.
    if (this.#live || !this.#recording.settings.circular) this.#writer.flush();
    const misses = this.#allMisses();
    const since = Math.min(this.#flushedAt, this.sampler?.takeLostSince() ?? Infinity);
    if (misses.reduce((sum, { lost }) => sum + lost, 0) > this.#writer.catalogue.lost)
      this.#writer.note({ note: "misses", since, time, misses });
    this.#live?.reach(Math.min(time, this.#filter?.heldSince ?? time));
    this.#flushedAt = time;
  }

  #emit(chunk: WrittenChunk): void {
    this.#recording.store.write(chunk);
    if (chunk.kind === "SNAP") this.#live?.push(chunk.payload);
  }

  #allMisses(): Misses[] {
    const { specs } = this.#tracepoints;
    const ofSamples = (this.#recording.settings.sampling?.texts ?? []).map((_, index): Misses => {
      const filtered = (name: "lost" | "outside"): number => this.#filter?.[name].hitsOf(specs.length + index + 1) ?? 0;
      return { lost: (this.sampler?.lost[index] ?? 0) + filtered("lost"), skipped: filtered("outside"), undecided: 0 };
    });
    return [...this.#missesOfSpecs(), ...ofSamples];
  }

  #missesOfSpecs(): Misses[] {
    return this.#tracepoints.specs.map(({ condition, program, withdrawn }, index) => {
      const { lost = 0, skipped = 0, undecided = 0 } = this.#misses[index] ?? {};
      const [overflow = 0, outside = 0] = [this.#filter?.lost, this.#filter?.outside].map((it) =>
        it?.hitsOf(index + 1),
      );
      // Most of its records are of calls that fail its condition, and so are no hits.
      const isExit = index + 1 === this.#tracepoints.within?.exit;
      const unsampled = unsampledHits(this.#recording.buffer, index + 1);
      const passedOver = skipped + (isExit ? 0 : outside) + ((condition ?? program?.condition) ? 0 : unsampled);
      const sampling = { ...(unsampled > 0 && { unsampled }), ...(withdrawn && { withdrawn }) };
      return { lost: lost + overflow, skipped: passedOver, undecided, ...sampling };
    });
  }

  #readMisses(): Misses[] {
    const { buffer } = this.#recording;
    return this.#tracepoints.specs.map(({ every = 1 }, index) => {
      const passed = buffer.counter(index + 1, "passed");
      const skipped = passed - Math.ceil(passed / every);
      const tester = index + 1 === this.#tracepoints.within?.exit ? MATCH_TRACEPOINT : index + 1;
      return { lost: buffer.counter(index + 1, "lost"), skipped, undecided: buffer.counter(tester, "undecided") };
    });
  }
}
