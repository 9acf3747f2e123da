/** A map whose keys have several parts, with a level for each. To join them into one key would cost more than the rest. */
export class Trie<T> {
  value: T | undefined;
  #further: Map<unknown, Trie<T>> | undefined;

  at(part: unknown): Trie<T> {
    this.#further ??= new Map();
    let next = this.#further.get(part);
    if (!next) this.#further.set(part, (next = new Trie()));
    return next;
  }
}
