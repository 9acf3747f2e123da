import { distance } from "fastest-levenshtein";

/** How many slips of typing part two names, whatever their case. One swap of neighbouring letters is one slip. */
export function typingDistance(typed: string, known: string): number {
  const [from, to] = [typed.toLowerCase(), known.toLowerCase()];
  let least = distance(from, to);
  for (let index = 0; index + 1 < from.length; index++) {
    const swapped = from.charAt(index + 1) + from.charAt(index);
    if (!to.includes(swapped)) continue;
    least = Math.min(least, 1 + distance(from.slice(0, index) + swapped + from.slice(index + swapped.length), to));
  }
  return least;
}

export const MOST_SUGGESTIONS = 3;
