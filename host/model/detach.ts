// A type link that has not been followed holds a closure over the debug information, which cannot be serialised.

import type { Collection, KeptScope } from "./collection.js";
import { cached } from "./memo.js";
import type { Type, TypeLink } from "./type.js";

/**
 * Copies of `collections` that are plain data: a link keeps its type if it has been followed, and is otherwise empty.
 * What the originals share, the copies share. Terms, places, fields and scalar types are not copied.
 */
export function detachCollections(collections: readonly Collection[]): Collection[] {
  const cache = new Map<object, object>();
  const unlinked: [copy: TypeLink, target: Type][] = [];
  const memoised =
    <T extends object>(copy: (original: T) => T) =>
    <U extends T>(original: U): U => {
      let known = cache.get(original);
      if (!known) cache.set(original, (known = copy(original)));
      return known as U;
    };

  const link = memoised<TypeLink>(({ type }) => {
    const copy = { type: undefined };
    if (type) unlinked.push([copy, type]);
    return copy;
  });

  const type: <T extends Type>(original: T) => T = memoised<Type>((it) => {
    switch (it.kind) {
      case "pointer":
      case "reference":
        return { ...it, target: link(it.target) };
      case "array":
        return { ...it, element: type(it.element) };
      case "struct":
      case "union": {
        const contents = it.contents && { ...it.contents, element: link(it.contents.element) };
        return { ...it, members: allTyped(it.members), contents };
      }
      case "variants":
        return { ...it, variants: allTyped(it.variants) };
      default:
        return it;
    }
  });

  type Typed = { readonly type: Type };
  const typed = memoised<Typed>((it) => (type(it.type) === it.type ? it : { ...it, type: type(it.type) }));
  const allTyped = memoised<readonly Typed[]>((list) => list.map(typed));
  const named = <T>(map: ReadonlyMap<string, T>, copy: (item: T) => T): ReadonlyMap<string, T> =>
    map.size === 0
      ? map
      : (cached(cache, map, () => new Map([...map].map(([name, it]) => [name, copy(it)]))) as typeof map);

  const scope: (original: KeptScope) => KeptScope = memoised<KeptScope>((it) => ({
    ...it,
    parameters: allTyped(it.parameters),
    locals: allTyped(it.locals),
    given: it.given && named(it.given, typed),
    globals: named(it.globals, typed),
    types: named(it.types, type),
    errno: it.errno && typed(it.errno),
    entry: it.entry && scope(it.entry),
  }));
  const collected = memoised<Collection["collected"]>((list) =>
    list.map((it) => (it.kind === "stack" ? it : { ...it, value: typed(it.value) })),
  );

  const copies = collections.map(
    memoised<Collection>((it) => ({ ...it, collected: collected(it.collected), scope: scope(it.scope) })),
  );
  // Links are filled last, since they run in circles. The list grows meanwhile.
  for (const [copy, target] of unlinked) copy.type = type(target);
  return copies;
}
