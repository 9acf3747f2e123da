/** Remembers what `prepare` gives for each key, for as long as the key lives. */
export function onceEach<Key extends object, T>(prepare: (key: Key) => T): (key: Key) => T {
  const prepared = new WeakMap<Key, T>();
  return (key) => {
    let value = prepared.get(key);
    if (value === undefined) prepared.set(key, (value = prepare(key)));
    return value;
  };
}
