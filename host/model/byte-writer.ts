// Output as bytes, in a buffer that grows. Numbers are spelt here, since a string for each costs more than all the rest.

import { HALF_RANGE, HALF_WORD, WORD } from "./record-layout.js";
import { ShortestDigits } from "./shortest-digits.js";

const FIRST_CAPACITY = 1 << 12;
/** For fewer bytes than this, making a view costs more than the copying. */
const MOST_COPIED_BY_LOOP = 64;
const MOST_UTF8_BYTES_A_UNIT = 3;
export const FIRST_NON_ASCII = 0x80;

export const codeOf = (character: string): number => character.charCodeAt(0);
const [MINUS, POINT] = [codeOf("-"), codeOf(".")];
/** Four hex digits fill half a word. */
const enum HexGroup {
  bitsADigit = 4,
  bits = 16,
  mask = 0xffff,
  inHalf = 8,
}
/** As `GROUPS`, in hex. */
const HEX_GROUPS = new Int32Array(HexGroup.mask + 1);

/**
 * Numbers are spelt four digits at a time, which fill half a word. The bundle turns constants into variables, but
 * writes these in place, and only then does V8 divide by them without a division.
 */
const enum Group {
  digits = 4,
  range = 10_000,
  bitsADigit = 8,
  /** In a number below 2^31. */
  mostDigits = 10,
  zero = 0x30,
}
const DIGITS = "0123456789abcdef";
const BILLION = 1e9;
/** By number, its digits with zeros in front. They are worked out as they are needed. */
const GROUPS = new Int32Array(Group.range);

function spellGroup(value: number, radix: number): number {
  let digits = 0;
  for (let place = 0, rest = value; place < Group.digits; place++, rest = Math.floor(rest / radix))
    digits = (digits << Group.bitsADigit) | codeOf(DIGITS[rest % radix]!);
  return digits;
}

const groupOf = (value: number): number => (GROUPS[value] ||= spellGroup(value, 10));
const hexGroupOf = (value: number): number => (HEX_GROUPS[value] ||= spellGroup(value, 16));

/** Decimals of up to 15 digits are all distinct doubles, so one that gives a double back is its shortest spelling. */
const SHORT_DECIMAL = { scale: 1000, below: 1e12 };
const shortest = new ShortestDigits();

/** A buffer has two words to spare, so that whole words can be stored for the sake of their first bytes. */
const enum Spare {
  word = 8,
  bytes = 16,
}

/** A text that is written often, as words. They are held as doubles, and no eight bytes of UTF-8 make a NaN. */
export class Literal {
  /** Its first two words, which are all that most have. */
  readonly first: number = NaN;
  readonly second: number = NaN;
  readonly rest: readonly number[];
  readonly size: number = 0;

  constructor(text: string) {
    this.size = Buffer.byteLength(text);
    const words = new Float64Array(Math.ceil(Math.max(this.size, Spare.bytes) / WORD));
    Buffer.from(words.buffer).write(text);
    this.first = words[0]!;
    this.second = words[1]!;
    this.rest = Array.from(words.subarray(2));
  }
}

const HEX_PREFIX = new Literal("0x");

/** Integers of a fixed size are little-endian. */
export class ByteWriter {
  length = 0;
  /** These two are replaced as it grows, so take them after `reserve`. */
  buffer = Buffer.allocUnsafeSlow(FIRST_CAPACITY + Spare.bytes);
  view = new DataView(this.buffer.buffer);
  #capacity = FIRST_CAPACITY;

