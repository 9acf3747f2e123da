// Scans many records at once for the signs of a secret that no name leads to. Most have none, and this is all that they cost.

import { codeOf, FIRST_NON_ASCII } from "../../model/byte-writer.js";
import { HALF_WORD, WORD } from "../../model/record-layout.js";
import { SECRET_SIGNS, secretsIn, type TextRules } from "./texts.js";

/** A shorter secret among the program's arguments is too likely to be a part of other values. */
const SHORTEST_SOUGHT_ARGUMENT = 6;
const SCHEME_END = Buffer.from("://");
const LONGEST_URL = 4096;
const SPACE = codeOf(" ");
/** By byte. A URL that has a secret has one of these after its scheme. */
const IS_URL_MARK = new Uint8Array(2 * FIRST_NON_ASCII);
for (const mark of ":@=") IS_URL_MARK[codeOf(mark)] = 1;

const HASH = { multiplier: 0x9e3779b1, bits: 16 };
const hashOf = (half: number): number => Math.imul(half, HASH.multiplier) >>> -HASH.bits;

export class Signs {
  /** What was masked in the commands of the run. Values may hold the same bytes. */
  readonly arguments: Buffer[] = [];
  /** 1 at the hash of any four bytes of those. Copying a text leaves such fragments in registers. */
  #isFragment: Uint8Array | undefined;

  constructor(private readonly rules: TextRules) {}

  addArgument(text: string): void {
    const secret = Buffer.from(text);
    if (secret.length < SHORTEST_SOUGHT_ARGUMENT) return;
    this.arguments.push(secret);
    this.#isFragment ??= new Uint8Array(2 ** HASH.bits);
    for (let at = 0; at + HALF_WORD <= secret.length; at++) this.#isFragment[hashOf(secret.readInt32LE(at))] = 1;
  }

  /** Where they are, in order. `bytes` starts at a word of a record. */
  in(bytes: Buffer, hasMemory: boolean): number[] {
    const signs = this.#fragmentsIn(bytes);
    if (!hasMemory) return signs;
    const eachOf = (sought: Buffer, visit: (at: number) => unknown): void => {
      for (let at = bytes.indexOf(sought); at >= 0; at = bytes.indexOf(sought, at + sought.length)) visit(at);
    };
    const { anywhere, inUrls } = this.rules;
    for (const secret of this.arguments) eachOf(secret, (at) => signs.push(at));
    if (anywhere) for (const { index } of bytes.toString("latin1").matchAll(SECRET_SIGNS)) signs.push(index);
    else if (inUrls) eachOf(SCHEME_END, (at) => this.#mayBeSecretUrl(bytes, at) && signs.push(at));
    return signs.sort((a, b) => a - b);
  }

  #fragmentsIn(bytes: Buffer): number[] {
    const [isFragment, signs] = [this.#isFragment, new Array<number>()];
    if (!isFragment) return signs;
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = 0; at + WORD <= bytes.length; at += WORD)
      if (isFragment[hashOf(view.getInt32(at, true))]) signs.push(at);
    return signs;
  }

  #mayBeSecretUrl(bytes: Buffer, at: number): boolean {
    let [end, marks] = [at + SCHEME_END.length, 0];
    const limit = Math.min(bytes.length, at + LONGEST_URL);
    for (; end < limit && bytes[end]! > SPACE; end++) marks |= IS_URL_MARK[bytes[end]!]!;
    return marks !== 0 && secretsIn(bytes.toString("latin1", at, end), this.rules, true).length > 0;
  }
}
