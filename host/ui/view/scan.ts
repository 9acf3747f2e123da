// Long work is a generator. It yields often, so that the server can answer others meanwhile, or give it up.

import { setImmediate } from "node:timers/promises";

export interface Progress {
  readonly fraction: number;
  /** The answer as it stands. */
  readonly soFar?: (() => unknown) | undefined;
}

/** Yields undefined where it has no news. */
export type Scan<T> = Generator<Progress | undefined, T, void>;

const TURN_MS = 10;
/** Each report carries the answer so far, so they grow rarer. */
const REPORT_MS = { first: 250, growth: 1.25, most: 1000 };

/** Runs a scan in short turns. Gives undefined where it was given up. */
export async function drive<T>(
  scan: Scan<T>,
  isWanted: () => boolean,
  report?: (progress: Progress) => void,
): Promise<{ value: T } | undefined> {
  let progress: Progress = { fraction: 0 };
  let reportedAt = performance.now();
  let interval = REPORT_MS.first;
  while (isWanted()) {
    const turnEnd = performance.now() + TURN_MS;
    do {
      const step = scan.next();
      if (step.done) return step;
      progress = step.value ?? progress;
    } while (performance.now() < turnEnd);
    if (performance.now() - reportedAt >= interval) {
      report?.(progress);
      reportedAt = performance.now();
      interval = Math.min(REPORT_MS.most, interval * REPORT_MS.growth);
    }
    await setImmediate();
  }
  return undefined;
}

/** A scan that is part of a larger one, whose answer so far is `soFar`. */
export function* withSoFar<T>(scan: Scan<T>, soFar: Progress["soFar"]): Scan<T> {
  for (;;) {
    const step = scan.next();
    if (step.done) return step.value;
    yield step.value && { fraction: step.value.fraction, soFar };
  }
}

/** Work that is done once. Whoever waits for it moves it on, so none of it is wasted when a request is given up. */
export class SharedScan<T> {
  #outcome: { value: T } | { error: unknown } | undefined;

  constructor(private readonly scan: Scan<T>) {}

  *result(): Scan<T> {
    while (!this.#outcome) yield this.#advance();
    if ("error" in this.#outcome) throw this.#outcome.error;
    return this.#outcome.value;
  }

  #advance(): Progress | undefined {
    try {
      const step = this.scan.next();
      if (!step.done) return step.value;
      this.#outcome = step;
    } catch (error) {
      this.#outcome = { error };
    }
    return undefined;
  }
}
