// The body of one record, read where it lies: its fields, and the program's memory that they hold.

import { BYTE_BITS, WORD_BITS } from "../../compile/expression/types.js";
import { bigintOf, Halves } from "../../model/halves.js";
import type { Field } from "../../model/probe.js";
// prettier-ignore
import {
  HALF_RANGE, HALF_WORD, hasTail, layOut, MASKED_WORD, STATUS_FAILED, STATUS_LENGTH_MASK, STATUS_MASKED, STATUS_SHORT,
  WORD,
} from "../../model/record-layout.js";
import { Absence, NOT_COLLECTED, REDACTED, unreadableAt } from "./absence.js";

/** The bytes that are known, and why those after them are not, if they were wanted. */
export interface KnownBytes {
  readonly bytes: Uint8Array;
  readonly rest?: Absence;
  /** Where the rest is masked: how many of its bytes are, at least. */
  readonly masked?: number;
}

export interface Memory {
  /** `size` is 1, 2, 4 or 8. */
  word(address: bigint, size: number): bigint | Absence;
  /** Up to `size` bytes. Where `terminated`, a zero byte ends them, and is left out. */
  text(address: bigint, size: number, terminated: boolean): KnownBytes;
}

/** Up to this many bytes fit a number, and bigints are slow. */
const NUMBER_BYTES = 4;

export function littleEndian(bytes: Uint8Array, start: number, size: number): bigint {
  if (size > NUMBER_BYTES) {
    const high = littleEndian(bytes, start + NUMBER_BYTES, size - NUMBER_BYTES);
    return littleEndian(bytes, start, NUMBER_BYTES) | (high << BigInt(NUMBER_BYTES * BYTE_BITS));
  }
  let value = 0;
  for (let index = start + size - 1; index >= start; index--) value = (value << BYTE_BITS) | (bytes[index] ?? 0);
  return BigInt(value >>> 0);
}

export const NONE = -1;

/** Where the parts of one field are, in bytes from the start of a body. */
export interface FieldSlot {
  /** Its word, or else its address. */
  readonly offset: number;
  /** NONE for a field that cannot fail. */
  readonly status: number;
  /** NONE where its bytes are in the tail. */
  readonly data: number;
  /** How many earlier fields have bytes in the tail. */
  readonly earlierTails: number;
  /** The most bytes that it holds. */
  readonly size: number;
  readonly isWord: boolean;
  /** A fault in it says that all of its `size` bytes were wanted. */
  readonly isCounted: boolean;
}

export class BodyLayout {
  readonly slots: readonly FieldSlot[];
  readonly memorySlots: readonly FieldSlot[];
  readonly tailSlots: FieldSlot[] = [];
  readonly fixedSize: number;

  constructor(fields: readonly Field[]) {
    const { offsets, fixedSize } = layOut(fields);
    this.fixedSize = fixedSize;
    this.slots = fields.map((field, index) => {
      const offset = offsets[index]!;
      const { kind } = field;
      const isWord = kind === "word" || kind === "result";
      const slot = {
        offset,
        status: kind === "word" ? NONE : kind === "stack" ? offset : offset + WORD,
        data: isWord ? offset : kind === "block" ? offset + 2 * WORD : NONE,
        earlierTails: this.tailSlots.length,
        size: "size" in field ? field.size : "limit" in field ? field.limit : WORD,
        isWord,
        isCounted: kind === "block" || kind === "span",
      };
      if (hasTail([field])) this.tailSlots.push(slot);
      return slot;
    });
    this.memorySlots = this.slots.filter((_, index) => "address" in fields[index]!);
  }
}

/** Of a half word. Taking the first from it sets the second in a byte that was zero. */
const enum EachByte {
  lowestBit = 0x01010101,
  highestBit = 0x80808080 | 0,
}

const NO_BYTES = Buffer.alloc(0);
const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
const NO_VIEW = viewOf(NO_BYTES);
const NO_LAYOUT = new BodyLayout([]);
const sought = new Halves();

/**
 * The program could have overwritten a body, so no length in it reaches past its end. Where fields overlap in memory
 * the first counts, as it does for the probe itself. The halves hold the word that was last loaded or computed.
 */
export class Body extends Halves implements Memory {
  bytes: Buffer = NO_BYTES;
  view = NO_VIEW;
  layout = NO_LAYOUT;
  start = 0;
  /** The last place in `bytes` that has a whole word. */
  lastWord = NONE;
  #end = 0;
  /** Where each field of the tail starts. Only the first `#knownTails` are of this body. */
  readonly #tailStarts: number[] = [];
  #knownTails = 0;

