// Node's buffer module, for the bundled readers. See build.js.

import { Buffer } from "buffer";

export { Buffer };

export const isUtf8 = (bytes: Uint8Array): boolean => Buffer.from(Buffer.from(bytes).toString()).equals(bytes);

const decodeSlowly = Buffer.prototype.toString as Buffer["toString"];
const NOT_ASCII = /[\x80-\xff]/;
/** QuickJS puts a call's arguments on the stack. */
const MOST_ARGUMENTS = 4096;

// The stand-in for Node's module decodes byte by byte, and most texts are ASCII.
Buffer.prototype.toString = function (this: Buffer, encoding?: BufferEncoding, start = 0, end?: number): string {
  const length = (end ?? this.length) - start;
  if ((encoding ?? "utf8") === "utf8" && length >= 0 && length <= MOST_ARGUMENTS && start + length <= this.length) {
    const bytes = new Uint8Array(this.buffer, this.byteOffset + start, length);
    const text = String.fromCharCode.apply(undefined, bytes as unknown as number[]);
    if (!NOT_ASCII.test(text)) return text;
  }
  return decodeSlowly.call(this, encoding, start, end);
};
