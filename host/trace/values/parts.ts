// The parts of a reading, for readers that show a value as a tree or compare two.

import type { Reading } from "./reading.js";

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

/** The fields of a Rust tuple, or of a struct or variant that is written like one. */
export function tupleFields(reading: Reading): Reading[] | undefined {
  if (reading.kind !== "record" || reading.members.length === 0 || reading.cut) return undefined;
  const isTuple = reading.members.every(([name], index) => name === String(index));
  return isTuple ? reading.members.map(([, field]) => field) : undefined;
}

/** The expression for a part of what `whole` gives. */
export function pathTo(whole: string, part: string): string {
  if (/^\*[\w$]+$/.test(whole) && !part.startsWith("[")) return `${whole.slice(1)}->${part}`;
  const operand = /^([\w$.:[\]]|->)+$/.test(whole) ? whole : `(${whole})`;
  return part.startsWith("[") ? `${operand}${part}` : `${operand}.${part}`;
}
