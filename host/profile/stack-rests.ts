// When to do without the stacks at context switches. Even one for which its ring has no room costs the program nearly
// as much as the record of the switch, so during a flood they are asked for only now and then.

import { NS_A_MS } from "../model/time.js";

/** A flood leaves more switches than this without a stack, between two looks. */
const FLOOD = 500;
const SHORTEST_REST_NS = 100 * NS_A_MS;
/** A rest lasts this many times as long as it took to begin, which grows with the number of threads. */
const REST_TO_EFFORT = 100;

export class StackRests {
  #until: number | undefined;

  constructor(private readonly control: (request: "enable" | "disable") => void) {}

  /** `bare` is how many switches have come without a stack since the last call. */
  review(now: number, bare: number): void {
    if (this.#until === undefined) {
      if (bare <= FLOOD) return;
      const began = performance.now();
      this.control("disable");
      this.#until = now + Math.max(SHORTEST_REST_NS, REST_TO_EFFORT * NS_A_MS * (performance.now() - began));
    } else if (now >= this.#until) {
      this.control("enable");
      this.#until = undefined;
    }
  }
}
