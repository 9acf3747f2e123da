// Takes a value out of its snapshot, so that it can be used while another is selected.

import { nowhere, slice, wordAt } from "../../compile/expression/places.js";
import { arrayOf, BYTE_BITS } from "../../compile/expression/types.js";
import { onceEach } from "../../model/memo.js";
import { MAX_SNAPSHOT_BYTES } from "../../model/record-layout.js";
import type { Place, Value } from "../../model/value.js";
import { reasons } from "../../trace/values/errors.js";
import type { Machine } from "../../trace/values/machine.js";
import { Absence } from "../../trace/values/memory.js";
import type { Held } from "./evaluator.js";

/** A copy of the bytes, which keeps the reason for each one that is not known. */
function copyOf(place: Place, size: number, machine: Machine): Place {
  const runs: { why: string | undefined; bytes: number[] }[] = [];
  for (let offset = 0; offset < Math.min(size, MAX_SNAPSHOT_BYTES); offset++) {
    const word = machine.evaluate(wordAt(slice(place, offset, 1), 1));
    const why = word instanceof Absence ? word.why : undefined;
    if (runs.length === 0 || runs.at(-1)!.why !== why) runs.push({ why, bytes: [] });
    runs.at(-1)!.bytes.push(word instanceof Absence ? 0 : Number(BigInt.asUintN(BYTE_BITS, word)));
  }
  const pieces = runs.map(({ why, bytes }): { size: number; place: Place } => ({
    size: bytes.length,
    place: why === undefined ? { kind: "bytes", bytes: Uint8Array.from(bytes) } : nowhere(why),
  }));
  if (size > MAX_SNAPSHOT_BYTES) pieces.push({ size: size - MAX_SNAPSHOT_BYTES, place: nowhere(reasons.notCollected) });
  return pieces.length === 1 ? pieces[0]!.place : { kind: "pieces", pieces };
}

/** The same in any frame. As in GDB, a pointer in it leads into the frame that is selected when it is followed. */
export const frozen = onceEach(({ value, evaluator: { machine } }: Held): Value => {
  const length = value.length && machine.evaluate(value.length);
  if (length instanceof Absence) return { type: value.type, place: nowhere(length.why) };
  const type =
    value.type.kind === "array" && length !== undefined ? arrayOf(value.type.element, Number(length)) : value.type;
  return { type, place: copyOf(value.place, type.size, machine) };
});
