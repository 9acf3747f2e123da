// The wire format of Protocol Buffers. Readings go into it as bytes and halves, which no library for it takes.
// With pbf in its place, a whole export takes a sixth longer.

import { ByteWriter } from "../../model/byte-writer.js";
import { HALF_BITS } from "../../model/halves.js";
import { HALF_RANGE, WORD } from "../../model/record-layout.js";

// The bundle writes these in place, which it does not do for constants.
const enum WireType {
  varint = 0,
  fixed64 = 1,
  delimited = 2,
  bits = 3,
}
const enum Varint {
  bits = 7,
  mask = 0x7f,
  more = 0x80,
  longest = 10,
}

/** A tag and one byte. */
const enum Pair {
  bytes = 2,
  bits = 16,
  byteBits = 8,
}

export class ProtobufWriter extends ByteWriter {
  /** For a whole number, of either sign. */
  integerField(field: number, value: number): void {
    if ((value & Varint.mask) === value) return this.#tagAndByte(field, WireType.varint, value);
    this.wordField(field, value | 0, Math.floor(value / HALF_RANGE) | 0);
  }

  wordField(field: number, low: number, high: number): void {
    if (high === 0 && (low & Varint.mask) === low) return this.#tagAndByte(field, WireType.varint, low);
    this.#tag(field, WireType.varint);
    this.#varint(low, high);
  }

  doubleField(field: number, value: number): void {
    this.#tag(field, WireType.fixed64);
    this.float(value, WORD);
  }

  stringField(field: number, text: string): void {
    const start = this.open(field);
    this.text(text);
    this.close(start);
  }

  /** Begins a message or a string. Gives what `close` takes once its bytes have been written. */
  open(field: number): number {
    this.#tagAndByte(field, WireType.delimited, 0);
    return this.length;
  }

  /** As `open`, for a message whose first field is a whole number. */
  openWith(field: number, firstField: number, value: number): number {
    if ((value & Varint.mask) !== value || (field | firstField) > Varint.mask >> WireType.bits) {
      const start = this.open(field);
      this.integerField(firstField, value);
      return start;
    }
    // The tag and the room for the length; then the first field's tag and its value.
    const opening = (field << WireType.bits) | WireType.delimited;
    const first = (firstField << WireType.bits) | WireType.varint | (value << Pair.byteBits);
    const at = this.reserve(2 * Pair.bytes);
    this.view.setInt32(at, opening | (first << Pair.bits), true);
    return at + Pair.bytes;
  }

  close(start: number): void {
    const size = this.length - start;
    if (size < Varint.more) this.buffer[start - 1] = size;
    else this.#closeLong(start, size);
  }

  #closeLong(start: number, size: number): void {
    // The length takes more than the one byte that was kept for it.
    const extra = Math.floor((HALF_BITS - 1 - Math.clz32(size)) / Varint.bits);
    this.reserve(extra);
    this.buffer.copyWithin(start + extra, start, start + size);
    this.#varintAt(start - 1, size, 0);
  }

  message(field: number, fill: () => void): void {
    const start = this.open(field);
    fill();
    this.close(start);
  }

  #tag(field: number, wireType: WireType): void {
    this.#varint((field << WireType.bits) | wireType, 0);
  }

  /** Most fields begin with two bytes or are no more, which one store can write. */
  #tagAndByte(field: number, wireType: WireType, byte: number): void {
    const tag = (field << WireType.bits) | wireType;
    if (tag > Varint.mask) return (this.#varint(tag, 0), this.byte(byte));
    const at = this.reserve(Pair.bytes);
    this.view.setUint16(at, tag | (byte << Pair.byteBits), true);
  }

  #varint(low: number, high: number): void {
    if (high === 0 && (low & ~Varint.mask) === 0) this.byte(low);
    else this.length = this.#varintAt(this.reserve(Varint.longest), low, high);
  }

  /** Gives where it ends. */
  #varintAt(at: number, low: number, high: number): number {
    const { buffer } = this;
    while (high !== 0 || (low & ~Varint.mask) !== 0) {
      buffer[at++] = low | Varint.more;
      low = (low >>> Varint.bits) | (high << -Varint.bits);
      high >>>= Varint.bits;
    }
    buffer[at] = low;
    return at + 1;
  }
}
