// The format strings of C's printf.

/** The most that a width or a precision may be. */
export const MAX_FIELD = 4096;

/** `%-8.3lf` has the flags `-`, the width 8, the precision 3, the length `l` and the letter `f`. */
export interface Directive {
  readonly flags: string;
  /** An operand gives a `*`. */
  readonly width: number | "*";
  readonly precision: number | "*" | undefined;
  readonly length: string;
  readonly letter: string;
}

export type FormatPiece = string | Directive;

const DIRECTIVE = /%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?(.?)/gsu;

const sizeIn = (digits: string): number | "*" => (digits === "*" ? digits : Number(digits));

/** Any text is taken apart. `isKnown` and `isTooWide` tell the directives that are mistakes. */
export function parseFormat(format: string): FormatPiece[] {
  const pieces: FormatPiece[] = [];
  let end = 0;
  for (const match of format.matchAll(DIRECTIVE)) {
    const [whole, flags = "", width = "", digits, length = "", letter = ""] = match;
    const precision = digits === undefined ? undefined : sizeIn(digits);
    pieces.push(format.slice(end, match.index));
    pieces.push(letter === "%" ? letter : { flags, width: sizeIn(width), precision, length, letter });
    end = match.index + whole.length;
  }
  return [...pieces, format.slice(end)].filter((piece) => piece !== "");
}

export const directivesIn = (pieces: readonly FormatPiece[]): Directive[] =>
  pieces.filter((piece) => typeof piece !== "string");

export const isKnown = ({ letter }: Directive): boolean => /^[diuoxXcspeEfFgG]$/.test(letter);

export const isTooWide = ({ width, precision }: Directive): boolean =>
  [width, precision].some((size) => typeof size === "number" && size > MAX_FIELD);

/** The letter of the conversion that each operand is for. A `*` takes an integer. */
export function operandLetters(directives: readonly Directive[]): string[] {
  return directives.flatMap(({ width, precision, letter }) => [
    ...[width, precision].filter((size) => size === "*").map(() => "d"),
    letter,
  ]);
}
