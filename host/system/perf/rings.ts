// The rings into which the kernel writes the records of perf events: one for each source on each processor.
// native/host/rings.c keeps them empty.

import { closeSync } from "node:fs";
import { constants } from "node:os";
import { PAGE_SIZE } from "../../model/address.js";
import { hostLibrary } from "../host-library.js";
import { libc, MAP, PROT, SystemError } from "../libc.js";
import { readSetting } from "../proc.js";
import { errors } from "./errors.js";
import { DUMMY_EVENT, type PerfEvent } from "./events.js";
import {
  type Attributes,
  controlEvent,
  type EventCount,
  openEvent,
  type OpenOnThreads,
  permittedForm,
  READ_FORMAT,
  readCounters,
  type ThreadEvents,
  WITH_TIMES,
} from "./open.js";
import { LOST_AT, PerfRecord, RECORD_TYPE } from "./records.js";

/** An event, to be opened on every thread and processor. */
export interface RingSource {
  readonly event: PerfEvent;
  readonly attributes: Attributes;
  /** A power of two. The ring is smaller where the user may not lock that much. */
  readonly bytes: number;
  /** Where a sample has the size of the user stack that ends it. It is cut to what the kernel has filled. */
  readonly stackAt?: number;
  /** It takes no more than it holds in each 10 ms, and the kernel drops the rest at little cost. */
  readonly isPaced?: boolean;
}

interface Ring {
  readonly descriptor: number;
  readonly address: number;
  readonly length: number;
}

const CLOCK_MONOTONIC = 1;
/** A ring and the events that write to it must have one clock. */
const onRingClock = (attributes: Attributes): Attributes => ({
  ...attributes,
  flags: [...(attributes.flags ?? []), "use_clockid"],
  clockid: CLOCK_MONOTONIC,
});

/** `struct entry` */
const ENTRY = { kind: 0, length: 4, size: 8 } as const;
const MOST_LOCKED_BYTES = 128 << 20;
/** The largest record fits in this. */
const SMALLEST_RING = 64 << 10;
const WAKEUPS_A_RING = 4;
const MAP_FAILED = -1;

const mmap = libc.func("intptr_t mmap(void *at, size_t size, int protection, int flags, int descriptor, long offset)");
const munmap = libc.func("int munmap(intptr_t at, size_t size)");
const newReader = hostLibrary.func("void *new_ring_reader(uint32_t most_rings, void *queue, uint32_t capacity)");
const addRing = hostLibrary.func(
  "void add_ring(void *reader, int descriptor, intptr_t page, uint32_t kind, uint32_t stack_at, bool is_paced)",
);
const startReader = hostLibrary.func("void start_ring_reader(void *reader)");
const watchSleepers = hostLibrary.func(
  "void watch_sleepers(void *reader, uint32_t kind, uint32_t stack_size, void *blocked, uint32_t count)",
);
const swapQueue = hostLibrary.func("uint32_t swap_queue(void *reader, void *queue)");
const freeReader = hostLibrary.func("void free_ring_reader(void *reader)");

