import { contains, type LiveAddress, type Range } from "../model/address.js";
import type { LoadedCode } from "../model/code-pointers.js";
import { holdsCodeAddresses } from "../model/collection.js";
import type { FoundPositions, SourceCheck, SourcePosition } from "../model/location.js";
import { cached } from "../model/memo.js";
import { instructionOf } from "../model/probe.js";
import { instructionAt, type ProbeDescription } from "../model/raw-snapshot.js";
import { hasBytesInTail, WORD } from "../model/record-layout.js";
import { capturesOf, placeOf } from "./captures.js";
import { Catalogue, layoutOf } from "./catalogue.js";
import { type Chunk, CHUNK_HEADER_SIZE, PREAMBLE_SIZE } from "./chunk.js";
import type { EndNote, Note, RunNote } from "./notes.js";
import {
  CHUNK_SIZE,
  type PackedSnapshots,
  type ProbeShape,
  type Records,
  SnapshotEncoder,
  STATUS_OFFSET_LIMIT,
} from "./pack.js";
import { encodeNote } from "./schema.js";
import { SourceChecksums } from "./source-checksums.js";
import { SymbolFinder } from "./symbol-finder.js";
import { Tally } from "./tally.js";

const MIN_CHUNK_SIZE = 256;
/** Under a bound on the trace's size, chunks shrink so that the trace comes this close to it. */
const CHUNKS_IN_A_BOUNDED_TRACE = 64;
/** Upper bounds on the last note, for which room is kept. */
const END_NOTE_BYTES = { fixed: 224, tracepoint: 80, variable: 16 };

export type WrittenChunk = Chunk &
  (
    | { readonly kind: "NOTE"; readonly payload: Buffer; readonly note: Note }
    | ({ readonly kind: "SNAP" } & PackedSnapshots)
  );

export type NoteEncoder = (note: Note) => Buffer;

/** What only the run knows of a trace's end. */
export type Ending = Pick<EndNote, "time" | "stop" | "misses" | "variables">;

export interface TraceWriterOptions {
  readonly run: RunNote;
  readonly maxSize: number;
  /** Names the addresses in stacks. */
  readonly positionsAt: (space: number, address: LiveAddress) => FoundPositions;
  /** With this, the trace notes the checksums of its source files. */
  readonly isCompiledFrom?: SourceCheck | undefined;
  /** The names of the state variables so far. */
  readonly variables: () => Iterable<string>;
  readonly emit: (chunk: WrittenChunk) => void;
}

function shapeOf({ collection }: ProbeDescription): ProbeShape {
  const layout = layoutOf(collection.fields);
  if (!holdsCodeAddresses(collection)) return layout;
  const pc = collection.metadata?.pc;
  if (pc !== undefined) return { ...layout, placesFrom: layout.offsets[pc] };
  const { fields } = collection;
  const inTail = { ...layout, placesFrom: layout.fixedSize };
  if (!fields.some(hasBytesInTail)) return { ...inTail, areAllCallers: true };
  const [stack, ...others] = fields.flatMap(({ kind }, index) => (kind === "stack" ? [index] : []));
  const status = layout.offsets[stack ?? -1] ?? Infinity;
  if (others.length > 0 || status >= STATUS_OFFSET_LIMIT) return inTail;
  const earlier = fields
    .slice(0, stack)
    .flatMap((field, index) => (hasBytesInTail(field) ? [layout.offsets[index]! + WORD] : []));
  return { ...inTail, areAllCallers: true, stack: { status, earlier } };
}

const settled = (found: ReadonlyMap<LiveAddress, FoundPositions>): Map<LiveAddress, readonly SourcePosition[]> =>
  new Map(Array.from(found, ([address, it]) => [address, typeof it === "function" ? it() : it]));

/** Turns records into the chunks of a trace, all but its last note. */
export class TraceWriter {
  readonly catalogue: Catalogue;
  /** The next chunk would have passed `maxSize`. Nothing more is written but the end. */
  full = false;

  readonly #options: TraceWriterOptions;
  readonly #encoder: SnapshotEncoder;
  readonly #tally: Tally;
  /** By space: the source positions that must be written before the next chunk, which is the first to need them. */
  readonly #named = new Map<number, Map<LiveAddress, FoundPositions>>();
  readonly #checksums: SourceChecksums | undefined;
  #symbols: SymbolFinder | undefined;
  #room: number;

  constructor(options: TraceWriterOptions) {
    const { run, maxSize } = options;
    this.#options = options;
    this.#room = maxSize - PREAMBLE_SIZE;
    const chunkSize = Math.min(CHUNK_SIZE, Math.max(MIN_CHUNK_SIZE, Math.floor(maxSize / CHUNKS_IN_A_BOUNDED_TRACE)));
    this.catalogue = new Catalogue(run);
    this.#tally = new Tally(this.catalogue.probes);
    this.#checksums = options.isCompiledFrom && new SourceChecksums(options.isCompiledFrom);
    this.#note(run);
    this.#encoder = new SnapshotEncoder(chunkSize);
  }

