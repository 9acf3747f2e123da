// The terms on texts, for texts of which a snapshot may hold only the beginning. Each gives an answer unless a byte that
// is not known would decide it.

import { codeOf } from "../../model/byte-writer.js";
import type { TextSearch } from "../../model/term.js";
import type { Absence } from "./absence.js";
import type { Machine } from "./machine.js";
import type { FoundText } from "./term-compiler.js";

const NOWHERE = -1;
const [CAPITAL_A, CAPITAL_Z, SMALL_A] = [codeOf("A"), codeOf("Z"), codeOf("a")];

const lowerCase = (byte: number): number =>
  byte >= CAPITAL_A && byte <= CAPITAL_Z ? byte - CAPITAL_A + SMALL_A : byte;
const lengthOf = ({ start, end }: FoundText): number => end - start;

export function compare(machine: Machine, left: FoundText, right: FoundText, ignoresCase = false): Absence | undefined {
  const [leftLength, rightLength] = [lengthOf(left), lengthOf(right)];
  const shared = Math.min(leftLength, rightLength);
  let order = 0;
  for (let at = 0; at < shared && order === 0; at++) {
    const a = left.source[left.start + at]!;
    const b = right.source[right.start + at]!;
    order = ignoresCase ? lowerCase(a) - lowerCase(b) : a - b;
  }
  if (order === 0) {
    if (left.rest && leftLength === shared) return left.rest;
    if (right.rest && rightLength === shared) return right.rest;
    order = leftLength - rightLength;
  }
  machine.set(Math.sign(order), order < 0 ? -1 : 0);
  return undefined;
}

export function measure(machine: Machine, text: FoundText): Absence | undefined {
  return text.rest ?? void machine.setNumber(lengthOf(text));
}

/** Whether the part agrees with the text from `position` on, as far as the text is known. */
function agreesAt(text: FoundText, position: number, part: FoundText): boolean {
  const shared = Math.min(lengthOf(part), lengthOf(text) - position);
  for (let at = 0; at < shared; at++)
    if (text.source[text.start + position + at] !== part.source[part.start + at]) return false;
  return true;
}

/** Where the search finds the part. Negative for nowhere. */
export function positionOf(search: TextSearch, text: FoundText, part: FoundText): number | Absence {
  if (part.rest) return part.rest;
  const last = lengthOf(text) - lengthOf(part);
  if (search === "endsWith") return text.rest ?? (last >= 0 && agreesAt(text, last, part) ? last : NOWHERE);
  if (search === "startsWith") {
    if (!agreesAt(text, 0, part)) return NOWHERE;
    return last >= 0 ? 0 : (text.rest ?? NOWHERE);
  }
  for (let position = 0; position <= last; position++) if (agreesAt(text, position, part)) return position;
  return text.rest ?? NOWHERE;
}
