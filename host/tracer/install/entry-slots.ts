/** Numbers what the entries of functions keep for later sites: each register, and each kind of open call. */
export class EntrySlots {
  readonly #numbers = new Map<string, number>();
  readonly #used = new Set<string>();
  #count = 0;

  /** From 1. */
  of(key: string): number {
    if (!this.#numbers.has(key)) this.#numbers.set(key, ++this.#count);
    this.#used.add(key);
    return this.#numbers.get(key)!;
  }

  beginPlan(): void {
    this.#used.clear();
  }

  /** Of those not asked for since `beginPlan`. What an entry kept before it went unwatched is then never found. */
  forgetUnused(): void {
    for (const key of this.#numbers.keys()) if (!this.#used.has(key)) this.#numbers.delete(key);
  }
}
