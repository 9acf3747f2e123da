// What a hit records of each item of a walk. It depends only on the item's type and depth, so sites share it.

import type { CollectionLimits } from "../../model/collection.js";
import { cached, onceEach } from "../../model/memo.js";
import type { ItemProgram, Walker } from "../../model/probe.js";
import { layOut } from "../../model/record-layout.js";
import { variable } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import { type Item, viewOf } from "../../model/view.js";
import { resultsOf } from "../expression/dynamic.js";
import type { DynamicShape } from "../expression/shape.js";
import type { ItemsCall } from "../expression/walks.js";
import { FieldList } from "./fields.js";

/** How many containers, and how many smart pointers, a value is within. */
export interface Depth {
  readonly containers: number;
  readonly pointers: number;
}

/** For one tracepoint. Types that all lead to each other could otherwise take minutes to plan. */
const MAX_ITEM_PROGRAMS = 20_000;

/** Gives whether the value has any container or pointer to follow, so that its depth matters. */
type FollowItem = (list: FieldList, value: Value, depth: Depth) => boolean;

const keyOf = ({ containers, pointers }: Depth): string => `${containers} ${pointers}`;
const ANY_DEPTH = "";

export class Walkers {
  readonly #walkers = new WeakMap<object, Map<string, Walker | undefined>>();
  /** By the item's value. */
  readonly #programs = new WeakMap<Value, Map<string, ItemProgram>>();
  #programCount = 0;

  /** `isAsked` says that the tracepoint names its values. */
  constructor(
    readonly limits: CollectionLimits,
    private readonly isAsked: boolean,
    private readonly follow: FollowItem,
  ) {}

  /** `depth` is that of the items. Undefined once there are too many. */
  ofItems({ walk, item }: ItemsCall, most: number, depth: Depth): Walker | undefined {
    return this.#walker(item, `${most} ${keyOf(depth)}`, () => {
      return { walk, most, depth: depth.containers, item: this.#program(item, walk.words, depth) };
    });
  }

  /** Undefined too for a class from which none derives. */
  ofDynamic({ walk, types, style, method }: DynamicShape, depth: Depth): Walker | undefined {
    return this.#walker(types, `${keyOf(depth)} ${method}`, () => {
      const held = types.load?.({ depth: depth.containers, isAsked: this.isAsked });
      const found = held && method !== undefined ? resultsOf(held.cases, method) : held;
      if (!found || (found.cases.length === 0 && style !== "variant")) return undefined;
      const cases = found.cases.map(({ key, name, value, isTarget }) => {
        // What a printer shows counts its own depth.
        const containers = depth.containers + Number(isTarget === true && !viewOf(value.type));
        return { key, item: this.#program({ value }, walk.words, { ...depth, containers }, name) };
      });
      return { walk, most: 1, depth: depth.containers, item: this.#program(found.fallback, walk.words, depth), cases };
    });
  }

  #walker(subject: object, key: string, make: () => Walker | undefined): Walker | undefined {
    const known = cached(this.#walkers, subject, () => new Map<string, Walker | undefined>());
    return known.has(key) || this.#programCount < MAX_ITEM_PROGRAMS ? cached(known, key, make) : undefined;
  }

  #program({ key, value }: Item, words: number, depth: Depth, name?: string): ItemProgram {
    const known = cached(this.#programs, value, () => new Map<string, ItemProgram>());
    const keyAt = (where: string): string => `${where} ${words} ${name}`;
    let program = known.get(keyAt(ANY_DEPTH)) ?? known.get(keyAt(keyOf(depth)));
    if (program) return program;
    this.#programCount++;
    const list = new FieldList();
    for (let index = 0; index < words; index++) list.hold(variable(index));
    const nests = (key ? [key, value] : [value]).map((part) => this.follow(list, part, depth)).includes(true);
    known.set(keyAt(nests ? keyOf(depth) : ANY_DEPTH), (program = { key, value, name, fields: list.fields }));
    return program;
  }
}

const mostBytesOfItem = onceEach(({ fields }: ItemProgram): number =>
  fields.reduce((sum, field) => sum + (field.kind === "walk" ? mostBytesOf(field.walker) : 0), layOut(fields).maxSize),
);

/** With each text at its limit. */
export const mostBytesOf = onceEach(({ most, item, cases = [] }: Walker): number => {
  return most * cases.reduce((largest, it) => Math.max(largest, mostBytesOfItem(it.item)), mostBytesOfItem(item));
});
