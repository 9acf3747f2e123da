// Readings as trees, for the readers that open a value or compare two.

import type { Reading } from "./reading.js";
import { integerOf } from "./scalars.js";
import { readingText } from "./text.js";

export interface Part {
  /** A member's, or `[index]`, or `[key]`. */
  readonly name: string;
  readonly reading: Reading;
  /** The same for an expression. Undefined where none can name the part, as for a key that was cut or comes again. */
  readonly selector: string | undefined;
}

const octalEscape = (byte: number): string => `\\${byte.toString(8).padStart(3, "0")}`;

/** A literal with the key's value. */
function literalOf(key: Reading): string | undefined {
  if (key.kind === "text") {
    if (key.cut) return undefined;
    const text = readingText(key);
    const isPlain = text === `"${Buffer.from(key.bytes).toString()}"`;
    const spelt = (byte: number): string => String.fromCharCode(byte).replace(/[^ !#-[\]-~]/, () => octalEscape(byte));
    return isPlain ? text : `"${Array.from(key.bytes, spelt).join("")}"`;
  }
  if (key.kind !== "scalar") return undefined;
  return key.type.kind === "float" ? readingText(key) : String(integerOf(key.type, key.bits));
}

export function partsOf(reading: Reading): Part[] {
  switch (reading.kind) {
    case "array":
      return reading.items.map((item, index) => ({ name: `[${index}]`, selector: `[${index}]`, reading: item }));
    case "record": {
      const seen = new Set<string | undefined>([undefined]);
      return reading.members.map(([name, member], index) => {
        const key = reading.keys?.[index];
        if (!key) return { name, selector: name, reading: member };
        const literal = literalOf(key);
        const selector = seen.has(literal) ? undefined : `[${literal}]`;
        seen.add(literal);
        return { name: `[${readingText(key)}]`, selector, reading: member };
      });
    }
    case "variant":
      return partsOf(reading.fields);
    default:
      return [];
  }
}

const STRING_LITERALS = /"(\\.|[^"\\])*"/g;

/** The expression for a part of what `whole` gives. */
export function pathTo(whole: string, part: string): string {
  if (/^\*[\w$]+$/.test(whole) && !part.startsWith("[")) return `${whole.slice(1)}->${part}`;
  const operand = /^([\w$.:[\]]|->|(?<=\[)-)+$/.test(whole.replace(STRING_LITERALS, "")) ? whole : `(${whole})`;
  return part.startsWith("[") ? `${operand}${part}` : `${operand}.${part}`;
}
