import type { LiveAddress } from "../model/address.js";
import type { ProbeDescription } from "../model/frame.js";
import type { SourcePosition } from "../model/location.js";
import { instructionOf } from "../model/probe.js";
import { WORD } from "../model/record-layout.js";
import { capturesOf } from "./captures.js";
import { Catalogue } from "./catalogue.js";
import { type Chunk, CHUNK_HEADER_SIZE, PREAMBLE_SIZE } from "./chunk.js";
import type { TraceInfo } from "./info.js";
import { encodeNote, type Misses, type Note, type RunNote, type StopReason } from "./notes.js";
import { HALVES } from "./snapshot-chunk.js";
import { SnapshotEncoder } from "./snapshot-encoder.js";

const CHUNK_SIZE = 256 * 1024;
const MIN_CHUNK_SIZE = 256;
/** Under a bound on the trace's size, chunks shrink so that the trace comes this close to it. */
const CHUNKS_IN_A_BOUNDED_TRACE = 64;
/** Upper bounds on the last note, for which room is kept. */
const END_NOTE_BYTES = { fixed: 192, tracepoint: 48 };

export interface TraceWriterOptions {
  readonly run: RunNote;
  readonly probes: readonly ProbeDescription[];
  readonly maxSize: number;
  /** Names the addresses in stacks. */
  readonly positionsAt: (address: LiveAddress) => readonly SourcePosition[];
  readonly emit: (chunk: Chunk) => void;
}

/** Turns records, given in time order, into the chunks of a trace. */
export class TraceWriter {
  readonly catalogue: Catalogue;
  /** The next chunk would have passed `maxSize`. Nothing more is written but the end. */
  full = false;
  /** In bytes, until `maxSize`. */
  room: number;

  readonly #options: TraceWriterOptions;
  readonly #encoder: SnapshotEncoder;
  readonly #chunkSize: number;
  readonly #hasStack: readonly boolean[];
  readonly #frames: number[];
  readonly #unnamed = new Set<LiveAddress>();
  #frameCount = 0;

  constructor(options: TraceWriterOptions) {
    const { run, probes, maxSize } = options;
    this.#options = options;
    this.#frames = run.tracepoints.map(() => 0);
    this.room = maxSize - PREAMBLE_SIZE - END_NOTE_BYTES.fixed - END_NOTE_BYTES.tracepoint * run.tracepoints.length;
    this.#chunkSize = Math.min(CHUNK_SIZE, Math.max(MIN_CHUNK_SIZE, Math.floor(maxSize / CHUNKS_IN_A_BOUNDED_TRACE)));
    this.#hasStack = probes.map((probe) => probe.collection.fields.some((field) => field.kind === "stack"));
    this.catalogue = new Catalogue(run);
    this.#note(run);
    this.#note({ note: "probes", probes });
    this.#encoder = new SnapshotEncoder(this.catalogue.layouts, this.#chunkSize);
  }

  /** The record's body is `length` 32-bit halves of `source`, from `start`. */
  add(time: number, probe: number, tid: number, source: Int32Array, start: number, length: number): void {
    this.#encoder.add(time, probe, tid, source, start, length);
    if (this.#hasStack[probe]) {
      this.#noticeCallers(probe, Buffer.from(source.buffer, (start * WORD) / HALVES, (length * WORD) / HALVES));
    }
    if (this.#encoder.size >= this.#chunkSize) this.flush();
  }

  flush(): void {
    if (this.#encoder.isEmpty) return;
    if (this.#unnamed.size > 0) {
      const positions = new Map([...this.#unnamed].map((address) => [address, this.#options.positionsAt(address)]));
      this.#unnamed.clear();
      this.#noteIfRoom({ note: "positions", positions });
    }
    const { payload, streams } = this.#encoder.take(this.#frameCount);
    if (!this.#hasRoomFor(payload)) return;
    this.#emit({ kind: "SNAP", payload });
    for (const { probe, count } of streams) {
      this.#frames[this.catalogue.probes[probe]!.tracepoint - 1]! += count;
      this.#frameCount += count;
    }
  }

  noteMisses(time: number, misses: readonly Misses[]): void {
    this.#noteIfRoom({ note: "misses", time, misses });
  }

  end(time: number, stop: StopReason, misses: readonly Misses[]): TraceInfo {
    this.flush();
    this.#note({ note: "end", time, stop: this.full ? "max-size" : stop, misses, frames: this.#frames });
    return this.catalogue.info(this.#frames, time);
  }

  #noticeCallers(probe: number, body: Buffer): void {
    const { probes, layouts, positions } = this.catalogue;
    const { address, collection } = probes[probe]!;
    for (const capture of capturesOf(collection.fields, layouts[probe]!, body)) {
      if (capture.kind !== "stack") continue;
      for (const instruction of [address, ...capture.callers.map(instructionOf)]) {
        if (!positions.has(instruction)) this.#unnamed.add(instruction);
      }
    }
  }

  #hasRoomFor(payload: Buffer): boolean {
    this.full ||= CHUNK_HEADER_SIZE + payload.length > this.room;
    return !this.full;
  }

  #noteIfRoom(note: Note): void {
    const payload = encodeNote(note);
    if (this.#hasRoomFor(payload)) this.#note(note, payload);
  }

  #note(note: Note, payload = encodeNote(note)): void {
    this.catalogue.absorb(note);
    this.#emit({ kind: "NOTE", payload });
  }

  #emit(chunk: Chunk): void {
    this.room -= CHUNK_HEADER_SIZE + chunk.payload.length;
    this.#options.emit(chunk);
  }
}
