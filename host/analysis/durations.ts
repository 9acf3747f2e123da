export const NANOSECONDS_IN = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9 } as const;

/** A number with one of those units, such as `1.5ms`. */
export const DURATION = /(\d+\.?\d*|\.\d+)(ns|us|µs|ms|s)\b/;

export function nanosecondsOf(number: string, unit: string): number {
  return Math.round(Number(number) * NANOSECONDS_IN[unit as keyof typeof NANOSECONDS_IN]);
}

/** Such as `812 ns` and `1.204 ms`. */
export function durationText(nanoseconds: number): string {
  const unit = (["s", "ms", "us"] as const).find((each) => nanoseconds >= NANOSECONDS_IN[each]);
  return unit ? `${(nanoseconds / NANOSECONDS_IN[unit]).toFixed(3)} ${unit.padEnd(2)}` : `${nanoseconds} ns`;
}
