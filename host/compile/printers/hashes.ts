// The parts of the libraries' hash functions that are worked out before the run.

import { binary } from "../../model/arithmetic.js";
import { constant, type Term } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import { fixedBytes, textOf } from "../expression/compare.js";
import { Misuse } from "../expression/errors.js";
import { MOST_BYTES_PICKED_FROM } from "../expression/layout.js";
import { computed } from "../expression/places.js";
import { integerOf } from "../expression/scalars.js";
import { extended } from "../expression/terms.js";
import { arrayOf, BYTE_BITS, isIntegral, UNSIGNED_LONG, WORD_BITS, WORD_BYTES } from "../expression/types.js";

function literalIn(key: Value): Uint8Array {
  const text = textOf(key);
  const bytes = typeof text === "string" ? undefined : fixedBytes(text);
  if (!bytes) throw new Misuse("only a literal is hashed before the run");
  return bytes;
}

/** Little-endian. The last has the bytes that fill no word, and is there even without any. */
function wordsOf(bytes: Uint8Array): bigint[] {
  const padded = Buffer.concat([bytes, Buffer.alloc(WORD_BYTES)]);
  const length = Math.floor(bytes.length / WORD_BYTES) + 1;
  return Array.from({ length }, (_, index) => padded.readBigUInt64LE(index * WORD_BYTES));
}

const MURMUR = { multiplier: 0xc6a4a7935bd1e995n, shift: 47n, seed: 0xc70f6907n };

/** MurmurHash64A, with the seed of libstdc++'s `std::hash`. Its ABI fixes both. */
export function murmurHash(key: Value): Value {
  const bytes = literalIn(key);
  const times = (word: bigint): bigint => BigInt.asUintN(WORD_BITS, word * MURMUR.multiplier);
  const mixed = (word: bigint): bigint => word ^ (word >> MURMUR.shift);
  const words = wordsOf(bytes);
  const tail = words.pop()!;
  const start = MURMUR.seed ^ times(BigInt(bytes.length));
  const body = words.reduce((hash, word) => times(hash ^ times(mixed(times(word)))), start);
  const whole = bytes.length % WORD_BYTES === 0 ? body : times(body ^ tail);
  return computed(UNSIGNED_LONG, constant(mixed(times(mixed(whole)))));
}

/** Rust hashes this byte after a string's own. */
const END_OF_STR = 0xff;

function messageOf(key: Value): { words: Term[]; length: number } {
  const { type } = key;
  if (isIntegral(type) && type.size <= WORD_BYTES) {
    const word = extended(integerOf(key), type.size * BYTE_BITS, false);
    return { words: type.size < WORD_BYTES ? [word] : [word, constant(0)], length: type.size };
  }
  const bytes = Uint8Array.of(...literalIn(key), END_OF_STR);
  if (bytes.length >= MOST_BYTES_PICKED_FROM) throw new Misuse("this key is too long to hash");
  return { words: wordsOf(bytes).map(constant), length: bytes.length };
}

/** The words that SipHash takes in for a Rust integer or string. The highest byte of the last is the length. */
export function sipBlocks(key: Value): Value {
  const { words, length } = messageOf(key);
  const last = binary("or", words.pop()!, constant(BigInt(length) << BigInt(WORD_BITS - BYTE_BITS)));
  return computed(arrayOf(UNSIGNED_LONG, words.length + 1), ...words, last);
}
