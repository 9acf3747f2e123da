import { closeSync, constants, fstatSync, openSync } from "node:fs";
import type { Frame, ProbeDescription } from "../model/frame.js";
import { firstIndexWhere } from "../model/search.js";
import { Catalogue } from "./catalogue.js";
import { type ChunkEntry, readAt, scanChunks } from "./chunk-index.js";
import { FORMAT_VERSION, isIntact, PREAMBLE_SIZE, versionOf } from "./chunk.js";
import { newerFormat, noDescription, notAFile, notATrace, unreadableFile } from "./errors.js";
import type { TraceInfo } from "./info.js";
import { decodeNote, type Note } from "./notes.js";
import { type ChunkSummary, readSummary, SUMMARY_SIZE } from "./snapshot-chunk.js";
import { SnapshotDecoder } from "./snapshot-decoder.js";

type SnapshotChunk = ChunkEntry & ChunkSummary;

/** A trace on disk. Snapshots are read a chunk at a time, when they are asked for. */
export class TraceFile {
  readonly #descriptor: number;
  readonly #catalogue: Catalogue;
  readonly #chunks: SnapshotChunk[] = [];
  readonly #damagedOffsets = new Set<number>();

  static open(path: string): TraceFile {
    let descriptor: number;
    try {
      // Without O_NONBLOCK a named pipe would hang here, instead of being refused.
      descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    } catch (error) {
      throw unreadableFile(path, error);
    }
    try {
      return new TraceFile(path, descriptor);
    } catch (error) {
      closeSync(descriptor);
      throw error;
    }
  }

  private constructor(path: string, descriptor: number) {
    this.#descriptor = descriptor;
    const status = fstatSync(descriptor);
    if (!status.isFile()) throw notAFile(path);
    const version = versionOf(readAt(descriptor, 0, PREAMBLE_SIZE));
    if (!version) throw notATrace(path);
    if (version > FORMAT_VERSION) throw newerFormat(path, version);

    let catalogue: Catalogue | undefined;
    for (const entry of scanChunks(descriptor, status.size, (offset) => this.#damagedOffsets.add(offset))) {
      if (entry.header.kind === "SNAP" && entry.header.length >= SUMMARY_SIZE) {
        this.#chunks.push({ ...entry, ...readSummary(entry.opening) });
      } else if (entry.header.kind === "NOTE") {
        const note = this.#noteIn(entry);
        if (note?.note === "run") catalogue ??= new Catalogue(note);
        else if (note) catalogue?.absorb(note);
      }
    }
    if (!catalogue || (catalogue.probes.length === 0 && this.#chunks.length > 0)) throw noDescription(path);
    this.#catalogue = catalogue;
    // A summary is read before its chunk's checksum is; one that disagrees with its neighbour is checked at once.
    this.#chunks = this.#chunks.filter(
      (chunk, index, all) => all[index + 1]?.firstFrame === chunk.firstFrame + chunk.count || this.#payloadOf(chunk),
    );
  }

  get probes(): readonly ProbeDescription[] {
    return this.#catalogue.probes;
  }

  /** One more than the number of the last frame. */
  get frameCount(): number {
    const last = this.#chunks.at(-1);
    return last ? last.firstFrame + last.count : 0;
  }

  /** How many snapshots the run itself lost. */
  get lost(): number {
    return this.#catalogue.lost;
  }

  /** What has been found missing from the file so far, in words. Reading more of it may find more. */
  get damage(): string[] {
    const damage = [...this.#damagedOffsets].map((offset) => `the chunk at byte ${offset} is damaged, and is left out`);
    return this.#catalogue.end ? damage : [...damage, "the trace ends before its run did"];
  }

  frame(number: number): Frame | undefined {
    for (const frame of this.frames(number)) return frame.number === number ? frame : undefined;
    return undefined;
  }

  *frames(from = 0): Generator<Frame> {
    const first = firstIndexWhere(this.#chunks, (chunk) => chunk.firstFrame + chunk.count > from);
    yield* this.#decode(first, (payload) => this.#catalogue.framesIn(payload, from));
  }

  info(): TraceInfo {
    const { end } = this.#catalogue;
    if (end && this.#damagedOffsets.size === 0) return this.#catalogue.info(end.frames, end.time);
    return this.#catalogue.info(this.#countFrames(), end?.time ?? this.#chunks.at(-1)?.lastTime ?? 0);
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  #countFrames(): number[] {
    const { run, layouts, probes } = this.#catalogue;
    const frames = run.tracepoints.map(() => 0);
    const tracepointsIn = function* (payload: Buffer): Generator<number> {
      for (const decoder = new SnapshotDecoder(payload, layouts); decoder.next();) {
        yield probes[decoder.probe]!.tracepoint;
      }
    };
    for (const tracepoint of this.#decode(0, tracepointsIn)) frames[tracepoint - 1]!++;
    return frames;
  }

  *#decode<T>(firstChunk: number, decode: (payload: Buffer) => Iterable<T>): Generator<T> {
    for (let index = firstChunk; index < this.#chunks.length; index++) {
      const chunk = this.#chunks[index]!;
      const payload = this.#payloadOf(chunk);
      try {
        if (payload) yield* decode(payload);
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
        this.#damagedOffsets.add(chunk.offset);
      }
    }
  }

  #noteIn(entry: ChunkEntry): Note | undefined {
    const payload = this.#payloadOf(entry);
    try {
      return payload && decodeNote(payload);
    } catch {
      this.#damagedOffsets.add(entry.offset);
      return undefined;
    }
  }

  #payloadOf({ header, offset }: ChunkEntry): Buffer | undefined {
    const payload = readAt(this.#descriptor, offset, header.length);
    if (isIntact(header, payload)) return payload;
    this.#damagedOffsets.add(offset);
    return undefined;
  }
}
