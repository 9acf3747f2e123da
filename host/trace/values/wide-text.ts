// Reads a string of UTF-16 or UTF-32 as the UTF-8 that every other text is.

import type { SequenceShape } from "../../compile/expression/shape.js";
import { codeOf, FIRST_NON_ASCII } from "../../model/byte-writer.js";
import { REDACTED } from "./absence.js";
import type { Machine } from "./machine.js";
import type { Reader } from "./reader-context.js";
import { type Reading, TextReading } from "./reading.js";

const UTF16_BYTES = 2;
const SURROGATE = { high: 0xd800, low: 0xdc00, count: 0x400, firstCodePoint: 0x10000 };
/** Of the bytes that follow the first of a character. */
const CONTINUATION = { mark: 0x80, bits: 6, mask: 0x3f };
const BYTE_MASK = 0xff;
const STAR = codeOf("*");

const isSurrogate = (unit: number | undefined, first: number): boolean =>
  unit !== undefined && unit >= first && unit < first + SURROGATE.count;

/** What is no character is encoded as if it were one. That is not UTF-8, so it is shown as damaged, and nothing is lost. */
function appendUtf8(bytes: number[], point: number): void {
  if (point < FIRST_NON_ASCII) return void bytes.push(point);
  const tail: number[] = [];
  let rest = point;
  // Each further byte leaves the first one bit fewer.
  do {
    tail.unshift(CONTINUATION.mark | (rest & CONTINUATION.mask));
    rest >>>= CONTINUATION.bits;
  } while (rest >= 1 << (CONTINUATION.bits - tail.length));
  bytes.push((~(BYTE_MASK >> (tail.length + 1)) & BYTE_MASK) | rest, ...tail);
}

function utf8Of(units: readonly number[], isUtf16: boolean, isCut: boolean): Uint8Array {
  const bytes: number[] = [];
  for (let at = 0; at < units.length; at++) {
    let point = units[at]!;
    const opensPair = isUtf16 && isSurrogate(point, SURROGATE.high);
    if (opensPair && isCut && at === units.length - 1) break;
    if (opensPair && isSurrogate(units[at + 1], SURROGATE.low))
      point = SURROGATE.firstCodePoint + (point - SURROGATE.high) * SURROGATE.count + (units[++at]! - SURROGATE.low);
    appendUtf8(bytes, point);
  }
  return Buffer.from(bytes);
}

class WideTextReader implements Reader {
  constructor(
    private readonly units: Reader,
    private readonly isUtf16: boolean,
    private readonly text: NonNullable<SequenceShape["text"]>,
  ) {}

  read(machine: Machine): Reading {
    const array = this.units.read(machine);
    if (array.kind !== "array") return array;
    const { terminated, limit } = this.text;
    const units: number[] = [];
    let isCut = array.cut;
    for (const item of array.items) {
      if (item.kind !== "scalar" && units.length === 0) return item;
      const hasEnded = terminated && item.kind === "scalar" && item.isZero;
      const isMasked = item.kind === "missing" && item.cause === REDACTED;
      const unit = item.kind === "scalar" ? Number(item.bits) : isMasked ? STAR : undefined;
      if (hasEnded || unit === undefined || units.length === limit) {
        isCut = !hasEnded;
        break;
      }
      units.push(unit);
    }
    return new TextReading(utf8Of(units, this.isUtf16, isCut), isCut);
  }
}

/** `elements` reads the sequence as an array. */
export const asShown = (elements: Reader, { text, element }: SequenceShape): Reader =>
  text ? new WideTextReader(elements, element.size === UTF16_BYTES, text) : elements;
