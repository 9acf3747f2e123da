export const NS_A_US = 1e3;
export const NS_A_MS = 1e6;
export const NS_A_SECOND = 1e9;
export const US_A_MS = 1e3;

const NS_A_MINUTE = 60 * NS_A_SECOND;
const NS_AN_HOUR = 60 * NS_A_MINUTE;

/** By each name that a unit may be typed as. A parser chooses those that it takes. */
// prettier-ignore
export const NS_IN = {
  ns: 1, nsec: 1, us: NS_A_US, µs: NS_A_US, usec: NS_A_US, ms: NS_A_MS, msec: NS_A_MS, s: NS_A_SECOND, sec: NS_A_SECOND,
  m: NS_A_MINUTE, min: NS_A_MINUTE, h: NS_AN_HOUR, hour: NS_AN_HOUR, d: 24 * NS_AN_HOUR, day: 24 * NS_AN_HOUR,
} as const;

/** A number with its unit, such as `1.5ms`. */
export const DURATION = /(\d+\.?\d*|\.\d+)(ns|us|µs|ms|s)\b/;

export function nanosecondsOf(number: string, unit: string): number {
  return Math.round(Number(number) * NS_IN[unit as keyof typeof NS_IN]);
}

/** Such as `812 ns` and `1.204 ms`. */
export function durationText(nanoseconds: number): string {
  const unit = (["s", "ms", "us"] as const).find((each) => nanoseconds >= NS_IN[each]);
  return unit ? `${(nanoseconds / NS_IN[unit]).toFixed(3)} ${unit.padEnd(2)}` : `${nanoseconds} ns`;
}