  /** The body must have its fixed part whole. */
  place(layout: BodyLayout, bytes: Buffer, start: number, end: number): void {
    if (bytes !== this.bytes) {
      this.view = viewOf((this.bytes = bytes));
      this.lastWord = bytes.length - WORD;
    }
    if (layout !== this.layout) this.layout = layout;
    this.start = start;
    this.#end = end;
    this.#knownTails = 0;
  }

  /** Where a field's word or memory is in `bytes`. */
  startOf(slot: FieldSlot): number {
    return slot.data === NONE ? this.#tailStart(slot.earlierTails) : this.start + slot.data;
  }

  /** How many bytes a field holds. NONE where it failed. */
  lengthOf(slot: FieldSlot): number {
    if (slot.status === NONE) return this.hasMasks(slot) ? NONE : WORD;
    const status = this.#statusOf(slot);
    if (status & STATUS_FAILED) return NONE;
    return slot.isWord ? WORD : this.#memoryLength(slot, status);
  }

  /** As `lengthOf`, but NONE too where any of it is masked. */
  unmaskedLengthOf(slot: FieldSlot): number {
    if (slot.isWord) return this.hasMasks(slot) ? NONE : this.lengthOf(slot);
    const status = this.#statusOf(slot);
    return status & (STATUS_FAILED | STATUS_MASKED) ? NONE : this.#memoryLength(slot, status);
  }

  /** Where the first zero byte is in `bytes` from `start` on, or else `limit`. */
  zeroFrom(start: number, limit: number): number {
    const { view, bytes } = this;
    for (; start + HALF_WORD <= limit; start += HALF_WORD) {
      const half = view.getInt32(start, true);
      if ((half - EachByte.lowestBit) & ~half & EachByte.highestBit) break;
    }
    while (start < limit && bytes[start] !== 0) start++;
    return start;
  }

  hasMasks(slot: FieldSlot): boolean {
    if (slot.status !== NONE) return (this.#statusOf(slot) & STATUS_MASKED) !== 0;
    const at = this.start + slot.offset;
    return (
      this.view.getInt32(at, true) === MASKED_WORD.low && this.view.getInt32(at + HALF_WORD, true) === MASKED_WORD.high
    );
  }

  /** The byte that stands for each masked one in a field of memory. NONE where it has none. */
  fillerOf(slot: FieldSlot): number {
    return this.hasMasks(slot) ? this.bytes[this.start + slot.status + HALF_WORD]! : NONE;
  }

  /** Gives each stretch of `bytes` that a field of memory holds and that is not masked. */
  eachKnownStretch(slot: FieldSlot, visit: (from: number, to: number) => void): void {
    const [start, filler] = [this.startOf(slot), this.fillerOf(slot)];
    const end = start + this.lengthOf(slot);
    for (let from = start, to; from < end; from = to + 1) {
      for (to = filler === NONE ? end : from; to < end && this.bytes[to] !== filler;) to++;
      if (to > from) visit(from, to);
    }
  }

  /** Replaces the address in the halves with the `size` bytes that are there. */
  loadFromAddress(size: number): Absence | undefined {
    for (const slot of this.layout.memorySlots) {
      const offset = this.#offsetIn(slot, this);
      if (offset < 0 || offset + size > this.lengthOf(slot)) continue;
      const at = this.startOf(slot) + offset;
      const filler = this.fillerOf(slot);
      for (let next = at; filler !== NONE && next < at + size; next++) if (this.bytes[next] === filler) return REDACTED;
      return void this.load(this.view, at, size);
    }
    const { bytes, rest } = this.textAt(this, size, false);
    if (!rest) this.load(viewOf(bytes), 0, size);
    return rest;
  }

  word(address: bigint, size: number): bigint | Absence {
    this.setBigint(address);
    return this.loadFromAddress(size) ?? bigintOf(this.low, this.high);
  }

  text(address: bigint, size: number, terminated: boolean): KnownBytes {
    sought.setBigint(address);
    return this.textAt(sought, size, terminated);
  }

  textAt(address: Halves, size: number, terminated: boolean): KnownBytes {
    const parts: Uint8Array[] = [];
    const joined = (): Uint8Array => (parts.length > 1 ? Buffer.concat(parts) : (parts[0] ?? NO_BYTES));
    for (let done = 0; done < size;) {
      const [part, filler] = this.#longestFrom(address, done, size - done);
      if (part.length === 0) {
        const elsewhere = done === 0 ? this.#textElsewhere(address, size, terminated) : undefined;
        return elsewhere ?? { bytes: joined(), rest: this.#whyNot(address, done) };
      }
      const end = terminated ? part.indexOf(0) : -1;
      const hidden = filler === NONE ? NONE : part.indexOf(filler);
      if (hidden >= 0 && (end < 0 || hidden <= end)) {
        const masked = part.subarray(hidden).findIndex((byte) => byte !== filler);
        parts.push(part.subarray(0, hidden));
        return { bytes: joined(), rest: REDACTED, masked: masked < 0 ? part.length - hidden : masked };
      }
      parts.push(end < 0 ? part : part.subarray(0, end));
      if (end >= 0) break;
      done += part.length;
    }
    return { bytes: joined() };
  }

  /** For people: with a `*` for each masked byte, unless all are masked. */
  starredText(address: bigint, size: number, terminated: boolean): KnownBytes {
    const parts: Uint8Array[] = [];
    for (let done = 0, shown = 0; ;) {
      const { bytes, rest, masked } = this.text(address + BigInt(done), size - done, terminated);
      parts.push(bytes, Buffer.alloc(masked ?? 0, "*"));
      shown += bytes.length;
      done += bytes.length + (masked ?? 0);
      if (masked === undefined) return shown > 0 ? { bytes: Buffer.concat(parts), rest } : { bytes, rest: REDACTED };
    }
  }

  /** Where the body really ends, which may be before the end that it was placed with. */
  get end(): number {
    return this.#tailStart(this.layout.tailSlots.length);
  }

  /** Whether more was wanted of a field than it holds. */
  isShort(slot: FieldSlot): boolean {
    return (this.#statusOf(slot) & STATUS_SHORT) !== 0;
  }

  /** Asks other bodies that hold memory of the same hit, until one answers. */
  // eslint-disable-next-line @typescript-eslint/no-unused-vars
  protected askOthers<T>(ask: (other: Body) => T | undefined): T | undefined {
    return undefined;
  }

  #textElsewhere(address: Halves, size: number, terminated: boolean): KnownBytes | undefined {
    return this.askOthers((other) => {
      const known = other.textAt(address, size, terminated);
      return known.bytes.length > 0 || known.rest !== NOT_COLLECTED ? known : undefined;
    });
  }

  #statusOf(slot: FieldSlot): number {
    return this.view.getInt32(this.start + slot.status, true);
  }

  #memoryLength(slot: FieldSlot, status: number): number {
    const room = slot.data === NONE ? this.#end - this.#tailStart(slot.earlierTails) : slot.size;
    return Math.min(status & STATUS_LENGTH_MASK, room);
  }

