// Types and terms share parts, and types run in circles, so they are stored as a table of nodes that refer to each
// other by index. Only a lazy node may refer forwards: whatever a file holds, nothing else can form a circle.

import type { Type, TypeLink } from "../model/type.js";

type Scalar = string | number | bigint | boolean | null | Uint8Array;
type Slot = Scalar | [node: number];

export type GraphNode = { object: Record<string, Slot> } | { list: Slot[] } | { map: Slot[] } | { lazy: number | null };

const isLink = (value: object): value is TypeLink =>
  Object.keys(value).every((key) => key === "type" || key === "load") && Object.keys(value).length > 0;

/**
 * Gives each node to `emit`, that of `root` last. A lazy type is kept only if something has asked for it, and its node
 * is not finished until this returns.
 */
export function flatten(root: object, emit: (node: GraphNode) => void): void {
  let count = 0;
  const indexes = new Map<object, number>();
  const unlinked: { node: { lazy: number | null }; target: object }[] = [];

  const slotOf = (value: unknown): Slot =>
    typeof value === "object" && value !== null && !(value instanceof Uint8Array)
      ? [indexOf(value)]
      : ((value ?? null) as Scalar);

  const nodeOf = (value: object): GraphNode => {
    if (Array.isArray(value)) return { list: value.map(slotOf) };
    if (value instanceof Map) return { map: [...value].flat().map(slotOf) };
    if (isLink(value)) {
      const node = { lazy: null };
      if (value.type) unlinked.push({ node, target: value.type });
      return node;
    }
    const object: Record<string, Slot> = {};
    for (const key in value) {
      const member: unknown = value[key as keyof object];
      if (member !== undefined) object[key] = slotOf(member);
    }
    return { object };
  };

  const indexOf = (value: object): number => {
    let index = indexes.get(value);
    if (index === undefined) {
      emit(nodeOf(value));
      indexes.set(value, (index = count++));
    }
    return index;
  };

  const rootNode = nodeOf(root);
  for (const { node, target } of unlinked) node.lazy = indexOf(target);
  emit(rootNode);
}

export function rebuild(nodes: readonly GraphNode[]): unknown {
  const values: unknown[] = [];

  const valueAt = (index: number): unknown => {
    if (!(index in values)) throw new RangeError("a node refers to one that does not precede it");
    return values[index];
  };
  const valueOf = (slot: Slot): unknown => (Array.isArray(slot) ? valueAt(slot[0]) : (slot ?? undefined));

  const build = (node: GraphNode): unknown => {
    if ("list" in node) return node.list.map(valueOf);
    if ("lazy" in node) return node.lazy === null ? { type: undefined } : { load: () => valueAt(node.lazy!) as Type };
    if ("object" in node) {
      return Object.fromEntries(Object.entries(node.object).map(([key, slot]) => [key, valueOf(slot)]));
    }
    const map = new Map<unknown, unknown>();
    const items = node.map.map(valueOf);
    for (let index = 0; index < items.length; index += 2) map.set(items[index], items[index + 1]);
    return map;
  };

  for (const node of nodes) values.push(build(node));
  return values.at(-1);
}
