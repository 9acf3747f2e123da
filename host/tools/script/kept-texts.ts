// A variable in memory keeps the text of each `char *` or string class that is stored in it, as a scalar variable does.

import { cached } from "../../model/memo.js";
import type { Type } from "../../model/type.js";
import type { Context } from "./context.js";
import { machineOf, readerInOwnMemory } from "./hit-memory.js";
import type { DHit } from "./hit.js";
import type { Operand, TextOperand, WordOperand } from "./instructions.js";
import { shown } from "./texts.js";
import type { Typed } from "./typed.js";
import { isTextPointer } from "./types.js";
import { UNREADABLE } from "./values.js";

const pointerOffsets = new WeakMap<Type, readonly number[]>();

function pointersIn(type: Type): readonly number[] {
  const within = (part: Type, start: number): number[] => pointersIn(part).map((offset) => start + offset);
  return cached(pointerOffsets, type, () => {
    if (type.kind === "struct" || type.kind === "union")
      return type.members.flatMap((it) => within(it.type, it.offset));
    if (type.kind !== "array") return type.kind === "pointer" ? [0] : [];
    const { element, size } = type;
    const length = pointersIn(element).length > 0 ? size / element.size : 0;
    return Array.from({ length }, (_, index) => within(element, index * element.size)).flat();
  });
}

/** After a `char *` has been stored at that address. */
export function keepText(context: Context, address: WordOperand, text: TextOperand): void {
  const { store } = context.shared;
  context.act([address, text], (hit, where: bigint, it: string) => machineOf(hit, store).memory.keepText(where, it));
}

/** After a struct or an array has been stored at that address. */
export function keepTextsIn(context: Context, address: WordOperand, value: Typed): void {
  const offsets = pointersIn(value.type).map(BigInt);
  if (offsets.length === 0) return;
  const { store, options } = context.shared;
  const { place } = value;
  const source =
    place.kind === "memory" && context.isInVariable(place.address) ? context.word(place.address) : undefined;
  // What is shown has its texts copied at the hit.
  const operands: Operand[] = [address, source ?? shown(context, value)];
  const read = readerInOwnMemory(value.type, store, options.strsize);
  context.act(operands, (hit: DHit, where: bigint, from: bigint) => {
    const { memory } = machineOf(hit, store);
    // The texts of what was there before are not this value's.
    for (const offset of offsets)
      memory.keepText(where + offset, source === undefined ? undefined : memory.keptText(from + offset));
    if (source !== undefined) return;
    const { texts } = read(hit, where);
    for (const offset of offsets) memory.keepText(where + offset, texts.get(memory.pointerAt(where + offset)));
  });
}

export function withKeptText(context: Context, typed: Typed): Typed {
  const { type, place, text } = typed;
  if (text !== undefined || !isTextPointer(type) || place.kind !== "memory" || !context.isInVariable(place.address))
    return typed;
  const { store, options } = context.shared;
  const run = (hit: DHit, where: bigint): string =>
    machineOf(hit, store).memory.keptText(where)?.slice(0, options.strsize) ?? UNREADABLE;
  return {
    ...typed,
    text: context.call({ operands: [context.word(place.address)], run, nature: "varying", mayFault: true }, true),
  };
}
