// The newest part of a trace, in memory. Chunks keep their usual size however small the tail is, since small ones could
// not be packed as fast as hits come; the oldest is cut to fit only when the tail is read.

import { CHUNK_HEADER_SIZE, type Chunk, PREAMBLE_SIZE, readSummary, SUMMARY_SIZE, writeSummary } from "./chunk.js";
import { type EndNote, hitsIn } from "./notes.js";
import { asRecords, CHUNK_SIZE, recordSize, SnapshotEncoder } from "./pack.js";
import { encodeNote } from "./schema.js";
import { Tally } from "./tally.js";
import type { TraceWriter, WrittenChunk } from "./trace-writer.js";
import { ChunkRows } from "./unpack.js";

export interface TailSize {
  /** Of the snapshots, as the shared buffer would hold them. */
  readonly recordBytes: number;
  /** Of the whole trace. */
  readonly fileBytes: number;
}

/** The least that a chunk counts for, so that a slow trickle of small ones is bounded in memory too. */
const CHUNK_UPKEEP = 256;
/** The end of a chunk may pack worse than the whole did. Each further try keeps this share of the last try's records. */
const RETRY_SHARE = 0.95;

function sizeOf(chunk: WrittenChunk): TailSize {
  const recordBytes = Math.max(CHUNK_UPKEEP, chunk.kind === "SNAP" ? chunk.recordBytes : 0);
  return { recordBytes, fileBytes: CHUNK_HEADER_SIZE + chunk.payload.length };
}

export function describesRun(chunk: WrittenChunk): boolean {
  return chunk.kind === "NOTE" && chunk.note.note !== "misses";
}

function renumbered({ payload }: Chunk, firstFrame: number): Chunk {
  const summary = Buffer.alloc(SUMMARY_SIZE);
  writeSummary(summary, { ...readSummary(payload), firstFrame });
  return { kind: "SNAP", payload: Buffer.concat([summary, payload.subarray(SUMMARY_SIZE)]) };
}

export class Tail {
  /** Some snapshots until this time never reached the tail, so none until then is kept. */
  gapUntil = -Infinity;
  /** The notes that describe the run are never dropped, since any snapshot may need them. */
  readonly #notes: Chunk[] = [];
  /** Snapshots and losses, oldest first. */
  readonly #chunks = new Set<WrittenChunk>();
  readonly #room: { -readonly [Measure in keyof TailSize]: number };
  #newest: WrittenChunk | undefined;

  constructor(size: TailSize) {
    this.#room = { ...size, fileBytes: size.fileBytes - PREAMBLE_SIZE };
  }

  /** What is left of the trace's size, which is negative once the tail is full. */
  get room(): number {
    return this.#room.fileBytes;
  }

  get hasSnapshots(): boolean {
    return this.#newest !== undefined;
  }

  /** All but the notes that describe the run, oldest first. */
  get chunks(): Iterable<WrittenChunk> {
    return this.#chunks;
  }

  add(chunk: WrittenChunk): void {
    if (describesRun(chunk)) {
      this.#notes.push(chunk);
      this.#room.fileBytes -= sizeOf(chunk).fileBytes;
      return;
    }
    if (chunk.kind === "SNAP") this.#newest = chunk;
    this.#chunks.add(chunk);
    this.#charge(chunk, 1);
    for (const oldest of this.#chunks) {
      const { recordBytes, fileBytes } = sizeOf(oldest);
      const isNeeded = this.#room.recordBytes + recordBytes > 0 && this.#room.fileBytes + fileBytes > 0;
      if (isNeeded) break;
      if (oldest === this.#newest) continue;
      this.#chunks.delete(oldest);
      this.#charge(oldest, -1);
    }
  }

  /** The tail as a whole trace. `end` is the note that would end the trace if the tail had dropped nothing. */
  read(writer: TraceWriter, end: EndNote): { chunks: Iterable<Chunk>; end: EndNote } {
    const kept = this.#fitting(writer);
    const tally = new Tally(writer.catalogue.probes);
    for (const chunk of kept) if (chunk.kind === "SNAP") tally.addAll(chunk.counts);
    const misses = end.misses.map((misses, index) => {
      return { ...misses, overwritten: (misses.overwritten ?? 0) + hitsIn(end, index) - tally.hitsOf(index + 1) };
    });
    const last = { ...end, ...tally.lists(misses.length), misses };

    function* chunksAfter(notes: readonly Chunk[]): Generator<Chunk> {
      yield* notes;
      let frame = 0;
      for (const chunk of kept) {
        yield chunk.kind === "SNAP" ? renumbered(chunk, frame) : chunk;
        if (chunk.kind === "SNAP") frame += readSummary(chunk.payload).count;
      }
      yield { kind: "NOTE", payload: encodeNote(last) };
    }
    return { chunks: chunksAfter([...this.#notes]), end: last };
  }

  #charge(chunk: WrittenChunk, times: 1 | -1): void {
    const { recordBytes, fileBytes } = sizeOf(chunk);
    this.#room.recordBytes -= times * recordBytes;
    this.#room.fileBytes -= times * fileBytes;
  }

  #fitting(writer: TraceWriter): WrittenChunk[] {
    const chunks = [...this.#chunks];
    const room = { ...this.#room, fileBytes: this.#room.fileBytes - writer.endNoteSize };
    const reachesGap = ({ kind, payload }: Chunk): boolean =>
      kind === "SNAP" && readSummary(payload).firstTime <= this.gapUntil;
    const lastAtGap = chunks.findLastIndex(reachesGap);
    for (const [index, oldest] of chunks.entries()) {
      if (index > lastAtGap && room.recordBytes >= 0 && room.fileBytes >= 0) return chunks.slice(index);
      room.recordBytes += sizeOf(oldest).recordBytes;
      room.fileBytes += sizeOf(oldest).fileBytes;
      const least = Number(oldest === this.#newest);
      const hasRoom = index >= lastAtGap && room.recordBytes > 0 && room.fileBytes > 0;
      if (oldest.kind === "SNAP" && (least > 0 || hasRoom))
        return [...cutToFit(oldest, room, this.gapUntil, least, writer), ...chunks.slice(index + 1)];
    }
    return [];
  }
}

/** Keeps the newest of its snapshots that fit and are later than `after`, and the `least` newest even if they do not. */
function cutToFit(
  chunk: Chunk,
  room: TailSize,
  after: number,
  least: number,
  { catalogue }: TraceWriter,
): WrittenChunk[] {
  const rows = new ChunkRows(catalogue).unpack(chunk.payload);
  const records = Array.from({ length: rows.count }, (_, row) => rows.record(row));
  let left = room.recordBytes;
  const byRecords =
    records.length - 1 - records.findLastIndex((record) => record.time <= after || (left -= recordSize(record)) < 0);
  const byFile = Math.floor((records.length * room.fileBytes) / chunk.payload.length);

  for (let count = Math.min(byRecords, byFile); ; count = Math.floor(count * RETRY_SHARE)) {
    const chunks: WrittenChunk[] = [];
    const encoder = new SnapshotEncoder(CHUNK_SIZE);
    const take = (): void => void (encoder.isEmpty || chunks.push({ kind: "SNAP", ...encoder.take(0) }));
    encoder.addProbes(catalogue.layouts);
    encoder.add(asRecords(records.slice(records.length - Math.max(count, least))), { onFull: take });
    take();
    if (count <= least || chunks.reduce((sum, it) => sum + sizeOf(it).fileBytes, 0) <= room.fileBytes) return chunks;
  }
}
