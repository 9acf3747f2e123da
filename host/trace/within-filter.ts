// Keeps only what threads record inside the calls that match, for `--within`. Whether one matches is known at its end,
// so chunks wait here, packed and in time order, until every call that has frames in them is decided.

import type { CallRules } from "../model/plan.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import { readSummary } from "./chunk.js";
import { type CallChain, type Fate, fateOf, OpenCalls } from "./open-calls.js";
import { asRecords, CHUNK_SIZE, type Records, SnapshotEncoder, threadKey, type UnpackedRecord } from "./pack.js";
import { type ProbeCounts, Tally } from "./tally.js";
import type { TraceWriter } from "./trace-writer.js";
import { ChunkRows } from "./unpack.js";

/** One thread's snapshots in a chunk, from row `first` to row `last`, were made while `chain` was open. */
interface Span {
  readonly thread: number;
  readonly chain: CallChain;
  readonly first: number;
  last: number;
}

interface WaitingChunk {
  readonly payload: Buffer;
  readonly counts: ProbeCounts;
  readonly spans: readonly Span[];
}

/** About what a span and its call take in memory. */
const SPAN_BYTES = 160;

const bytesOf = ({ payload, spans }: WaitingChunk): number => payload.length + SPAN_BYTES * spans.length;

export class CallFilter {
  /** Frames that were in no matching call. */
  readonly outside: Tally;
  /** Frames of matching calls, for which there was no room to wait. */
  readonly lost: Tally;

  /** A tracepoint has had all the snapshots that it may, so nothing later is kept. */
  isAtLimit = false;

  readonly #kept: Tally;
  readonly #encoder = new SnapshotEncoder(CHUNK_SIZE);
  readonly #rows: ChunkRows;
  readonly #calls: OpenCalls;
  readonly #waiting = new Set<WaitingChunk>();
  /** By chain and probe: the frames that were let go before their call was decided. */
  readonly #overflow = new Map<CallChain, Map<number, number>>();
  #room: number;

  constructor(
    readonly writer: TraceWriter,
    rules: CallRules,
    mostBytes: number,
    readonly limitOf: (tracepoint: number) => number | undefined,
  ) {
    this.#rows = new ChunkRows(writer.catalogue);
    this.#calls = new OpenCalls(rules);
    this.outside = new Tally(writer.catalogue.probes);
    this.lost = new Tally(writer.catalogue.probes);
    this.#kept = new Tally(writer.catalogue.probes);
    this.#room = mostBytes;
  }

  /** The writer must have been given these probes first. */
  addProbes(probes: readonly ProbeDescription[]): void {
    const { layouts } = this.writer.catalogue;
    this.#encoder.addProbes(layouts.slice(layouts.length - probes.length));
    this.#calls.addProbes(probes);
  }

  /** False if packing stopped at a corrupt record. */
  add(records: Records): boolean {
    return this.#encoder.add(records, { onFull: () => this.flush() });
  }

  /** The time of the oldest frame that waits. */
  get heldSince(): number {
    const [oldest] = this.#waiting;
    return oldest ? readSummary(oldest.payload).firstTime : Infinity;
  }

  flush(): void {
    if (!this.#encoder.isEmpty) this.#admit(this.#encoder.take(0));
    // When room runs out, chunks in which nothing is wanted go first, so that those of a long, undecided call can stay.
    for (const chunk of this.#room < 0 ? this.#waiting : []) {
      if (chunk.spans.every(({ chain }) => fateOf(chain) === "dropped")) this.#release(chunk);
    }
    for (const chunk of this.#waiting) {
      if (this.#room >= 0 && chunk.spans.some(({ chain }) => fateOf(chain) === "undecided")) break;
      this.#release(chunk);
    }
    for (const [chain, counts] of this.#overflow) {
      const fate = fateOf(chain);
      if (fate === "undecided") continue;
      (fate === "kept" ? this.lost : this.outside).addAll(counts);
      this.#overflow.delete(chain);
    }
  }

  /** The calls that are open now will not be seen to return. */
  abandonCalls(): void {
    this.flush();
    this.#calls.abandonAll();
    this.flush();
  }

  #admit({ payload, counts }: Omit<WaitingChunk, "spans">): void {
    const spans: Span[] = [];
    const latest = new Map<number, Span | undefined>();
    const rows = this.#rows.unpack(payload);
    for (let row = 0; row < rows.count; row++) {
      const thread = threadKey(rows.pid[row]!, rows.tid[row]!);
      const chain = this.#calls.place(thread, rows, row);
      const span = latest.get(thread);
      if (span && span.chain === chain) {
        span.last = row;
      } else if (chain) {
        spans.push({ thread, chain, first: row, last: row });
        latest.set(thread, spans.at(-1));
      } else if (span) {
        latest.set(thread, undefined);
      }
    }
    const chunk = { payload, counts, spans: spans.filter(({ chain }) => fateOf(chain) !== "dropped") };
    this.#waiting.add(chunk);
    this.#room -= bytesOf(chunk);
    if (chunk.spans.length === 0) this.#release(chunk);
  }

  #release(chunk: WaitingChunk): void {
    this.#waiting.delete(chunk);
    this.#room += bytesOf(chunk);
    this.outside.addAll(chunk.counts);
    const starting = new Map<number, Span & { fate: Fate }>();
    for (const span of chunk.spans) {
      const fate = fateOf(span.chain);
      if (fate !== "dropped") starting.set(span.first, { ...span, fate });
    }
    if (starting.size === 0) return;

    const kept: UnpackedRecord[] = [];
    const current = new Map<number, Span & { fate: Fate }>();
    const rows = this.#rows.unpack(chunk.payload);
    for (let row = 0; row < rows.count; row++) {
      const span = starting.get(row) ?? current.get(threadKey(rows.pid[row]!, rows.tid[row]!));
      if (!span || row > span.last || this.isAtLimit) continue;
      current.set(span.thread, span);
      this.outside.add(rows.probe[row]!, -1);
      if (span.fate === "kept") kept.push(this.#keep(rows.record(row)));
      else this.#countOverflow(span.chain, rows.probe[row]!);
    }
    this.writer.add(asRecords(kept));
  }

  #keep(record: UnpackedRecord): UnpackedRecord {
    const { tracepoint } = this.#kept.probes[record.probe]!;
    this.#kept.add(record.probe);
    this.isAtLimit = this.#kept.hitsOf(tracepoint) === this.limitOf(tracepoint);
    return record;
  }

  #countOverflow(chain: CallChain, probe: number): void {
    // Any number of calls may have ended within the one that is undecided.
    while (!chain.call.isOpen) chain = chain.earlier!;
    const counts = this.#overflow.get(chain) ?? new Map<number, number>();
    this.#overflow.set(chain, counts.set(probe, (counts.get(probe) ?? 0) + 1));
  }
}
