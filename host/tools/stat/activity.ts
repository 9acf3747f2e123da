// What the kernel records of a program's threads: when they take and leave a processor, when they fork and end, and
// samples of chosen events.

import { liveAddress, type LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { libc } from "../../system/libc.js";
import { DUMMY_EVENT, EVENT_TYPE, isClock, type PerfEvent } from "../../system/perf/events.js";
import { type Attributes, type Flag, permittedForm } from "../../system/perf/open.js";
import * as perf from "../../system/perf/records.js";
import { RING_CLOCK, Rings } from "../../system/perf/rings.js";
import type { ThreadEvents } from "../../system/perf/threads.js";
import { readSetting } from "../../system/proc.js";
import { type Count, NEVER_SHARED, type OpenOnThreads, READ_FORMAT, readCounters, WITH_TIMES } from "./counts.js";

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

// The kernel's records, as what happened to a thread.

/** `time` is nanoseconds since the decoder's `origin`. */
export type ThreadRecord = { readonly tid: number; readonly time: number } & (
  | { readonly kind: "resumed" | "preempted" | "blocked"; readonly cpu: number }
  | { readonly kind: "forked" | "executed" | "ended" }
  /** `source` is the event's index among those that are sampled. `address` is that of a fault. */
  | { readonly kind: "sample"; readonly source: number; readonly weight: number; readonly address: LiveAddress }
);

const SAMPLE_ADDRESS = 1 << 3;
const SAMPLE_CPU = 1 << 7;

/** The processor's number is the last word of each record. */
const SCHEDULING_FIELDS = perf.SAMPLE.tid | perf.SAMPLE.time | SAMPLE_CPU;
const SAMPLE_FIELDS = perf.SAMPLE.ip | perf.SAMPLE.tid | perf.SAMPLE.time | SAMPLE_ADDRESS | perf.SAMPLE.period;
const REST_AT = { address: perf.SAMPLE_AT.rest, period: perf.SAMPLE_AT.rest + WORD } as const;

const typeOf = (bytes: Buffer, start: number): number => bytes.readUInt32LE(start + perf.HEADER_AT.type);

/** How many records the one at `start` stands for, that the kernel had no room for. */
function lossIn(bytes: Buffer, start: number): number {
  return typeOf(bytes, start) === perf.RECORD_TYPE.lost ? perf.readWord(bytes, start + perf.LOST_AT.count) : 0;
}

/** Each method gives undefined for a record that is of no interest. */
class ThreadRecordDecoder {
  readonly #timeAt: ReturnType<typeof perf.timesSince>;

  constructor(origin: bigint) {
    this.#timeAt = perf.timesSince(origin);
  }

  sample(bytes: Buffer, start: number, source: number): ThreadRecord | undefined {
    if (typeOf(bytes, start) !== perf.RECORD_TYPE.sample) return undefined;
    return {
      kind: "sample",
      tid: bytes.readUInt32LE(start + perf.SAMPLE_AT.tid),
      time: this.#timeAt(bytes, start + perf.SAMPLE_AT.time),
      source,
      weight: perf.readWord(bytes, start + REST_AT.period),
      address: liveAddress(bytes.readBigUInt64LE(start + REST_AT.address)),
    };
  }

  scheduling(bytes: Buffer, start: number, end: number): ThreadRecord | undefined {
    const [misc, cpuAt] = [bytes.readUInt16LE(start + perf.HEADER_AT.misc), end - WORD];
    const [tid, time] = [
      bytes.readUInt32LE(cpuAt + perf.TRAILER_AT.tid),
      this.#timeAt(bytes, cpuAt + perf.TRAILER_AT.time),
    ];
    switch (typeOf(bytes, start)) {
      case perf.RECORD_TYPE.switch: {
        const leaving = misc & perf.MISC.preempted ? "preempted" : "blocked";
        return { kind: misc & perf.MISC.switchOut ? leaving : "resumed", tid, time, cpu: bytes.readUInt32LE(cpuAt) };
      }
      case perf.RECORD_TYPE.fork: {
        const isThread =
          bytes.readUInt32LE(start + perf.TASK_AT.pid) === bytes.readUInt32LE(start + perf.TASK_AT.parent);
        return isThread ? undefined : { kind: "forked", tid, time };
      }
      case perf.RECORD_TYPE.comm:
        return misc & perf.MISC.exec ? { kind: "executed", tid, time } : undefined;
      case perf.RECORD_TYPE.exit:
        return { kind: "ended", tid, time };
      default:
        return undefined;
    }
  }
}

interface ActivityRequest {
  readonly wantsSwitches: boolean;
  readonly sampled: readonly PerfEvent[];
  /** The flags that say which threads the events go to, and when they start. */
  readonly flags: readonly Flag[];
}

/** Kinds of ring. Each sampled event has its own. */
const SCHEDULING = 0;
const FIRST_SAMPLED = 1;
const RING_BYTES = 2 << 20;
const QUEUE_BYTES = 32 << 20;
const SAMPLES_A_SECOND = 10_000;
const POLLHUP = 0x10;

const poll = libc.func("int poll(void *descriptors, unsigned long count, int timeout)");

/** The kernel lowers its limit by itself where interrupts are slow, as in virtual machines, and refuses an event above it. */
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

/** The descriptors of one event, on every thread and processor. */
interface Source {
  readonly event: PerfEvent;
  readonly attributes: Attributes;
  readonly descriptors: number[];
  /** The losses that PERF_RECORD_LOST records have reported so far. */
  lost: number;
}

export class Activity {
  /** The monotonic clock at time 0. */
  readonly origin = process.hrtime.bigint();
  readonly threads: readonly ThreadEvents[] = [];
  readonly #decoder = new ThreadRecordDecoder(this.origin);
  readonly #rings: Rings;
  /** By kind of ring. */
  readonly #sources: Source[];
  /** One descriptor for each thread that was there at the start, until all that share its events have ended. */
  readonly #liveDescriptors: number[] = [];
  readonly #waiting = new TimeQueue<ThreadRecord>();

  constructor({ wantsSwitches, sampled, flags }: ActivityRequest, openOnThreads: OpenOnThreads) {
    // Before Linux 6.0, a loss shows only once another record follows it.
    const countsLosses = permittedForm(DUMMY_EVENT, { read_format: READ_FORMAT.lost }) !== undefined;
    const source = (event: PerfEvent, own: readonly Flag[], attributes: Attributes): Source => {
      const shared = { ...RING_CLOCK, read_format: WITH_TIMES | (countsLosses ? READ_FORMAT.lost : 0) };
      const all = [...flags, ...RING_CLOCK.flags, ...own];
      return { event, attributes: { ...shared, ...attributes, flags: all }, descriptors: [], lost: 0 };
    };
    const switches: Flag[] = wantsSwitches ? ["context_switch"] : [];
    this.#sources = [
      source(DUMMY_EVENT, [...switches, "task", "comm", "comm_exec", "sample_id_all"], {
        sample_type: SCHEDULING_FIELDS,
      }),
      ...sampled.map((event) =>
        source(event, isSampledWhole(event) ? [] : ["freq"], {
          sample_period: isSampledWhole(event) ? 1 : samplesASecond(),
          sample_type: SAMPLE_FIELDS,
        }),
      ),
    ];
    const kinds = this.#sources.map(() => ({ bytes: RING_BYTES }));
    this.#rings = new Rings(kinds, QUEUE_BYTES);
    try {
      this.threads = openOnThreads((thread) => this.#openOn(thread));
      this.threads.forEach((thread) => this.#connect(thread));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  get now(): number {
    return Number(process.hrtime.bigint() - this.origin);
  }

  /** A thread has run since the events were enabled. */
  get hasRun(): boolean {
    return this.#read(SCHEDULING).enabled > 0;
  }

  /** Every thread that had the events has ended. */
  get isOver(): boolean {
    while (this.#liveDescriptors.length > 0 && hasHungUp(this.#liveDescriptors.at(-1)!)) this.#liveDescriptors.pop();
    return this.#liveDescriptors.length === 0;
  }

  /** Afterwards `next` has all that a thread did before any moment at which it was running, and that is past. */
  gather(): void {
    const fresh: ThreadRecord[] = [];
    this.#rings.read((kind, bytes, start, end) => {
      this.#sources[kind]!.lost += lossIn(bytes, start);
      const record =
        kind === SCHEDULING
          ? this.#decoder.scheduling(bytes, start, end)
          : this.#decoder.sample(bytes, start, kind - FIRST_SAMPLED);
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
    return { ...NEVER_SHARED, lost: this.#read(SCHEDULING).lost };
  }

  /** How complete a sampled event's records are. The event that carries scheduling never waits for a counter. */
  sampleCoverage(source: number): Omit<Count, "raw"> {
    const kind = FIRST_SAMPLED + source;
    const { running, lost } = this.#read(kind);
    if (this.#sources[kind]!.event.type === EVENT_TYPE.software) return { ...NEVER_SHARED, lost };
    return { enabled: this.#read(SCHEDULING).running, running, lost };
  }

  close(): void {
    for (const thread of this.threads) thread.close();
    this.#rings.close();
  }

  /** `#connect` takes these events to be the thread's first descriptors. */
  #openOn(thread: ThreadEvents): void {
    for (const { event, attributes } of this.#sources)
      for (const cpu of this.#rings.processors) thread.open(event, attributes, { cpu });
  }

  #connect({ descriptors }: ThreadEvents): void {
    const { processors } = this.#rings;
    this.#liveDescriptors.push(descriptors[0]!);
    this.#sources.forEach((source, kind) => {
      const own = descriptors.slice(kind * processors.length, (kind + 1) * processors.length);
      own.forEach((descriptor, index) => this.#rings.connect(descriptor, kind, processors[index]!));
      source.descriptors.push(...own);
    });
  }

  #read(kind: number): Count {
    const { descriptors, lost } = this.#sources[kind]!;
    const count = readCounters(descriptors);
    return { ...count, lost: Math.max(lost, count.lost!) };
  }
}
