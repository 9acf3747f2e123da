import type { Frame } from "../model/frame.js";
import type { Catalogue } from "./catalogue.js";

/** While this much waits for the reader, the shared buffer is left to fill instead. */
const MOST_UNREAD = 1 << 20;

/** Hands the chunks of a trace that is being written to one reader, still packed until it comes to them. */
export class LiveFrames {
  readonly #payloads: Buffer[] = [];
  #unread = 0;
  #state: "open" | "ended" | "abandoned" = "open";
  #wake: (() => void) | undefined;

  get isCongested(): boolean {
    return this.#unread > MOST_UNREAD;
  }

  push(payload: Buffer): void {
    if (this.#state !== "open") return;
    this.#payloads.push(payload);
    this.#unread += payload.length;
    this.#wake?.();
  }

  end(): void {
    if (this.#state === "open") this.#state = "ended";
    this.#wake?.();
  }

  /** A chunk at a time, since a promise for each frame would cost more than the frame. */
  async *batches(catalogue: Catalogue): AsyncGenerator<Iterable<Frame>> {
    try {
      while (this.#payloads.length > 0 || this.#state === "open") {
        const payload = this.#payloads.shift();
        if (!payload) {
          await new Promise<void>((resolve) => (this.#wake = resolve));
          continue;
        }
        yield catalogue.framesIn(payload);
        this.#unread -= payload.length;
      }
    } finally {
      this.#state = "abandoned";
      this.#payloads.length = 0;
      this.#unread = 0;
    }
  }
}
