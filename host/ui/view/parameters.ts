import { errors } from "./errors.js";
import type { Picture, Window } from "./protocol.js";

/** Wider than any screen. */
const MAX_WIDTH = 16_384;

/** The parameters of a request, each checked as it is read. */
export class Parameters {
  constructor(private readonly query: URLSearchParams) {}

  text(name: string): string {
    return this.query.get(name) ?? "";
  }

  integer(name: string, least = 0, most = Number.MAX_SAFE_INTEGER): number {
    const value = this.#number(name);
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw errors.badParameter(name, `a whole number from ${least} to ${most}`);
  }

  choice<T extends string>(name: string, choices: readonly T[]): T {
    const chosen = choices.find((choice) => choice === this.text(name));
    if (chosen === undefined) throw errors.badParameter(name, `one of ${choices.join(", ")}`);
    return chosen;
  }

  window(): Window {
    const [from, to] = [this.#number("from"), this.#number("to")];
    if (from < to && Number.isFinite(to - from)) return { from, to };
    throw errors.badParameter("to", "a time after `from`");
  }

  width(): number {
    return this.integer("width", 1, MAX_WIDTH);
  }

  picture(): Picture {
    return { ...this.window(), where: this.text("where"), width: this.width() };
  }

  #number(name: string): number {
    return Number(this.text(name) || NaN);
  }
}
