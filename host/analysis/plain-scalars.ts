// Most collected numbers lie in a record just as the program held them. Those are read without the evaluator.

import { shapeOf } from "../expression/shape.js";
import { BYTE_BITS, isSigned } from "../expression/types.js";
import type { Collected } from "../model/collection.js";
import { WORD } from "../model/record-layout.js";
import { splitOffset, type Term, TermNumbering } from "../model/term.js";
import type { Type } from "../model/type.js";
import type { Catalogue } from "../trace/catalogue.js";
import { type Columns, HALVES } from "./columns.js";

export interface PlainScalar {
  /** An integer, float, enum or pointer of 1, 2, 4 or 8 bytes. */
  readonly type: Type;
  readonly size: number;
  readonly isSigned: boolean;
  /** In bytes, from the start of the body. */
  readonly offset: number;
  /** The word that holds its field's status, or -1, and what that is where the field is whole. */
  readonly status: number;
  readonly wholeStatus: number;
}

const PLAIN_SIZES = [1, 2, 4, 8];
const EXTENDED_BYTES: Record<string, number> = { signExtend8: 1, signExtend16: 2, signExtend32: 4 };

/** The term whose low `size` bytes `term` passes on as they are, if any. */
function widenedBy(term: Term, size: number): Term | undefined {
  if (term.op === "unary") return size <= (EXTENDED_BYTES[term.operator] ?? 0) ? term.operand : undefined;
  if (term.op !== "binary" || term.operator !== "and" || term.right.op !== "constant") return undefined;
  return BigInt.asIntN(size * BYTE_BITS, term.right.value) === -1n ? term.left : undefined;
}

/** Undefined where the value has to be worked out. */
export function plainScalarOf(catalogue: Catalogue, probe: number, item: Collected): PlainScalar | undefined {
  const { fields, limits } = catalogue.probes[probe]!.collection;
  const { offsets } = catalogue.layouts[probe]!;
  const shape = item.kind === "value" ? shapeOf(item.value, limits) : undefined;
  if (shape?.kind !== "scalar" || !PLAIN_SIZES.includes(shape.type.size)) return undefined;
  const { type } = shape;
  const scalar = { type, size: type.size, isSigned: isSigned(type) };
  const numbering = new TermNumbering();
  const isAlike = (a: Term | undefined, b: Term | undefined): boolean =>
    a && b ? numbering.of(a) === numbering.of(b) : a === b;

  for (let term = shape.words[0]; term; term = widenedBy(term, type.size)) {
    for (const [index, field] of fields.entries()) {
      const offset = offsets[index]!;
      const status = offset / WORD + 1;
      if ((field.kind === "word" || field.kind === "result") && term.op !== "load" && isAlike(field.term, term)) {
        return { ...scalar, offset, status: field.kind === "word" ? -1 : status, wholeStatus: 0 };
      }
      if (field.kind !== "block" || term.op !== "load" || term.size < type.size) continue;
      const [block, wanted] = [splitOffset(field.address), splitOffset(term.address)];
      const within = Number(wanted.offset - block.offset);
      if (isAlike(block.base, wanted.base) && within >= 0 && within + term.size <= field.size) {
        return { ...scalar, offset: offset + 2 * WORD + within, status, wholeStatus: field.size };
      }
    }
  }
  return undefined;
}

/** Where its bytes are in `columns.halves.buffer`. -1 where the row lacks some of its field: ask the evaluator then. */
export function placeIn(columns: Columns, row: number, { offset, status, wholeStatus }: PlainScalar): number {
  const start = columns.start[row]!;
  return status < 0 || columns.halves[HALVES * (start + status)] === wholeStatus ? start * WORD + offset : -1;
}
