// Adds the rows that threads have aggregated to the script's aggregations. native/common/tables.h has their layout.

import { TOTALS } from "../../generated/layout.js";
import { WORD_BITS } from "../../compile/expression/types.js";
import type { Capture, Field } from "../../model/probe.js";
import { HALF_WORD, layOut, WORD } from "../../model/record-layout.js";
import { type Aggregator, sizeOfText } from "../../model/statement.js";
import { capturesOf } from "../../trace/captures.js";
import type { Row } from "../../tracer/buffer/tables.js";
import type { Totals } from "./aggregations.js";
import { allOf, type Executor, inTurn, readerFor, slotOf } from "./executor.js";
import type { DHit } from "./hit.js";
import type { InstructionOf } from "./instructions.js";
import type { RowShape } from "./placement.js";
import { UNREADABLE } from "./values.js";

/** `hitWith` gives a hit that stands for all those of the row, with the stack among these captures. */
export type RowReader = (row: Row, hitWith: (captures: readonly Capture[]) => DHit) => void;

export const probeNumberOf = ({ bytes, key }: Row): number => bytes.readUInt32LE(key);
export const shapeNumberOf = ({ bytes, key }: Row): number => bytes.readUInt32LE(key + HALF_WORD);

function wideAt(bytes: Buffer, start: number, end: number): bigint {
  let value = 0n;
  for (let offset = end - WORD; offset >= start; offset -= WORD)
    value = (value << BigInt(WORD_BITS)) | bytes.readBigUInt64LE(offset);
  return value;
}

function totalsOf({ bytes, totals }: Row, aggregator: Aggregator): Totals {
  const count = bytes.readBigUInt64LE(totals + TOTALS.count);
  if (aggregator === "count") return { count, sum: count, squares: 0n };
  if (aggregator === "min" || aggregator === "max")
    return { count, sum: bytes.readBigInt64LE(totals + TOTALS.sum), squares: 0n };
  const sum = BigInt.asIntN(2 * WORD_BITS, wideAt(bytes, totals + TOTALS.sum, totals + TOTALS.squares));
  return {
    count,
    sum,
    squares: aggregator === "squares" ? wideAt(bytes, totals + TOTALS.squares, totals + TOTALS.size) : 0n,
  };
}

export function rowReader(
  executor: Executor,
  aggregate: InstructionOf<"aggregate">,
  { inputs, stackDepth, instructions }: RowShape,
): RowReader {
  const makeKeys = inTurn(instructions.map((it) => executor.step(it)));
  const [keys, bucket] = [allOf(aggregate.keys), readerFor(aggregate.bucket)];
  const stack: Field[] = stackDepth === undefined ? [] : [{ kind: "stack", limit: stackDepth }];
  const layout = layOut(stack);
  return (row, hitWith) => {
    const { bytes } = row;
    const totals = totalsOf(row, aggregate.aggregator);
    if (totals.count === 0n) return;
    let next = row.key + WORD;
    const values = inputs.map(({ isText }) => {
      const [start, word] = [next + WORD, bytes.readBigInt64LE(next)];
      next += isText ? sizeOfText(Math.max(0, Number(word))) : WORD;
      if (!isText) return BigInt.asUintN(WORD_BITS, word);
      return word < 0n ? UNREADABLE : bytes.toString("latin1", start, start + Number(word));
    });
    const hit = hitWith(stack.length > 0 ? capturesOf(stack, layout, bytes.subarray(next, row.totals)) : []);
    inputs.forEach((input, index) => (hit.values[slotOf(input)] = values[index]!));
    makeKeys(hit);
    aggregate.aggregation.add(keys(hit), totals, Number(bucket(hit)));
  };
}
