// Copies text into a ByteWriter as a function on strings would escape it, and makes no string where it can help it.

import { isUtf8 } from "node:buffer";
import { type ByteWriter, FIRST_NON_ASCII } from "./byte-writer.js";

/** Bytes that lie in `source`, from `start` to `end`. With a view of `source`, they are copied four at a time. */
export interface ByteRange {
  readonly source: Uint8Array;
  readonly view: DataView | undefined;
  readonly start: number;
  readonly end: number;
}

/** What stands in for bytes that are not UTF-8. */
export const REPLACEMENT_CHARACTER = "\uFFFD";

// The bundle writes these in place, which it does not do for constants.
const enum Byte {
  bits = 8,
  mask = 0xff,
  inGroup = 4,
}
/** The first bytes of UTF-8's characters of three and of four bytes start from these. */
const FIRST_LEAD = { three: 0xe0, four: 0xf0 };
/** More characters than a language has in daily use. Random bytes would go on to millions. */
const MOST_CHARACTERS_KEPT = 1 << 14;

/** `escape` must treat each character by itself. */
export class Escapes {
  /** 1 for each ASCII character that is known to stand for itself. */
  readonly #isPlain = new Uint8Array(Byte.mask + 1);
  readonly #spellings: string[] = [];
  /** The same for other characters, by their bytes. */
  readonly #plainCharacters = new Set<number>();

  constructor(private readonly escape: (text: string) => string) {}

  /** False, with nothing written, where they are not UTF-8, or have U+FFFD or an escaped character that is not ASCII. */
  writeBytes(out: ByteWriter, text: ByteRange): boolean {
    const { source, view, end } = text;
    let { start } = text;
    const isPlain = this.#isPlain;
    const first = out.reserve(end - start);
    let at = first;
    for (const to = out.view; view !== undefined && start + Byte.inGroup <= end; at += Byte.inGroup) {
      const group = view.getInt32(start, true);
      const lower = isPlain[group & Byte.mask]! & isPlain[(group >> Byte.bits) & Byte.mask]!;
      if (!(lower & isPlain[(group >> (2 * Byte.bits)) & Byte.mask]! & isPlain[group >>> (3 * Byte.bits)]!)) break;
      to.setInt32(at, group, true);
      start += Byte.inGroup;
    }
    const { buffer } = out;
    for (; start < end && isPlain[source[start]!] === 1; start++) buffer[at++] = source[start]!;
    if (start === end) return true;
    out.length = at;
    return this.#writeRest(out, source, start, end) || ((out.length = first), false);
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

  #writeRest(out: ByteWriter, source: Uint8Array, start: number, end: number): boolean {
    while (start < end) {
      const code = source[start]!;
      if (code < FIRST_NON_ASCII) {
        if (this.#isPlain[code] === 1) out.byte(code);
        else out.text(this.#spellings[code] ?? this.#learn(code));
        start++;
        continue;
      }
      const size = code < FIRST_LEAD.three ? 2 : code < FIRST_LEAD.four ? 3 : 4;
      if (start + size > end) return false;
      let bytes = 0;
      for (let at = 0; at < size; at++) bytes |= source[start + at]! << (at * Byte.bits);
      if (!this.#plainCharacters.has(bytes) && !this.#learnCharacter(source.subarray(start, start + size), bytes))
        return false;
      out.halves(bytes, 0, size);
      start += size;
    }
    return true;
  }

  #learn(code: number): string {
    const character = String.fromCharCode(code);
    const spelling = (this.#spellings[code] = this.escape(character));
    this.#isPlain[code] = Number(spelling === character);
    return spelling;
  }

  /** Gives whether it stands for itself. */
  #learnCharacter(bytes: Uint8Array, key: number): boolean {
    const character = isUtf8(bytes) ? Buffer.from(bytes).toString() : REPLACEMENT_CHARACTER;
    if (character === REPLACEMENT_CHARACTER || this.escape(character) !== character) return false;
    if (this.#plainCharacters.size >= MOST_CHARACTERS_KEPT) this.#plainCharacters.clear();
    this.#plainCharacters.add(key);
    return true;
  }
}
