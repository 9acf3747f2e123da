// What the timeline formats share: calls and waits as slices, other snapshots as instants, and numbers as counters.

import { callValues } from "../../analysis/call-values.js";
import { type Call, type CallVisitor, type Hit, NO_FRAME } from "../../analysis/call.js";
import type { Columns } from "../../analysis/columns.js";
import { ByThread } from "../../analysis/threads.js";
import type { Piece } from "../../command/output-file.js";
import { once, onceEachInRuns } from "../../model/memo.js";
import { goroutineName, isGoroutineLane, lacksGoroutine, laneOf, taskNoun } from "../../model/task.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { replayHeapByChunk } from "../../tools/heap/replay.js";
import { SampledRows } from "../../tools/profile/samples.js";
import { type HitPlace, machineOver } from "../../trace/values/machine.js";
import { readingsAt } from "../../trace/values/reader.js";
import { type NamedReading, TextReading } from "../../trace/values/reading.js";
import type { ExportSource } from "./source.js";

export interface Track {
  /** From 0. */
  readonly index: number;
  readonly pid: number;
  readonly tid: number;
  /** Set where it is not a thread's own: that of a goroutine, of calls that overlap others, or of waits. */
  readonly name?: string;
}

export interface TimelineEvent {
  readonly track: Track;
  readonly time: number;
  readonly name: string;
  readonly place: HitPlace | undefined;
  /** Their names last, and their readings only until the next event. */
  readonly values: readonly NamedReading[];
}

/** A slice's `begin` comes before its `end`. Slices nest on each track. */
export interface TimelineWriter {
  track(track: Track): void;
  begin(event: TimelineEvent): void;
  end(event: TimelineEvent, begin: TimelineEvent): void;
  instant(event: TimelineEvent): void;
  counter(pid: number, name: string, time: number, value: number): void;
  /** What has been written since the last call. */
  take(): Piece;
}

interface Lane {
  readonly track: Track;
  /** Of its last event. A start that is worked out from a duration may be a little before that. */
  time: number;
  readonly overlaps: Lane[];
  waits?: Lane;
}

interface Slice {
  readonly lane: Lane;
  readonly start: number;
  begin?: TimelineEvent;
}

