// Moves through a trace in either direction, with no more than two chunks unpacked.

import type { Frame, ProbeDescription } from "../model/frame.js";
import { ChunkRecords } from "../trace/chunk-records.js";
import { SnapshotDecoder, type StreamName } from "../trace/snapshot-decoder.js";
import type { TraceFile } from "../trace/trace-file.js";
import { Interruption } from "./interruption.js";

export const FORWARDS = 1;
export const BACKWARDS = -1;
export type Direction = typeof FORWARDS | typeof BACKWARDS;

/** A frame must pass each part. Values are unpacked only in chunks where `probe` and `tid` let something through. */
export interface Query {
  readonly probe?: (probe: ProbeDescription) => boolean;
  readonly tid?: number | undefined;
  readonly frame?: (frame: Frame) => boolean;
}

/** A step over the edge of a chunk looks back over it, to see what changed. */
const CHUNKS_KEPT = 2;
const FRAMES_BETWEEN_CHECKS = 1024;
/** How many frames can be skimmed for the first time in a few tens of milliseconds. */
const NEARBY_FRAMES = 250_000;

export class Timeline {
  readonly interruption = new Interruption();
  /** By chunk, the least lately used first. */
  readonly #unpacked = new Map<number, ChunkRecords | undefined>();
  readonly #streams = new Map<number, readonly StreamName[]>();

  constructor(readonly file: TraceFile) {}

  frame(number: number): Frame | undefined {
    const chunk = this.file.chunkAt(number);
    if (number < (this.file.chunks[chunk]?.firstFrame ?? Infinity)) return undefined;
    const records = this.#recordsOf(chunk);
    return records && this.#frameAt(records, number - records.firstFrame);
  }

  first(): Promise<Frame | undefined> {
    return this.find(0, FORWARDS);
  }

  last(): Promise<Frame | undefined> {
    return this.find(Infinity, BACKWARDS);
  }

  /** The nearest frame that answers `query`, from the one numbered `from` as far as the one numbered `to`, or its chunk. */
  async find(from: number, direction: Direction, query: Query = {}, to?: number): Promise<Frame | undefined> {
    const { file } = this;
    const wanted = query.probe && file.probes.map(query.probe);
    if (wanted && !wanted.includes(true)) return undefined;
    const isWanted = (probe: number, tid: number): boolean => (wanted?.[probe] ?? true) && tid === (query.tid ?? tid);
    const isNarrow = query.tid !== undefined || wanted?.includes(false);

    const lastChunk = file.chunks.length - 1;
    const start = direction === FORWARDS ? file.chunkAt(from) : Math.min(file.chunkAt(from), lastChunk);
    const end = Math.min(file.chunkAt(to ?? direction * Infinity), lastChunk);
    for (let chunk = start; (end - chunk) * direction >= 0 && file.chunks[chunk]; chunk += direction) {
      await this.interruption.check();
      const maySkip = isNarrow && !this.#unpacked.has(chunk);
      if (maySkip && !this.#streamsOf(chunk).some(({ probe, tid }) => isWanted(probe, tid))) continue;
      const records = this.#recordsOf(chunk);
      if (!records) continue;
      const { probes, tids, firstFrame } = records;
      const within = from - firstFrame;
      let index = direction === FORWARDS ? Math.max(within, 0) : Math.min(within, probes.length - 1);
      for (let tried = 1; index >= 0 && index < probes.length; index += direction) {
        if (!isWanted(probes[index]!, tids[index]!)) continue;
        const frame = this.#frameAt(records, index);
        if (query.frame?.(frame) ?? true) return frame;
        if (tried++ % FRAMES_BETWEEN_CHECKS === 0) await this.interruption.check();
      }
    }
    return undefined;
  }

  /** How far a search from frame `from` can go and still answer at once. Undefined where that is all the way. */
  reach(from: number, direction: Direction): number | undefined {
    const { chunks } = this.file;
    let unseen = 0;
    for (let chunk = this.file.chunkAt(from); chunks[chunk + direction]; chunk += direction) {
      if (!this.#streams.has(chunk + direction)) unseen += chunks[chunk + direction]!.count;
      if (unseen > NEARBY_FRAMES) return chunks[chunk]!.firstFrame;
    }
    return undefined;
  }

  /** The pid of each thread that has a frame within reach of this one, by tid. */
  threadsNear(number: number): Map<number, number> {
    const { file } = this;
    const first = file.chunkAt(this.reach(number, BACKWARDS) ?? 0);
    const last = Math.min(file.chunkAt(this.reach(number, FORWARDS) ?? Infinity), file.chunks.length - 1);
    const threads = new Map<number, number>();
    for (let chunk = first; chunk <= last; chunk++)
      for (const { pid, tid } of this.#streamsOf(chunk)) threads.set(tid, pid);
    return threads;
  }

  #frameAt(records: ChunkRecords, index: number): Frame {
    return this.file.catalogue.frameOf(records.head(index), records.body(index));
  }

  #recordsOf(chunk: number): ChunkRecords | undefined {
    const { file } = this;
    const records = this.#unpacked.has(chunk)
      ? this.#unpacked.get(chunk)
      : file.readChunk(chunk, (payload) => new ChunkRecords(payload, file.catalogue.layouts));
    this.#unpacked.delete(chunk);
    this.#unpacked.set(chunk, records);
    if (this.#unpacked.size > CHUNKS_KEPT) this.#unpacked.delete(this.#unpacked.keys().next().value!);
    return records;
  }

  #streamsOf(chunk: number): readonly StreamName[] {
    const skim = (payload: Buffer): readonly StreamName[] => {
      const decoder = new SnapshotDecoder(payload, this.file.catalogue.layouts);
      while (decoder.skim());
      return decoder.streams;
    };
    if (!this.#streams.has(chunk)) this.#streams.set(chunk, this.file.readChunk(chunk, skim) ?? []);
    return this.#streams.get(chunk)!;
  }
}
