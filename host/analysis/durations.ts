import { NS_IN } from "../model/time.js";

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