function onlineProcessors(): number[] {
  // A chroot may have no /sys. /proc/stat has a line for each processor that is online.
  const listed = (): string =>
    readSetting("/proc/stat")!
      .match(/(?<=^cpu)\d+/gm)!
      .join();
  return (readSetting("/sys/devices/system/cpu/online") ?? listed()).split(",").flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

/** It belongs to an idle event on the host itself, which outlasts any thread of the program. */
function mapRing(cpu: number, bytes: number): Ring {
  const attributes = onRingClock({ flags: ["disabled", "watermark"], wakeup_watermark: bytes / WAKEUPS_A_RING });
  const descriptor = openEvent(DUMMY_EVENT, attributes, { tid: process.pid, cpu });
  const length = PAGE_SIZE + bytes;
  const address = Number(mmap(null, length, PROT.READ | PROT.WRITE, MAP.SHARED, descriptor, 0));
  if (address !== MAP_FAILED) return { descriptor, address, length };
  const error = new SystemError("mmap");
  closeSync(descriptor);
  throw error;
}

export class Rings {
  /** The threads that were there at the start. */
  readonly threads: readonly ThreadEvents[] = [];
  /** By source: the records for which there was no room, as far as is known. */
  readonly lost: number[];
  readonly #processors = onlineProcessors();
  /** By source, and then by processor. Each thread's first descriptors are in the same order. */
  readonly #rings: Ring[] = [];
  /** The first is being filled. */
  readonly #queues: Buffer[];
  readonly #record: PerfRecord;
  #reader: unknown;

  /** `queueBytes` is how much may wait between two calls of `read`. `epoch` is the monotonic clock at time 0. */
  constructor(sources: readonly RingSource[], queueBytes: number, epoch: bigint, openOnThreads: OpenOnThreads) {
    const capacity = Math.max(queueBytes, WAKEUPS_A_RING * SMALLEST_RING);
    this.#queues = [Buffer.allocUnsafeSlow(capacity), Buffer.allocUnsafeSlow(capacity)];
    this.#record = new PerfRecord(epoch);
    this.lost = sources.map(() => 0);
    // Before Linux 6.0, a loss shows only once another record follows it.
    const countsLosses = permittedForm(DUMMY_EVENT, { read_format: READ_FORMAT.lost }) !== undefined;
    const read_format = WITH_TIMES | (countsLosses ? READ_FORMAT.lost : 0);
    try {
      this.#mapLargest(sources);
      this.#reader = newReader(this.#rings.length, this.#queues[0], capacity);
      if (!this.#reader) throw new SystemError("malloc");
      this.#rings.forEach(({ descriptor, address }, index) => {
        const source = Math.floor(index / this.#processors.length);
        const { stackAt = 0, isPaced = false } = sources[source]!;
        addRing(this.#reader, descriptor, address, source, stackAt, isPaced);
      });
      startReader(this.#reader);
      this.threads = openOnThreads((thread) => {
        for (const { event, attributes } of sources)
          for (const cpu of this.#processors) thread.open(event, onRingClock({ ...attributes, read_format }), { cpu });
      });
      for (const { descriptors } of this.threads)
        this.#rings.forEach((ring, index) => controlEvent(descriptors[index]!, "setOutput", ring.descriptor));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  descriptorsOf(source: number): number[] {
    const { length } = this.#processors;
    return this.threads.flatMap(({ descriptors }) => descriptors.slice(source * length, (source + 1) * length));
  }

  /** Its losses may be more than `lost`: a ring tells of a loss only before its next record. */
  count(source: number): EventCount {
    const count = readCounters(this.descriptorsOf(source));
    return { ...count, lost: Math.max(this.lost[source]!, count.lost!) };
  }

  /** From now on, threads that are found blocked give a `struct look` (native/host/sleepers.h) under this number. */
  watchSleepers(kind: number, stackSize: number, blocked: readonly number[]): void {
    watchSleepers(this.#reader, kind, stackSize, Uint32Array.from(blocked), blocked.length);
  }

  /** All that was written since the last call. It lasts until the next. Only one ring's records are in order. */
  read(visit: (source: number, record: PerfRecord) => void): void {
    const [next, filled] = this.#queues.reverse() as [Buffer, Buffer];
    const size = swapQueue(this.#reader, next) as number;
    const record = this.#record;
    record.bytes = filled;
    for (let at = 0; at < size; at = record.end) {
      const source = filled.readUInt32LE(at + ENTRY.kind);
      record.start = at + ENTRY.size;
      record.end = record.start + filled.readUInt32LE(at + ENTRY.length);
      if (source < this.lost.length && record.type === RECORD_TYPE.lost)
        this.lost[source]! += record.word(LOST_AT.count);
      visit(source, record);
    }
  }

  close(): void {
    for (const thread of this.threads) thread.close();
    if (this.#reader) freeReader(this.#reader);
    this.#reader = undefined;
    for (const { descriptor, address, length } of this.#rings.splice(0)) {
      munmap(address, length);
      closeSync(descriptor);
    }
  }

  #mapLargest(sources: readonly RingSource[]): void {
    for (let sizes = sources.map(({ bytes }) => bytes); ;) {
      const largest = Math.max(...sizes);
      const total = this.#processors.length * sizes.reduce((sum, size) => sum + size);
      if ((total <= MOST_LOCKED_BYTES || largest <= SMALLEST_RING) && this.#tryToMap(sizes)) return;
      if (largest <= SMALLEST_RING) throw errors.noLockedMemory();
      sizes = sizes.map((size) => (size > SMALLEST_RING ? size / 2 : size));
    }
  }

  #tryToMap(sizes: readonly number[]): boolean {
    try {
      for (const bytes of sizes) for (const cpu of this.#processors) this.#rings.push(mapRing(cpu, bytes));
      return true;
    } catch (error) {
      this.close();
      const { EPERM, ENOMEM } = constants.errno;
      if (error instanceof SystemError && [EPERM, ENOMEM].includes(error.errno)) return false;
      throw error;
    }
  }
}
