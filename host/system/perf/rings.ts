// The rings into which the kernel writes the records of perf events: one of each kind for each processor.
// native/host/rings.c keeps them empty.

import { closeSync } from "node:fs";
import { constants } from "node:os";
import { PAGE_SIZE } from "../../model/address.js";
import { hostLibrary } from "../host-library.js";
import { libc, MAP, PROT, SystemError } from "../libc.js";
import { readSetting } from "../proc.js";
import { errors } from "./errors.js";
import { DUMMY_EVENT } from "./events.js";
import { type Attributes, controlEvent, openEvent } from "./open.js";

export interface RingKind {
  /** A power of two. The ring is smaller where the user may not lock that much. */
  readonly bytes: number;
  /** Where a sample has the size of the user stack that ends it. It is cut to what the kernel has filled. */
  readonly stackAt?: number;
  /** It takes no more than it holds in each 10 ms, and the kernel drops the rest at little cost. */
  readonly isPaced?: boolean;
}

/** The record is `bytes` from `start` to `end`, with its header. They last until the next `read`. */
export type RecordVisitor = (kind: number, bytes: Buffer, start: number, end: number) => void;

interface Ring {
  readonly descriptor: number;
  readonly address: number;
  readonly length: number;
}

const CLOCK_MONOTONIC = 1;
/** The events that write to a ring must have these. */
export const RING_CLOCK = { flags: ["use_clockid"], clockid: CLOCK_MONOTONIC } as const satisfies Attributes;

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
  return (readSetting("/sys/devices/system/cpu/online") ?? "0").split(",").flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

/** It belongs to an idle event on the host itself, which outlasts any thread of the program. */
function mapRing(cpu: number, bytes: number): Ring {
  const flags = ["disabled", "watermark", ...RING_CLOCK.flags] as const;
  const attributes = { ...RING_CLOCK, flags, wakeup_watermark: bytes / WAKEUPS_A_RING };
  const descriptor = openEvent(DUMMY_EVENT, attributes, { tid: process.pid, cpu });
  const length = PAGE_SIZE + bytes;
  const address = Number(mmap(null, length, PROT.READ | PROT.WRITE, MAP.SHARED, descriptor, 0));
  if (address !== MAP_FAILED) return { descriptor, address, length };
  const error = new SystemError("mmap");
  closeSync(descriptor);
  throw error;
}

export class Rings {
  readonly processors = onlineProcessors();
  /** By kind, and then as `processors`. */
  readonly #rings: Ring[] = [];
  /** The first is being filled. */
  readonly #queues: Buffer[];
  #reader: unknown;

  /** `queueBytes` is how much may wait between two calls of `read`. */
  constructor(kinds: readonly RingKind[], queueBytes: number) {
    const capacity = Math.max(queueBytes, WAKEUPS_A_RING * SMALLEST_RING);
    this.#queues = [Buffer.allocUnsafeSlow(capacity), Buffer.allocUnsafeSlow(capacity)];
    this.#mapLargest(kinds);
    this.#reader = newReader(this.#rings.length, this.#queues[0], capacity);
    if (!this.#reader) throw new SystemError("malloc");
    this.#rings.forEach(({ descriptor, address }, index) => {
      const kind = Math.floor(index / this.processors.length);
      addRing(this.#reader, descriptor, address, kind, kinds[kind]!.stackAt ?? 0, kinds[kind]!.isPaced ?? false);
    });
    startReader(this.#reader);
  }

  /** Sends there the records of an event that was opened on that processor. */
  connect(descriptor: number, kind: number, cpu: number): void {
    const ring = this.#rings[kind * this.processors.length + this.processors.indexOf(cpu)]!;
    controlEvent(descriptor, "setOutput", ring.descriptor);
  }

  /** From now on, threads that are found blocked give records of this kind: `struct look`, in native/host/sleepers.h. */
  watchSleepers(kind: number, stackSize: number, blocked: readonly number[]): void {
    watchSleepers(this.#reader, kind, stackSize, Uint32Array.from(blocked), blocked.length);
  }

  /** All that has been written since the last call. Only the records of one ring are in order. */
  read(visit: RecordVisitor): void {
    const [next, filled] = this.#queues.reverse() as [Buffer, Buffer];
    const size = swapQueue(this.#reader, next) as number;
    for (let at = 0; at < size;) {
      const end = at + ENTRY.size + filled.readUInt32LE(at + ENTRY.length);
      visit(filled.readUInt32LE(at + ENTRY.kind), filled, at + ENTRY.size, end);
      at = end;
    }
  }

  close(): void {
    if (this.#reader) freeReader(this.#reader);
    this.#reader = undefined;
    for (const { descriptor, address, length } of this.#rings.splice(0)) {
      munmap(address, length);
      closeSync(descriptor);
    }
  }

  #mapLargest(kinds: readonly RingKind[]): void {
    for (let sizes = kinds.map(({ bytes }) => bytes); ;) {
      const largest = Math.max(...sizes);
      const total = this.processors.length * sizes.reduce((sum, size) => sum + size);
      if ((total <= MOST_LOCKED_BYTES || largest <= SMALLEST_RING) && this.#tryToMap(sizes)) return;
      if (largest <= SMALLEST_RING) throw errors.noLockedMemory();
      sizes = sizes.map((size) => (size > SMALLEST_RING ? size / 2 : size));
    }
  }

  #tryToMap(sizes: readonly number[]): boolean {
    try {
      for (const bytes of sizes) for (const cpu of this.processors) this.#rings.push(mapRing(cpu, bytes));
      return true;
    } catch (error) {
      this.close();
      const { EPERM, ENOMEM } = constants.errno;
      if (error instanceof SystemError && [EPERM, ENOMEM].includes(error.errno)) return false;
      throw error;
    }
  }
}
