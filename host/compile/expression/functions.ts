// The functions that an expression may use. They have the names of the program's, and tracepin works them out itself.

import { binary, select } from "../../model/arithmetic.js";
import { constant, missing, type Term, type TextSearch } from "../../model/term.js";
import type { IntegerType, Type } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import { decayed } from "./access.js";
import { fixedBytes, type FoundText, heldCharacter, type HeldText, orderOfTexts, textOf } from "./compare.js";
import { misuse, reasons } from "./errors.js";
import { checkedLength } from "./layout.js";
import { computed, slice } from "./places.js";
import { countOf } from "./scalars.js";
import { extended, isZero, least, ONE, shiftedLeft, shiftedRight, ZERO } from "./terms.js";
import { BYTE_BITS, CHAR, INT, pointerTo, UNSIGNED_INT, UNSIGNED_LONG, UNSIGNED_SHORT } from "./types.js";

export interface BuiltinFunction {
  /** As the manual names them. */
  readonly parameters: readonly string[];
  /** `truth` is the language's type for 0 and 1. */
  readonly apply: (operands: readonly Value[], truth: Type) => Value;
}

/** No more than the first `count` bytes. */
function firstOf(text: FoundText, count: Term): FoundText {
  if (typeof text === "string") return text;
  if (text.kind === "memory") return { ...text, length: least(text.length, count) };
  const length = least(constant(text.kind === "held" ? text.length : text.bytes.length), count);
  if (length.op !== "constant") return text.kind === "held" ? reasons.notInMemory : { ...text, length };
  const size = Number(length.value);
  return text.kind === "held" ? { ...text, length: size } : { ...text, bytes: text.bytes.subarray(0, size) };
}

/** Goes through a text in registers. `step` is given a position, and the term for the positions after it, up to the end. */
function alongHeld(text: HeldText, step: (position: number, later: (atEnd: Term) => Term) => Term, from = 0): Term {
  return step(from, (atEnd) =>
    from < text.length ? select(heldCharacter(text, from), alongHeld(text, step, from + 1), atEnd) : atEnd,
  );
}

function lengthOfText(text: FoundText): Term {
  if (typeof text === "string") return missing(text);
  if (text.kind === "held") return alongHeld(text, (position, later) => later(constant(position)));
  if (text.kind === "literal") return text.length ?? constant(text.bytes.length);
  return text.terminated ? { op: "textLength", text } : checkedLength(text.length);
}

function searchHeld(search: TextSearch, text: HeldText, bytes: Uint8Array): Term {
  return alongHeld(text, (position, later) => {
    const length = text.length - position;
    if (length < bytes.length) return ZERO;
    const rest: HeldText = { kind: "held", place: slice(text.place, position, length), length };
    const compared = search === "endsWith" ? rest : firstOf(rest, constant(bytes.length));
    const isHere = isZero(orderOfTexts(compared, { kind: "literal", bytes }));
    return search === "startsWith" ? isHere : select(isHere, ONE, later(ZERO));
  });
}

function searched(search: TextSearch, text: FoundText, part: FoundText): Term {
  if (typeof text === "string") return missing(text);
  if (typeof part === "string") return missing(part);
  if (part.kind === "held" || (search === "address" && text.kind !== "memory")) return missing(reasons.notInMemory);
  if (text.kind !== "held") return { op: "searchText", search, text, part };
  const bytes = fixedBytes(part);
  return bytes ? searchHeld(search, text, bytes) : missing(reasons.notInMemory);
}

function caselessOrder(left: FoundText, right: FoundText): Term {
  if (typeof left === "string") return missing(left);
  if (typeof right === "string") return missing(right);
  if (left.kind === "held" || right.kind === "held") return missing(reasons.notInMemory);
  return { op: "compareText", left, right, ignoresCase: true };
}

const limited = (text: Value, count: Value | undefined): FoundText =>
  count ? firstOf(textOf(text), countOf(decayed(count))) : textOf(text);

const measuring = (...parameters: string[]): BuiltinFunction => ({
  parameters,
  apply: ([text, count]) => computed(UNSIGNED_LONG, lengthOfText(limited(text!, count))),
});

const ordering = (order: typeof orderOfTexts, ...more: string[]): BuiltinFunction => ({
  parameters: ["a", "b", ...more],
  apply: ([a, b, count]) => computed(INT, order(limited(a!, count), limited(b!, count))),
});

const searching = (search: TextSearch): BuiltinFunction => ({
  parameters: ["text", "part"],
  apply: ([text, part], truth) =>
    computed(search === "address" ? pointerTo(CHAR) : truth, searched(search, textOf(text!), textOf(part!))),
});

const swapping = (type: IntegerType): BuiltinFunction => ({
  parameters: ["n"],
  apply([number]) {
    const word = countOf(decayed(number!));
    const bytes = Array.from({ length: type.size }, (_, index) => {
      const byte = extended(shiftedRight(word, index * BYTE_BITS), BYTE_BITS, false);
      return shiftedLeft(byte, (type.size - 1 - index) * BYTE_BITS);
    });
    return computed(
      type,
      bytes.reduce((all, byte) => binary("or", all, byte)),
    );
  },
});

const each = (names: string, meaning: BuiltinFunction): [string, BuiltinFunction][] =>
  names.split(" ").map((name) => [name, meaning]);

export const FUNCTIONS: ReadonlyMap<string, BuiltinFunction> = new Map([
  ["strlen", measuring("text")],
  ["strnlen", measuring("text", "n")],
  ["strcmp", ordering(orderOfTexts)],
  ["strncmp", ordering(orderOfTexts, "n")],
  ["strcasecmp", ordering(caselessOrder)],
  ["strncasecmp", ordering(caselessOrder, "n")],
  ["strstr", searching("address")],
  ...each("starts_with strings.HasPrefix", searching("startsWith")),
  ...each("ends_with strings.HasSuffix", searching("endsWith")),
  ...each("contains strings.Contains", searching("contains")),
  ...each("ntohs htons be16toh htobe16", swapping(UNSIGNED_SHORT)),
  ...each("ntohl htonl be32toh htobe32", swapping(UNSIGNED_INT)),
  ...each("be64toh htobe64", swapping(UNSIGNED_LONG)),
]);

/** These can be written after their first operand too, as in `path.starts_with("/")`. */
export const TEXT_METHODS: readonly string[] = ["starts_with", "ends_with", "contains"];

export function applied(name: string, operands: readonly Value[], truth: Type): Value {
  const { parameters, apply } = FUNCTIONS.get(name)!;
  if (operands.length !== parameters.length) throw misuse.operandCount(name, parameters);
  return apply(operands, truth);
}
