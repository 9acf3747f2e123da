// The memory that the host can read at one hit: the script's own, and what the program copied when the probe fired.

import { isSampled } from "../../model/raw-snapshot.js";
import { WORD } from "../../model/record-layout.js";
import type { Term } from "../../model/term.js";
import {
  Absence,
  type KnownBytes,
  littleEndian,
  Machine,
  type Memory,
  NOT_COLLECTED,
} from "../../trace/values/machine.js";
import { type Fault, faults } from "./errors.js";
import { type DHit, isScratch } from "./hit.js";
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
    private readonly store: VariableStore,
    private readonly captured: Memory,
  ) {}

  word(address: bigint, size: number): bigint | Absence {
    if (isOwn(address)) return littleEndian(this.#own(address, size), 0, size);
    const word = this.captured.word(address, size);
    return word instanceof Absence ? this.#unread(word, address) : word;
  }

  text(address: bigint, size: number, terminated: boolean): KnownBytes {
    if (!isOwn(address)) return this.captured.text(address, size, terminated);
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

/** Evaluates terms over a hit's locals too. */
export class HitMachine extends Machine {
  override readonly memory: HitMemory;

  constructor(
    private readonly hit: DHit,
    store: VariableStore,
  ) {
    super(hit.frame);
    this.memory = new HitMemory(hit, store, this.captured);
  }

  override evaluate(term: Term): bigint | Absence {
    return term.op === "local" ? (this.hit.values[term.offset / WORD] as bigint) : super.evaluate(term);
  }
}

export function machineOf(hit: DHit, store: VariableStore): HitMachine {
  return (hit.machine ??= new HitMachine(hit, store));
}
