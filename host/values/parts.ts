// The parts of a reading, for readers that show a value as a tree or compare two.

import type { Reading } from "./reading.js";
import { readingText } from "./text.js";

export interface Part {
  /** A member's name, or `[index]`. */
  readonly name: string;
  readonly reading: Reading;
}

export function partsOf(reading: Reading): Part[] {
  switch (reading.kind) {
    case "array":
      return reading.items.map((item, index) => ({ name: `[${index}]`, reading: item }));
    case "record":
      return reading.members.map(([name, member]) => ({ name, reading: member }));
    case "variant":
      return partsOf(reading.fields);
    default:
      return [];
  }
}

/** The expression for a part of what `whole` gives. */
export function pathTo(whole: string, part: string): string {
  if (/^\*[\w$]+$/.test(whole) && !part.startsWith("[")) return `${whole.slice(1)}->${part}`;
  const operand = /^([\w$.:[\]]|->)+$/.test(whole) ? whole : `(${whole})`;
  return part.startsWith("[") ? `${operand}${part}` : `${operand}.${part}`;
}

export interface Change {
  readonly path: string;
  readonly was: string;
  readonly now: string;
}

/** The smallest parts that differ. Where the shapes differ, that is the whole. */
export function changesIn(path: string, was: Reading, now: Reading): Change[] {
  const [before, after] = [partsOf(was), partsOf(now)];
  const variantOf = (reading: Reading): string => (reading.kind === "variant" ? reading.name : "");
  const isSameShape =
    after.length > 0 &&
    variantOf(was) === variantOf(now) &&
    before.length === after.length &&
    after.every(({ name }, index) => name === before[index]!.name);
  if (isSameShape) {
    return after.flatMap(({ name, reading }, index) => changesIn(pathTo(path, name), before[index]!.reading, reading));
  }
  const change = { path, was: readingText(was), now: readingText(now) };
  return change.was === change.now ? [] : [change];
}
