import { writeSync } from "node:fs";
import { isatty } from "node:tty";
import { STDERR } from "./streams.js";

const WIDTH = 30;
const CLEAR_LINE = "\r\x1b[K";

/** A bar on stderr, where that is a terminal. */
export class ProgressBar {
  readonly #isShown: boolean;
  #percent = -1;

  constructor(
    private readonly label: string,
    isWanted: boolean,
  ) {
    this.#isShown = isWanted && isatty(STDERR);
  }

  show(share: number): void {
    const percent = Math.floor(100 * share) || 0;
    if (!this.#isShown || percent === this.#percent) return;
    this.#percent = percent;
    writeSync(STDERR, `${CLEAR_LINE}${this.label} [${"#".repeat((WIDTH * percent) / 100).padEnd(WIDTH)}] ${percent}%`);
  }

  clear(): void {
    if (this.#percent >= 0) writeSync(STDERR, CLEAR_LINE);
  }
}
