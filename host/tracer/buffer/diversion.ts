// Takes the hits that are for an agent script's callbacks out of those on their way to the trace. They are packed as a
// trace of their own, whose chunks wait here, so a slow script costs the other tracepoints nothing.

import { CURSOR, RECORD } from "../../generated/layout.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import { HALF_RANGE, WORD } from "../../model/record-layout.js";
import type { Catalogue } from "../../trace/catalogue.js";
import type { Note } from "../../trace/notes.js";
import type { PackedSnapshots, Records } from "../../trace/pack.js";
import { TraceWriter, type TraceWriterOptions, type WrittenChunk } from "../../trace/trace-writer.js";
import type { CountingRules } from "./misses.js";

type Sink = Pick<TraceWriter, "add">;
type Outcome = "handled" | "lost";

const CELL = Uint32Array.BYTES_PER_ELEMENT;
const cellsOf = ({ buffer, byteOffset, length }: Buffer): Uint32Array =>
  new Uint32Array(buffer, byteOffset, Math.floor(length / CELL));

export interface DiversionOptions extends Pick<TraceWriterOptions, "run" | "positionsAt"> {
  /** For the bytes that the waiting hits took in the shared buffer. */
  readonly room: number;
  /** Past that, hits are lost here. Otherwise they are left to fill the shared buffer. */
  readonly drops: boolean;
}

/** The records that go one way, copied with a cursor for each of those that they came from. */
class Share {
  source = Buffer.allocUnsafeSlow(0);
  cells = cellsOf(this.source);
  used = 0;

  begin(size: number): void {
    if (size > this.source.length) this.cells = cellsOf((this.source = Buffer.allocUnsafeSlow(2 * size)));
    this.used = 0;
  }
}

export class Diversion implements Sink {
  readonly writer: TraceWriter;
  /** Those that name the addresses in its snapshots. */
  readonly notes: Note[] = [];
  /** Hits that come later than the script's end are left out, and not counted. */
  isClosed = false;
  /** The hits that were lost since too many were waiting. */
  overflow = 0;
  readonly #waiting: PackedSnapshots[] = [];
  #waitingBytes = 0;
  /** By probe. */
  readonly #routes: ("trace" | "script" | "held")[] = [];
  readonly #routesUsed = new Set<string>();
  readonly #counts = { handled: [] as number[], lost: [] as number[] };
  readonly #shares = [new Share(), new Share()] as const;

  constructor(
    private readonly trace: Sink,
    private readonly options: DiversionOptions,
  ) {
    const emit = (chunk: WrittenChunk): void => this.#onChunk(chunk);
    this.writer = new TraceWriter({ ...options, maxSize: Infinity, variables: () => [], emit });
  }

  get catalogue(): Catalogue {
    return this.writer.catalogue;
  }

  get isFull(): boolean {
    return !this.options.drops && !this.isClosed && this.#waitingBytes > this.options.room;
  }

  /** A thread may wait for the host to pass on its hit. */
  get hasHolds(): boolean {
    return this.#routesUsed.has("held") && !this.isClosed;
  }

  isHeld(probe: number): boolean {
    return this.#routes[probe] === "held";
  }

  addProbes(probes: readonly ProbeDescription[], { specs }: CountingRules): void {
    for (const { tracepoint } of probes) {
      const { hasCallback, holdsFor, isEmitted } = specs[tracepoint - 1]!;
      this.#routes.push(holdsFor ? "held" : hasCallback ? "script" : "trace");
      // What is emitted never comes through the buffer.
      if (!isEmitted) this.#routesUsed.add(this.#routes.at(-1)!);
    }
    this.writer.addProbes(probes, () => Buffer.alloc(0));
  }

  add(records: Records): boolean {
    const used = this.#routesUsed;
    if (!used.has("script") && !used.has("held")) return this.trace.add(records);
    return used.has("trace") || this.isClosed ? this.#split(records) : this.writer.add(records);
  }

