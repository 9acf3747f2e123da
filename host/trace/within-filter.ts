// Keeps only what tasks record inside the calls that match, for `--within`. Whether one matches is known at its end,
// so chunks wait here, packed and in time order, until every call that has frames in them is decided.

import { cached, groupBy } from "../model/memo.js";
import type { CallRules } from "../model/plan.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import { readSummary } from "./chunk.js";
import { asRecords, CHUNK_SIZE, type Records, SnapshotEncoder, type UnpackedRecord } from "./pack.js";
import { type ProbeCounts, Tally } from "./tally.js";
import type { TraceWriter } from "./trace-writer.js";
import { ChunkRows } from "./unpack.js";
import { type Span, type TaskKey, taskKey, type WithinCall, WithinCalls } from "./within-calls.js";

/** What one task has in a chunk. */
interface TaskPart {
  /** Its last snapshot there. */
  last: number;
  /** Those that are to be kept. They may reach beyond the chunk. */
  readonly spans: Span[];
}

/** Snapshots are counted as in within-calls.ts. */
interface WaitingChunk {
  readonly payload: Buffer;
  readonly counts: ProbeCounts;
  readonly first: number;
  readonly end: number;
  /** Only of the tasks that may have snapshots to keep. */
  readonly parts: Map<TaskKey, TaskPart>;
  /** By row, where some row's lane is not its thread's id. */
  readonly lanes: Float64Array | undefined;
  readonly skippedRows: number[];
  /** About what it takes in memory. */
  bytes: number;
}

type CallsByTask = ReadonlyMap<TaskKey, readonly WithinCall[]>;

/** About what a span or a part takes in memory. */
const SPAN_BYTES = 100;

const hasSpans = ({ parts }: WaitingChunk): boolean => [...parts.values()].some(({ spans }) => spans.length > 0);

function awaits({ parts }: WaitingChunk, calls: CallsByTask): boolean {
  for (const [task, { last }] of parts) if (calls.get(task)?.some(({ first }) => first <= last)) return true;
  return false;
}

function latestBefore(calls: readonly WithinCall[], snapshot: number): WithinCall | undefined {
  return calls.findLast(({ first }) => first <= snapshot);
}