  addProbes(probes: readonly ProbeDescription[], encode?: NoteEncoder): void {
    const note = { note: "probes", first: this.catalogue.probes.length, probes } as const;
    this.#encoder.addProbes(probes.map(shapeOf));
    if (probes.length > 0) this.note(note, encode);
  }

  /** The catalogue takes the note even if the trace has no room left, since records that need it may still come. */
  note(note: Note, encode: NoteEncoder = encodeNote): void {
    const payload = encode(note);
    if (this.#hasRoomFor(payload)) this.#note(note, payload);
    else this.catalogue.absorb(note);
  }

  /** Looks up again the addresses in `range` that stacks have held, since another library has been loaded there. */
  rename(space: number, range: Range<LiveAddress>, since: number): void {
    const addresses = [...this.catalogue.positionsIn(space).keys()].filter((address) => contains(range, address));
    const positions = new Map(addresses.map((address) => [address, this.#options.positionsAt(space, address)]));
    if (positions.size > 0) this.note({ note: "renamed", space, since, positions: settled(positions) });
  }

  /** This is all the code of the space from `time` on, by which its function pointers are named. */
  loadCode(space: number, code: readonly LoadedCode[], time: number): void {
    (this.#symbols ??= new SymbolFinder(this.catalogue)).load(space, code, time);
  }

  /** False if packing stopped at a corrupt record. */
  add(records: Records): boolean {
    return this.#encoder.add(records, {
      onFull: () => this.flush(),
      onNewStack: (probe, body) => this.#noticeCallers(probe, body),
    });
  }

  /** The payload of a chunk of snapshots may be written over from now on. */
  reuse(payload: Buffer): void {
    this.#encoder.reuse(payload);
  }

  /** No later snapshot is given an earlier time. */
  resumeAt(time: number): void {
    this.#encoder.lastTime = time;
  }

  /** Writes the source positions of the addresses that stacks have held so far. */
  flushPositions(): void {
    for (const [space, found] of this.#named) this.note({ note: "positions", space, positions: settled(found) });
    this.#named.clear();
  }

  flush(): void {
    if (this.#encoder.isEmpty) return;
    this.flushPositions();
    const packed = this.#encoder.take(this.#tally.total);
    this.#noteChecksums(packed.counts.keys());
    for (const note of this.#symbols?.notesFor(packed) ?? []) this.note(note);
    if (!this.#hasRoomFor(packed.payload)) return;
    this.#emit({ kind: "SNAP", ...packed });
    this.#tally.addAll(packed.counts);
  }

  /** Flushes, and gives the note that would end the trace here. */
  endNote({ time, stop, misses, variables }: Ending): EndNote {
    this.flush();
    return {
      note: "end",
      time: Math.max(time, this.#encoder.lastTime),
      stop: this.full ? "max-size" : stop,
      misses,
      ...this.#tally.lists(this.catalogue.run.tracepoints.length),
      variables,
    };
  }

  /** An upper bound on the size of the end note's chunk. */
  get endNoteSize(): number {
    const { fixed, tracepoint, variable } = END_NOTE_BYTES;
    const variables = Array.from(this.#options.variables(), (name) => variable + name.length);
    return variables.reduce((sum, size) => sum + size, fixed + tracepoint * this.catalogue.run.tracepoints.length);
  }

  #noticeCallers(probe: number, body: Buffer): void {
    const { probes, layouts } = this.catalogue;
    const description = probes[probe]!;
    const { space, collection } = description;
    const known = this.catalogue.positionsIn(space);
    const captures = capturesOf(collection.fields, layouts[probe]!, body);
    const callers = captures.flatMap((capture) => (capture.kind === "stack" ? capture.callers : []));
    for (const instruction of [
      instructionAt(description, placeOf(description, captures, () => []).pc),
      ...callers.map(instructionOf),
    ]) {
      if (known.has(instruction)) continue;
      const found = this.#options.positionsAt(space, instruction);
      // Those that are still to be found reach the catalogue by their note.
      const positions = typeof found === "function" ? [] : found;
      known.set(instruction, positions);
      cached(this.#named, space, () => new Map()).set(instruction, found);
      for (const position of positions) this.#checksums?.notice({ space, address: instruction, position });
    }
  }

  /** Only the files of probes that are hit are read, since a glob may name thousands. */
  #noteChecksums(hitProbes: Iterable<number>): void {
    for (const probe of hitProbes) this.#checksums?.notice(this.catalogue.probes[probe]!);
    const note = this.#checksums?.takeNote();
    if (note) this.note(note);
  }

  #hasRoomFor(payload: Buffer): boolean {
    this.full ||= CHUNK_HEADER_SIZE + payload.length + this.endNoteSize > this.#room;
    return !this.full;
  }

  #note(note: Note, payload = encodeNote(note)): void {
    this.catalogue.absorb(note);
    this.#emit({ kind: "NOTE", payload, note });
  }

  #emit(chunk: WrittenChunk): void {
    this.#room -= CHUNK_HEADER_SIZE + chunk.payload.length;
    this.#options.emit(chunk);
  }
}
