// The memory that the host and the process share. The program can write to all of it, so nothing read here is trusted.

import { closeSync, ftruncateSync } from "node:fs";
import koffi from "koffi";
import {
  BLOCK,
  CIRCLE,
  OVERRUNS,
  CONTROL,
  COUNTDOWN,
  COUNTERS,
  NATIVE,
  RECORD,
  SPECULATION,
  WRITER,
} from "../../generated/layout.js";
import { PAGE_SIZE, roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { forgetBuffer, watchBuffer } from "../../process/ptrace/guardian.js";
import { hasCode } from "../../system/errno.js";
import { libc, MAP, PROT, SystemError } from "../../system/libc.js";
import { errors } from "../errors.js";
import { MAX_STATE_VARIABLES, StateVariables } from "./state-variables.js";
import { sizeOfTables, Tables, type TableSizes } from "./tables.js";

/** Small enough for thousands of threads to have one each, and large enough that changing it costs little a hit. */
const USUAL_BLOCK_SIZE = 8192;
const PREFERRED_BLOCK_COUNT = 16;
/** A circular run makes no thread wait for the host to free a block, so it wants a block for each of many threads. */
const CIRCULAR = { blockCount: 512, leastRecordsABlock: 2 };
export const FEWEST_BLOCKS = 2;
const LARGE_RECORDS_A_BLOCK = 4;
const CACHE_LINE = 64;
export const BUFFER_PATH = "/memfd:tracepin";
export const CELL = Int32Array.BYTES_PER_ELEMENT;
export const COUNTDOWNS_A_WRITER = WRITER.size / COUNTDOWN.size;

/** So many reads in each period check that the guard still handles faults. That costs three system calls. */
const GUARD_CHECKS = { count: 32, periodMs: 10 };

const MFD = { CLOEXEC: 1, ALLOW_SEALING: 2 };
const F_ADD_SEALS = 1033;
const F_SEAL_SHRINK = 2;
const MADV_REMOVE = 9;
const PTHREAD = { PROCESS_SHARED: 1, MUTEX_ROBUST: 1 };
const mmap = libc.func("intptr_t mmap(void *at, size_t size, int protection, int flags, int descriptor, long offset)");
const memfdCreate = libc.func("int memfd_create(str name, int flags)");
const fcntl = libc.func("int fcntl(int descriptor, int command, int argument)");
const madvise = libc.func("int madvise(void *at, size_t size, int advice)");
const munmap = libc.func("int munmap(void *at, size_t size)");
const initAttributes = libc.func("int pthread_mutexattr_init(void *attributes)");
const setShared = libc.func("int pthread_mutexattr_setpshared(void *attributes, int shared)");
const setRobust = libc.func("int pthread_mutexattr_setrobust(void *attributes, int robust)");
const initMutex = libc.func("int pthread_mutex_init(void *mutex, void *attributes)");
const lockMutex = libc.func("int pthread_mutex_lock(void *mutex)");
const unlockMutex = libc.func("int pthread_mutex_unlock(void *mutex)");

/** Offsets and sizes in bytes. The control structure is at 0. */
export interface BufferLayout {
  readonly writers: number;
  readonly writerCount: number;
  /** These two are empty without --max-overhead. */
  readonly countdowns: number;
  readonly overruns: number;
  readonly counters: number;
  readonly requests: number;
  readonly stateVariables: number;
  readonly ring: number;
  readonly ringLength: number;
  /** Only a circular run has one, and it leaves the ring unused. */
  readonly circle: number | undefined;
  /** A bit for each one-shot breakpoint, up to the blocks. */
  readonly tripped: number;
  readonly blocks: number;
  /** These two are of the smallest blocks. Larger ones are made by joining them. */
  readonly blockSize: number;
  readonly blockCount: number;
  /** From here on, pages are touched only as they are needed. */
  readonly tables: number;
  readonly tableSizes: TableSizes;
  /** Only under --within: one for each writer. */
  readonly speculations: number | undefined;
  readonly size: number;
}

export interface BufferNeeds {
  /** For the blocks. */
  readonly bytes: number;
  readonly largestBody: number;
  readonly tracepoints: number;
  /** The processes that the run was given. They may be in different pid namespaces, where thread ids repeat. */
  readonly targets: number;
  /** The highest number of a tracepoint that --max-overhead may sample down. */
  readonly lastThrottled?: number | undefined;
  readonly breakpointBytes?: number | undefined;
  readonly tableSizes: TableSizes;
  readonly isCircular?: boolean;
  readonly hasWithin?: boolean;
}

export function smallestBlockFor(body: number): number {
  return roundUp(BLOCK.size + RECORD.size + body, CACHE_LINE);
}

/** `bytes` is for all the blocks. */
export function blockSizeFor(body: number, bytes: number, isCircular: boolean): number {
  const smallest = smallestBlockFor(body);
  const most = isCircular ? Math.max(CIRCULAR.leastRecordsABlock * smallest, bytes / CIRCULAR.blockCount) : Infinity;
  const wanted = Math.max(USUAL_BLOCK_SIZE, LARGE_RECORDS_A_BLOCK * smallest);
  return Math.max(smallest, roundUp(Math.min(wanted, most, bytes / PREFERRED_BLOCK_COUNT), CACHE_LINE));
}

export function layOutBuffer(needs: BufferNeeds): BufferLayout {
  const { bytes, largestBody, tracepoints, targets, lastThrottled, breakpointBytes = 0, tableSizes } = needs;
  const { isCircular = false, hasWithin = false } = needs;
  const blockSize = blockSizeFor(largestBody, bytes, isCircular);
  const blockCount = Math.floor(bytes / blockSize);
  if (blockCount < FEWEST_BLOCKS) throw errors.bufferTooSmall(FEWEST_BLOCKS * smallestBlockFor(largestBody));

  const ringLength = 2 ** Math.ceil(Math.log2(blockCount));
  const [writers, writerCount] = [CONTROL.size, targets * NATIVE.WRITER_COUNT];
  const countdowns = writers + writerCount * WRITER.size;
  const countdownTables = lastThrottled ? Math.floor(lastThrottled / COUNTDOWNS_A_WRITER) + 1 : 0;
  const overruns = countdowns + countdownTables * writerCount * WRITER.size;
  const counters = overruns + (lastThrottled ? roundUp(OVERRUNS.size, CACHE_LINE) : 0);
  const stateVariables = counters + (1 + tracepoints) * COUNTERS.size;
  const requests = stateVariables + MAX_STATE_VARIABLES * WORD;
  const ring = requests + targets * CELL;
  const circle = isCircular ? roundUp(ring + ringLength * CELL, CACHE_LINE) : undefined;
  const tripped = circle ? circle + CIRCLE.size + blockCount * CIRCLE.unit_size : ring + ringLength * CELL;
  const blocks = roundUp(tripped + breakpointBytes, PAGE_SIZE);
  const tables = roundUp(blocks + blockCount * blockSize, PAGE_SIZE);
  const tablesEnd = roundUp(tables + sizeOfTables(tableSizes), PAGE_SIZE);
  const speculations = hasWithin ? tablesEnd : undefined;
  const size = tablesEnd + (hasWithin ? writerCount * SPECULATION.size : 0);
  const places = { writers, countdowns, overruns, counters, stateVariables, requests, ring, tripped, blocks, tables };
  return { ...places, circle, speculations, writerCount, ringLength, blockSize, blockCount, tableSizes, size };
}

export function createBufferFile(size: number): number {
  const descriptor = memfdCreate("tracepin", MFD.CLOEXEC | MFD.ALLOW_SEALING) as number;
  if (descriptor < 0) throw new SystemError("memfd_create");
  try {
    ftruncateSync(descriptor, size);
  } catch (error) {
    closeSync(descriptor);
    throw hasCode(error, "EFBIG") ? errors.fileSizeLimit(size) : error;
  }
  fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK);
  return descriptor;
}

