// A glob has tens of thousands of sites, and most of them have the same few variables in the same few registers. With one
// object for all that are alike, they take less memory, a smaller description in the trace, and machine code made once.

import type { Variable } from "../../model/value.js";

/** FNV-1a's. */
const HASH_PRIME = 0x01000193;
/** V8 boxes larger numbers. */
const HASH_BITS = 2 ** 30 - 1;
const MOST_RECENT = 500;

type Parts = Readonly<Record<string, unknown>>;

function includes(whole: Parts, some: Parts): boolean {
  for (const key in some) if (some[key] !== whole[key]) return false;
  return true;
}

function haveSameParts(one: object, other: object): boolean {
  if (Array.isArray(one) && Array.isArray(other))
    return one.length === other.length && one.every((item, index) => item === other[index]);
  return (
    Array.isArray(one) === Array.isArray(other) &&
    includes(one as Parts, other as Parts) &&
    includes(other as Parts, one as Parts)
  );
}

/** For lists and plain objects that never change. A `type` is the same only as itself, since types run in circles, and so is a walk. */
export class Sharing {
  /** Of all that has been a part of something. */
  readonly #numbers = new Map<unknown, number>();
  /** Where a hash is taken, the next is tried. */
  readonly #byHash = new Map<number, object>();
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
      if (variable.length ?? variable.dimensions ?? variable.home) return this.of(variable);
      return this.#intern({ name: variable.name, type: variable.type, place: this.of(variable.place) });
    });
    return this.#intern(shared);
  }

  #shared(value: unknown): unknown {
    if (typeof value !== "object" || value === null || value instanceof Uint8Array) return value;
    if (Array.isArray(value)) return this.#intern(value.map((item) => this.#shared(item)));
    if (this.#numbers.has(value)) return value;
    let shared = this.#recent.get(value);
    if (!shared) {
      // The object itself serves where its parts are the shared ones, since its maker may hand it out again.
      let copy: Record<string, unknown> | undefined;
      for (const key in value) {
        const own = (value as Parts)[key];
        const part = key === "type" || key === "walker" || key === "walk" ? own : this.#shared(own);
        if (part !== own) (copy ??= { ...value })[key] = part;
      }
      this.#recent.set(value, (shared = this.#intern(copy ?? value)));
    }
    return shared;
  }

  /** Its parts are shared already. */
  #intern<T extends object>(value: T): T {
    let hash = HASH_PRIME;
    for (const part of Array.isArray(value) ? value : Object.values(value))
      hash = Math.imul(hash ^ this.#numberOf(part), HASH_PRIME) & HASH_BITS;
    for (let known; (known = this.#byHash.get(hash)); hash++) if (haveSameParts(known, value)) return known as T;
    this.#byHash.set(hash, value);
    return value;
  }

  #numberOf(part: unknown): number {
    if (part === undefined) return 0;
    let number = this.#numbers.get(part);
    if (number === undefined) this.#numbers.set(part, (number = this.#numbers.size + 1));
    return number;
  }
}
