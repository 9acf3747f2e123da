// D's strings are bytes. They are held with one character a byte, so that lengths, columns and order are C's.

import { isUtf8 } from "node:buffer";
import { UNSAFE_CHARACTERS, forTerminal } from "../../trace/values/terminal.js";

const PLAIN = /^[\t\n -~]*$/;
/** A lead byte with its followers, or a stray byte. */
const NON_ASCII = /[\xc0-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf7][\x80-\xbf]{3}|[\x80-\xff]/g;
const C_ESCAPES = new Map([...'\x07\b\t\n\v\f\r"\\'].map((it, index) => [it, `\\${'abtnvfr"\\'[index]}`]));

export function bytesOf(text: string): string {
  return PLAIN.test(text) ? text : Buffer.from(text).toString("latin1");
}

export function textOf(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}

export function stringOf(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
}

export function untilZero(bytes: Uint8Array): string {
  const end = bytes.indexOf(0);
  return stringOf(end < 0 ? bytes : bytes.subarray(0, end));
}

const octal = (byte: string): string => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;

/** Lines and tabs stay. What else could steer a terminal is spelt out, and so is a byte that is not UTF-8. */
export function harmless(bytes: string): string {
  if (PLAIN.test(bytes)) return bytes;
  const valid = bytes.replace(NON_ASCII, (run) =>
    isUtf8(Buffer.from(run, "latin1")) ? run : run.replace(/./gs, octal),
  );
  return bytesOf(textOf(valid).replace(UNSAFE_CHARACTERS, (it) => (PLAIN.test(it) ? it : forTerminal(it))));
}

/** As C would write it between quotes. */
export function escaped(bytes: string): string {
  return bytes.replace(/[^ -~]|["\\]/g, (byte) => C_ESCAPES.get(byte) ?? octal(byte));
}
