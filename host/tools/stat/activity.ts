// What the kernel records of a program's threads: when they take and leave a processor, when they fork and end, and
// samples of chosen events.

import { liveAddress, type LiveAddress } from "../../model/address.js";
import { cached } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { libc } from "../../system/libc.js";
import { DUMMY_EVENT, EVENT_TYPE, isClock, type PerfEvent } from "../../system/perf/events.js";
import type { Attributes, Flag, OpenOnThreads } from "../../system/perf/open.js";
import { type PerfRecord, RECORD_TYPE, SAMPLE, SAMPLE_AT, type ThreadChange } from "../../system/perf/records.js";
import { Rings, type RingSource } from "../../system/perf/rings.js";
import { readSetting } from "../../system/proc.js";
import type { Count } from "./counts.js";

/** Gives items in order of time. Those that are added are mostly later than all that it holds, however many that is. */
export class TimeQueue<Item extends { readonly time: number }> {
  #items: Item[] = [];
  #taken = 0;

  add(fresh: readonly Item[]): void {
    if (2 * this.#taken > this.#items.length) [this.#items, this.#taken] = [this.#items.slice(this.#taken), 0];
    const items = this.#items;
    const earliest = fresh.reduce((least, { time }) => Math.min(least, time), Infinity);
    let settled = items.length;
    while (settled > this.#taken && items[settled - 1]!.time > earliest) settled--;
    const unsettled = items.splice(settled).concat(fresh);
    for (const item of unsettled.sort((a, b) => a.time - b.time)) items.push(item);
  }

  /** Takes the earliest, unless that is after `time`. */
  takeUntil(time: number): Item | undefined {
    const isDue = this.#taken < this.#items.length && this.#items[this.#taken]!.time <= time;
    return isDue ? this.#items[this.#taken++] : undefined;
  }
}

/** `source` is the event's index among those that are sampled. `address` is that of a fault. */
type Sample = Record<"tid" | "time" | "source" | "weight", number> & { kind: "sample"; address: LiveAddress };

/** `time` is nanoseconds since `Activity.origin`. */
export type ThreadRecord = ThreadChange | Sample;

const SCHEDULING_FIELDS = SAMPLE.tid | SAMPLE.time | SAMPLE.cpu;
const SAMPLE_FIELDS = SAMPLE.ip | SAMPLE.tid | SAMPLE.time | SAMPLE.address | SAMPLE.period;
const REST_AT = { address: SAMPLE_AT.rest, period: SAMPLE_AT.rest + WORD } as const;

function sampleIn(record: PerfRecord, source: number): Sample | undefined {
  if (record.type !== RECORD_TYPE.sample) return undefined;
  const [tid, time] = [record.half(SAMPLE_AT.tid), record.time(SAMPLE_AT.time)];
  const address = liveAddress(record.exactWord(REST_AT.address));
  return { kind: "sample", tid, time, source, weight: record.word(REST_AT.period), address };
}

interface ActivityRequest {
  readonly wantsSwitches: boolean;
  readonly sampled: readonly PerfEvent[];
  /** The flags that say which threads the events go to, and when they start. */
  readonly flags: readonly Flag[];
}

/** Sources of records. Each sampled event is one. */
const SCHEDULING = 0;
const FIRST_SAMPLED = 1;
const RING_BYTES = 2 << 20;
const QUEUE_BYTES = 32 << 20;
const SAMPLES_A_SECOND = 10_000;
const POLLHUP = 0x10;
/** For a count that had no counter to wait for. */
const NEVER_SHARED = { enabled: 0, running: 0 } as const;

const poll = libc.func("int poll(void *descriptors, unsigned long count, int timeout)");

/** The kernel lowers its limit where interrupts are slow, as in virtual machines, and refuses an event above it. */
function samplesASecond(): number {
  return Math.min(SAMPLES_A_SECOND, Number(readSetting("/proc/sys/kernel/perf_event_max_sample_rate")) || Infinity);
}

/** The kernel counts these events one by one, and can record each. */
export function isSampledWhole(event: PerfEvent): boolean {
  return event.type === EVENT_TYPE.software && !isClock(event);
}

/** Whether the thread has ended, and all that inherited the event from it. The event must have a ring. */
function hasHungUp(descriptor: number): boolean {
  const request = Int32Array.of(descriptor, 0);
  return poll(request, 1, 0) === 1 && (new Int16Array(request.buffer).at(-1)! & POLLHUP) !== 0;
}

export class Activity {
  /** The monotonic clock at time 0. */
  readonly origin = process.hrtime.bigint();
  readonly rings: Rings;
  readonly #sampled: readonly PerfEvent[];
  /** One descriptor for each thread that was there at the start, until all that share its events have ended. */
  readonly #liveDescriptors: number[];
  readonly #waiting = new TimeQueue<ThreadRecord>();

  constructor({ wantsSwitches, sampled, flags }: ActivityRequest, openOnThreads: OpenOnThreads) {
    const source = (event: PerfEvent, own: readonly Flag[], attributes: Attributes): RingSource => ({
      event,
      attributes: { ...attributes, flags: [...flags, ...own] },
      bytes: RING_BYTES,
    });
    const changes: Flag[] = ["task", "comm", "comm_exec", "sample_id_all"];
    if (wantsSwitches) changes.push("context_switch");
    const sampling = sampled.map((event) =>
      isSampledWhole(event)
        ? source(event, [], { sample_type: SAMPLE_FIELDS, sample_period: 1 })
        : source(event, ["freq"], { sample_type: SAMPLE_FIELDS, sample_period: samplesASecond() }),
    );
    const sources = [source(DUMMY_EVENT, changes, { sample_type: SCHEDULING_FIELDS }), ...sampling];
    this.#sampled = sampled;
    this.rings = new Rings(sources, QUEUE_BYTES, this.origin, openOnThreads);
    this.#liveDescriptors = this.rings.threads.map(({ descriptors }) => descriptors[0]!);
  }

  get now(): number {
    return Number(process.hrtime.bigint() - this.origin);
  }

  /** A thread has run since the events were enabled. */
  get hasRun(): boolean {
    return this.rings.count(SCHEDULING).enabled > 0;
  }

  /** Every thread that had the events has ended. */
  get isOver(): boolean {
    while (this.#liveDescriptors.length > 0 && hasHungUp(this.#liveDescriptors.at(-1)!)) this.#liveDescriptors.pop();
    return this.#liveDescriptors.length === 0;
  }

  /** Afterwards `next` has all that a thread did before any moment at which it was running, and that is past. */
  gather(): void {
    const fresh: ThreadRecord[] = [];
    this.rings.read((source, raw) => {
      const record = source === SCHEDULING ? raw.change(true) : sampleIn(raw, source - FIRST_SAMPLED);
      if (record) fresh.push(record);
    });
    this.#waiting.add(fresh);
  }

  /** Takes the earliest record, unless that is after `time`. */
  next(time: number): ThreadRecord | undefined {
    return this.#waiting.takeUntil(time);
  }

  /** How complete the records of scheduling are. */
  schedulingCoverage(): Omit<Count, "raw"> {
    return { ...NEVER_SHARED, lost: this.rings.count(SCHEDULING).lost };
  }

  /** How complete a sampled event's records are. The event that carries scheduling never waits for a counter. */
  sampleCoverage(source: number): Omit<Count, "raw"> {
    const { running, lost } = this.rings.count(FIRST_SAMPLED + source);
    if (this.#sampled[source]!.type === EVENT_TYPE.software) return { ...NEVER_SHARED, lost };
    return { enabled: this.rings.count(SCHEDULING).running, running, lost };
  }
}

// Context switches, migrations, wakeups and time on a processor, from the records that every user may have.

export interface SwitchCounts {
  switches: number;
  migrations: number;
  wakeups: number;
}

/** One thread's time on and off the processors, from its records in order. */
export class Schedule {
  #timeOff = 0;
  #offSince: number | undefined;
  #cpu: number | undefined;

  /** Several threads may add to the same `counts`. */
  constructor(readonly counts: SwitchCounts = { switches: 0, migrations: 0, wakeups: 0 }) {}

  note(record: ThreadRecord): void {
    const { kind, time } = record;
    if (kind === "blocked" || kind === "preempted") {
      this.counts.switches++;
      // Each sleep takes one wakeup to end it, and the kernel tells the two kinds of switch apart only as they begin.
      if (kind === "blocked") this.counts.wakeups++;
      this.#offSince = time;
      this.#cpu = record.cpu;
    } else if (kind === "resumed") {
      if (record.cpu !== (this.#cpu ?? record.cpu)) this.counts.migrations++;
      this.#timeOff += time - (this.#offSince ?? time);
      this.#offSince = undefined;
    }
  }

  /** A clock that stands still while the thread is off the processors. Only its differences mean anything. */
  clockAt(time: number): number {
    return (this.#offSince ?? time) - this.#timeOff;
  }
}

/** The counts of all threads together, the ended ones too. */
export class ScheduleTotals {
  readonly counts = new Schedule().counts;
  forks = 0;
  /** When a thread last ended. */
  lastEnd: number | undefined;
  readonly #threads = new Map<number, Schedule>();

  note(record: ThreadRecord): void {
    const { kind, tid, time } = record;
    cached(this.#threads, tid, () => new Schedule(this.counts)).note(record);
    if (kind === "forked") this.forks++;
    if (kind !== "ended") return;
    this.lastEnd = time;
    this.#threads.delete(tid);
  }
}
