import { setImmediate } from "node:timers/promises";
import { TracepinError } from "../../model/error.js";

/** How long work may go on without looking for a key or a request. */
const ATTENTION_MS = 20;

export class Interrupted extends TracepinError {
  constructor() {
    super("usage", "Quit");
  }
}

/** Lets Ctrl-C, or an editor's pause, stop a long search or loop. */
export class Interruption {
  isRequested = false;
  #due = 0;

  /** Throws `Interrupted` where that has been asked for. */
  async check(): Promise<void> {
    if (performance.now() >= this.#due) {
      await setImmediate();
      this.#due = performance.now() + ATTENTION_MS;
    }
    if (this.isRequested) throw new Interrupted();
  }
}
