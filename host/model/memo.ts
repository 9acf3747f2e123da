/** A function that works out its answer at the first call. */
export function once<T>(compute: () => T): () => T {
  let known: { value: T } | undefined;
  return () => (known ??= { value: compute() }).value;
}

/** Remembers what `prepare` gives for each key, for as long as the key lives. */
export function onceEach<Key extends object, T>(prepare: (key: Key) => T): (key: Key) => T {
  const prepared = new WeakMap<Key, T>();
  return (key) => {
    let value = prepared.get(key);
    if (value === undefined) prepared.set(key, (value = prepare(key)));
    return value;
  };
}

/** As `onceEach`, for what is asked at every row and mostly has the same key as at the last. */
export function onceEachInRuns<Key extends object, T>(prepare: (key: Key) => T): (key: Key) => T {
  const prepared = onceEach(prepare);
  let lastKey: Key | undefined;
  let last: T;
  return (key) => {
    if (key === lastKey) return last;
    last = prepared(key);
    lastKey = key;
    return last;
  };
}

interface Cache<Key, T> {
  has(key: Key): boolean;
  get(key: Key): T | undefined;
  set(key: Key, value: T): unknown;
}

export function cached<Key, T>(cache: Cache<Key, T>, key: Key, compute: () => T): T {
  const known = cache.get(key);
  if (known !== undefined || cache.has(key)) return known as T;
  const value = compute();
  cache.set(key, value);
  return value;
}

export function groupBy<Key, T>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Forgets everything when it is full. For what neighbouring sites share, and a glob over a program would pile up. */
export class RecentCache<Key, T> implements Cache<Key, T> {
  static readonly #all: WeakRef<RecentCache<unknown, unknown>>[] = [];
  #entries = new Map<Key, T>();

  /** One entry is enough to keep all that was read of its file. */
  static forgetAll(): void {
    for (const cache of RecentCache.#all.flatMap((it) => it.deref() ?? [])) cache.#entries = new Map();
  }

  constructor(private readonly capacity: number) {
    RecentCache.#all.push(new WeakRef(this));
  }

  has(key: Key): boolean {
    return this.#entries.has(key);
  }

  get(key: Key): T | undefined {
    return this.#entries.get(key);
  }

  set(key: Key, value: T): void {
    // In V8 a cleared map's old table leads to its new one, so all that it ever held would last until a full collection.
    if (this.#entries.size >= this.capacity) this.#entries = new Map();
    this.#entries.set(key, value);
  }
}
