import { THREAD_MEMORY } from "../../generated/layout.js";
import { roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { isSampled, type RawSnapshot } from "../../model/raw-snapshot.js";
import { laneOfSnapshot } from "../../trace/pairing.js";
import { faults } from "./errors.js";
import type { HitMachine } from "./hit-memory.js";
import type { Processes } from "./processes.js";
import type { DValue } from "./values.js";
import type { KeptText } from "./variable-store.js";

// The memory that `copyin` and `alloca` give out, for the length of one firing.

const MAX_SCRATCH_BYTES = 1 << 20;
/** No read or write moves more. */
const MAX_COPY_SPAN = 1 << 30;

/** Copies get addresses that no program has, and none twice, so a stale pointer reads nothing. */
const FIRST_ADDRESS = 0xffff_8000_0000_0000n;
let nextAddress = FIRST_ADDRESS;

/** Zeros after a copy end a string in it. Scripts often store that zero themselves. */
const SLACK = 8;

interface Block {
  readonly address: bigint;
  readonly bytes: Buffer;
  /** More than `bytes` has, where the copy was cut. */
  readonly size: bigint;
  readonly origin: bigint | undefined;
}

export const isScratch = (address: bigint): boolean => address >= FIRST_ADDRESS && address < nextAddress;

export class Scratch {
  readonly #blocks: Block[] = [];
  #used = 0;

  allocate(size: bigint): bigint {
    return this.#add(size, Number(size) + SLACK).address;
  }

  /** `bytes` are the first of `size` at `origin` in the program. The rest can be written, and not read. */
  copy(origin: bigint, bytes: Uint8Array, size: number): bigint {
    const block = this.#add(BigInt(size), bytes.length + (bytes.length === size ? SLACK : 0), origin);
    block.bytes.set(bytes);
    return block.address;
  }

  /** From `address` to the end of its block, which has `size` bytes at least. */
  from(address: bigint, size = 0): Buffer {
    const block = this.#blockAt(address);
    const bytes = block.bytes.subarray(Number(address - block.address));
    const end = address + BigInt(bytes.length);
    if (bytes.length < size)
      throw end - block.address < block.size ? faults.notRead(this.#originOf(end)) : faults.badAddress(end);
    return bytes;
  }

  write(address: bigint, bytes: Uint8Array): void {
    if (!isScratch(address)) throw faults.notScratch(address);
    this.#blockAt(address + BigInt(Math.max(0, bytes.length - 1)));
    const room = this.from(address);
    room.set(bytes.subarray(0, room.length));
  }

  /** The address in the program that a pointer into a copy stands for. */
  #originOf(address: bigint): bigint {
    const block = this.#blockAt(address);
    return (block.origin ?? block.address) + (address - block.address);
  }

  #add(size: bigint, held: number, origin?: bigint): Block {
    this.#used += held;
    if (size < 0n || size > MAX_COPY_SPAN || this.#used > MAX_SCRATCH_BYTES) throw faults.noScratch(MAX_SCRATCH_BYTES);
    const block = { address: nextAddress, bytes: Buffer.alloc(held), size: size + BigInt(SLACK), origin };
    nextAddress += BigInt(roundUp(Number(block.size), WORD));
    this.#blocks.push(block);
    return block;
  }

  #blockAt(address: bigint): Block {
    const block = this.#blocks.findLast((it) => it.address <= address);
    if (!block || address - block.address >= block.size) throw faults.badAddress(address);
    return block;
  }
}

export interface ProbeName {
  readonly provider: string;
  readonly module: string;
  readonly function: string;
  readonly name: string;
}

/** A longer name of a function is cut, as a script sees it. */
export const LONGEST_SITE_NAME = 1024;

export const fullName = (it: ProbeName): string => [it.provider, it.module, it.function, it.name].join(":");

/** What is the same at every hit of one site. */
export interface HitSite {
  nameAt(hit: DHit): ProbeName;
}

/** What the clauses of one firing share: `this->` variables, and the copies that they may point to. */
export class Locals {
  readonly values = new Map<DValue, DValue>();
  /** Of the pointers in scratch space, by their addresses. */
  texts: Map<bigint, KeptText | undefined> | undefined;
  /** What `strtok` has left. */
  untokenized = "";
  #scratch: Scratch | undefined;

  get scratch(): Scratch {
    return (this.#scratch ??= new Scratch());
  }
}

/** One firing of a probe. */
export class DHit {
  /** The arguments of ERROR, or of a sample. */
  arguments: readonly bigint[] = [];
  machine: HitMachine | undefined;
  /** Of the locals of its instructions, by their offsets in words. */
  readonly values: DValue[] = [];

  /** `time` is in nanoseconds since the run began. A probe that fires in tracepin itself has no frame. */
  constructor(
    readonly site: HitSite,
    readonly processes: Processes,
    readonly time: number,
    readonly locals: Locals,
    readonly frame?: RawSnapshot,
  ) {}

  get pid(): number {
    return this.frame?.pid ?? process.pid;
  }

  get tid(): number {
    return this.frame?.tid ?? process.pid;
  }

  /** Whose `self->` variables it has: a goroutine's lane, or else the thread's id. */
  get lane(): number {
    return this.frame ? laneOfSnapshot(this.frame) : this.tid;
  }

  /** It differs between two threads that have had one id. Only a hit in the program has it. */
  get threadSerial(): DValue | undefined {
    return this.frame && !isSampled(this.frame.probe) && this.lane === this.tid
      ? this.values[THREAD_MEMORY.serial / WORD]
      : undefined;
  }
}
