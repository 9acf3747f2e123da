// What a hit records of each item of a walk. It depends only on the item's type and depth, so sites share it.

import type { CollectionLimits } from "../../model/collection.js";
import { cached, onceEach } from "../../model/memo.js";
import type { ItemProgram, Walker } from "../../model/probe.js";
import { layOut } from "../../model/record-layout.js";
import { variable } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import type { Item } from "../../model/view.js";
import type { WalkCall } from "../expression/walks.js";
import { FieldList } from "./fields.js";

/** How many containers, and how many smart pointers, a value is within. */
export interface Depth {
  readonly containers: number;
  readonly pointers: number;
}

/** For one tracepoint. Types that all lead to each other could otherwise take minutes to plan. */
const MAX_ITEM_PROGRAMS = 20_000;

type FollowItem = (list: FieldList, value: Value, depth: Depth) => void;

const keyOf = ({ containers, pointers }: Depth): string => `${containers} ${pointers}`;

export class Walkers {
  readonly #walkers = new WeakMap<Item, Map<string, Walker>>();
  #programs = 0;

  constructor(
    readonly limits: CollectionLimits,
    private readonly follow: FollowItem,
  ) {}

  /** `depth` is that of the items. Undefined once there are too many. */
  of({ walk, item }: WalkCall, most: number, depth: Depth): Walker | undefined {
    const known = cached(this.#walkers, item, () => new Map<string, Walker>());
    const key = `${most} ${keyOf(depth)}`;
    if (!known.has(key) && this.#programs >= MAX_ITEM_PROGRAMS) return undefined;
    return cached(known, key, () => ({
      walk,
      most,
      depth: depth.containers,
      item: this.#program(item, walk.words, depth),
    }));
  }

  #program({ key, value }: Item, words: number, depth: Depth): ItemProgram {
    this.#programs++;
    const list = new FieldList();
    for (let index = 0; index < words; index++) list.hold(variable(index));
    for (const part of key ? [key, value] : [value]) this.follow(list, part, depth);
    return { key, value, fields: list.fields };
  }
}

const mostBytesOfItem = onceEach(({ fields }: ItemProgram): number =>
  fields.reduce((sum, field) => sum + (field.kind === "walk" ? mostBytesOf(field.walker) : 0), layOut(fields).maxSize),
);

/** With each text at its limit. */
export const mostBytesOf = onceEach(({ most, item, cases = [] }: Walker): number => {
  return most * cases.reduce((largest, it) => Math.max(largest, mostBytesOfItem(it.item)), mostBytesOfItem(item));
});
