// The walks that no printer has to write: over the elements of an array, and to what a pointer points to.

import { onceEach } from "../../model/memo.js";
import { type Term, variable } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { inMemory } from "../../model/value.js";
import type { Item } from "../../model/view.js";
import type { Step, Walk } from "../../model/walk.js";
import type { SequenceShape } from "./shape.js";
import { offsetBy } from "./terms.js";

/** One run of a walk. */
export interface WalkCall {
  readonly walk: Walk;
  readonly arguments: readonly Term[];
}

export interface ItemsCall extends WalkCall {
  readonly item: Item;
}

/** So few elements are read one by one. */
const MOST_UNROLLED = 4n;

const [ADDRESS, LEFT] = [variable(0), variable(1)];
const YIELD_ADDRESS: Step = { kind: "yield", words: [ADDRESS] };

function walkTo(
  type: Type,
  name: string,
  variables: number,
  steps: readonly Step[],
  stride?: number,
): Omit<ItemsCall, "arguments"> {
  const walk = { name: `${name} ${type.name}`, words: 1, stride, code: { variables, steps } };
  return { walk, item: { value: { type, place: inMemory(ADDRESS) } } };
}

const overElements = onceEach((element: Type) => {
  const body: Step[] = [
    YIELD_ADDRESS,
    { kind: "set", variable: 0, term: offsetBy(ADDRESS, element.size) },
    { kind: "set", variable: 1, term: offsetBy(LEFT, -1) },
  ];
  return walkTo(element, "each", 2, [{ kind: "while", condition: LEFT, body }], element.size);
});

const toTarget = onceEach((target: Type) => walkTo(target, "one", 1, [YIELD_ADDRESS]));

export function walkOverElements({ element, place, length, dimensions }: SequenceShape): ItemsCall | undefined {
  return place.kind !== "memory" || dimensions
    ? undefined
    : { ...overElements(element), arguments: [place.address, length] };
}

/** The walk that a probe takes where the elements lead to more memory. */
export function elementsWalk(shape: SequenceShape): ItemsCall | undefined {
  return shape.length.op === "constant" && shape.length.value <= MOST_UNROLLED ? undefined : walkOverElements(shape);
}

export const targetWalk = (target: Type, address: Term): ItemsCall => ({ ...toTarget(target), arguments: [address] });
