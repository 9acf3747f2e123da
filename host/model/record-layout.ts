// The body of a record, as a trampoline writes it and a trace stores it: 64-bit words at fixed places, then a tail.
//
//   word    the value
//   result  the value, a status
//   block   the address, a status, the bytes padded to a word
//   span    the address, a status; the bytes are in the tail, padded to a word
//   text    as span
//   walk    the number of items, a status; their bodies are in the tail
//   stack   a status; the return addresses are in the tail
//
// A status is the number of bytes captured, with the flags below.
//
// The host masks secrets afterwards. In memory they become a filler: a byte that the rest of the field lacks, which the upper
// half of the status then holds. A masked result has failed, and a masked word is `MASKED_WORD`.

import { NATIVE } from "../generated/layout.js";
import { roundUp } from "./address.js";
import type { Field } from "./probe.js";

export const WORD = 8;
/** Words are often handled as pairs of 32-bit halves, low half first, since a bigint costs an allocation. */
export const HALVES = 2;
export const HALF_WORD = WORD / HALVES;
export const HALF_RANGE = 2 ** 32;

/** Fewer bytes than were wanted: memory was unreadable, a walk was cut, or a stack did not reach its outermost frame. */
export const STATUS_SHORT = NATIVE.STATUS_SHORT;
export const STATUS_FAILED = NATIVE.STATUS_FAILED;
export const STATUS_MASKED = 1 << 31;
export const STATUS_LENGTH_MASK = STATUS_SHORT - 1;

/** An arbitrary pattern, which no register holds by chance. */
export const MASKED_WORD = { low: 0x2a9d_61c7, high: 0x2ae4_b53f };

/** Marks a return address as the pc of a frame that a signal interrupted. */
export const CALLER_INTERRUPTED = 1n << 63n;

/** The most that one snapshot may hold, counting each text and span at its limit. */
export const MAX_SNAPSHOT_BYTES = 256 * 1024;

export interface RecordLayout {
  /** Where each field starts, in bytes from the start of the body. */
  readonly offsets: readonly number[];
  readonly fixedSize: number;
  /** With the longest possible tail. */
  readonly maxSize: number;
}

function sizesOf(field: Field): { fixed: number; tail: number } {
  switch (field.kind) {
    case "word":
      return { fixed: WORD, tail: 0 };
    case "result":
      return { fixed: 2 * WORD, tail: 0 };
    case "block":
      return { fixed: 2 * WORD + roundUp(field.size, WORD), tail: 0 };
    case "span":
    case "text":
    case "walk":
      return { fixed: 2 * WORD, tail: roundUp(field.limit, WORD) };
    case "stack":
      return { fixed: WORD, tail: field.limit * WORD };
  }
}

/** Its status is its second word. */
export const hasBytesInTail = ({ kind }: Field): boolean => kind === "span" || kind === "text" || kind === "walk";

export function hasTail(fields: readonly Field[]): boolean {
  return fields.some((field) => hasBytesInTail(field) || field.kind === "stack");
}

export function layOut(fields: readonly Field[]): RecordLayout {
  const offsets: number[] = [];
  let fixedSize = 0;
  let tailSize = 0;
  for (const field of fields) {
    const { fixed, tail } = sizesOf(field);
    offsets.push(fixedSize);
    fixedSize += fixed;
    tailSize += tail;
  }
  return { offsets, fixedSize, maxSize: fixedSize + tailSize };
}
