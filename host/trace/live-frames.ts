import type { RawSnapshot } from "../model/raw-snapshot.js";
import { WORD } from "../model/record-layout.js";
import type { Catalogue } from "./catalogue.js";
import type { PackedSnapshots } from "./pack.js";

type LiveChunk = Pick<PackedSnapshots, "payload" | "recordBytes">;

/** While chunks of this weight wait for the reader, the shared buffer is left to fill instead. */
const MOST_UNREAD = 1 << 20;

/** Its bytes, or else its words, which say more of the reader's work where they pack to little. */
const weightOf = ({ payload, recordBytes }: LiveChunk): number => Math.max(payload.length, recordBytes / WORD);

/** The frames of one chunk. A reader that needs little of each can decode the `payload` itself. */
export type SnapshotBatch = Iterable<RawSnapshot> & { readonly payload?: Buffer };

/** Hands the chunks of a trace that is being written to one reader, still packed until it comes to them. */
export class LiveFrames {
  /** Every snapshot until this time has been handed over. */
  time = 0;
  /** Packed chunks, and between them the times given to `reach`. */
  readonly #queue: (LiveChunk | number)[] = [];
  #unread = 0;
  #state: "open" | "ended" | "abandoned" = "open";
  #wake: (() => void) | undefined;

  get isCongested(): boolean {
    return this.#unread > MOST_UNREAD;
  }

  push(chunk: LiveChunk): void {
    if (this.#state !== "open") return;
    this.#queue.push(chunk);
    this.#unread += weightOf(chunk);
    this.#wake?.();
  }

  /** No snapshot before `time` is still to come. The reader learns of it by an empty batch. */
  reach(time: number): void {
    if (this.#state !== "open") return;
    if (typeof this.#queue.at(-1) === "number") this.#queue.pop();
    this.#queue.push(time);
    this.#wake?.();
  }

  end(): void {
    if (this.#state === "open") this.#state = "ended";
    this.#wake?.();
  }

  /** A chunk at a time, since a promise for each frame would cost more than the frame. */
  async *batches(catalogue: Catalogue): AsyncGenerator<SnapshotBatch> {
    try {
      while (this.#queue.length > 0 || this.#state === "open") {
        const next = this.#queue.shift();
        if (next === undefined) {
          await new Promise<void>((resolve) => (this.#wake = resolve));
        } else if (typeof next === "number") {
          this.time = next;
          yield [];
        } else {
          yield Object.assign(catalogue.framesIn(next.payload), { payload: next.payload });
          this.#unread -= weightOf(next);
        }
      }
    } finally {
      this.#state = "abandoned";
      this.#queue.length = 0;
      this.#unread = 0;
    }
  }
}
