// A variable in memory keeps the text of each `char *` of the program that is stored in it, as a scalar variable does.

import { cached } from "../../model/memo.js";
import type { Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import type { Context } from "./context.js";
import { HitMachine, machineOf } from "./hit-memory.js";
import type { DHit } from "./hit.js";
import type { Operand, TextOperand, WordOperand } from "./instructions.js";
import { stringOf } from "./strings.js";
import { shown } from "./texts.js";
import type { Typed } from "./typed.js";
import { isTextPointer } from "./types.js";
import { UNREADABLE } from "./values.js";

const pointerOffsets = new WeakMap<Type, readonly number[]>();

function textPointersIn(type: Type): readonly number[] {
  const within = (part: Type, start: number): number[] => textPointersIn(part).map((offset) => start + offset);
  return cached(pointerOffsets, type, () => {
    if (type.kind === "struct" || type.kind === "union")
      return type.members.flatMap((it) => within(it.type, it.offset));
    if (type.kind !== "array") return isTextPointer(type) ? [0] : [];
    const { element, size } = type;
    const length = textPointersIn(element).length > 0 ? size / element.size : 0;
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
  const offsets = textPointersIn(value.type).map(BigInt);
  if (offsets.length === 0) return;
  const { store, options } = context.shared;
  const { place } = value;
  const source =
    place.kind === "memory" && isInVariable(context, place.address) ? context.word(place.address) : undefined;
  // What is shown has its texts copied at the hit.
  const operands: Operand[] = [address, source ?? shown(context, value)];
  context.act(operands, (hit: DHit, where: bigint, from: bigint) => {
    const { memory } = new HitMachine(hit, store, true);
    for (const offset of offsets) {
      if (source !== undefined) {
        memory.keepText(where + offset, memory.keptText(from + offset) ?? UNREADABLE);
        continue;
      }
      const { bytes, rest } = memory.text(memory.pointerAt(where + offset), options.strsize, true);
      memory.keepText(where + offset, rest ? UNREADABLE : stringOf(bytes));
    }
  });
}

function isInVariable(context: Context, address: Term): boolean {
  if (address.op === "local") return context.variableAddresses.has(address.offset);
  return (
    address.op === "binary" &&
    address.operator === "add" &&
    [address.left, address.right].some((it) => isInVariable(context, it))
  );
}

export function withKeptText(context: Context, typed: Typed): Typed {
  const { type, place, text } = typed;
  if (text !== undefined || !isTextPointer(type) || place.kind !== "memory" || !isInVariable(context, place.address))
    return typed;
  const { store } = context.shared;
  const run = (hit: DHit, where: bigint): string => machineOf(hit, store).memory.keptText(where) ?? UNREADABLE;
  return {
    ...typed,
    text: context.call({ operands: [context.word(place.address)], run, nature: "varying", mayFault: true }, true),
  };
}
