import { WORD } from "../../model/record-layout.js";
import { errors } from "../errors.js";

export const MAX_STATE_VARIABLES = 4096;

/** A run's state variables, which lie in the shared buffer. They can still be read once that has gone. */
export class StateVariables {
  readonly #indexes = new Map<string, number>();
  #values: BigInt64Array;

  constructor(
    memory: ArrayBuffer,
    readonly start: number,
  ) {
    this.#values = new BigInt64Array(memory, start, MAX_STATE_VARIABLES);
  }

  /** From the start of the buffer. */
  offsetOf(name: string): number {
    return this.start + WORD * this.#indexOf(name);
  }

  get(name: string): bigint {
    return Atomics.load(this.#values, this.#indexOf(name));
  }

  set(name: string, value: bigint): void {
    Atomics.store(this.#values, this.#indexOf(name), value);
  }

  /** Those that have been used so far. */
  get names(): Iterable<string> {
    return this.#indexes.keys();
  }

  readAll(): Map<string, bigint> {
    return new Map(Array.from(this.names, (name) => [name, this.get(name)]));
  }

  /** Before the buffer is unmapped. */
  detach(): void {
    this.#values = this.#values.slice();
  }

  #indexOf(name: string): number {
    if (!this.#indexes.has(name)) {
      if (this.#indexes.size === MAX_STATE_VARIABLES) throw errors.tooManyStateVariables(MAX_STATE_VARIABLES);
      this.#indexes.set(name, this.#indexes.size);
    }
    return this.#indexes.get(name)!;
  }
}
