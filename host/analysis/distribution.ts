/** Shorter durations than this are counted, and not listed, once there are many. A run has room for few longer ones. */
const COUNTED_BELOW = 1 << 16;
const LISTED_AT_FIRST = 1 << 15;

/** Exact percentiles of whole numbers of nanoseconds, in little memory. */
export class Distribution {
  count = 0;
  #listed: number[] = [];
  #counted: Float64Array | undefined;

  add(value: number): void {
    if (this.#counted && value < COUNTED_BELOW) this.#counted[value]!++;
    else this.#listed.push(value);
    if (++this.count === LISTED_AT_FIRST) this.#startCounting();
  }

  /** For each of `percents`, the least value that so many of all are at or below. None where it is empty. */
  percentiles(percents: readonly number[]): number[] {
    if (this.count === 0) return [];
    const listed = Float64Array.from(this.#listed).sort();
    const counted = this.#counted ?? [];
    return percents.map((percent) => {
      let rank = Math.max(1, Math.ceil((percent * this.count) / 100));
      for (let value = 0; value < counted.length; value++) if ((rank -= counted[value]!) <= 0) return value;
      return listed[rank - 1]!;
    });
  }

  #startCounting(): void {
    const counted = (this.#counted = new Float64Array(COUNTED_BELOW));
    for (const value of this.#listed) if (value < COUNTED_BELOW) counted[value]!++;
    this.#listed = this.#listed.filter((value) => value >= COUNTED_BELOW);
  }
}
