// The tracepoints that command files have defined so far, by GDB's numbers.

import type { Action, Expression, TracepointSpec } from "../../compile/language/tracepoint.js";
import type { TracepointLocation } from "../../model/location.js";
import type { Actions } from "./actions.js";
import { errors } from "./errors.js";
import { countIn } from "./lines.js";

/** A tracepoint, which later commands may change. */
interface Defined {
  readonly origin: string;
  readonly place: string;
  readonly location: TracepointLocation;
  condition: Expression | undefined;
  actions: Actions;
  /** Zero for none. */
  passCount: number;
  isDisabled: boolean;
}

export class Definitions {
  readonly #byNumber = new Map<number, Defined>();
  /** Convenience variables, by their names with `$`. */
  readonly #numbers = new Map<string, number>();
  #last = 0;

  add(definition: Defined): void {
    this.#byNumber.set(++this.#last, definition);
    for (const name of ["$bpnum", "$tpnum"]) this.#numbers.set(name, this.#last);
  }

  remember(name: string, text: string): void {
    this.#numbers.set(name, this.number(text));
  }

  number(text: string): number {
    if (/^\$(bp|tp)num$/.test(text) && this.#last === 0) throw errors.noTracepoint("");
    return this.#numbers.get(text) ?? countIn(text, "a number");
  }

  /** The tracepoints in a list such as `1 3-5 $bpnum`. An empty list means `byDefault`. */
  select(list: string, byDefault: "last" | "all"): Defined[] {
    return this.#numbersIn(list || (byDefault === "last" ? "$bpnum" : "all")).map((it) => this.#byNumber.get(it)!);
  }

  delete(list: string): void {
    for (const number of this.#numbersIn(list || "all")) this.#byNumber.delete(number);
  }

  /** Whether deleting has left some tracepoint with another number than GDB would give it. */
  get isRenumbered(): boolean {
    return [...this.#byNumber.keys()].some((number, index) => number !== index + 1);
  }

  specs(defaultCollect: readonly Action[]): TracepointSpec[] {
    return [...this.#byNumber.values()].map((definition) => specOf(definition, defaultCollect));
  }

  #numbersIn(list: string): number[] {
    if (list === "all") return [...this.#byNumber.keys()];
    return list.split(/\s+/).flatMap((item) => {
      const [first, last] = (/^(\d+)-(\d+)$/.exec(item)?.slice(1) ?? [item]).map((part) => this.number(part));
      const found =
        last === undefined
          ? [first!].filter((number) => this.#byNumber.has(number))
          : [...this.#byNumber.keys()].filter((number) => first! <= number && number <= last);
      if (found.length === 0) throw errors.noTracepoint(item);
      return found;
    });
  }
}

function specOf(definition: Defined, defaultCollect: readonly Action[]): TracepointSpec {
  const { origin, place, location, condition, actions, passCount, isDisabled } = definition;
  const collect = [...defaultCollect, ...actions.collect];
  const shown = collect.filter(({ isSilent }) => !isSilent);
  const stepCount = actions.stepping?.count ?? 0;
  return {
    ...actions,
    origin,
    location,
    collect,
    isDisabled,
    text: tracepointText({ place, condition: condition?.text, shown, passCount, stepCount }),
    ...(condition && { condition }),
    ...(passCount > 0 && { limit: passCount }),
  };
}

/** The counts are zero for none. */
type Clauses = Pick<Defined, "place" | "passCount"> & { condition?: string; shown: Action[]; stepCount: number };

/** One of GDB's tracepoints, as a trace names it. */
export function tracepointText({ place, condition, shown, passCount, stepCount }: Clauses): string {
  const collected = shown.map(({ text }) => text).join(", ");
  const clauses = { if: condition, collect: collected, limit: passCount, "while-stepping": stepCount };
  return [place, ...Object.entries(clauses).flatMap(([word, value]) => (value ? `${word} ${value}` : []))].join(" ");
}

/** A trace keeps the number of steps only in the tracepoint's text. */
export function stepCountIn(text: string): number | undefined {
  const digits = / while-stepping (\d+)$/.exec(text)?.[1];
  return digits === undefined ? undefined : Number(digits);
}
