// What circular-rescue.ts needs, besides the shared buffer, to finish a circular trace if the host is killed. The buffer
// itself has the newest lap of records, so the tail is committed only a few times a lap.

import { BUILT_FILES } from "../../system/built-files.js";
import { Journal, readJournal } from "../../system/journal.js";
import { describesRun } from "../../trace/circular-tail.js";
import type { Note } from "../../trace/notes.js";
import { decodeNote } from "../../trace/schema.js";
import type { WrittenChunk } from "../../trace/trace-writer.js";
import { ensureRescue } from "../leftovers.js";
import type { DrainPosition } from "./circular-drain.js";
import type { HostCounts } from "./misses.js";
import type { RecordingSetup } from "./recorder.js";
import type { BufferLayout, SharedBuffer } from "./shared-buffer.js";

/** A recording as plain data. */
export interface Description {
  readonly setup: RecordingSetup;
  readonly layout: BufferLayout;
  /** The names of the state variables, in the order that the buffer has them. */
  readonly variables: readonly string[];
}

/** The state of a recorder just after it has flushed. */
export interface Progress {
  readonly position: DrainPosition;
  /** The time of the last snapshot. */
  readonly time: number;
  /** By tracepoint. */
  readonly counts: readonly HostCounts[];
}

interface Commit {
  readonly description: Description;
  /** Undefined before the first flush. */
  readonly progress: Progress | undefined;
  /** Where the tail is in the journal of chunks. */
  readonly span: readonly [from: number, to: number];
}

export interface Journalled extends Omit<Commit, "span"> {
  readonly notes: readonly Note[];
  readonly chunks: Iterable<WrittenChunk>;
}

export class CircularJournal {
  readonly #notes = new Journal<Buffer>();
  readonly #chunks = new Journal<WrittenChunk>();
  readonly #commits = new Journal<Commit>();
  readonly #offsets = new WeakMap<WrittenChunk, number>();
  readonly #cancelRescue: () => void;
  #last: Commit;

  constructor(buffer: SharedBuffer, description: Description) {
    const { end } = this.#chunks;
    this.#commits.append((this.#last = { description, progress: undefined, span: [end, end] }));
    const descriptors = [buffer, this.#notes, this.#chunks, this.#commits].map(({ descriptor }) => descriptor);
    this.#cancelRescue = ensureRescue({ module: BUILT_FILES.circularRescue, descriptors });
  }

  /** A note that describes the run is kept at once, since the records in the buffer may need it. */
  see(chunk: WrittenChunk): void {
    if (describesRun(chunk)) this.#notes.append(chunk.payload);
  }

  describe(description: Description): void {
    this.#replaceCommit({ ...this.#last, description });
  }

  commit(tail: Iterable<WrittenChunk>, progress: Progress): void {
    let from: number | undefined;
    for (const chunk of tail) {
      if (!this.#offsets.has(chunk)) {
        this.#offsets.set(chunk, this.#chunks.end);
        this.#chunks.append(chunk);
      }
      from ??= this.#offsets.get(chunk);
    }
    if (this.#chunks.isFull) return;
    const { end } = this.#chunks;
    this.#replaceCommit({ ...this.#last, progress, span: [from ?? end, end] });
    if (!this.#commits.isFull) this.#chunks.dropBefore(from ?? end);
  }

  close(): void {
    this.#cancelRescue();
    for (const journal of [this.#notes, this.#chunks, this.#commits]) journal.close();
  }

  #replaceCommit(commit: Commit): void {
    const { end } = this.#commits;
    this.#commits.append((this.#last = commit));
    this.#commits.dropBefore(end);
  }
}

/** From the descriptors of the three journals. */
export function readJournalled(notes: number, chunks: number, commits: number): Journalled {
  const { span, ...commit } = [...readJournal<Commit>(commits)].at(-1)!;
  const decoded = Array.from(readJournal<Buffer>(notes), (payload) => decodeNote(payload)!);
  return { ...commit, notes: decoded, chunks: readJournal<WrittenChunk>(chunks, ...span) };
}
