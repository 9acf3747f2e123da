// Moves records from the shared buffer into the trace, for as long as the run lasts.

import { hostname } from "node:os";
import { resolve } from "node:path";
import type { Tracepoints } from "../../compile/tracepoints.js";
import { NATIVE } from "../../generated/layout.js";
import type { LiveAddress, Range } from "../../model/address.js";
import type { LoadedCode } from "../../model/code-pointers.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import { innerIdOf, readCommand } from "../../system/proc.js";
import type { Catalogue } from "../../trace/catalogue.js";
import type { TraceInfo } from "../../trace/info.js";
import { type SnapshotBatch, LiveFrames } from "../../trace/live-frames.js";
import {
  type EndNote,
  FLUSH_NS,
  hitsIn,
  type Misses,
  type Note,
  type RunNote,
  type StopReason,
} from "../../trace/notes.js";
import { RedactingWriter } from "../../trace/secrets/redacting-writer.js";
import { Redactor } from "../../trace/secrets/redactor.js";
import { asRecords, type UnpackedRecord } from "../../trace/pack.js";
import { CircularTrace, type TraceStore } from "../../trace/trace-store.js";
import { type NoteEncoder, TraceWriter, type TraceWriterOptions, type WrittenChunk } from "../../trace/trace-writer.js";
import { CallFilter } from "../../trace/within-filter.js";
import { errors } from "../errors.js";
import type { Settings } from "../options.js";
import { SampleMerger, type Sampler } from "../sampler.js";
import type { BlockPool, TargetIds } from "./block-pool.js";
import { CircularDrain } from "./circular-drain.js";
import { CircularJournal, type Description, type Journalled } from "./circular-journal.js";
import { type Origin, originNow, RunClock } from "./clock.js";
import { Diversion, type DiversionOptions } from "./diversion.js";
import { Drain } from "./drain.js";
import { type CountingRules, countingRulesOf, type HostCounts, readMisses, totalMisses } from "./misses.js";
import type { SharedBuffer } from "./shared-buffer.js";

/** The part of a recording that is plain data, so that another process can take the recording up. */
export interface RecordingSetup extends Pick<Settings, "bufferSize" | "maxSize" | "tail" | "redact" | "reveal"> {
  readonly run: RunNote;
  readonly origin: Origin;
  readonly targets: readonly TargetIds[];
  readonly rules: CountingRules;
  /** How many tracepoints a profile adds after the others. */
  readonly sampledCount: number;
  readonly hasOutput: boolean;
  /** Where a circular trace is to go, if that is a regular file. */
  readonly path: string | undefined;
}

export interface Recording {
  readonly setup: RecordingSetup;
  readonly buffer: SharedBuffer;
  readonly store: TraceStore;
  /** Given where the run has an agent script. */
  readonly diverts?: Pick<DiversionOptions, "drops"> | undefined;
  readonly positionsAt: TraceWriterOptions["positionsAt"];
  readonly isCompiledFrom?: TraceWriterOptions["isCompiledFrom"];
}

/** The journal is committed so often that the buffer still has all that came after. */
const LAPS_A_COMMIT = 1 / 4;
/** Samples are never in the buffer. */
const SAMPLES_COMMIT_NS = 250e6;

/** Time 0 of the run is when this is called. */
export function setupOf(
  pids: readonly number[],
  tracepoints: Tracepoints,
  settings: Settings,
  store: TraceStore,
): RecordingSetup {
  const { bufferSize, maxSize, tail, redact, reveal, output, sampling, stateVariables: variables } = settings;
  const [first, ...others] = pids.map((pid) => ({ pid, command: readCommand(pid) }));
  const texts = [...tracepoints.specs.map((spec) => spec.text), ...(sampling?.texts ?? [])];
  const origin = originNow();
  const path = store instanceof CircularTrace ? store.path : undefined;
  return {
    run: { note: "run", ...first!, others, host: hostname(), started: origin.startedAt, tracepoints: texts, variables },
    origin,
    targets: pids.map((pid) => [innerIdOf(pid), pid]),
    rules: countingRulesOf(tracepoints),
    sampledCount: sampling?.texts.length ?? 0,
    hasOutput: output !== undefined,
    path: path && resolve(path),
    ...{ bufferSize, maxSize, tail, redact, reveal },
  };
}

export class Recorder {
  sampler: Sampler | undefined;
  /** A run that keeps nothing masks only if it is asked to. */
  readonly redactor: Redactor | undefined;
  readonly diversion: Diversion | undefined;
  readonly #recording: Recording;
  readonly #clock: RunClock;
  readonly #writer: TraceWriter;
  readonly #filter: CallFilter | undefined;
  readonly #merger: SampleMerger;
  readonly #drain: Drain | CircularDrain;
  readonly #circular: { readonly drain: CircularDrain; readonly store: CircularTrace } | undefined;
  readonly #journal: CircularJournal | undefined;
  #rules: CountingRules;
  #live: LiveFrames | undefined;
  /** As the process counts them. */
  #misses: readonly Misses[] = [];
  /** Of a host that has died. */
  #inheritedCounts: readonly HostCounts[] = [];
  #flushedAt = 0;
  #committedAt = { laps: 0, time: 0 };
  #hasNewSinceCheckpoint = false;
  #final: TraceInfo | undefined;

