// Scans many records at once for the signs of a secret that no name leads to. Most have none, and this is all that they cost.

import { codeOf, FIRST_NON_ASCII } from "../../model/byte-writer.js";
import { WORD } from "../../model/record-layout.js";
import { hostLibrary } from "../../system/host-library.js";
// prettier-ignore
import {
  isDistinctive, SCHEME_END, SECRET_SIGNS, secretsIn, SHORTEST_DISTINCTIVE, type Stretch, type TextRules,
} from "./texts.js";

const findSchemeEnd = hostLibrary.func("uint32_t find_scheme_end(void *bytes, uint32_t at, uint32_t size)");
const LONGEST_URL = 4096;
const [SPACE, COLON, EQUALS, AT_SIGN] = [codeOf(" "), codeOf(":"), codeOf("="), codeOf("@")];

const byteSet = (pattern: RegExp): Uint8Array =>
  Uint8Array.from({ length: 2 * FIRST_NON_ASCII }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));
const [IS_OF_NAME, IS_DIGIT, ENDS_PORT] = [byteSet(/[\w.-]/), byteSet(/\d/), byteSet(/[/?#\0]/)];

const HASH = { multiplier: 0x9e3779b1, bits: 16 };
const hashOf = (half: number): number => Math.imul(half, HASH.multiplier) >>> -HASH.bits;

function isPortAt(bytes: Buffer, start: number): boolean {
  let end = start;
  while (IS_DIGIT[bytes[end]!]) end++;
  return end > start && ENDS_PORT[bytes[end]!] === 1;
}

/** A secret that is known only by what comes before it, as in `--password=admin`. It is the end of `bytes`. */
export interface Setting {
  readonly bytes: Buffer;
  readonly secretSize: number;
}

export class Signs {
  /** What was masked in the commands of the run, and is a secret wherever a value holds it. */
  readonly arguments: Buffer[] = [];
  /** The others that were masked there. */
  readonly settings: Setting[] = [];
  /** The stretches of the arguments that are long enough to tell. Copying a text leaves such fragments in registers. */
  readonly #fragments = new Set<number>();
  /** 1 at the hash of a fragment's first four bytes. */
  #mayBeFragment: Uint8Array | undefined;

  constructor(private readonly rules: TextRules) {}

  addArgument(argument: string, [from, to]: Stretch): void {
    const secret = Buffer.from(argument.slice(from, to));
    if (!isDistinctive(secret)) {
      const bytes = Buffer.from(argument.slice(0, to));
      if (from > 0 && isDistinctive(bytes)) this.settings.push({ bytes, secretSize: secret.length });
      return;
    }
    this.arguments.push(secret);
    this.#mayBeFragment ??= new Uint8Array(2 ** HASH.bits);
    for (let at = 0; at + SHORTEST_DISTINCTIVE <= secret.length; at++) {
      this.#mayBeFragment[hashOf(secret.readInt32LE(at))] = 1;
      this.#fragments.add(secret.readUIntLE(at, SHORTEST_DISTINCTIVE));
    }
  }

  get areOnlyUrls(): boolean {
    return this.arguments.length + this.settings.length === 0 && !this.rules.anywhere;
  }

  /** Where they are, in order. `bytes` starts at a word of a record. */
  in(bytes: Buffer, hasText: boolean): number[] {
    const signs = this.#fragmentsIn(bytes);
    if (!hasText) return signs;
    const { anywhere, inUrls } = this.rules;
    for (const sought of [...this.arguments, ...this.settings.map((it) => it.bytes)])
      for (let at = bytes.indexOf(sought); at >= 0; at = bytes.indexOf(sought, at + sought.length)) signs.push(at);
    if (anywhere) for (const { index } of bytes.toString("latin1").matchAll(SECRET_SIGNS)) signs.push(index);
    if (inUrls) {
      const size = bytes.length;
      for (let at = 0; (at = findSchemeEnd(bytes, at, size) as number) < size; at += SCHEME_END.length) {
        const isWide = bytes[at + 1] === 0;
        if (isWide || (!anywhere && this.#isSecretUrl(bytes, at))) signs.push(at);
      }
    }
    return signs.sort((a, b) => a - b);
  }

  #fragmentsIn(bytes: Buffer): number[] {
    const [mayBeFragment, signs] = [this.#mayBeFragment, new Array<number>()];
    if (!mayBeFragment) return signs;
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = 0; at + WORD <= bytes.length; at += WORD) {
      if (!mayBeFragment[hashOf(view.getInt32(at, true))]) continue;
      if (this.#fragments.has(bytes.readUIntLE(at, SHORTEST_DISTINCTIVE))) signs.push(at);
    }
    return signs;
  }

  /** The patterns take microseconds, so they are spared a URL that has only a port and plain parameters. */
  #isSecretUrl(bytes: Buffer, at: number): boolean {
    const limit = Math.min(bytes.length, at + LONGEST_URL);
    let end = at + SCHEME_END.length;
    let mayBeSecret = false;
    for (let name = end; end < limit && bytes[end]! > SPACE; end++) {
      const byte = bytes[end]!;
      if (IS_OF_NAME[byte]) continue;
      if (byte === AT_SIGN || (byte === COLON && !isPortAt(bytes, end + 1))) mayBeSecret = true;
      else if (byte === EQUALS) mayBeSecret ||= name === end || this.#isSecretName(bytes, name, end);
      name = end + 1;
    }
    return mayBeSecret && secretsIn(bytes.toString("latin1", at, end), this.rules, true).length > 0;
  }

  #isSecretName(bytes: Buffer, start: number, end: number): boolean {
    let name = "";
    for (let at = start; at < end; at++) name += String.fromCharCode(bytes[at]!);
    return this.rules.inUrls!(name);
  }
}
