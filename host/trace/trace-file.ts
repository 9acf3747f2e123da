import { closeSync, constants, fstatSync, openSync } from "node:fs";
import type { Frame, ProbeDescription } from "../model/frame.js";
import { firstIndexWhere } from "../model/search.js";
import type { Catalogue } from "./catalogue.js";
import { type ChunkEntry, readAt, scanChunks } from "./chunk-index.js";
import { isIntact, PREAMBLE_SIZE } from "./chunk.js";
import { checkPreamble, Contents } from "./contents.js";
import { notAFile, unreadableFile } from "./errors.js";
import type { TraceInfo } from "./info.js";
import { decodeNote, type Note } from "./notes.js";
import { type ChunkSummary, readSummary, SUMMARY_SIZE } from "./snapshot-chunk.js";
import { SnapshotDecoder } from "./snapshot-decoder.js";
import { Tally } from "./tally.js";

type SnapshotChunk = ChunkEntry & ChunkSummary;

const frameAfter = ({ firstFrame, count }: ChunkSummary): number => firstFrame + count;

/** A trace on disk, as far as it had been written when it was opened. Snapshots are read a chunk at a time. */
export class TraceFile {
  readonly catalogue: Catalogue;
  readonly #descriptor: number;
  readonly #contents: Contents;
  readonly #chunks: SnapshotChunk[] = [];
  readonly #notes: ChunkEntry[] = [];

  /** Errors call it `name`. */
  static open(path: string, name = path): TraceFile {
    let descriptor: number;
    try {
      // Without O_NONBLOCK a named pipe would hang here, instead of being refused.
      descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    } catch (error) {
      throw unreadableFile(name, error);
    }
    try {
      return new TraceFile(name, descriptor);
    } catch (error) {
      closeSync(descriptor);
      throw error;
    }
  }

  private constructor(name: string, descriptor: number) {
    this.#descriptor = descriptor;
    const status = fstatSync(descriptor);
    if (!status.isFile()) throw notAFile(name);
    checkPreamble(name, readAt(descriptor, 0, PREAMBLE_SIZE));
    this.#contents = new Contents(name);

    const chunks: SnapshotChunk[] = [];
    for (const entry of scanChunks(descriptor, status.size, (offset) => this.#contents.markDamaged(offset))) {
      if (entry.header.kind === "SNAP" && entry.header.length >= SUMMARY_SIZE) {
        chunks.push({ ...entry, ...readSummary(entry.opening) });
      } else if (entry.header.kind === "NOTE") {
        const payload = this.#payloadOf(entry);
        if (payload && this.#contents.absorb(payload, entry.offset)) this.#notes.push(entry);
      }
    }
    this.catalogue = this.#contents.catalogue;
    if (chunks.length > 0) this.#contents.expectSnapshots();
    chunks.forEach((chunk, index) => {
      // A summary is read before its chunk's checksum is; one that disagrees with its neighbour is checked at once.
      if (chunks[index + 1]?.firstFrame === frameAfter(chunk) || this.#payloadOf(chunk)) this.#admit(chunk);
    });
  }

  get probes(): readonly ProbeDescription[] {
    return this.catalogue.probes;
  }

  /** The chunks of snapshots, in order. */
  get chunks(): readonly ChunkSummary[] {
    return this.#chunks;
  }

  /** One more than the number of the last frame. */
  get frameCount(): number {
    const last = this.#chunks.at(-1);
    return last ? frameAfter(last) : 0;
  }

  /** How many snapshots the run itself lost. */
  get lost(): number {
    return this.catalogue.lost;
  }

  /** What has been found missing from the file so far, in words. Reading more of it may find more. */
  get damage(): string[] {
    return this.#contents.damage;
  }

  /** As far as has been found. */
  isDamaged(chunk: number): boolean {
    return this.#contents.isDamagedAt(this.#chunks[chunk]!.offset);
  }

  /** The index of the chunk that holds this frame, or else of the next. */
  chunkAt(frame: number): number {
    return firstIndexWhere(this.#chunks, (chunk) => frameAfter(chunk) > frame);
  }

  frame(number: number): Frame | undefined {
    for (const frame of this.frames(number)) return frame.number === number ? frame : undefined;
    return undefined;
  }

  *frames(from = 0): Generator<Frame> {
    for (let index = this.chunkAt(from); index < this.#chunks.length; index++) yield* this.framesOfChunk(index, from);
  }

  /** None where the chunk is damaged. */
  framesOfChunk(index: number, from = 0): Iterable<Frame> {
    const chunk = this.#chunks[index]!;
    const payload = this.#payloadOf(chunk);
    return payload ? this.#contents.decodedItems(chunk.offset, this.catalogue.framesIn(payload, from)) : [];
  }

  /**
   * Undefined where the chunk is damaged: its checksum is wrong, or `decode` throws a RangeError. The payload is put
   * in `room` if that is given, which spares a long pass the collecting of a buffer for each chunk.
   */
  readChunk<T>(index: number, decode: (payload: Buffer) => T, room?: (size: number) => Buffer): T | undefined {
    const chunk = this.#chunks[index]!;
    const payload = this.#payloadOf(chunk, room?.(chunk.header.length));
    return payload && this.#contents.decoded(chunk.offset, () => decode(payload));
  }

  /** Every sound note, in order. */
  *notes(): Generator<Note> {
    for (const entry of this.#notes) {
      const payload = this.#payloadOf(entry);
      if (payload) yield decodeNote(payload);
    }
  }

  info(): TraceInfo {
    const { end } = this.catalogue;
    if (end && !this.#contents.isDamaged) return this.catalogue.info(end.frames, end.time);
    const { frames, steps } = this.#countFrames().lists(this.catalogue.run.tracepoints.length);
    return this.catalogue.info(frames, end?.time ?? this.#chunks.at(-1)?.lastTime ?? 0, steps);
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  /** Searches rely on frames being numbered upwards, and readers size tables by `count`. A record takes a byte at least. */
  #admit(chunk: SnapshotChunk): void {
    const isSound =
      chunk.firstFrame >= this.frameCount &&
      Number.isSafeInteger(frameAfter(chunk)) &&
      chunk.count <= chunk.header.length;
    if (isSound) this.#chunks.push(chunk);
    else this.#contents.markDamaged(chunk.offset);
  }

  #countFrames(): Tally {
    const { layouts, probes } = this.catalogue;
    const tally = new Tally(probes);
    for (const index of this.#chunks.keys()) {
      this.readChunk(index, (payload) => {
        for (const decoder = new SnapshotDecoder(payload, layouts); decoder.skim();) tally.add(decoder.probe);
      });
    }
    return tally;
  }

  #payloadOf({ header, offset }: ChunkEntry, room?: Buffer): Buffer | undefined {
    const payload = readAt(this.#descriptor, offset, header.length, room);
    if (isIntact(header, payload)) return payload;
    this.#contents.markDamaged(offset);
    return undefined;
  }
}
