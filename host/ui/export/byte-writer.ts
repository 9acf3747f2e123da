import { BYTE_BITS } from "../../compile/expression/types.js";

const HALF = { size: 4, range: 2 ** 32 };

/** Little-endian bytes, in a buffer that grows. */
export class ByteWriter {
  length = 0;
  #buffer = Buffer.allocUnsafe(1 << 16);

  uint32(value: number): void {
    const at = this.#reserve(HALF.size);
    this.#buffer.writeUInt32LE(value >>> 0, at);
  }

  uint64(value: number): void {
    this.uint32(value);
    this.uint32(Math.floor(value / HALF.range));
  }

  integer(value: bigint, size: number): void {
    const at = this.#reserve(size);
    for (let byte = 0; byte < size; byte++)
      this.#buffer[at + byte] = Number(BigInt.asUintN(BYTE_BITS, value >> BigInt(byte * BYTE_BITS)));
  }

  bytes(source: Uint8Array, start = 0, size = source.length): void {
    const at = this.#reserve(size);
    for (let byte = 0; byte < size; byte++) this.#buffer[at + byte] = source[start + byte]!;
  }

  /** A copy of what has been written, after which it is empty. */
  take(): Buffer {
    const bytes = Buffer.from(this.#buffer.subarray(0, this.length));
    this.length = 0;
    return bytes;
  }

  #reserve(size: number): number {
    if (this.length + size > this.#buffer.length)
      this.#buffer = Buffer.concat([this.#buffer], 2 * (this.length + size));
    return (this.length += size) - size;
  }
}
