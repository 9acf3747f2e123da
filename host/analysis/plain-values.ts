// Most collected numbers and strings lie in a record just as the program held them. Those are read without the
// evaluator.

import { atMost, type Shape, shapeOf, type TextShape } from "../compile/expression/shape.js";
import { BYTE_BITS, isSigned } from "../compile/expression/types.js";
import type { Collected } from "../model/collection.js";
import type { Field } from "../model/probe.js";
import { hasTail, WORD } from "../model/record-layout.js";
import { splitOffset, type Term, TermNumbering } from "../model/term.js";
import type { Type } from "../model/type.js";
import type { Catalogue } from "../trace/catalogue.js";
import type { Columns } from "./columns.js";

interface InBody {
  /** In bytes, from the start of the body. */
  readonly offset: number;
  /** The word that holds its field's status, or -1, and what that is where the field is whole. */
  readonly status: number;
  readonly wholeStatus: number;
}

export interface PlainScalar extends InBody {
  /** An integer, float, enum or pointer of 1, 2, 4 or 8 bytes. */
  readonly type: Type;
  readonly size: number;
  readonly isSigned: boolean;
}

export interface PlainText extends InBody {
  /** The most bytes that are shown. */
  readonly size: number;
  readonly isTerminated: boolean;
  /** Where it is in the tail, which starts at `offset`: the words that hold the statuses of what comes before it. */
  readonly earlierStatuses?: readonly number[];
  /** The word before its status is a `char *`. */
  readonly mayBeNull?: boolean;
}

const PLAIN_SIZES = [1, 2, 4, 8];
const EXTENDED_BYTES: Record<string, number> = { signExtend8: 1, signExtend16: 2, signExtend32: 4 };

/** The term whose low `size` bytes `term` passes on as they are, if any. */
function widenedBy(term: Term, size: number): Term | undefined {
  if (term.op === "unary") return size <= (EXTENDED_BYTES[term.operator] ?? 0) ? term.operand : undefined;
  if (term.op !== "binary" || term.operator !== "and" || term.right.op !== "constant") return undefined;
  return BigInt.asIntN(size * BYTE_BITS, term.right.value) === -1n ? term.left : undefined;
}

/** Finds values in the bodies of one probe. Each method gives undefined where the value has to be worked out. */
export class PlainValues {
  readonly #fields: readonly Field[];
  readonly #offsets: readonly number[];
  readonly #tail: number;
  readonly #numbering = new TermNumbering();

  constructor({ probes, layouts }: Catalogue, probe: number) {
    this.#fields = probes[probe]!.collection.fields;
    this.#offsets = layouts[probe]!.offsets;
    this.#tail = layouts[probe]!.fixedSize;
  }

  scalar(shape: Shape): PlainScalar | undefined {
    if (shape.kind !== "scalar" || !PLAIN_SIZES.includes(shape.type.size)) return undefined;
    const { type } = shape;
    for (let term = shape.words[0]; term; term = widenedBy(term, type.size)) {
      const found =
        term.op !== "load" ? this.#inWord(term) : term.size >= type.size && this.#inBlock(term.address, term.size);
      if (found) return { ...found, type, size: type.size, isSigned: isSigned(type) };
    }
    return undefined;
  }

  text({ place, length, terminated: isTerminated, limit, pointer }: TextShape): PlainText | undefined {
    if (place.kind !== "memory") return undefined;
    const size = atMost(length, limit);
    const hasFixedLength = length?.op === "constant";
    const inBlock = hasFixedLength && this.#inBlock(place.address, size);
    if (inBlock) return { ...inBlock, size, isTerminated };
    const index = this.#fields.findIndex(
      (field) =>
        (field.kind === "text"
          ? isTerminated && (!length || hasFixedLength)
          : field.kind === "span" && this.#isAlike(field.length, length)) &&
        "limit" in field &&
        "address" in field &&
        field.limit >= size &&
        this.#isAlike(field.address, place.address),
    );
    if (index < 0) return undefined;
    const earlierStatuses = this.#fields
      .slice(0, index)
      .flatMap((field, at) => (hasTail([field]) ? [this.#statusOf(at)] : []));
    const inTail = { offset: this.#tail, status: this.#statusOf(index), wholeStatus: 0, earlierStatuses };
    return { ...inTail, size, isTerminated, mayBeNull: pointer !== undefined };
  }

  #inWord(term: Term): InBody | undefined {
    const index = this.#fields.findIndex((field) => "term" in field && this.#isAlike(field.term, term));
    if (index < 0) return undefined;
    const status = this.#fields[index]!.kind === "word" ? -1 : this.#statusOf(index);
    return { offset: this.#offsets[index]!, status, wholeStatus: 0 };
  }

  #inBlock(address: Term, size: number): InBody | undefined {
    const wanted = splitOffset(address);
    for (const [index, field] of this.#fields.entries()) {
      if (field.kind !== "block") continue;
      const block = splitOffset(field.address);
      const within = Number(wanted.offset - block.offset);
      if (this.#isAlike(block.base, wanted.base) && within >= 0 && within + size <= field.size) {
        const status = this.#statusOf(index);
        return { offset: (status + 1) * WORD + within, status, wholeStatus: field.size };
      }
    }
    return undefined;
  }

  #statusOf(field: number): number {
    return this.#offsets[field]! / WORD + (this.#fields[field]!.kind === "stack" ? 0 : 1);
  }

  #isAlike(a: Term | undefined, b: Term | undefined): boolean {
    return a && b ? this.#numbering.of(a) === this.#numbering.of(b) : a === b;
  }
}

export function plainScalarOf(catalogue: Catalogue, probe: number, item: Collected): PlainScalar | undefined {
  if (item.kind !== "value") return undefined;
  return new PlainValues(catalogue, probe).scalar(shapeOf(item.value, catalogue.probes[probe]!.collection.limits));
}

/** Where its bytes are in `columns.bytes`. -1 where the row lacks some of its field: ask the evaluator then. */
export function placeIn({ start, bytes }: Columns, row: number, { offset, status, wholeStatus }: PlainScalar): number {
  const body = start[row]! * WORD;
  return status < 0 || bytes.readUInt32LE(body + status * WORD) === wholeStatus ? body + offset : -1;
}
