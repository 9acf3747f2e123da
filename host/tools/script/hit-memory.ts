// The memory that the host can read at one hit: the script's own, and what the program copied when the probe fired.

import { DEFAULT_LIMITS } from "../../model/collection.js";
import { isSampled } from "../../model/raw-snapshot.js";
import { WORD } from "../../model/record-layout.js";
import { constant } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { inMemory } from "../../model/value.js";
import {
  Absence,
  type KnownBytes,
  littleEndian,
  Machine,
  type Memory,
  NOT_COLLECTED,
} from "../../trace/values/machine.js";
import { readerOf } from "../../trace/values/reader.js";
import type { Reading } from "../../trace/values/reading.js";
import { type Fault, faults } from "./errors.js";
import { type DHit, isScratch } from "./hit.js";
import { UNREADABLE } from "./values.js";
import { isOfVariable, type VariableStore } from "./variable-store.js";

export const isOwn = (address: bigint): boolean => isScratch(address) || isOfVariable(address);

/** Why the program's memory could not be read. */
class Unread extends Absence {
  constructor(
    absence: Absence,
    readonly fault: () => Fault,
  ) {
    super(absence.why, absence.unreadableAt);
  }
}

export const faultOf = (absence: Absence): Fault | undefined =>
  absence instanceof Unread ? absence.fault() : undefined;

/** A bad address in the script's own memory is a fault at once. */
export class HitMemory implements Memory {
  constructor(
    private readonly hit: DHit,
    protected readonly store: VariableStore,
    private readonly captured: Memory,
  ) {}

  word(address: bigint, size: number): bigint | Absence {
    if (this.owns(address)) return littleEndian(this.#own(address, size), 0, size);
    const word = this.captured.word(address, size);
    return word instanceof Absence ? this.#unread(word, address) : word;
  }

  text(address: bigint, size: number, terminated: boolean): KnownBytes {
    if (!this.owns(address)) return this.captured.text(address, size, terminated);
    const bytes = this.#own(address, terminated ? 0 : size).subarray(0, size);
    return { bytes: terminated && bytes.includes(0) ? bytes.subarray(0, bytes.indexOf(0)) : bytes };
  }

  /** As `text`, but bytes that are missing are a fault. */
  read(address: bigint, size: number, terminated: boolean): Uint8Array {
    const { bytes, rest } = this.text(address, size, terminated);
    if (rest) throw this.#unread(rest, address + BigInt(bytes.length)).fault();
    return bytes;
  }

  write(address: bigint, bytes: Uint8Array): void {
    if (isOfVariable(address)) this.store.from(address, bytes.length).set(bytes);
    else this.hit.locals.scratch.write(address, bytes);
  }

  /** In the script's own memory, as for the next two. */
  pointerAt(address: bigint): bigint {
    return this.#own(address, WORD).readBigUInt64LE();
  }

  keepText(address: bigint, text: string | undefined): void {
    const kept = text === undefined ? undefined : { pointer: this.pointerAt(address), text };
    if (isOfVariable(address)) this.store.keepText(address, kept);
    else (this.hit.locals.texts ??= new Map()).set(address, kept);
  }

  /** Undefined where the pointer has been overwritten since. */
  keptText(address: bigint): string | undefined {
    const kept = isOfVariable(address) ? this.store.textAt(address) : this.hit.locals.texts?.get(address);
    return kept && kept.pointer === this.pointerAt(address) ? kept.text : undefined;
  }

  protected owns(address: bigint): boolean {
    return isOwn(address);
  }

  #own(address: bigint, size: number): Buffer {
    return isOfVariable(address) ? this.store.from(address, size) : this.hit.locals.scratch.from(address, size);
  }

  #unread(absence: Absence, address: bigint): Unread {
    return new Unread(absence, () => {
      if (!this.hit.frame || isSampled(this.hit.frame.probe)) return faults.outsideProgram(address);
      return absence === NOT_COLLECTED && address !== 0n
        ? faults.notRead(address)
        : faults.badAddress(absence.unreadableAt ?? address);
    });
  }
}

/** For showing one value. A pointer that is read from a variable leads to the text that was kept with it. */
class MemoryAsKept extends HitMemory {
  /** By their addresses: those that were not kept. */
  readonly textsRead = new Map<bigint, string>();
  readonly #texts = new Map<bigint, string>();

  /** A struct may hold any pointer, such as -1, and that is no fault. */
  protected override owns(address: bigint): boolean {
    return isScratch(address) || this.store.holds(address);
  }

  override word(address: bigint, size: number): bigint | Absence {
    const text = this.owns(address) ? this.keptText(address) : undefined;
    if (text !== undefined && text !== UNREADABLE) this.#texts.set(this.pointerAt(address), text);
    return super.word(address, size);
  }

  override text(address: bigint, size: number, terminated: boolean): KnownBytes {
    const kept = this.#texts.get(address);
    if (kept !== undefined) return { bytes: Buffer.from(kept.slice(0, size), "latin1") };
    const known = super.text(address, size, terminated);
    if (!known.rest && known.bytes.length >= (this.textsRead.get(address)?.length ?? 0))
      this.textsRead.set(address, Buffer.from(known.bytes).toString("latin1"));
    return known;
  }
}

/** Evaluates terms over a hit's locals too. */
export class HitMachine extends Machine {
  override readonly hasOwnState = true;
  override readonly memory: HitMemory;

  constructor(
    private readonly hit: DHit,
    store: VariableStore,
    isShowing = false,
  ) {
    super(hit.frame);
    this.memory = new (isShowing ? MemoryAsKept : HitMemory)(hit, store, this.captured);
  }

  override local(offset: number): bigint {
    return this.hit.values[offset / WORD] as bigint;
  }
}

export function machineOf(hit: DHit, store: VariableStore): HitMachine {
  return (hit.machine ??= new HitMachine(hit, store));
}

/** Reads a value at an address in the script's own memory. Gives too the texts that it took from the hit. */
export function readerInOwnMemory(
  type: Type,
  store: VariableStore,
  stringSize: number,
): (hit: DHit, address: bigint) => { reading: Reading; texts: ReadonlyMap<bigint, string> } {
  const limits = { ...DEFAULT_LIMITS, stringSize };
  return (hit, address) => {
    const machine = new HitMachine(hit, store, true);
    const reading = readerOf({ type, place: inMemory(constant(address)) }, limits, { wasCollected: true })(machine);
    return { reading, texts: (machine.memory as MemoryAsKept).textsRead };
  };
}