  /** The payload of the oldest chunk that has not been taken, if there are any hits. */
  next(): Buffer | undefined {
    if (this.#waiting.length === 0) this.writer.flush();
    const chunk = this.#waiting.shift();
    this.#waitingBytes -= chunk?.recordBytes ?? 0;
    return chunk?.payload;
  }

  /** Gives how many hits that loses. */
  dropAll(): number {
    this.writer.flush();
    this.#waitingBytes = 0;
    return this.#waiting.splice(0).reduce((sum, chunk) => sum + this.#drop(chunk), 0);
  }

  count(tracepoint: number, outcome: Outcome, hits: number): void {
    this.#counts[outcome][tracepoint] = this.counted(tracepoint, outcome) + hits;
  }

  counted(tracepoint: number, outcome: Outcome): number {
    return this.#counts[outcome][tracepoint] ?? 0;
  }

  #drop({ counts }: PackedSnapshots): number {
    let total = 0;
    for (const [probe, hits] of counts) {
      this.count(this.catalogue.probes[probe]!.tracepoint, "lost", hits);
      total += hits;
    }
    return total;
  }

  #onChunk(chunk: WrittenChunk): void {
    if (chunk.kind === "NOTE") {
      if (["positions", "renamed", "symbols"].includes(chunk.note.note)) this.notes.push(chunk.note);
      return;
    }
    const { drops, room } = this.options;
    // A held thread adds no more while it waits, and would wait in vain.
    const isAwaited = [...chunk.counts.keys()].some((probe) => this.isHeld(probe));
    if (drops && !isAwaited && this.#waitingBytes > room) return void (this.overflow += this.#drop(chunk));
    this.#waiting.push(chunk);
    this.#waitingBytes += chunk.recordBytes;
  }

  /** False at a record that makes no sense. */
  #split(records: Records): boolean {
    const [from, cursors] = [cellsOf(records.source), cellsOf(records.cursors)];
    const [POSITION, END, STEP] = [CURSOR.position / CELL, CURSOR.end / CELL, CURSOR.size / CELL];
    const [lastLow, lastHigh] = [Number(records.to.ticks % BigInt(HALF_RANGE)), Number(records.to.ticks >> 32n)];
    const shares = this.#shares;
    const tables = shares.map(() => cursors.slice());
    let size = 0;
    for (let cursor = 0; cursor < cursors.length; cursor += STEP)
      size += cursors[cursor + END]! - cursors[cursor + POSITION]!;
    for (const share of shares) share.begin(size);

    for (let cursor = 0; cursor < cursors.length; cursor += STEP) {
      shares.forEach(({ used }, index) => (tables[index]![cursor + POSITION] = used * CELL));
      const end = cursors[cursor + END]! / CELL;
      let at = cursors[cursor + POSITION]! / CELL;
      while (at < end) {
        const [route, length] = [this.#routes[from[at + RECORD.probe / CELL]!], from[at + RECORD.length / CELL]!];
        if (!route || length < RECORD.size || length % WORD !== 0 || at + length / CELL > end) return false;
        const high = from[at + RECORD.ticks / CELL + 1]!;
        if (high > lastHigh || (high === lastHigh && from[at + RECORD.ticks / CELL]! > lastLow)) break;
        const share = shares[route === "trace" ? 0 : 1];
        for (const next = at + length / CELL; at < next; at++) share.cells[share.used++] = from[at]!;
      }
      cursors[cursor + POSITION] = at * CELL;
      shares.forEach(({ used }, index) => (tables[index]![cursor + END] = used * CELL));
    }
    records.onProgress?.();
    return [this.trace, ...(this.isClosed ? [] : [this.writer])].every((sink, index) => {
      const { source, used } = shares[index]!;
      const { from, to } = records;
      return used === 0 || sink.add({ source, cursors: Buffer.from(tables[index]!.buffer), from, to });
    });
  }
}
