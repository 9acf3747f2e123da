// Most of a struct or an array is scalars that lie in one field of a snapshot as they are. Those are read in one loop,
// which checks the field once.

import { WORD_BITS } from "../../compile/expression/types.js";
import { HALF_WORD } from "../../model/record-layout.js";
import type { FieldSlot } from "./body.js";
import type { Machine } from "./machine.js";
import type { Reading, ScalarReading } from "./reading.js";
import type { FieldPart } from "./term-compiler.js";

export interface FieldWord {
  readonly scalar: ScalarReading;
  readonly part: FieldPart;
}

/** A value that has one form at every hit that holds all its words. */
export interface PlainValue {
  /** Made of the scalars of `words`. */
  readonly reading: Reading;
  readonly words: readonly FieldWord[];
  /** How many members and elements it has, at every depth. */
  readonly parts: number;
}

/** What lies above the scalar's own bytes is dropped, so a whole word can be taken. */
export function loadScalar(scalar: ScalarReading, view: DataView, at: number): void {
  scalar.low = view.getInt32(at, true);
  scalar.high = view.getInt32(at + HALF_WORD, true);
  if (scalar.width < WORD_BITS) scalar.extend(scalar.width, scalar.isSigned);
}

/** A list of plain values that lie in one field. */
export class FieldWords {
  readonly readings: Reading[] = [];
  readonly words: FieldWord[] = [];
  #slot: FieldSlot | undefined = undefined;
  /** By a number of values from the first: their words, the bytes of the field that those need, and their parts. */
  readonly #totals = [{ words: 0, bytes: 0, parts: 0 }];

  /** False, with nothing added, unless it lies in the same field as the others. */
  add(value: PlainValue | undefined): value is PlainValue {
    const slot = this.#slot ?? value?.words[0]?.part.slot;
    if (!slot || !value?.words.every(({ part }) => part.slot === slot)) return false;
    const before = this.#totals.at(-1)!;
    const bytes = value.words.reduce((most, { part }) => Math.max(most, part.offset + part.size), before.bytes);
    this.#slot = slot;
    this.readings.push(value.reading);
    for (const word of value.words) this.words.push(word);
    this.#totals.push({ words: this.words.length, bytes, parts: before.parts + value.parts });
    return true;
  }

  /** Of the first `count` values, which are not counted themselves. */
  partsIn(count: number): number {
    return this.#totals[count]!.parts;
  }

  /** Reads the first `count` values into `readings`. False where there are fewer, or the snapshot lacks any of them. */
  read(machine: Machine, count: number): boolean {
    const slot = this.#slot;
    if (slot === undefined || count > this.readings.length || machine.hasOwnState) return false;
    const total = this.#totals[count]!;
    if (machine.unmaskedLengthOf(slot) < total.bytes) return false;
    const start = machine.startOf(slot);
    if (start + total.bytes - 1 > machine.lastWord) return false;
    const { words } = this;
    const { view } = machine;
    for (let index = 0; index < total.words; index++) {
      const { scalar, part } = words[index]!;
      loadScalar(scalar, view, start + part.offset);
    }
    return true;
  }
}
