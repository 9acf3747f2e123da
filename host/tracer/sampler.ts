// What a run knows of profiling: records that the host makes, and that go into the trace among the program's own.

import { CURSOR, RECORD } from "../generated/layout.js";
import type { LiveAddress } from "../model/address.js";
import type { CodeName, FoundPositions, SourceCheck, SourcePosition } from "../model/location.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import type { Note } from "../trace/notes.js";
import { asRecords, type Records, type UnpackedRecord } from "../trace/pack.js";
import type { TraceWriter } from "../trace/trace-writer.js";
import type { Drain } from "./buffer/drain.js";
import type { Settings } from "./options.js";

export interface ThreadStart {
  readonly pid: number;
  readonly tid: number;
  readonly time: number;
}

/** The names of sampled processes and of their code. Each is undefined for a space that is not the sampler's. */
export interface SampleNames {
  nameOf(space: number): string | undefined;
  symbolAt(space: number, address: LiveAddress): CodeName | undefined;
}

export interface Sampling {
  /** The names of its tracepoints, which are numbered after the others. */
  readonly texts: readonly string[];
  start(host: SamplerHost): Sampler;
  /** Plain data, from which a run on another machine makes the sampler. `start` is then not called, and the next two are. */
  readonly plan: object;
  onRemoteStart?(names: SampleNames): void;
  onThreadStart?(start: ThreadStart): void;
}

export interface SamplerHost {
  readonly pids: readonly number[];
  /** The agent's. */
  readonly foreignThreads: readonly number[];
  readonly settings: Settings;
  readonly firstTracepoint: number;
  /** The monotonic clock at the run's time 0. */
  readonly epoch: bigint;
  now(): number;
  note(note: Note): void;
  /** Whether the run has mapped it in any process. */
  isOwn(address: LiveAddress): boolean;
  /** Only within `take`. Gives the number of the first. */
  addProbes(describe: (space: number) => ProbeDescription[]): number;
  /** Where debug files are on another machine: asks that for the names that these positions lack. */
  readonly nameElsewhere?: (positions: readonly SourcePosition[]) => FoundPositions;
}

export interface Sampler {
  /** By its tracepoints. */
  readonly lost: readonly number[];
  readonly warnings: readonly string[];
  /** Those that it has not given yet, in the order of time. */
  take(until: number): UnpackedRecord[];
  /** When the losses began that `lost` has gained since the last call, or Infinity. */
  takeLostSince(): number;
  /** Undefined for a space that is not its own. */
  positionsAt(space: number, address: LiveAddress): FoundPositions | undefined;
  isCompiledFrom: SourceCheck;
  has(pid: number): boolean;
  /** Asked after each pass. */
  hasEnded(): boolean;
  /** The next `take` gives the last. */
  stop(): void;
  close(): void;
}

type Sink = Pick<TraceWriter, "add">;

/** The stamp of the first that is still to be packed, in nanoseconds. */
function nextTimeIn({ source, cursors, from, to }: Records): number {
  let first = Infinity;
  for (let at = 0; at < cursors.length; at += CURSOR.size) {
    const position = cursors.readUInt32LE(at + CURSOR.position);
    if (position + RECORD.size > cursors.readUInt32LE(at + CURSOR.end)) continue;
    first = Math.min(first, Number(source.readBigUInt64LE(position + RECORD.ticks) - from.ticks));
  }
  return from.nanoseconds + (first * (to.nanoseconds - from.nanoseconds)) / Number(to.ticks - from.ticks);
}

function cutAt(records: Records, nanoseconds: number): Records {
  const { from, to } = records;
  const share = (nanoseconds - from.nanoseconds) / (to.nanoseconds - from.nanoseconds);
  return {
    ...records,
    to: { ticks: from.ticks + BigInt(Math.round(share * Number(to.ticks - from.ticks))), nanoseconds },
  };
}

/** Puts samples among the hits, by time. */
export class SampleMerger implements Sink {
  #sampler: Sampler | undefined;

  constructor(private readonly sink: Sink) {}

  /** Makes a pass, and gives what that does. */
  during(sampler: Sampler | undefined, drain: Pick<Drain, "pass" | "time">): number {
    this.#sampler = sampler;
    const taken = drain.pass();
    // A pass that finds no hits adds nothing.
    const samples = sampler?.take(drain.time) ?? [];
    if (samples.length > 0) this.sink.add(asRecords(samples));
    return taken;
  }

  add(records: Records): boolean {
    const samples = this.#sampler?.take(records.to.nanoseconds) ?? [];
    for (let start = 0, end = 0; start < samples.length; start = end) {
      const { time } = samples[end++]!;
      if (time > records.from.nanoseconds && !this.sink.add(cutAt(records, time))) return false;
      const nextHit = nextTimeIn(records);
      while (end < samples.length && samples[end]!.time <= nextHit) end++;
      this.sink.add(asRecords(samples.slice(start, end)));
    }
    return this.sink.add(records);
  }
}