  /** Adds `size` bytes for the caller to fill, and gives where they start. */
  reserve(size: number): number {
    const at = this.length;
    if (at + size > this.#capacity) this.#grow(at + size);
    this.length = at + size;
    return at;
  }

  byte(value: number): void {
    const at = this.reserve(1);
    this.buffer[at] = value;
  }

  uint32(value: number): void {
    const at = this.reserve(HALF_WORD);
    this.view.setInt32(at, value | 0, true);
  }

  uint64(value: number): void {
    this.halves(value | 0, Math.floor(value / HALF_RANGE) | 0);
  }

  /** The low `size` bytes of a word. */
  halves(low: number, high: number, size = WORD): void {
    const at = this.reserve(size);
    this.view.setInt32(at, low, true);
    this.view.setInt32(at + HALF_WORD, high, true);
  }

  float(value: number, size: number): void {
    const at = this.reserve(size);
    if (size === WORD) this.view.setFloat64(at, value, true);
    else this.view.setFloat32(at, value, true);
  }

  bytes(source: Uint8Array): void {
    const at = this.reserve(source.length);
    this.buffer.set(source, at);
  }

  range(source: Uint8Array, start: number, end: number): void {
    if (end - start > MOST_COPIED_BY_LOOP) return this.bytes(source.subarray(start, end));
    let at = this.reserve(end - start);
    const { buffer } = this;
    while (start < end) buffer[at++] = source[start++]!;
  }

  literal(literal: Literal): void {
    const at = this.reserve(literal.size);
    const { view } = this;
    view.setFloat64(at, literal.first, true);
    view.setFloat64(at + Spare.word, literal.second, true);
    if (literal.size > Spare.bytes) this.#words(at + Spare.bytes, literal.rest);
  }

  #words(at: number, words: readonly number[]): void {
    const { view } = this;
    for (let index = 0; index < words.length; index++) view.setFloat64(at + index * Spare.word, words[index]!, true);
  }

  /** In UTF-8. */
  text(text: string): void {
    const { length } = text;
    const at = this.reserve(length);
    const { buffer } = this;
    for (let index = 0; index < length; index++) {
      const code = text.charCodeAt(index);
      if (code >= FIRST_NON_ASCII) return this.#encode(text, at);
      buffer[at + index] = code;
    }
  }

  /** As `String` spells it. */
  decimal(value: number): void {
    if (value >= 0 && (value | 0) === value) this.natural(value | 0);
    else this.#otherNumber(value);
  }

  /** For a whole number from 0 to below 2^31. */
  natural(value: number): void {
    if (value < 10) this.byte(Group.zero + value);
    else this.#severalDigits(value);
  }

  /** A word, in full. */
  integer(low: number, high: number, isSigned: boolean): void {
    if (isSigned && high < 0) {
      this.byte(MINUS);
      high = low === 0 ? -high | 0 : ~high;
      low = -low | 0;
    }
    if (high === 0 && low >= 0) return this.natural(low);
    // The double may be rounded, and the quotient then off by one. The remainder is exact, since it fits a half.
    let upper = Math.floor(((high >>> 0) * HALF_RANGE + (low >>> 0)) / BILLION);
    const rest = (low - Math.imul(upper, BILLION)) | 0;
    const carry = Math.floor(rest / BILLION);
    upper += carry;
    this.decimal(upper);
    this.nineDigits((rest - carry * BILLION) | 0);
  }

