import { count } from "../model/words.js";
import { Catalogue } from "./catalogue.js";
import { type ChunkSummary, FORMAT_VERSION, OLDEST_FORMAT_VERSION, versionOf } from "./chunk.js";
import { emptyFile, newerFormat, noDescription, notATrace, unreleasedFormat } from "./errors.js";
import type { Note } from "./notes.js";
import { decodeNote } from "./schema.js";

const MOST_DAMAGE_LISTED = 10;

/** Refuses what does not start as a trace that this release reads. */
export function checkPreamble(name: string, bytes: Buffer): void {
  if (bytes.length === 0) throw emptyFile(name);
  const version = versionOf(bytes);
  if (!version) throw notATrace(name);
  if (version > FORMAT_VERSION) throw newerFormat(name, version);
  if (version < OLDEST_FORMAT_VERSION) throw unreleasedFormat(name, version);
}

/** Gives what is to stand for a note. */
export type NoteReviser = (note: Note) => Note;

/** What a reader has learnt of a trace so far, from a file or from a stream: its notes, and its damage. */
export class ReadState {
  #catalogue: Catalogue | undefined;
  readonly #damagedOffsets = new Set<number>();
  #frameCount = 0;
  #snapshots = 0;

  constructor(
    private readonly name: string,
    private readonly revise?: NoteReviser,
  ) {}

  get catalogue(): Catalogue {
    if (!this.#catalogue) throw noDescription(this.name);
    return this.#catalogue;
  }

  get isDamaged(): boolean {
    return this.#damagedOffsets.size > 0 || this.#missing > 0;
  }

  /** One more than the number of the last frame that has been admitted. */
  get frameCount(): number {
    return this.#frameCount;
  }

  /** How many more snapshots the run wrote than the trace has. */
  get #missing(): number {
    const written = this.#catalogue?.end?.frames.reduce((sum, frames) => sum + frames, 0) ?? 0;
    return Math.max(written, this.#frameCount) - this.#snapshots;
  }

  get damage(): string[] {
    const listed = [...this.#damagedOffsets].sort((a, b) => a - b).slice(0, MOST_DAMAGE_LISTED);
    const others = this.#damagedOffsets.size - listed.length;
    const missing = listed.length > 0 ? 0 : this.#missing;
    const { stop = "cut" } = this.#catalogue?.end ?? {};
    return [
      ...listed.map((offset) => `the chunk at byte ${offset} is damaged, and is left out`),
      ...(others > 0 ? [`so are ${others} more`] : []),
      ...(missing > 0 ? [`the trace lacks ${count(missing, "snapshot")} that its run wrote`] : []),
      ...(stop === "cut" ? ["the trace ends before its run did"] : []),
    ];
  }

  isDamagedAt(offset: number): boolean {
    return this.#damagedOffsets.has(offset);
  }

  markDamaged(offset: number): void {
    this.#damagedOffsets.add(offset);
  }

  /** Takes in a note. False where it does not fit the schema. */
  absorb(payload: Buffer, offset: number): boolean {
    let note: Note | undefined;
    try {
      note = decodeNote(payload);
    } catch {
      this.markDamaged(offset);
      return false;
    }
    if (note?.note === "run") this.#catalogue ??= new Catalogue(note);
    else if (note) this.#catalogue?.absorb(this.revise?.(note) ?? note);
    return true;
  }

  /**
   * Says whether the chunk of snapshots at `offset`, of `size` bytes, can be the next. Searches rely on frames being
   * numbered upwards, and readers size tables by `count`. A record takes a byte at least.
   */
  admit({ firstFrame, count }: ChunkSummary, size: number, offset: number): boolean {
    if (firstFrame < this.#frameCount || !Number.isSafeInteger(firstFrame + count) || count > size) {
      this.markDamaged(offset);
      return false;
    }
    this.#frameCount = firstFrame + count;
    this.#snapshots += count;
    return true;
  }

  /** Snapshots cannot be read without a probe. */
  expectSnapshots(): void {
    if (this.catalogue.probes.length === 0) throw noDescription(this.name);
  }

  /** Undefined where `decode` finds that the chunk of snapshots at `offset` makes no sense. */
  decoded<T>(offset: number, decode: () => T): T | undefined {
    try {
      return decode();
    } catch (error) {
      return this.#blame(offset, error);
    }
  }

  /** As `decoded`, for a chunk that is decoded when its items are first asked for. */
  *decodedItems<T>(offset: number, items: Iterable<T>): Generator<T> {
    try {
      yield* items;
    } catch (error) {
      this.#blame(offset, error);
    }
  }

  #blame(offset: number, error: unknown): undefined {
    if (!(error instanceof RangeError)) throw error;
    this.markDamaged(offset);
    return undefined;
  }
}
