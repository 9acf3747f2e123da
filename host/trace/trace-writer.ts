import type { LiveAddress } from "../model/address.js";
import { holdsCodeAddresses } from "../model/collection.js";
import type { ProbeDescription } from "../model/frame.js";
import type { SourcePosition } from "../model/location.js";
import { instructionOf } from "../model/probe.js";
import { layOut } from "../model/record-layout.js";
import { capturesOf, placeOf } from "./captures.js";
import { Catalogue } from "./catalogue.js";
import { type Chunk, CHUNK_HEADER_SIZE, PREAMBLE_SIZE } from "./chunk.js";
import type { TraceInfo } from "./info.js";
import { encodeNote, type Misses, type Note, type RunNote, type StopReason } from "./notes.js";
import { type Records, SnapshotEncoder } from "./snapshot-encoder.js";

const CHUNK_SIZE = 256 * 1024;
const MIN_CHUNK_SIZE = 256;
/** Under a bound on the trace's size, chunks shrink so that the trace comes this close to it. */
const CHUNKS_IN_A_BOUNDED_TRACE = 64;
/** Upper bounds on the last note, for which room is kept. */
const END_NOTE_BYTES = { fixed: 192, tracepoint: 48 };

export interface TraceWriterOptions {
  readonly run: RunNote;
  readonly maxSize: number;
  /** Names the addresses in stacks. */
  readonly positionsAt: (space: number, address: LiveAddress) => readonly SourcePosition[];
  readonly emit: (chunk: Chunk) => void;
}

/** Turns records into the chunks of a trace. */
export class TraceWriter {
  readonly catalogue: Catalogue;
  /** The next chunk would have passed `maxSize`. Nothing more is written but the end. */
  full = false;

  readonly #options: TraceWriterOptions;
  readonly #encoder: SnapshotEncoder;
  readonly #frames: number[];
  /** By space: the addresses that the next chunk is the first to need. */
  readonly #named = new Map<number, Map<LiveAddress, readonly SourcePosition[]>>();
  #frameCount = 0;
  #room: number;

  constructor(options: TraceWriterOptions) {
    const { run, maxSize } = options;
    this.#options = options;
    this.#frames = run.tracepoints.map(() => 0);
    this.#room = maxSize - PREAMBLE_SIZE - END_NOTE_BYTES.fixed - END_NOTE_BYTES.tracepoint * run.tracepoints.length;
    const chunkSize = Math.min(CHUNK_SIZE, Math.max(MIN_CHUNK_SIZE, Math.floor(maxSize / CHUNKS_IN_A_BOUNDED_TRACE)));
    this.catalogue = new Catalogue(run);
    this.#note(run);
    this.#encoder = new SnapshotEncoder(chunkSize);
  }

  addProbes(probes: readonly ProbeDescription[]): void {
    const note = { note: "probes", first: this.catalogue.probes.length, probes } as const;
    this.#encoder.addProbes(
      probes.map(({ collection }) => ({ ...layOut(collection.fields), hasStack: holdsCodeAddresses(collection) })),
    );
    // Their records come even if there is no room left to describe them.
    if (probes.length > 0 && !this.#noteIfRoom(note)) this.catalogue.absorb(note);
  }

  get lastRecordTime(): number {
    return this.#encoder.lastTime;
  }

  /** False where it came to a record that makes no sense. */
  add(records: Records): boolean {
    return this.#encoder.add(records, {
      onFull: () => this.flush(),
      onNewStack: (probe, body) => this.#noticeCallers(probe, body),
    });
  }

  flush(): void {
    if (this.#encoder.isEmpty) return;
    for (const [space, positions] of this.#named) this.#noteIfRoom({ note: "positions", space, positions });
    this.#named.clear();
    const { payload, counts } = this.#encoder.take(this.#frameCount);
    if (!this.#hasRoomFor(payload)) return;
    this.#emit({ kind: "SNAP", payload });
    for (const [probe, count] of counts) {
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
    const { probes, layouts } = this.catalogue;
    const description = probes[probe]!;
    const { space, collection } = description;
    const known = this.catalogue.positionsIn(space);
    const captures = capturesOf(collection.fields, layouts[probe]!, body);
    const callers = captures.flatMap((capture) => (capture.kind === "stack" ? capture.callers : []));
    for (const instruction of [placeOf(description, captures, () => []).pc, ...callers.map(instructionOf)]) {
      if (known.has(instruction)) continue;
      known.set(instruction, this.#options.positionsAt(space, instruction));
      if (!this.#named.has(space)) this.#named.set(space, new Map());
      this.#named.get(space)!.set(instruction, known.get(instruction)!);
    }
  }

  #hasRoomFor(payload: Buffer): boolean {
    this.full ||= CHUNK_HEADER_SIZE + payload.length > this.#room;
    return !this.full;
  }

  #noteIfRoom(note: Note): boolean {
    const payload = encodeNote(note);
    if (this.#hasRoomFor(payload)) this.#note(note, payload);
    return !this.full;
  }

  #note(note: Note, payload = encodeNote(note)): void {
    this.catalogue.absorb(note);
    this.#emit({ kind: "NOTE", payload });
  }

  #emit(chunk: Chunk): void {
    this.#room -= CHUNK_HEADER_SIZE + chunk.payload.length;
    this.#options.emit(chunk);
  }
}
