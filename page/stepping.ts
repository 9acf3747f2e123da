import type { StepScope } from "../host/ui/view/protocol.js";
import { ask, problemText } from "./api.js";
import { byId, showText } from "./dom.js";
import { overview, state, update, watch } from "./state.js";

/** A key that is held down must not leave a long queue that runs on after it. */
const MAX_WAITING = 16;

/** Moves the choice of snapshot. Each move starts where the one before it ended. */
export class Stepper {
  #queue = Promise.resolve();
  #waiting = 0;
  #controller = new AbortController();

  start(): void {
    watch(["where", "frame", "overview"], (given) => {
      // Without a filter the choice stays, so that what lay around a match can be seen. An address has its own.
      const isNewFilter = !!given.where && !("frame" in given);
      if (state.frame === undefined || isNewFilter) this.toFirst();
      else if ("where" in given) this.#forgetMoves();
    });
  }

  by(count: number, within: StepScope = "trace"): void {
    if (state.frame === undefined) this.toFirst();
    else this.#move(() => state.frame ?? -1, count, within);
  }

  toFirst(): void {
    this.#forgetMoves();
    this.#move(() => -1, 1, "trace");
  }

  toLast(): void {
    this.#forgetMoves();
    this.#move(() => overview().frameLimit, -1, "trace");
  }

  #forgetMoves(): void {
    this.#controller.abort();
    this.#controller = new AbortController();
    this.#waiting = 0;
  }

  #move(origin: () => number, by: number, within: StepScope): void {
    if (this.#waiting >= MAX_WAITING) return;
    this.#waiting++;
    const { signal } = this.#controller;
    this.#queue = this.#queue
      .then(async () => {
        const before = state.frame;
        const frame = await ask("step", { where: state.where, frame: origin(), by, within }, { signal });
        showText(byId("failure"), "");
        // The user may have chosen another during a long search.
        if (frame !== null && state.frame === before) update({ frame });
      })
      .catch((error: unknown) => void (signal.aborted || showText(byId("failure"), problemText(error))))
      .finally(() => signal.aborted || this.#waiting--);
  }
}
