// Moves through a trace in either direction, with no more than two chunks kept unpacked.

import { setImmediate } from "node:timers/promises";
import type { Steps } from "../../analysis/matching.js";
import type { WholeCallFilter } from "../../analysis/selection.js";
import { cached } from "../../model/memo.js";
import { metadataOf, type ProbeDescription, type RawSnapshot } from "../../model/raw-snapshot.js";
import { isGoroutineLane, laneOf } from "../../model/task.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { ChunkRows } from "../../trace/unpack.js";
import { machineOver } from "../../trace/values/machine.js";
import { Interrupted } from "./errors.js";

/** How long work may go on without looking for a key or a request. */
const ATTENTION_MS = 20;

/** Lets Ctrl-C, or an editor's pause, stop a long search or loop. */
class Interruption {
  isRequested = false;
  #due = 0;

  /** Throws `Interrupted` where that has been asked for. */
  async check(): Promise<void> {
    if (performance.now() >= this.#due) {
      await setImmediate();
      this.#due = performance.now() + ATTENTION_MS;
    }
    if (this.isRequested) throw new Interrupted();
  }

  async outcomeOf<T>(steps: Steps<T>): Promise<T> {
    for (let step = steps.next(); ; step = steps.next()) {
      if (step.done) return step.value;
      await this.check();
    }
  }
}

export const FORWARDS = 1;
export const BACKWARDS = -1;
export type Direction = typeof FORWARDS | typeof BACKWARDS;

/** A frame must pass each part. A chunk known to have none that `probe` and `tid` let through is not read again. */
export interface Query {
  readonly probe?: (probe: ProbeDescription) => boolean;
  readonly tid?: number | undefined;
  /** A task that is no thread, as model/task.ts numbers it. */
  readonly task?: { readonly pid: number; readonly lane: number };
  readonly frame?: WholeCallFilter["frame"];
}

/** For the frames of a frame's goroutine or tokio task, whichever threads run it, or else for those of its thread. */
export function taskQuery(frame: RawSnapshot): Pick<Query, "tid" | "task"> {
  const lane = laneOf(metadataOf(frame, "goroutine"), frame.tid);
  return isGoroutineLane(lane) ? { task: { pid: frame.pid, lane } } : { tid: frame.tid };
}

const isOfTask = ({ pid, goroutine, tid }: ChunkRows, row: number, { task }: Query): boolean =>
  !task || (pid[row] === task.pid && laneOf(goroutine[row]!, tid[row]!) === task.lane);

/** One probe on one thread. */
type Stream = Readonly<Record<"probe" | "pid" | "tid", number>>;

/** A step over the edge of a chunk looks back over it, to see what changed. */
const CHUNKS_KEPT = 2;
const FRAMES_BETWEEN_CHECKS = 1024;
/** How many frames can be unpacked for the first time in a few tens of milliseconds. */
const NEARBY_FRAMES = 250_000;

export class TraceWalker {
  readonly interruption = new Interruption();
  /** By chunk, the least lately used first. */
  readonly #unpacked = new Map<number, ChunkRows>();
  readonly #streams = new Map<number, readonly Stream[]>();
  /** Scratch for a chunk of which only the streams are wanted, so that no cached chunk is evicted. */
  readonly #skimmed: ChunkRows;

  constructor(readonly file: TraceFile) {
    this.#skimmed = new ChunkRows(file.catalogue);
  }

  frame(number: number): RawSnapshot | undefined {
    const chunk = this.file.chunkAt(number);
    if (number < (this.file.chunks[chunk]?.firstFrame ?? Infinity)) return undefined;
    const rows = this.#rowsOf(chunk);
    return rows.count > 0 ? rows.frame(number - rows.firstFrame) : undefined;
  }

  first(): Promise<RawSnapshot | undefined> {
    return this.find(0, FORWARDS);
  }

  last(): Promise<RawSnapshot | undefined> {
    return this.find(Infinity, BACKWARDS);
  }

  /** The nearest frame that answers `query`, from number `from` as far as number `to`, or the end of its chunk. */
  async find(from: number, direction: Direction, query: Query = {}, to?: number): Promise<RawSnapshot | undefined> {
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
      let rows = this.#rowsOf(chunk);
      let machine = machineOver(rows);
      const { firstFrame, count } = rows;
      const within = from - firstFrame;
      let index = direction === FORWARDS ? Math.max(within, 0) : Math.min(within, count - 1);
      for (let tried = 1; index >= 0 && index < count; index += direction) {
        if (!isWanted(rows.probe[index]!, rows.tid[index]!) || !isOfTask(rows, index, query)) continue;
        const passes = query.frame?.(machine.moveTo(index)) ?? true;
        if (passes === true) return rows.frame(index);
        if (passes && (await this.interruption.outcomeOf(passes))) return this.frame(firstFrame + index);
        if (passes || tried++ % FRAMES_BETWEEN_CHECKS === 0) {
          await this.interruption.check();
          // Another request may have taken the columns meanwhile.
          rows = this.#rowsOf(chunk);
          machine = machineOver(rows);
        }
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

  /** A damaged chunk has no rows. Columns take megabytes, so a new chunk gets those of the least lately used. */
  #rowsOf(chunk: number): ChunkRows {
    const fits = this.#unpacked.has(chunk) || this.#unpacked.size < CHUNKS_KEPT;
    const replaced = fits ? chunk : this.#unpacked.keys().next().value!;
    const rows = this.#unpacked.get(replaced) ?? new ChunkRows(this.file.catalogue);
    if (!this.#unpacked.has(chunk)) this.#load(chunk, rows);
    this.#unpacked.delete(replaced);
    this.#unpacked.set(chunk, rows);
    return rows;
  }

  #streamsOf(chunk: number): readonly Stream[] {
    return cached(this.#streams, chunk, () => {
      const { count, streamRows, probe, pid, tid } = this.#load(chunk, this.#skimmed);
      return Array.from(count > 0 ? streamRows : [], (row) => ({ probe: probe[row]!, pid: pid[row]!, tid: tid[row]! }));
    });
  }

  #load(chunk: number, rows: ChunkRows): ChunkRows {
    rows.count = this.file.readChunk(chunk, (payload) => rows.unpack(payload).count) ?? 0;
    return rows;
  }
}
