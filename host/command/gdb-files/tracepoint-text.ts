import type { Action } from "../../compile/language/tracepoint.js";

interface Clauses {
  readonly place: string;
  readonly condition: string | undefined;
  readonly shown: readonly Action[];
  /** These two are zero for none. */
  readonly passCount: number;
  readonly stepCount: number;
}

/** One of GDB's tracepoints, as a trace names it. */
export function tracepointText({ place, condition, shown, passCount, stepCount }: Clauses): string {
  return [
    place,
    condition && `if ${condition}`,
    shown.length > 0 && `collect ${shown.map(({ text }) => text).join(", ")}`,
    passCount > 0 && `limit ${passCount}`,
    stepCount > 0 && `while-stepping ${stepCount}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** A trace keeps the number of steps only there. */
export function stepCountIn(text: string): number | undefined {
  const digits = / while-stepping (\d+)$/.exec(text)?.[1];
  return digits === undefined ? undefined : Number(digits);
}
