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
