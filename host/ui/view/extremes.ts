import type { PlotPoint, Window } from "./protocol.js";

/** The lowest and the highest point of each column of pixels, so that no spike is lost and every point is a real one. */
export class Extremes {
  readonly #columns: { low: PlotPoint; high: PlotPoint; last: PlotPoint }[] = [];
  readonly #keepsLast: boolean;

  /** `keepsLast` is for a value that stays as it is until the next point. */
  constructor(
    private readonly picture: Window & { readonly width: number },
    { keepsLast = false } = {},
  ) {
    this.#keepsLast = keepsLast;
  }

  add(time: number, value: number, frame: number): void {
    const { from, to, width } = this.picture;
    const index = Math.min(width - 1, Math.floor(((time - from) / (to - from)) * width));
    const known = this.#columns[index];
    if (!known) {
      const point: PlotPoint = [time, value, frame];
      this.#columns[index] = { low: point, high: point, last: [...point] };
      return;
    }
    if (value < known.low[1]) known.low = [time, value, frame];
    else if (value > known.high[1]) known.high = [time, value, frame];
    known.last[0] = time;
    known.last[1] = value;
    known.last[2] = frame;
  }

  get points(): PlotPoint[] {
    return this.#columns.flatMap(({ low, high, last }) => {
      const byFrame = new Map([low, high, ...(this.#keepsLast ? [last] : [])].map((point) => [point[2], point]));
      return [...byFrame.values()].sort(([, , a], [, , b]) => a - b);
    });
  }
}