class Timeline implements CallVisitor<Slice> {
  readonly #lanes = new ByThread((pid, lane) =>
    isGoroutineLane(lane)
      ? this.#newLane({ pid, tid: this.#tid, name: `${this.#taskNoun()} ${goroutineName(lane)}` })
      : this.#newLane({ pid, tid: lane }),
  );
  readonly #nameAt = onceEachInRuns((place: HitPlace) => this.source.eventName(place));
  readonly #taskNoun = once(() => taskNoun(this.source.file.probes));
  #tracks = 0;
  /** The thread of the current event. */
  #tid = 0;

  constructor(
    private readonly source: ExportSource,
    private readonly writer: TimelineWriter,
  ) {}

  enter(call: Call<Slice>, hit: Hit | undefined): void {
    const own = this.#laneOf(call.thread.pid, call.thread.lane, call.tid);
    if (call.site.function.returns === "none") {
      if (hit && this.source.has(hit)) this.writer.instant(this.#event(own, hit.time, call.site.function.name, hit));
      return;
    }
    const lane = call.isCrossing
      ? (own.overlaps.pop() ?? this.#newLane({ ...own.track, name: "overlapping calls" }))
      : own;
    call.tag = { lane, start: (lane.time = Math.max(lane.time, call.start)) };
    if (this.source.has(hit) || this.source.selection.isWhole) this.#begin(call, call.tag, hit);
  }

  leave(call: Call<Slice>, hit: Hit | undefined): void {
    const slice = call.tag;
    if (!slice) return;
    if (call.isCrossing) this.#laneOf(call.thread.pid, call.thread.lane, call.tid).overlaps.push(slice.lane);
    if (!slice.begin && this.source.has(hit)) this.#begin(call, slice, undefined);
    if (!slice.begin) return;
    const event = this.#event(slice.lane, Math.max(slice.start, call.end), call.site.function.name, hit);
    if (!Number.isNaN(call.duration)) return this.writer.end(event, slice.begin);
    const doubt = call.returnFrame === NO_FRAME ? "no return was recorded" : "it began before the run";
    const values = [...event.values, ["incomplete", new TextReading(Buffer.from(doubt))] as const];
    this.writer.end({ ...event, values }, slice.begin);
  }

  point(hit: Hit): void {
    if (!this.source.has(hit)) return;
    const name = this.#nameAt(this.source.machineAt(hit).hitPlace);
    this.writer.instant(this.#event(this.#laneOf(hit.pid, hit.lane, hit.tid), hit.time, name, hit));
  }

  /** In place of a visit, where no returns are traced and so nothing needs pairing. */
  instants(columns: Columns): void {
    const { sites } = this.source.calls.sites;
    const machine = machineOver(columns);
    const { count, probe, time, pid, tid, goroutine } = columns;
    for (let row = 0; row < count; row++) {
      const site = sites[probe[row]!]!;
      if (site.role === "sampled") continue;
      const place = machine.moveTo(row).hitPlace;
      const name = site.role === "entry" ? site.function.name : this.#nameAt(place);
      const { track } = this.#laneOf(pid[row]!, laneOf(goroutine[row]!, tid[row]!), tid[row]!);
      this.writer.instant({ track, time: time[row]!, name, place, values: callValues(readingsAt(machine)) });
    }
  }

  /** Waits have a track of their own where calls have the thread's, since the two need not nest. */
  sampled(sampled: SampledRows, columns: Columns, row: number): void {
    const machine = machineOver(columns).moveTo(row);
    const { pid, tid, time, position, hitPlace: place } = machine;
    const own = this.#laneOf(pid, tid, tid);
    const values = callValues(readingsAt(machine));
    const event = { track: own.track, time, name: position.function ?? "[unknown]", place, values };
    if (sampled.kindOf(columns, row) === "sample") return this.writer.instant(event);
    const { track } = this.source.calls.sites.hasReturns
      ? (own.waits ??= this.#newLane({ pid, tid, name: `thread ${tid} off the CPU` }))
      : own;
    const blocked = position.function === undefined ? "blocked" : `blocked in ${position.function}`;
    const name = sampled.isPreempted(columns, row) ? "preempted" : blocked;
    const begin = { ...event, track, name, time: time - sampled.weightOf(columns, row) };
    this.writer.begin(begin);
    this.writer.end({ track, time, name, place: undefined, values: [] }, begin);
  }

  #begin(call: Call<Slice>, slice: Slice, hit: Hit | undefined): void {
    slice.begin = this.#event(slice.lane, slice.start, call.site.function.name, hit);
    this.writer.begin(slice.begin);
  }

  #event(lane: Lane, time: number, name: string, hit: Hit | undefined): TimelineEvent {
    const machine = hit && this.source.machineAt(hit);
    lane.time = Math.max(lane.time, time);
    return {
      track: lane.track,
      time,
      name,
      place: machine?.hitPlace,
      values: machine ? callValues(readingsAt(machine)) : [],
    };
  }

  #laneOf(pid: number, lane: number, tid: number): Lane {
    this.#tid = tid;
    return this.#lanes.get(pid, lane);
  }

  #newLane(description: Omit<Track, "index">): Lane {
    const track = { ...description, index: this.#tracks++ };
    this.writer.track(track);
    return { track, time: 0, overlaps: [] };
  }
}

/** Each step writes the changes of a chunk. The bytes are those of all the processes. */
function heapCounters({ file, selection }: ExportSource, writer: TimelineWriter): Iterator<unknown> {
  const { pid } = file.catalogue.run;
  let [lastInUse, lastHeld] = [NaN, NaN];
  return replayHeapByChunk(file, {
    onLevels(columns, row, inUse, held) {
      if (!selection.has(columns, columns.firstFrame + row)) return;
      if (inUse !== lastInUse) writer.counter(pid, "heap: bytes in use", columns.time[row]!, (lastInUse = inUse));
      if (held !== lastHeld) writer.counter(pid, "heap: bytes held", columns.time[row]!, (lastHeld = held));
    },
  });
}

export function* writeTimeline(source: ExportSource, writer: TimelineWriter): Generator<Piece> {
  const timeline = new Timeline(source, writer);
  const sampled = new SampledRows(source.file);
  const heap = isHeapTrace(source.file) ? heapCounters(source, writer) : undefined;
  const take = (columns: Columns | undefined): Piece => {
    if (columns) heap?.next();
    if (columns && sampled.event !== undefined) {
      for (const row of source.selection.rowsOf(columns))
        if (sampled.kindOf(columns, row)) timeline.sampled(sampled, columns, row);
    }
    return writer.take();
  };
  const needsPairer = source.calls.sites.hasReturns || source.file.probes.some(lacksGoroutine);
  if (needsPairer || !source.selection.isWhole) return yield* source.visit(timeline, take);
  for (const columns of source.chunks()) {
    timeline.instants(columns);
    yield take(columns);
  }
  yield take(undefined);
}
