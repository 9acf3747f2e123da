// The fewest digits that give a double back, as `String` chooses them, in a third of its time and with no string made.
// The double is scaled to 17 digits without any rounding, by Dekker's product, and the digits are picked from that.

const MOST_DIGITS = 17;
/** Doubles from here to there are spelt without an exponent, and the powers that scale them are exact. */
const RANGE = { least: 1e-5, below: 1e15 };
const POWERS_OF_TEN = Float64Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));
const LEAST_SCALED = 1e16;
/** The range of the last eight digits. */
const LOWER_RANGE = 1e8;
/** Veltkamp's constant, which splits a double into two of 26 bits. */
const SPLITTER = 2 ** 27 + 1;
/** In units of the last digit. Sums here are rounded by far less, so only a closer call is in doubt. */
const DOUBT = 1e-6;
/** Of a double's upper half. */
const EXPONENT_MASK = 0x7ff00000;

const scratch = new Float64Array(1);
const scratchHalves = new Int32Array(scratch.buffer);

function powerOfTwoBelow(value: number): number {
  scratch[0] = value;
  scratchHalves[0] = 0;
  scratchHalves[1]! &= EXPONENT_MASK;
  return scratch[0];
}

const upperBits = (value: number): number => SPLITTER * value - (SPLITTER * value - value);

/** What `left * right` loses by rounding. */
function productError(left: number, right: number): number {
  const leftUpper = upperBits(left);
  const rightUpper = upperBits(right);
  const leftLower = left - leftUpper;
  const rightLower = right - rightUpper;
  return (
    leftUpper * rightUpper - left * right + leftUpper * rightLower + leftLower * rightUpper + leftLower * rightLower
  );
}

/** 17 digits, of which the first is no zero and the last may be. */
export class ShortestDigits {
  /** The first nine, and the last eight. */
  upper = 0;
  lower = 0;
  /** How many of them are before the point. Below zero, that many zeros come between the point and them. */
  whole = 0;

  /** For a positive double. False where it is out of range, or the choice is in doubt. */
  find(value: number): boolean {
    const binary = powerOfTwoBelow(value);
    // Under a power of two the next double is nearer than over it.
    if (!(value >= RANGE.least && value < RANGE.below) || value === binary) return false;
    let places = value < 1000 ? MOST_DIGITS - 3 : 0;
    while (value * POWERS_OF_TEN[places]! < LEAST_SCALED) places++;
    const scale = POWERS_OF_TEN[places]!;
    const upper = Math.floor((value * scale) / LOWER_RANGE);
    const exact = value * scale - upper * LOWER_RANGE + productError(value, scale);
    // Decimals within this reach give the double back. It is from 0.55 to 11.2, so at most one of them ends in two zeros.
    const reach = binary * scale * (Number.EPSILON / 2);
    for (let unit = 100; unit >= 1; unit = (unit / 10) | 0) {
      const lower = Math.floor(exact / unit + 0.5) * unit;
      const distance = Math.abs(lower - exact);
      if (distance > reach + DOUBT) continue;
      if (distance > Math.min(reach, unit / 2) - DOUBT) return false;
      const carry = Math.floor(lower / LOWER_RANGE);
      this.upper = (upper + carry) | 0;
      this.lower = (lower - carry * LOWER_RANGE) | 0;
      this.whole = MOST_DIGITS - places;
      return this.upper >= LOWER_RANGE && this.upper < 10 * LOWER_RANGE;
    }
    return false;
  }
}
