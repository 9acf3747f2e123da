// The values of the variables that the host keeps.

import { cached } from "../../model/memo.js";
import { type TaskKey, taskKey } from "../../trace/within-calls.js";
import { faults } from "./errors.js";
import type { DHit } from "./hit.js";
import { type Allowance, type DValue, entryBytes, keyOf } from "./values.js";
import type { DVariable } from "./variables.js";

/** Variables in memory get addresses that no program has, and none twice, so a stale pointer reads nothing. */
const FIRST_ADDRESS = 0xffff_c000_0000_0000n;
const BLOCK_BITS = 24n;
export const LARGEST_VARIABLE = 1 << Number(BLOCK_BITS);
/** So many fit above the first address. */
const BLOCK_COUNT = 1 << 22;

type Entries = Map<DValue, DValue>;

interface Thread {
  serial: DValue | undefined;
  readonly entries: Entries;
}

/** The text that a pointer led to when it was stored. */
export interface KeptText {
  readonly pointer: bigint;
  readonly text: string;
}

/** A variable in memory, with the entry that holds its address. */
interface Block {
  readonly bytes: Buffer;
  readonly entries: Entries;
  readonly key: DValue;
  /** By the addresses of their pointers. */
  texts?: Map<bigint, KeptText>;
}

const startOfBlock = (address: bigint): bigint => address - BigInt.asUintN(Number(BLOCK_BITS), address);

type Task = Pick<DHit, "pid" | "tid"> & { readonly lane?: number };

const threadKeyOf = ({ pid, tid, lane = tid }: Task): TaskKey => taskKey(pid, lane);

export const isOfVariable = (address: bigint): boolean => address >= FIRST_ADDRESS;

export class VariableStore {
  readonly #scalars: Entries = new Map();
  readonly #arrays: Entries = new Map();
  readonly #threads = new Map<TaskKey, Thread>();
  /** By their addresses. */
  readonly #blocks = new Map<DValue, Block>();
  /** The blocks of `self->` variables and arrays that this firing has used. */
  readonly #touched = new Set<DValue>();
  #blockCount = 0;

  constructor(readonly allowance: Allowance) {}

  /** Undefined where it is not set. */
  get(hit: DHit, variable: DVariable, keys: readonly DValue[]): DValue | undefined {
    return this.#entriesOf(hit, variable).get(keyOf([variable.number, ...keys]));
  }

  /** Zero or an empty string frees an entry. Says whether there was room. */
  set(hit: DHit, variable: DVariable, keys: readonly DValue[], value: DValue): boolean {
    const [entries, key] = [this.#entriesOf(hit, variable), keyOf([variable.number, ...keys])];
    const isCounted = this.#isCounted(variable);
    if (isCounted) this.#remove(entries, key);
    if (isCounted && !(value && this.allowance.take(entryBytes(key, value)))) return !value;
    entries.set(key, value);
    return true;
  }

  /** Of a variable that is in memory. Where there is no room, what is stored there lasts only for this firing. */
  addressOf(hit: DHit, variable: DVariable, keys: readonly DValue[], size: number): DValue {
    const known = this.get(hit, variable, keys);
    const isCounted = this.#isCounted(variable);
    const address = known ?? this.#allocate(hit, variable, keys, size);
    if (isCounted) this.#touched.add(address);
    return address;
  }

  /** From `address` to the end of its variable, which has `size` bytes at least. */
  from(address: bigint, size: number): Buffer {
    const start = startOfBlock(address);
    const bytes = this.#blocks.get(start)?.bytes.subarray(Number(address - start));
    if (!bytes || bytes.length < size) throw faults.badAddress(address + BigInt(bytes?.length ?? 0));
    return bytes;
  }

  holds(address: bigint): boolean {
    return this.#blocks.has(startOfBlock(address));
  }

  textAt(address: bigint): KeptText | undefined {
    return this.#blocks.get(startOfBlock(address))?.texts?.get(address);
  }

  keepText(address: bigint, kept: KeptText | undefined): void {
    const texts = (this.#blocks.get(startOfBlock(address))!.texts ??= new Map<bigint, KeptText>());
    const old = texts.get(address);
    if (old) this.allowance.release(entryBytes(address, old.text));
    if (kept && this.allowance.take(entryBytes(address, kept.text))) texts.set(address, kept);
    else texts.delete(address);
  }

  /** A struct or an array that is all zeros is freed, as a scalar is. */
  endFiring(hit: DHit): void {
    for (const address of this.#touched) {
      const block = this.#blocks.get(address);
      if (block?.bytes.every((byte) => byte === 0)) this.#remove(block.entries, block.key);
    }
    if (this.#touched.size > 0) this.#touched.clear();
    if (this.#threads.size > 0 && this.#threads.get(threadKeyOf(hit))?.entries.size === 0)
      this.#threads.delete(threadKeyOf(hit));
  }

  /** Drops the variables of an earlier thread that had this id. */
  startThread(thread: Task): void {
    const entries = this.#threads.get(threadKeyOf(thread))?.entries;
    for (const key of [...(entries?.keys() ?? [])]) this.#remove(entries!, key);
    this.#threads.delete(threadKeyOf(thread));
  }

  #isCounted({ scope, keyTypes }: DVariable): boolean {
    return scope === "self" || keyTypes!.length > 0;
  }

  #allocate(hit: DHit, variable: DVariable, keys: readonly DValue[], size: number): bigint {
    const isCounted = this.#isCounted(variable);
    const isFull = isCounted && !this.allowance.take(this.#blocks.size < BLOCK_COUNT ? size : Infinity);
    if ((variable.scope === "this" && !isCounted) || isFull) {
      const address = hit.locals.scratch.allocate(BigInt(size));
      if (!isCounted) this.set(hit, variable, keys, address);
      return address;
    }
    let address: bigint;
    do address = FIRST_ADDRESS + (BigInt(this.#blockCount++ % BLOCK_COUNT) << BLOCK_BITS);
    while (this.#blocks.has(address));
    if (!this.set(hit, variable, keys, address)) {
      this.allowance.release(size);
      return hit.locals.scratch.allocate(BigInt(size));
    }
    const entry = { entries: this.#entriesOf(hit, variable), key: keyOf([variable.number, ...keys]) };
    this.#blocks.set(address, { bytes: Buffer.alloc(size), ...entry });
    return address;
  }

  #remove(entries: Entries, key: DValue): void {
    const old = entries.get(key);
    if (old === undefined) return;
    entries.delete(key);
    this.allowance.release(entryBytes(key, old));
    const block = this.#blocks.size > 0 ? this.#blocks.get(old) : undefined;
    if (block?.entries !== entries || block.key !== key) return;
    this.#blocks.delete(old);
    this.allowance.release(block.bytes.length);
    for (const [address, { text }] of block.texts ?? []) this.allowance.release(entryBytes(address, text));
  }

  #entriesOf(hit: DHit, variable: DVariable): Entries {
    const isCounted = this.#isCounted(variable);
    if (variable.scope === "global") return isCounted ? this.#arrays : this.#scalars;
    if (!isCounted) return hit.locals.values;
    const [earlier, serial] = [this.#threads.get(threadKeyOf(hit)), hit.threadSerial];
    if (earlier && serial !== undefined && (earlier.serial ??= serial) !== serial) this.startThread(hit);
    return cached(this.#threads, threadKeyOf(hit), () => ({ serial, entries: new Map() })).entries;
  }
}
