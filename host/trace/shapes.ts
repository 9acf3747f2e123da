// Checks that objects from a file have the shape that their types promise. The objects share parts and run in circles,
// so each is checked once, from a queue.

import { linkedType } from "../model/type.js";

/** Throws where `value` is wrong. Its parts are checked through `later`. */
export type Shape = (value: unknown, later: (part: unknown, shape: Shape) => void) => void;

type Members = Readonly<Record<string, Shape>>;

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

function demand(holds: boolean): asserts holds {
  if (!holds) throw new RangeError("a note has the wrong shape");
}

export const where =
  (holds: (value: unknown) => boolean): Shape =>
  (value) =>
    demand(holds(value));

export const between = (least: number, most: number): Shape =>
  where((value) => Number.isInteger(value) && least <= (value as number) && (value as number) <= most);

export const oneOf = (...choices: unknown[]): Shape => where((value) => choices.includes(value));

export const string = where((value) => typeof value === "string");
export const boolean = oneOf(true, false);
export const bigint = where((value) => typeof value === "bigint");
export const bytes = where((value) => value instanceof Uint8Array);
export const integer = where(Number.isInteger);
export const natural = between(0, Infinity);

export const optional =
  (shape: Shape): Shape =>
  (value, later) =>
    value === undefined || later(value, shape);

export const listOf =
  (item: Shape): Shape =>
  (value, later) => {
    demand(Array.isArray(value));
    for (const each of value) later(each, item);
  };

export const mapOf =
  (key: Shape, item: Shape): Shape =>
  (value, later) => {
    demand(value instanceof Map);
    for (const entry of value) [key, item].forEach((shape, index) => later(entry[index], shape));
  };

export const lazy =
  (target: Shape): Shape =>
  (value, later) => {
    demand(isObject(value));
    later(linkedType(value), target);
  };

/** Members that are not named may be anything, so that a later release can add some. */
export const object =
  (members: Members): Shape =>
  (value, later) => {
    demand(isObject(value));
    for (const name in members) later(value[name], members[name]!);
  };

/** The member named `tag` says which shape it has. `other` is for the tags that are not listed. */
export function tagged(tag: string, variants: Readonly<Record<string, Members>>, other?: Members): Shape {
  const shapes = new Map(Object.entries(variants).map(([name, members]) => [name, object(members)]));
  const otherShape = other && object(other);
  return (value, later) => {
    demand(isObject(value) && typeof value[tag] === "string");
    const shape = shapes.get(value[tag]) ?? otherShape;
    demand(shape !== undefined);
    shape(value, later);
  };
}

export const all =
  (...shapes: Shape[]): Shape =>
  (value, later) =>
    shapes.forEach((shape) => shape(value, later));

export interface Extent {
  /** How many objects it has, counting a shared one each time that it is reached. */
  readonly size: number;
  readonly depth: number;
}

/** Readers recurse into these, so a few shared nodes could cost them any amount of time or stack. */
export function bounded(most: Extent, uncounted?: string): Shape {
  const extents = new WeakMap<object, Extent>();
  const extentOf = (value: Record<string, unknown>): Extent => {
    let extent = extents.get(value);
    if (extent) return extent;
    let [size, depth] = [1, 1];
    for (const name in value) {
      const part = value[name];
      if (
        !isObject(part) ||
        part instanceof Uint8Array ||
        name === uncounted ||
        (name === "type" && !("name" in value))
      )
        continue;
      const inner = extentOf(part);
      size += inner.size;
      depth = Math.max(depth, inner.depth + 1);
    }
    demand(size <= most.size && depth <= most.depth);
    extents.set(value, (extent = { size, depth }));
    return extent;
  };
  return (value) => isObject(value) && extentOf(value);
}

export function checkShape(root: unknown, rootShape: Shape): void {
  const queue: [unknown, Shape][] = [];
  const seen = new Map<Shape, Set<unknown>>();
  const later = (part: unknown, shape: Shape): void => {
    if (!isObject(part)) return shape(part, later);
    if (!seen.has(shape)) seen.set(shape, new Set());
    if (seen.get(shape)!.has(part)) return;
    seen.get(shape)!.add(part);
    queue.push([part, shape]);
  };
  later(root, rootShape);
  for (let next; (next = queue.pop());) next[1](next[0], later);
}