  #severalDigits(value: number): void {
    let at = this.reserve(Group.mostDigits);
    const upper = (value / Group.range) | 0;
    const top = (upper / Group.range) | 0;
    const first = top || upper || value;
    const count = first < 100 ? (first < 10 ? 1 : 2) : first < 1000 ? 3 : 4;
    this.#put(at, groupOf(first) >> ((Group.digits - count) * Group.bitsADigit));
    at += count;
    if (upper > 0) {
      // Without a top, the last group is stored over this one. V8 compiles a branch badly if only later numbers take it.
      this.#put(at, groupOf(upper - top * Group.range));
      at += top > 0 ? Group.digits : 0;
      this.#put(at, groupOf(value - upper * Group.range));
      at += Group.digits;
    }
    this.length = at;
  }

  /** For a whole number below a billion, with zeros in front. */
  nineDigits(value: number): void {
    const at = this.reserve(1 + 2 * Group.digits);
    const upper = (value / Group.range) | 0;
    const top = (upper / Group.range) | 0;
    this.#put(at, Group.zero + top);
    this.#put(at + 1, groupOf(upper - top * Group.range));
    this.#put(at + 1 + Group.digits, groupOf(value - upper * Group.range));
  }

  /** A word, as `hex` spells it. */
  hex(low: number, high: number): void {
    this.literal(HEX_PREFIX);
    const top = high || low;
    this.#hexDigits(top, HexGroup.inHalf - ((Math.clz32(top | 1) / HexGroup.bitsADigit) | 0));
    if (high !== 0) this.#hexDigits(low, HexGroup.inHalf);
  }

  /** A view of what has been written, which lasts until more is. The writer is then empty. */
  lend(): Buffer {
    const bytes = this.buffer.subarray(0, this.length);
    this.length = 0;
    return bytes;
  }

  /** As `lend`, but a copy, which lasts. */
  take(): Buffer {
    return Buffer.from(this.lend());
  }

  /** V8 calls a view's method, in place of one instruction, if working out an argument takes a branch. */
  #put(at: number, half: number): void {
    this.view.setInt32(at, half, true);
  }

  #grow(size: number): void {
    const buffer = Buffer.allocUnsafeSlow((this.#capacity = 2 * size) + Spare.bytes);
    this.buffer.copy(buffer, 0, 0, this.length);
    this.buffer = buffer;
    this.view = new DataView(buffer.buffer);
  }

  #encode(text: string, at: number): void {
    this.reserve(MOST_UTF8_BYTES_A_UNIT * text.length);
    this.length = at + this.buffer.write(text, at);
  }

  #otherNumber(value: number): void {
    if (value < 0) {
      this.byte(MINUS);
      return this.decimal(-value);
    }
    if (Math.floor(value) !== value) return this.#fraction(value);
    if (value > Number.MAX_SAFE_INTEGER) return this.text(String(value));
    const upper = Math.floor(value / BILLION) | 0;
    this.natural(upper);
    this.nineDigits((value - upper * BILLION) | 0);
  }

  #fraction(value: number): void {
    const { scale, below } = SHORT_DECIMAL;
    const scaled = Math.floor(value * scale + 0.5);
    if (!(value < below) || scaled / scale !== value) return this.#longFraction(value);
    const whole = Math.floor(value);
    this.decimal(whole);
    const at = this.reserve(Group.digits);
    const { buffer } = this;
    // The point takes the place of the group's first digit, which is a zero.
    this.#put(at, groupOf((scaled - whole * scale) | 0));
    buffer[at] = POINT;
    this.#dropZeros();
  }

  #longFraction(value: number): void {
    if (!shortest.find(value)) return this.text(String(value));
    const { upper, lower, whole } = shortest;
    // This byte makes room for the point, or is the zero before it.
    const start = this.length;
    this.byte(Group.zero);
    if (whole <= 0) this.byte(POINT);
    for (let zeros = whole; zeros < 0; zeros++) this.byte(Group.zero);
    this.nineDigits(upper);
    const at = this.reserve(2 * Group.digits);
    const middle = (lower / Group.range) | 0;
    const { buffer } = this;
    this.#put(at, groupOf(middle));
    this.#put(at + Group.digits, groupOf(lower - middle * Group.range));
    for (let place = start; place < start + whole; place++) buffer[place] = buffer[place + 1]!;
    if (whole > 0) buffer[start + whole] = POINT;
    this.#dropZeros();
  }

  /** Those at the end of a fraction. */
  #dropZeros(): void {
    const { buffer } = this;
    let end = this.length;
    while (buffer[end - 1] === Group.zero) end--;
    this.length = end;
  }

  /** The last `count` of a half's digits. */
  #hexDigits(half: number, count: number): void {
    const at = this.reserve(count);
    const digits = half << ((HexGroup.inHalf - count) * HexGroup.bitsADigit);
    this.#put(at, hexGroupOf(digits >>> HexGroup.bits));
    this.#put(at + Group.digits, hexGroupOf(digits & HexGroup.mask));
  }
}

const scratch = new ByteWriter();

/** What `write` writes. It may itself use this. */
export function bytesOf(write: (out: ByteWriter) => void): Buffer {
  return written(write, (start, end) => Buffer.from(scratch.buffer.subarray(start, end)));
}

export function textOf(write: (out: ByteWriter) => void): string {
  return written(write, (start, end) => scratch.buffer.toString("utf8", start, end));
}

function written<T>(write: (out: ByteWriter) => void, take: (start: number, end: number) => T): T {
  const start = scratch.length;
  try {
    write(scratch);
    return take(start, scratch.length);
  } finally {
    scratch.length = start;
  }
}
