// How often a result that is held in memory is copied to its file, in case the host and the guardian are both killed.

const LEAST_GAP_MS = 4000;
/** A run may last for months, and must not wear out a disk. */
const BYTES_A_MS = 256;

export class CheckpointPace {
  #dueAt = performance.now() + LEAST_GAP_MS;

  get isDue(): boolean {
    return performance.now() >= this.#dueAt;
  }

  /** `write` gives the size of the file. Its failure is dropped, since the run's last write will report the cause. */
  async take(write: () => Promise<number>): Promise<void> {
    this.#dueAt = Infinity;
    const bytes = await write().catch(() => 0);
    this.#dueAt = performance.now() + Math.max(LEAST_GAP_MS, bytes / BYTES_A_MS);
  }
}
