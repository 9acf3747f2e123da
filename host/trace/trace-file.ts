import { closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import type { RawSnapshot, ProbeDescription } from "../model/raw-snapshot.js";
import { firstIndexWhere } from "../model/search.js";
import type { Catalogue } from "./catalogue.js";
// prettier-ignore
import {
  CHUNK_HEADER_SIZE, type ChunkHeader, type ChunkSummary, findHeaderIn, isIntact, parseChunkHeader, PREAMBLE_SIZE,
  readSummary, SUMMARY_SIZE,
} from "./chunk.js";
import { notAFile, unreadableFile } from "./errors.js";
import type { TraceInfo } from "./info.js";
import type { Note } from "./notes.js";
import { checkPreamble, type NoteReviser, ReadState } from "./read-state.js";
import { decodeNote } from "./schema.js";
import { Tally } from "./tally.js";
import { ChunkRows } from "./unpack.js";

export interface ChunkEntry {
  readonly header: ChunkHeader;
  /** Of the payload, in the file. */
  readonly offset: number;
  /** The first bytes of the payload: enough for the summary of a chunk of snapshots. */
  readonly opening: Buffer;
}

/** Adds names to a trace as it is read. It is closed with the file. */
export interface Naming {
  readonly revise: NoteReviser;
  close(): void;
}

const SEARCH_WINDOW = 1 << 16;

export function readAt(
  descriptor: number,
  offset: number,
  size: number,
  bytes: Buffer = Buffer.allocUnsafe(size),
): Buffer {
  return bytes.subarray(0, readSync(descriptor, bytes, 0, size, offset));
}

/** The offset of the first sound header at or after `from`, or else `fileSize`. */
function findHeader(descriptor: number, from: number, fileSize: number): number {
  for (let start = from; start < fileSize; start += SEARCH_WINDOW) {
    const found = findHeaderIn(readAt(descriptor, start, SEARCH_WINDOW + CHUNK_HEADER_SIZE));
    if (found !== undefined) return start + found;
  }
  return fileSize;
}

/** Steps from header to header, which needs no index and survives a cut. `onDamage` is told of each stretch between chunks that is no chunk. */
export function* scanChunks(
  descriptor: number,
  fileSize: number,
  onDamage: (offset: number) => void,
): Generator<ChunkEntry> {
  let position = PREAMBLE_SIZE;
  while (position + CHUNK_HEADER_SIZE <= fileSize) {
    const bytes = readAt(descriptor, position, CHUNK_HEADER_SIZE + SUMMARY_SIZE);
    const header = parseChunkHeader(bytes);
    if (!header) {
      onDamage(position);
      position = findHeader(descriptor, position + 1, fileSize);
      continue;
    }
    const offset = position + CHUNK_HEADER_SIZE;
    position = offset + header.length;
    if (position <= fileSize) yield { header, offset, opening: bytes.subarray(CHUNK_HEADER_SIZE) };
  }
}

type SnapshotChunk = ChunkEntry & ChunkSummary;

const frameAfter = ({ firstFrame, count }: ChunkSummary): number => firstFrame + count;

/** A trace on disk, as far as it had been written when it was opened. Snapshots are read a chunk at a time. */
export class TraceFile {
  readonly catalogue: Catalogue;
  readonly #descriptor: number;
  readonly #contents: ReadState;
  readonly #chunks: SnapshotChunk[] = [];
  readonly #notes: ChunkEntry[] = [];
  #isChecked = false;

  /** `name` is what errors call the file. */
  static open(path: string, name = path, naming?: Naming): TraceFile {
    let descriptor: number;
    try {
      // Without O_NONBLOCK a named pipe would hang here, instead of being refused.
      descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    } catch (error) {
      throw unreadableFile(name, error);
    }
    try {
      return new TraceFile(name, descriptor, naming);
    } catch (error) {
      closeSync(descriptor);
      throw error;
    }
  }

  private constructor(
    name: string,
    descriptor: number,
    private readonly naming: Naming | undefined,
  ) {
    this.#descriptor = descriptor;
    const status = fstatSync(descriptor);
    if (!status.isFile()) throw notAFile(name);
    checkPreamble(name, readAt(descriptor, 0, PREAMBLE_SIZE));
    this.#contents = new ReadState(name, naming?.revise);

    const chunks: SnapshotChunk[] = [];
    for (const entry of scanChunks(descriptor, status.size, (offset) => this.#contents.markDamaged(offset))) {
      if (entry.header.kind === "SNAP" && entry.header.length >= SUMMARY_SIZE) {
        chunks.push({ ...entry, ...readSummary(entry.opening) });
      } else if (entry.header.kind === "SNAP") {
        this.#contents.markDamaged(entry.offset);
      } else if (entry.header.kind === "NOTE") {
        const payload = this.#payloadOf(entry);
        if (payload && this.#contents.absorb(payload, entry.offset)) this.#notes.push(entry);
      }
    }
    this.catalogue = this.#contents.catalogue;
    if (chunks.length > 0) this.#contents.expectSnapshots();
    chunks.forEach((chunk, index) => {
      // A summary is read before its chunk's checksum is; one that disagrees with its neighbour is checked at once.
      const isCredible = chunks[index + 1]?.firstFrame === frameAfter(chunk) || this.#payloadOf(chunk);
      if (isCredible && this.#contents.admit(chunk, chunk.header.length, chunk.offset)) this.#chunks.push(chunk);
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
    return this.#contents.frameCount;
  }

  /** How many snapshots the run itself lost. */
  get lost(): number {
    return this.catalogue.lost;
  }

  /** What has been found missing from the file so far, in words. Reading more of it may find more. */
  get damage(): string[] {
    return this.#contents.damage;
  }

  /** Whether reading the chunk has shown it to be damaged. */
  isDamaged(chunk: number): boolean {
    return this.#contents.isDamagedAt(this.#chunks[chunk]!.offset);
  }

  /** The index of the chunk that holds this frame, or else of the next. */
  chunkAt(frame: number): number {
    return firstIndexWhere(this.#chunks, (chunk) => frameAfter(chunk) > frame);
  }

  frame(number: number): RawSnapshot | undefined {
    for (const frame of this.frames(number)) return frame.number === number ? frame : undefined;
    return undefined;
  }

  *frames(from = 0): Generator<RawSnapshot> {
    for (let index = this.chunkAt(from); index < this.#chunks.length; index++) {
      const chunk = this.#chunks[index]!;
      const payload = this.#payloadOf(chunk);
      if (payload) yield* this.#contents.decodedItems(chunk.offset, this.catalogue.framesIn(payload, from));
    }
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
      const note = payload && decodeNote(payload);
      if (note) yield this.naming?.revise(note) ?? note;
    }
  }

  /** Reads every chunk, so that `damage` and `info` tell of all the damage that there is. */
  check(): void {
    if (this.#isChecked) return;
    const rows = new ChunkRows(this.catalogue);
    for (const index of this.#chunks.keys()) this.readChunk(index, (payload) => rows.unpack(payload));
    this.#isChecked = true;
  }

  /** A large file that has not been checked may have damage that this does not know of. */
  info(): TraceInfo {
    const { catalogue } = this;
    const { end } = catalogue;
    if (end && !this.#contents.isDamaged) return { ...catalogue.infoAt(end), damage: this.damage };
    const counts = this.#countFrames().lists(catalogue.run.tracepoints.length);
    return { ...catalogue.info(counts, end?.time ?? this.#chunks.at(-1)?.lastTime ?? 0), damage: this.damage };
  }

  close(): void {
    closeSync(this.#descriptor);
    this.naming?.close();
  }

  #countFrames(): Tally {
    const [tally, rows] = [new Tally(this.probes), new ChunkRows(this.catalogue)];
    for (const index of this.#chunks.keys()) {
      const count = this.readChunk(index, (payload) => rows.unpack(payload).count) ?? 0;
      for (let row = 0; row < count; row++) tally.add(rows.probe[row]!);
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
