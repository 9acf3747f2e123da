// A glob has tens of thousands of sites, and most of them have the same few variables in the same few registers. With one
// object for all that are alike, they take less memory, a smaller description in the trace, and machine code made once.

import type { Variable } from "../../model/value.js";

/** FNV-1a's. */
const HASH_PRIME = 0x01000193;
/** V8 boxes larger numbers. */
const HASH_BITS = 2 ** 30 - 1;
const MOST_RECENT = 500;
const NO_KEYS: readonly string[] = [];
const VARIABLE_KEYS: readonly (keyof Variable)[] = ["name", "type", "place"];

interface Known {
  readonly value: object;
  readonly keys: readonly string[];
  readonly parts: readonly unknown[];
  /** Another with the same hash. */
  readonly next: Known | undefined;
}

function areSame(some: readonly unknown[], others: readonly unknown[]): boolean {
  if (some.length !== others.length) return false;
  for (let index = 0; index < some.length; index++) if (some[index] !== others[index]) return false;
  return true;
}

/** The object itself where it has them already, since its maker may hand it out again. */
function withParts(model: object, keys: readonly string[], parts: readonly unknown[]): object {
  if (areSame(Object.values(model), parts)) return model;
  const copy: Record<string, unknown> = { ...model };
  keys.forEach((key, index) => (copy[key] = parts[index]));
  return copy;
}

/** For lists and plain objects that never change. A `type` is the same only as itself, since types run in circles. */
export class Sharing {
  /** Of all that has been a part of something. */
  readonly #numbers = new Map<unknown, number>();
  readonly #byHash = new Map<number, Known>();
  /** A term may hold one part many times over, and most terms are met again at the next site. */
  #recent = new Map<object, object>();

  /** Gives the one object that stands for all that are built like this one. */
  of<T>(value: T): T {
    if (this.#recent.size > MOST_RECENT) this.#recent = new Map();
    return this.#shared(value) as T;
  }

  /** The same, and quicker for the usual variable. */
  variables(list: readonly Variable[]): readonly Variable[] {
    const shared = list.map((variable) => {
      const { name, type, place, length, home } = variable;
      return (length ?? home) ? this.of(variable) : this.#madeOf(VARIABLE_KEYS, [name, type, this.of(place)], variable);
    });
    return this.#madeOf(NO_KEYS, shared) as Variable[];
  }

  #shared(value: unknown): unknown {
    if (typeof value !== "object" || value === null || value instanceof Uint8Array) return value;
    if (Array.isArray(value))
      return this.#madeOf(
        NO_KEYS,
        value.map((item) => this.#shared(item)),
      );
    if (this.#numbers.has(value)) return value;
    let shared = this.#recent.get(value);
    if (!shared) {
      const keys = Object.keys(value);
      const parts = Object.values(value);
      for (let index = 0; index < keys.length; index++)
        if (keys[index] !== "type") parts[index] = this.#shared(parts[index]);
      shared = this.#madeOf(keys, parts, value);
      this.#recent.set(value, shared);
    }
    return shared;
  }

  /** A list has no `model`. */
  #madeOf(keys: readonly string[], parts: unknown[], model?: object): object {
    let hash = keys.length;
    for (const part of parts) hash = Math.imul(hash ^ this.#numberOf(part), HASH_PRIME) & HASH_BITS;
    const first = this.#byHash.get(hash);
    for (let known = first; known; known = known.next) {
      if (areSame(known.parts, parts) && areSame(known.keys, keys) && Array.isArray(known.value) === !model)
        return known.value;
    }
    const value = model ? withParts(model, keys, parts) : parts;
    this.#byHash.set(hash, { value, keys, parts, next: first });
    return value;
  }

  #numberOf(part: unknown): number {
    if (part === undefined) return 0;
    let number = this.#numbers.get(part);
    if (number === undefined) this.#numbers.set(part, (number = this.#numbers.size + 1));
    return number;
  }
}
