// Takes the arguments of commands apart.

export const QUOTED = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/;

const ESCAPES = new Map(Object.entries({ a: "\x07", b: "\b", e: "\x1b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" }));

/** C's escapes. A backslash before any other character stands for that character, and at the end for a trimmed space. */
export function unescaped(text: string): string {
  return text.replace(/\\(?:([0-7]{1,3})|x([\da-f]{1,2})|(.))?/gis, (_, octal?: string, hex?: string, other = " ") => {
    if (octal !== undefined) return String.fromCharCode(parseInt(octal, 8));
    if (hex !== undefined) return String.fromCharCode(parseInt(hex, 16));
    return ESCAPES.get(other as string) ?? (other as string);
  });
}