/** A thread that waits for the host. */
export interface Request {
  /** One of the runtime's `REQUEST_` values. */
  readonly kind: number;
  /** The thread's id in its own pid namespace. */
  readonly innerTid: number;
  /** False once it has been answered, or has given up because the host stalled. */
  isWaiting(): boolean;
  /** Lets it go on, and says whether it was still waiting. */
  answer(): boolean;
}

export class SharedBuffer {
  readonly descriptor: number;
  /** The whole buffer. It must not be touched after `close`. */
  readonly cells: Int32Array;
  readonly words: BigUint64Array;
  readonly state: StateVariables;
  readonly tables: Tables;
  /** It must have settled before `close`. */
  populated: Promise<unknown> = Promise.resolve();
  readonly #address: bigint;
  #refilledAt = -Infinity;

  /** `inherited` is the file of a buffer whose host has died. */
  constructor(
    readonly layout: BufferLayout,
    inherited?: number,
  ) {
    const descriptor = (this.descriptor = inherited ?? createBufferFile(layout.size));
    const mapped = mmap(null, layout.size, PROT.READ | PROT.WRITE, MAP.SHARED, descriptor, 0) as number;
    if (mapped === -1) throw new SystemError("mmap");
    this.#address = BigInt(mapped);
    const memory = koffi.view(this.#address, layout.size);
    this.cells = new Int32Array(memory);
    this.words = new BigUint64Array(memory);
    this.state = new StateVariables(memory, layout.stateVariables);
    const writers = Buffer.from(memory, layout.writers, layout.writerCount * WRITER.size);
    this.tables = new Tables(memory, layout.tables, layout.tableSizes, writers);
    if (inherited !== undefined) return;
    this.#holdHostMutex();
    this.beginTurn();
    watchBuffer(descriptor);
  }

  get(field: Exclude<keyof typeof CONTROL, "size">): number {
    return Atomics.load(this.cells, CONTROL[field] / CELL);
  }

  set(field: Exclude<keyof typeof CONTROL, "size">, value: number): void {
    Atomics.store(this.cells, CONTROL[field] / CELL, value);
  }

  /** Probes count `$time` from this reading of the processor's counter. */
  noteStart(ticks: bigint): void {
    this.words[CONTROL.start_ticks / WORD] = ticks;
  }

  /** Shows the guardian that the host is not stuck. */
  beginTurn(): void {
    this.set("host_turns", this.get("host_turns") + 1);
    if (performance.now() - this.#refilledAt < GUARD_CHECKS.periodMs) return;
    this.set("guard_checks", GUARD_CHECKS.count);
    this.#refilledAt = performance.now();
  }

  /** Undefined where none of that target's threads is waiting for the host. */
  requestOf(target: number): Request | undefined {
    const index = this.layout.requests / CELL + target;
    const word = Atomics.load(this.cells, index);
    if (word === 0) return undefined;
    let isAnswered = false;
    const isWaiting = (): boolean => !isAnswered && Atomics.load(this.cells, index) === word;
    const answer = (): boolean => {
      // The thread may be asking again by now.
      const wasWaiting = !isAnswered && Atomics.compareExchange(this.cells, index, word, 0) === word;
      isAnswered = true;
      return wasWaiting;
    };
    return { kind: Math.floor(word / NATIVE.REQUEST_UNIT), innerTid: word % NATIVE.REQUEST_UNIT, isWaiting, answer };
  }

  /** The offset of a tracepoint's counters. There are some for the number 0 too. */
  countersOf(tracepoint: number): number {
    return this.layout.counters + tracepoint * COUNTERS.size;
  }

  counter(tracepoint: number, name: Exclude<keyof typeof COUNTERS, "size">): number {
    return Number(this.words[(this.countersOf(tracepoint) + COUNTERS[name]) / WORD]);
  }

  get tripped(): Uint8Array {
    return new Uint8Array(this.cells.buffer).subarray(this.layout.tripped, this.layout.blocks);
  }

  close(): void {
    this.state.detach();
    this.tables.detach();
    forgetBuffer(this.descriptor);
    unlockMutex(this.#hostMutex);
    // Otherwise a thread of the program's would have to free the pages, as it unmaps them.
    madvise(this.#address, this.layout.size, MADV_REMOVE);
    munmap(this.#address, this.layout.size);
    closeSync(this.descriptor);
  }

  get #hostMutex(): bigint {
    return this.#address + BigInt(CONTROL.host_mutex);
  }

  /** Every wait in the process looks at this mutex, which the kernel marks if we die. */
  #holdHostMutex(): void {
    const attributes = Buffer.alloc(WORD);
    initAttributes(attributes);
    setShared(attributes, PTHREAD.PROCESS_SHARED);
    setRobust(attributes, PTHREAD.MUTEX_ROBUST);
    initMutex(this.#hostMutex, attributes);
    lockMutex(this.#hostMutex);
  }
}