  /** This is short, so that V8 puts it in place of its calls. */
  #tailStart(index: number): number {
    return index === 0 ? this.start + this.layout.fixedSize : this.#laterTailStart(index);
  }

  #laterTailStart(index: number): number {
    for (; this.#knownTails < index; this.#knownTails++) {
      const slot = this.layout.tailSlots[this.#knownTails]!;
      const next = this.startOf(slot) + ((Math.max(0, this.lengthOf(slot)) + WORD - 1) & -WORD);
      this.#tailStarts[this.#knownTails] = Math.min(next, this.#end);
    }
    return this.#tailStarts[index - 1]!;
  }

  /** How far an address lies past that of a field. Addresses wrap, as those of the members of `*(T *) -1` do. */
  #offsetIn(slot: FieldSlot, { low, high }: Halves): number {
    const at = this.start + slot.offset;
    const above = (high - this.view.getInt32(at + HALF_WORD, true)) | 0;
    return above * HALF_RANGE + ((low >>> 0) - this.view.getUint32(at, true));
  }

  #longestFrom(address: Halves, skipped: number, size: number): [bytes: Uint8Array, filler: number] {
    let start = 0;
    let filler = NONE;
    let longest = 0;
    for (const slot of this.layout.memorySlots) {
      const offset = this.#offsetIn(slot, address) + skipped;
      const length = offset < 0 ? 0 : Math.min(size, this.lengthOf(slot) - offset);
      if (length <= longest) continue;
      start = this.startOf(slot) + offset;
      longest = length;
      filler = this.fillerOf(slot);
    }
    return [this.bytes.subarray(start, start + longest), filler];
  }

  #whyNot(address: Halves, skipped: number): Absence {
    for (const slot of this.layout.memorySlots) {
      const length = this.lengthOf(slot);
      if (length === NONE || !this.isShort(slot)) continue;
      const offset = this.#offsetIn(slot, address) + skipped;
      if (offset === length || (offset > length && slot.isCounted && offset < slot.size)) {
        const fault = bigintOf(address.low, address.high) + BigInt(skipped + length - offset);
        return unreadableAt(BigInt.asUintN(WORD_BITS, fault));
      }
    }
    return NOT_COLLECTED;
  }
}
