// The durations and times of the traced program, with every digit that they have.

const [MICROSECOND, MILLISECOND, SECOND] = [1000n, 1_000_000n, 1_000_000_000n];
const [MINUTE, HOUR] = [60n * SECOND, 3600n * SECOND];

/** The digits after the point, with the point, and without zeros at their end. */
function fraction(rest: bigint, unit: bigint): string {
  return `.${String(unit + rest).slice(1)}`.replace(/\.?0*$/, "");
}

const inUnits = (count: bigint, unit: bigint, name: string): string =>
  `${count / unit}${fraction(count % unit, unit)}${name}`;

/** As Go prints it: `1.5ms`, `2h3m0.25s`. */
export function exactDurationText(nanoseconds: bigint): string {
  if (nanoseconds < 0n) return `-${exactDurationText(-nanoseconds)}`;
  if (nanoseconds > 0n && nanoseconds < MICROSECOND) return `${nanoseconds}ns`;
  if (nanoseconds > 0n && nanoseconds < MILLISECOND) return inUnits(nanoseconds, MICROSECOND, "us");
  if (nanoseconds > 0n && nanoseconds < SECOND) return inUnits(nanoseconds, MILLISECOND, "ms");
  const hours = nanoseconds < HOUR ? "" : `${nanoseconds / HOUR}h`;
  const minutes = nanoseconds < MINUTE ? "" : `${(nanoseconds % HOUR) / MINUTE}m`;
  return hours + minutes + inUnits(nanoseconds % MINUTE, SECOND, "s");
}

/** In ISO 8601, in UTC. Undefined outside the range of a `Date`. */
export function timeText(nanoseconds: bigint): string | undefined {
  const rest = ((nanoseconds % SECOND) + SECOND) % SECOND;
  const date = new Date(Number((nanoseconds - rest) / MILLISECOND));
  return Number.isNaN(date.getTime()) ? undefined : date.toISOString().replace(".000", fraction(rest, SECOND));
}