/** Gives a test for snapshots that are asked about in their order. */
function isAmong(spans: readonly Span[]): (snapshot: number) => boolean {
  const ahead = spans.toSorted((a, b) => b.first - a.first);
  let reach = -1;
  return (snapshot) => {
    while (ahead.length > 0 && ahead.at(-1)!.first <= snapshot) reach = Math.max(reach, ahead.pop()!.last);
    return snapshot <= reach;
  };
}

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
  readonly #calls: WithinCalls;
  /** Oldest first. */
  #waiting: WaitingChunk[] = [];
  /** The kept spans whose ends are still to come. */
  readonly #growing = new Set<Span>();
  /** By call and probe: the frames that were let go before their call was decided. */
  readonly #overflow = new Map<WithinCall, Map<number, number>>();
  #admitted = 0;
  #room: number;

  /** `isLive` says that someone is watching for the snapshots. */
  constructor(
    readonly writer: TraceWriter,
    rules: CallRules,
    mostBytes: number,
    readonly limitOf: (tracepoint: number) => number | undefined,
    readonly isLive: boolean,
  ) {
    this.#rows = new ChunkRows(writer.catalogue);
    this.#calls = new WithinCalls(rules, this.#rows, {
      keep: (span) => this.#keepSpan(span),
      skip: (row) => void this.#waiting.at(-1)!.skippedRows.push(row),
      decide: (call, isMatch) => this.#settleOverflow(call, isMatch),
    });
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

  /** `now` is the time of the run up to which all records have been added. */
  flush(now = this.#encoder.lastTime): void {
    if (!this.#encoder.isEmpty) this.#admit(this.#encoder.take(0));
    const calls = this.#calls;
    calls.expire(now);
    const undecided = groupBy(calls.undecided, ({ task }) => task);
    // Chunks in which nothing is wanted need not wait their turn, so that those of a long, undecided call can stay.
    this.#waiting = this.#waiting.filter((chunk) => {
      const isWanted = hasSpans(chunk) || awaits(chunk, undecided);
      if (!isWanted) this.#release(chunk, undecided);
      return isWanted;
    });
    // A call that seems abandoned holds up nothing that is to be kept. If it does return, its snapshots count as lost.
    const lastKept = this.#waiting.findLastIndex(hasSpans);
    const isAlive = (call: WithinCall): boolean => !calls.seemsAbandoned(call, now, this.isLive);
    const alive = lastKept < 0 ? undecided : groupBy([...calls.undecided].filter(isAlive), ({ task }) => task);
    let released = 0;
    for (const chunk of this.#waiting) {
      if (this.#room >= 0 && awaits(chunk, released <= lastKept ? alive : undecided)) break;
      this.#release(chunk, undecided);
      released++;
    }
    this.#waiting.splice(0, released);
  }

  /** The calls that are open now will not be seen to return. */
  abandonCalls(): void {
    if (!this.#encoder.isEmpty) this.#admit(this.#encoder.take(0));
    for (const call of this.#calls.undecided) this.#calls.abandon(call);
    this.flush();
  }

  #admit({ payload, counts }: Pick<WaitingChunk, "payload" | "counts">): void {
    const rows = this.#rows.unpack(payload);
    const first = this.#admitted;
    const end = (this.#admitted += rows.count);
    const parts = new Map<TaskKey, TaskPart>();
    let lanes: Float64Array | undefined;
    for (let row = 0, pid = NaN, lane = NaN, part: TaskPart | undefined; row < rows.count; row++) {
      const own = this.#calls.laneAt(row);
      if (own !== rows.tid[row]) (lanes ??= new Float64Array(rows.tid.subarray(0, rows.count)))[row] = own;
      if (own !== lane || rows.pid[row] !== pid)
        part = cached(parts, taskKey((pid = rows.pid[row]!), (lane = own)), () => ({ last: 0, spans: [] }));
      part!.last = first + row;
    }
    const chunk = { payload, counts, first, end, parts, lanes, skippedRows: [], bytes: 0 };
    this.#waiting.push(chunk);
    for (const span of this.#growing) this.#addSpan(chunk, span);
    this.#calls.take();
    for (const span of this.#growing) if (span.last !== Infinity) this.#growing.delete(span);
    const undecided = new Set(Array.from(this.#calls.undecided, ({ task }) => task));
    for (const [task, { spans }] of parts) if (spans.length === 0 && !undecided.has(task)) parts.delete(task);
    this.#charge(chunk, payload.length + (lanes?.byteLength ?? 0) + SPAN_BYTES * parts.size);
  }

  #charge(chunk: WaitingChunk, bytes: number): void {
    chunk.bytes += bytes;
    this.#room -= bytes;
  }

  #addSpan(chunk: WaitingChunk, span: Span): void {
    if (chunk.parts.get(span.task)?.spans.push(span)) this.#charge(chunk, SPAN_BYTES);
  }

  #keepSpan(span: Span): void {
    if (span.last === Infinity) this.#growing.add(span);
    for (let at = this.#waiting.length - 1; at >= 0 && this.#waiting[at]!.end > span.first; at--)
      this.#addSpan(this.#waiting[at]!, span);
  }

  #release(chunk: WaitingChunk, undecided: CallsByTask): void {
    this.#room += chunk.bytes;
    const { startProbes } = this.#calls;
    for (const [probe, count] of chunk.counts) if (!startProbes.has(probe)) this.outside.add(probe, count);
    if (!hasSpans(chunk) && !awaits(chunk, undecided)) return;

    const kept: UnpackedRecord[] = [];
    const tests = new Map(Array.from(chunk.parts, ([task, { spans }]) => [task, isAmong(spans)]));
    const skipped = new Set(chunk.skippedRows);
    const rows = this.#rows.unpack(chunk.payload);
    for (let row = 0; row < rows.count && !this.isAtLimit; row++) {
      const [task, probe] = [taskKey(rows.pid[row]!, (chunk.lanes ?? rows.tid)[row]!), rows.probe[row]!];
      const isKept = tests.get(task)?.(chunk.first + row);
      const call = isKept ? undefined : latestBefore(undecided.get(task) ?? [], chunk.first + row);
      if (!(isKept || call) || skipped.has(row) || startProbes.has(probe)) continue;
      this.outside.add(probe, -1);
      if (call) this.#countOverflow(call, probe, 1);
      else kept.push(this.#keep(rows.record(row)));
    }
    this.writer.add(asRecords(kept));
  }

  #keep(record: UnpackedRecord): UnpackedRecord {
    const { tracepoint } = this.#kept.probes[record.probe]!;
    this.#kept.add(record.probe);
    this.isAtLimit = this.#kept.hitsOf(tracepoint) === this.limitOf(tracepoint);
    return record;
  }

  #countOverflow(call: WithinCall, probe: number, count: number): void {
    const counts = cached(this.#overflow, call, () => new Map<number, number>());
    counts.set(probe, (counts.get(probe) ?? 0) + count);
  }

  /** What was let go in a call is lost if that call matches, or any earlier one of its task that is still undecided. */
  #settleOverflow(call: WithinCall, isMatch: boolean): void {
    if (this.#overflow.size === 0 || (!isMatch && !this.#overflow.has(call))) return;
    const ofTask = isMatch ? [] : [...this.#calls.undecided].filter(({ task }) => task === call.task);
    const outer = latestBefore(ofTask, call.first);
    for (const [other, counts] of this.#overflow) {
      if (other !== call && !(isMatch && other.task === call.task && other.first >= call.first)) continue;
      this.#overflow.delete(other);
      if (outer) for (const [probe, count] of counts) this.#countOverflow(outer, probe, count);
      else (isMatch ? this.lost : this.outside).addAll(counts);
    }
  }
}
