import type { Overview, StepScope } from "../host/ui/view/protocol.js";
import { ask, problemText } from "./api.js";
import { byId, showText } from "./dom.js";
import { onChange, state, update } from "./state.js";

/** A key that is held down must not leave a long queue that runs on after it. */
const MAX_WAITING = 16;

/** Moves the choice of snapshot. Each move starts where the one before it ended. */
export class Stepper {
  #queue = Promise.resolve();
  #waiting = 0;
  #controller = new AbortController();

  constructor(private readonly overview: Overview) {}

  start(): void {
    if (state.frame === undefined) this.toFirst();
    // Without a filter the choice stays, so that what lay around a match can be seen.
    onChange(["where"], () => (state.where === "" ? this.#forgetMoves() : this.toFirst()));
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
    this.#move(() => this.overview.frameLimit, -1, "trace");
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