  /** With `journalled`, it takes up the recording of a host that has died. */
  constructor(recording: Recording, journalled?: Journalled) {
    const { setup, buffer, store, positionsAt } = recording;
    const { rules, targets } = setup;
    this.#recording = recording;
    this.#rules = rules;
    this.#clock = new RunClock(setup.origin);
    buffer.noteStart(setup.origin.ticks);
    this.#live = setup.hasOutput ? undefined : new LiveFrames();
    if (setup.path !== undefined && !journalled) this.#journal = new CircularJournal(buffer, this.#description);
    if (setup.hasOutput || setup.tail || setup.redact.length > 0) this.redactor = new Redactor(setup);
    const options: TraceWriterOptions = {
      run: setup.run,
      maxSize: setup.tail ? Infinity : setup.maxSize,
      positionsAt,
      isCompiledFrom: setup.hasOutput || setup.tail ? recording.isCompiledFrom : undefined,
      variables: () => buffer.state.names,
      emit: (chunk) => this.#emit(chunk),
    };
    this.#writer = this.redactor ? new RedactingWriter(options, this.redactor) : new TraceWriter(options);
    const limitOf = (tracepoint: number): number | undefined => this.#rules.specs[tracepoint - 1]?.limit;
    this.#filter = rules.within && new CallFilter(this.#writer, rules.within, setup.bufferSize, limitOf, !!this.#live);
    const { diverts } = recording;
    this.diversion =
      diverts && new Diversion(this.#writer, { ...diverts, run: setup.run, positionsAt, room: setup.bufferSize });
    this.#merger = new SampleMerger(this.diversion ?? this.#filter ?? this.#writer);
    if (store instanceof CircularTrace)
      this.#circular = { store, drain: new CircularDrain(buffer, this.#clock, this.#merger, targets) };
    this.#drain = this.#circular?.drain ?? new Drain(buffer, this.#clock, this.#merger, targets);
    if (journalled) this.#takeUp(journalled);
    if (this.#journal) this.#circular!.drain.markCommitted();
  }

  /** `encode` may have a quicker way to the note that describes them. */
  addProbes(probes: readonly ProbeDescription[], encode?: NoteEncoder): void {
    const { hasOutput, tail, maxSize } = this.#recording.setup;
    // To encode the probes of a glob takes long, and a live reader has the catalogue itself.
    const isUnread = !hasOutput && !tail && maxSize === Infinity;
    this.#circular?.drain.addProbes(probes, this.catalogue.probes.length);
    this.#writer.addProbes(probes, isUnread ? (): Buffer => Buffer.alloc(0) : encode);
    this.#filter?.addProbes(probes);
    this.diversion?.addProbes(probes, this.#rules);
  }

  /** The host's own, which come after all that the last pass took. */
  addRecords(records: readonly Omit<UnpackedRecord, "time">[]): void {
    // Equal times would not keep those of different threads in order.
    const first = Math.max(0, Math.floor(this.#drain.time) - records.length);
    this.#writer.add(asRecords(records.map((record, index) => ({ ...record, time: first + index }))));
  }

  /** From now on, every block that a thread takes holds a record with such a body. */
  makeRoomFor(body: number): void {
    this.#drain.makeRoomFor(body);
  }

  /** Before the buffer is closed. */
  close(): void {
    this.#journal?.close();
  }

  note(note: Note): void {
    this.#writer.note(note);
  }

  /** Those addresses hold other code from now on. */
  rename(space: number, range: Range<LiveAddress>): void {
    for (const writer of [this.#writer, this.diversion?.writer]) writer?.rename(space, range, this.now);
  }

  loadCode(space: number, code: readonly LoadedCode[]): void {
    for (const writer of [this.#writer, this.diversion?.writer]) writer?.loadCode(space, code, this.now);
  }

  get pool(): BlockPool | undefined {
    return this.#drain instanceof Drain ? this.#drain.pool : undefined;
  }

  /** These are the run's tracepoints from now on, and those of these `numbers` are new or have changed. */
  noteChange(tracepoints: Tracepoints, numbers: readonly number[]): void {
    this.#rules = countingRulesOf(tracepoints);
    this.#journal?.describe(this.#description);
    for (const number of numbers) {
      const { text, isDisabled, isDeleted, isEmitted } = tracepoints.specs[number - 1]!;
      if (isEmitted) continue;
      this.#writer.note({ note: "tracepoint", time: this.now, number, text, isEnabled: !isDisabled, isDeleted });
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
    return this.#clock.origin.monotonic;
  }

  /** The time since the run began, in nanoseconds. */
  get now(): number {
    return this.#clock.now().nanoseconds;
  }

  /** A reader of the trace is behind. */
  get isCongested(): boolean {
    return this.#recording.store.isCongested || !!this.#live?.isCongested;
  }

  /**
   * Says how many bytes it took from the buffer. It takes none while a reader of the trace is behind.
   * Taking samples may number new probes, so `sampler` is given only while no others are being placed.
   */
  step(sampler?: Sampler): number {
    if (this.isCongested || this.diversion?.isFull) return 0;
    const taken = this.#pass(sampler);
    if (this.#drain.time - this.#flushedAt >= FLUSH_NS) this.#flush();
    if (this.#journal) this.#secure(taken > 0 || sampler !== undefined);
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
    const { buffer } = this.#recording;
    this.#misses = readMisses(buffer, this.#rules);
    if (this.#rules.within?.hasCondition) this.pool?.enlargeIfFlooded();
    const taken = this.#merger.during(sampler, this.#drain);
    if (this.#circular && !this.#filter) this.#circular.store.tail.gapUntil = this.#circular.drain.gapUntil;
    return taken;
  }

  #flush(): void {
    const { time } = this.#drain;
    this.#filter?.flush(time);
    // Nobody is waiting for a tail, and it holds more in whole chunks.
    if (this.#live || !this.#circular) this.#writer.flush();
    else this.#writer.flushPositions();
    const misses = this.#allMisses();
    const since = Math.min(this.#flushedAt, this.sampler?.takeLostSince() ?? Infinity);
    if (misses.reduce((sum, { lost }) => sum + lost, 0) > this.#writer.catalogue.lost)
      this.#writer.note({ note: "misses", since, time, misses });
    this.#live?.reach(Math.min(time, this.#filter?.heldSince ?? time));
    this.#flushedAt = time;
  }

  #emit(chunk: WrittenChunk): void {
    const isOnlyForFile = chunk.kind === "SNAP" && !this.#live && !this.#circular;
    const onWritten = (): void => this.#writer.reuse(chunk.payload);
    this.#recording.store.write(isOnlyForFile ? { ...chunk, onWritten } : chunk);
    this.#journal?.see(chunk);
    if (chunk.kind === "SNAP") this.#live?.push(chunk);
  }

  #allMisses(): Misses[] {
    return totalMisses(this.#recording.buffer, this.#rules, this.#misses, this.#hostCounts());
  }

  #hostCounts(): HostCounts[] {
    const first = this.#rules.specs.length;
    return Array.from({ length: first + this.#recording.setup.sampledCount }, (_, index) => {
      const { lost = 0, outside = 0, written = 0 } = this.#inheritedCounts[index] ?? {};
      const filtered = (name: "lost" | "outside"): number => this.#filter?.[name].hitsOf(index + 1) ?? 0;
      const lostSamples = this.sampler?.lost[index - first] ?? 0;
      const diverted = (name: "lost" | "handled"): number => this.diversion?.counted(index + 1, name) ?? 0;
      return {
        lost: lost + filtered("lost") + diverted("lost") + lostSamples,
        unhandled: diverted("lost"),
        outside: outside + filtered("outside") + diverted("handled"),
        written,
      };
    });
  }

  get #description(): Description {
    const { setup, buffer } = this.#recording;
    return { setup: { ...setup, rules: this.#rules }, layout: buffer.layout, variables: [...buffer.state.names] };
  }

  /** Commits a circular trace to its journal, and writes a checkpoint, as each falls due. */
  #secure(hasNew: boolean): void {
    const { drain, store } = this.#circular!;
    const { laps, time } = drain;
    this.#hasNewSinceCheckpoint ||= hasNew;
    const isCheckpointDue = this.#hasNewSinceCheckpoint && store.isCheckpointDue;
    const areSamplesDue = this.sampler && time - this.#committedAt.time >= SAMPLES_COMMIT_NS;
    if (!isCheckpointDue && !areSamplesDue && laps - this.#committedAt.laps < LAPS_A_COMMIT) return;
    this.#filter?.flush();
    const end = this.#endNote("running", time);
    const counts = this.#hostCounts().map((each, index) => ({ ...each, written: hitsIn(end, index) }));
    this.#journal!.commit(store.tail.chunks, { position: drain.position, time: end.time, counts });
    drain.markCommitted();
    this.#committedAt = { laps, time };
    if (!isCheckpointDue) return;
    store.checkpoint(this.#writer, end);
    this.#hasNewSinceCheckpoint = false;
  }

  #takeUp({ notes, chunks, progress }: Journalled): void {
    const { drain, store } = this.#circular!;
    for (const note of notes) {
      if (note.note === "probes") this.addProbes(note.probes);
      else if (note.note !== "run") this.note(note);
    }
    for (const chunk of chunks) store.write(chunk);
    drain.rewind(progress?.position);
    this.#writer.resumeAt(progress?.time ?? 0);
    this.#inheritedCounts = progress?.counts ?? [];
  }
}
