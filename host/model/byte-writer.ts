// Output as bytes, in a buffer that grows. Numbers are spelt here, since a string for each costs more than all the rest.

import { HALF_RANGE, HALF_WORD, WORD } from "./record-layout.js";

const FIRST_CAPACITY = 1 << 12;
/** For fewer bytes than this, making a view costs more than the copying. */
const MOST_COPIED_BY_LOOP = 64;
const MOST_UTF8_BYTES_A_UNIT = 3;
export const FIRST_NON_ASCII = 0x80;

export const codeOf = (character: string): number => character.charCodeAt(0);
const [MINUS, POINT] = [codeOf("-"), codeOf(".")];
const HEX_DIGITS = Buffer.from("0123456789abcdef");
const HEX_DIGIT = { bits: 4, mask: 0xf, inHalf: 8 };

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
const BILLION = 1e9;
/** By number, its digits with zeros in front. They are worked out as they are needed. */
const GROUPS = new Int32Array(Group.range);

function spellGroup(value: number): number {
  let digits = 0;
  for (let place = 0, rest = value; place < Group.digits; place++, rest = Math.floor(rest / 10))
    digits = (digits << Group.bitsADigit) | (Group.zero + (rest % 10));
  return (GROUPS[value] = digits);
}

const groupOf = (value: number): number => GROUPS[value] || spellGroup(value);

/** Decimals of up to 15 digits are all distinct doubles, so one that gives a double back is its shortest spelling. */
const SHORT_DECIMAL = { scale: 1000, below: 1e12 };

/** A text that is written often, as words. They are held as doubles, and no eight bytes of UTF-8 make a NaN. */
export class Literal {
  readonly words: readonly number[];
  readonly size: number = 0;

  constructor(text: string) {
    this.size = Buffer.byteLength(text);
    const words = new Float64Array(Math.ceil(this.size / WORD));
    Buffer.from(words.buffer).write(text);
    this.words = Array.from(words);
  }
}

/** Integers of a fixed size are little-endian. */
export class ByteWriter {
  length = 0;
  /** These two are replaced as it grows, so take them after `reserve`. */
  buffer = Buffer.allocUnsafeSlow(FIRST_CAPACITY + WORD);
  view = new DataView(this.buffer.buffer);
  /** The buffer has a word more, so that a whole word can be stored for the sake of its first bytes. */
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

  literal({ words, size }: Literal): void {
    const at = this.reserve(size);
    const { view } = this;
    for (let index = 0; index < words.length; index++)
      view.setFloat64(at + index * Float64Array.BYTES_PER_ELEMENT, words[index]!, true);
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
    if (value < 10) return this.byte(Group.zero + value);
    let at = this.reserve(Group.mostDigits);
    const { view } = this;
    const upper = (value / Group.range) | 0;
    const top = (upper / Group.range) | 0;
    const first = top || upper || value;
    const count = first < 100 ? (first < 10 ? 1 : 2) : first < 1000 ? 3 : 4;
    view.setInt32(at, groupOf(first) >> ((Group.digits - count) * Group.bitsADigit), true);
    at += count;
    if (top > 0) {
      view.setInt32(at, groupOf(upper - top * Group.range), true);
      at += Group.digits;
    }
    if (upper > 0) {
      view.setInt32(at, groupOf(value - upper * Group.range), true);
      at += Group.digits;
    }
    this.length = at;
  }

  /** For a whole number below a billion, with zeros in front. */
  nineDigits(value: number): void {
    const at = this.reserve(1 + 2 * Group.digits);
    const { view } = this;
    const upper = (value / Group.range) | 0;
    const top = (upper / Group.range) | 0;
    view.setUint8(at, Group.zero + top);
    view.setInt32(at + 1, groupOf(upper - top * Group.range), true);
    view.setInt32(at + 1 + Group.digits, groupOf(value - upper * Group.range), true);
  }

  /** A word, as `hex` spells it. */
  hex(low: number, high: number): void {
    this.text("0x");
    const top = high || low;
    this.#hexDigits(top, Math.max(1, HEX_DIGIT.inHalf - Math.floor(Math.clz32(top) / HEX_DIGIT.bits)));
    if (high !== 0) this.#hexDigits(low, HEX_DIGIT.inHalf);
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

  #grow(size: number): void {
    const buffer = Buffer.allocUnsafeSlow((this.#capacity = 2 * size) + WORD);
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
    if (!Number.isSafeInteger(value)) return this.#fraction(value);
    const upper = Math.floor(value / BILLION) | 0;
    this.natural(upper);
    this.nineDigits((value - upper * BILLION) | 0);
  }

  #fraction(value: number): void {
    const { scale, below } = SHORT_DECIMAL;
    const scaled = Math.round(value * scale);
    if (!(value < below) || scaled / scale !== value) return this.text(String(value));
    const whole = Math.floor(value);
    this.decimal(whole);
    const at = this.reserve(Group.digits);
    const { buffer } = this;
    // The point takes the place of the group's first digit, which is a zero.
    this.view.setInt32(at, groupOf((scaled - whole * scale) | 0), true);
    buffer[at] = POINT;
    while (buffer[this.length - 1] === Group.zero) this.length--;
  }

  #hexDigits(half: number, count: number): void {
    const start = this.reserve(count);
    const { buffer } = this;
    for (let at = start + count - 1; at >= start; at--, half >>= HEX_DIGIT.bits)
      buffer[at] = HEX_DIGITS[half & HEX_DIGIT.mask]!;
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

/** Writes ASCII text as a function on strings would escape it, where that treats each character by itself. */
export class AsciiEscapes {
  /** 1 for each byte that stands for itself. */
  readonly #isPlain = new Uint8Array(2 * FIRST_NON_ASCII);
  readonly #spellings: string[] = [];

  constructor(private readonly escape: (text: string) => string) {}

  /** False, with nothing written, where a byte is not ASCII. */
  writeBytes(out: ByteWriter, source: Uint8Array, start: number, end: number): boolean {
    const isPlain = this.#isPlain;
    const first = out.reserve(end - start);
    const { buffer } = out;
    let at = first;
    for (; start < end && isPlain[source[start]!] === 1; start++) buffer[at++] = source[start]!;
    out.length = at;
    for (; start < end; start++) {
      const code = source[start]!;
      if (code >= FIRST_NON_ASCII) return ((out.length = first), false);
      if (isPlain[code] === 1) out.byte(code);
      else out.text(this.#spellings[code] ?? this.#learn(code));
    }
    return true;
  }

  /** For any text. */
  write(out: ByteWriter, text: string): void {
    const isPlain = this.#isPlain;
    const at = out.reserve(text.length);
    const { buffer } = out;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code >= FIRST_NON_ASCII || isPlain[code] !== 1) {
        if (code < FIRST_NON_ASCII && this.#spellings[code] === undefined) this.#learn(code);
        out.length = at;
        return out.text(this.escape(text));
      }
      buffer[at + index] = code;
    }
  }

  #learn(code: number): string {
    const character = String.fromCharCode(code);
    const spelling = (this.#spellings[code] = this.escape(character));
    this.#isPlain[code] = Number(spelling === character);
    return spelling;
  }
}
