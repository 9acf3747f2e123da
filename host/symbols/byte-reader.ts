import { damaged } from "./errors.js";

const LEB_MORE = 0x80;
const LEB_DIGIT = 0x7f;
const LEB_SIGN = 0x40;
const LEB_BITS = 7;
const LEB_MOST_BYTES = 19;
const LENGTH_IS_64_BIT = 0xffffffff;

/** A cursor over little-endian bytes of the file at `path`. Reading outside them reports that file as damaged. */
export class ByteReader {
  constructor(
    readonly bytes: Buffer,
    readonly path: string,
    public position = 0,
  ) {}

  get atEnd(): boolean {
    return this.position >= this.bytes.length;
  }

  /** Gives the position before the step. */
  skip(size: number): number {
    const start = this.position;
    if (!(start >= 0 && size >= 0 && start + size <= this.bytes.length)) throw this.#pastEnd();
    this.position = start + size;
    return start;
  }

  at(position: number): ByteReader {
    return new ByteReader(this.bytes, this.path, position);
  }

  /** A reader from `start` up to `end` that keeps this one's positions. */
  slice(start: number, end: number): ByteReader {
    return new ByteReader(this.bytes.subarray(0, end), this.path, start);
  }

  take(size: number): Buffer {
    return this.bytes.subarray(this.skip(size), this.position);
  }

  u8(): number {
    const byte = this.bytes[this.position];
    if (byte === undefined) throw this.#pastEnd();
    this.position++;
    return byte;
  }

  u16(): number {
    return this.bytes.readUInt16LE(this.skip(2));
  }

  u32(): number {
    const { bytes } = this;
    const at = this.skip(4);
    // Buffer's own method checks its argument again, at twice the cost.
    return (bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24)) >>> 0;
  }

  /** Exact up to 2^53, which holds every offset and address of a sound file. */
  u64(): number {
    const low = this.u32();
    const high = this.u32();
    // V8 stores a small integer in place, but boxes the same number where it comes from float arithmetic.
    return high === 0 ? low : low + high * 2 ** 32;
  }

  unsigned(size: number): number {
    if (size === 4) return this.u32();
    let value = 0;
    for (let index = 0; index < size; index++) value += this.u8() * 256 ** index;
    return value;
  }

  signed(size: number): number {
    return Number(BigInt.asIntN(8 * size, this.big(size)));
  }

  big(size: number): bigint {
    return this.take(size).reduceRight((value, byte) => (value << 8n) | BigInt(byte), 0n);
  }

  uleb(): number {
    let byte = this.u8();
    let value = byte & LEB_DIGIT;
    for (let scale = LEB_MORE; byte & LEB_MORE; scale *= LEB_MORE) {
      byte = this.u8();
      value += (byte & LEB_DIGIT) * scale;
    }
    return value;
  }

  sleb(): number {
    const start = this.position;
    const value = this.uleb();
    const negative = (this.bytes[this.position - 1] as number) & LEB_SIGN;
    return negative ? value - 2 ** (LEB_BITS * (this.position - start)) : value;
  }

  bigLeb(signed: boolean): bigint {
    let value = 0n;
    for (let index = 0; index < LEB_MOST_BYTES; index++) {
      const byte = this.u8();
      value |= BigInt(byte & LEB_DIGIT) << BigInt(LEB_BITS * index);
      if (byte & LEB_MORE) continue;
      return signed && byte & LEB_SIGN ? BigInt.asIntN(LEB_BITS * (index + 1), value) : value;
    }
    throw damaged(this.path, "a number has no end");
  }

  string(): string {
    const start = this.skip(0);
    this.skip(this.bytes.indexOf(0, start) - start);
    return this.bytes.toString("utf8", start, this.skip(1));
  }

  /** Steps over DWARF's length field, and gives the position at which that says its record ends. */
  recordEnd(): number {
    const short = this.u32();
    const length = short === LENGTH_IS_64_BIT ? this.u64() : short;
    this.position = this.skip(length);
    return this.position + length;
  }

  /** Steps over a record that opens with DWARF's length field. `body` keeps this reader's positions. */
  record(): { body: ByteReader; offsetSize: number } {
    const field = this.position;
    const end = this.recordEnd();
    const body = this.slice(this.position, end);
    this.position = end;
    return { body, offsetSize: body.position - field > 4 ? 8 : 4 };
  }

  #pastEnd(): Error {
    return damaged(this.path, "a record runs past the end of its section");
  }
}
