import type { ProbeDescription } from "../model/raw-snapshot.js";

/** How many frames there are of each probe, by its number. */
export type ProbeCounts = ReadonlyMap<number, number>;

/** Counts frames by tracepoint. */
export class Tally {
  total = 0;
  readonly #frames: number[] = [];
  readonly #steps: number[] = [];

  /** `probes` is the list of a catalogue, which grows during a run. */
  constructor(readonly probes: readonly ProbeDescription[]) {}

  add(probe: number, count = 1): void {
    const { tracepoint, kind } = this.probes[probe]!;
    this.total += count;
    this.#frames[tracepoint] = this.framesOf(tracepoint) + count;
    if (kind === "step") this.#steps[tracepoint] = this.stepsOf(tracepoint) + count;
  }

  addAll(counts: ProbeCounts): void {
    for (const [probe, count] of counts) this.add(probe, count);
  }

  framesOf(tracepoint: number): number {
    return this.#frames[tracepoint] ?? 0;
  }

  stepsOf(tracepoint: number): number {
    return this.#steps[tracepoint] ?? 0;
  }

  hitsOf(tracepoint: number): number {
    return this.framesOf(tracepoint) - this.stepsOf(tracepoint);
  }

  /** The counts as an end note lists them. */
  lists(tracepoints: number): { frames: number[]; steps: number[] } {
    const numbers = Array.from({ length: tracepoints }, (_, index) => index + 1);
    return { frames: numbers.map((it) => this.framesOf(it)), steps: numbers.map((it) => this.stepsOf(it)) };
  }
}
