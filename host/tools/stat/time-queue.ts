/** Gives items in order of time. Those that are added are mostly later than all that it holds, however many that is. */
export class TimeQueue<Item extends { readonly time: number }> {
  #items: Item[] = [];
  #taken = 0;

  add(fresh: readonly Item[]): void {
    if (2 * this.#taken > this.#items.length) [this.#items, this.#taken] = [this.#items.slice(this.#taken), 0];
    const items = this.#items;
    const earliest = fresh.reduce((least, { time }) => Math.min(least, time), Infinity);
    let settled = items.length;
    while (settled > this.#taken && items[settled - 1]!.time > earliest) settled--;
    const unsettled = items.splice(settled).concat(fresh);
    for (const item of unsettled.sort((a, b) => a.time - b.time)) items.push(item);
  }

  /** Takes the earliest, unless that is after `time`. */
  takeUntil(time: number): Item | undefined {
    const isDue = this.#taken < this.#items.length && this.#items[this.#taken]!.time <= time;
    return isDue ? this.#items[this.#taken++] : undefined;
  }
}
