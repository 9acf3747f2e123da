// Signatures such as `read(fd buf:filled count:size)`, and the values that they give to the words of a call.
//
// A parameter is `NAME:KIND`, and an int where it has no kind. `*NAME:KIND` points to that kind, or to void. A `*` after
// the list says that the result is an address, and `:KIND` gives it another kind than long.

import { select } from "../../../model/arithmetic.js";
import { constant, load, type Term } from "../../../model/term.js";
import type { Type } from "../../../model/type.js";
import { absent, inMemory, inWord, type Place, type Value, type Variable } from "../../../model/value.js";
import { computed } from "../../expression/places.js";
import {
  arrayOf,
  BYTE_BITS,
  CHAR,
  INT,
  isIntegral,
  LONG,
  pointerTo,
  UNSIGNED_INT,
  VOID_POINTER,
  WORD_BYTES,
} from "../../expression/types.js";
import { extended, isNegative, isZero, least, offsetBy, provided, ZERO } from "../../expression/terms.js";
import { WHY } from "../errors.js";
import { CONSTANT_TYPES } from "./constants.js";
import { BUFFER, LONGEST_SOCKET_PATH, SIZE, SOCKET_ADDRESS, STRUCTURES } from "./structures.js";

const TEXT = pointerTo(CHAR);
const MOST_TEXTS = 32;
const MOST_BUFFERS = 8;

const PLAIN_KINDS: Record<string, Type> = {
  ...{ int: INT, uint: UNSIGNED_INT, long: LONG, size: SIZE, text: TEXT },
  ...CONSTANT_TYPES,
  ...STRUCTURES,
};

/** A parameter's own word, that of the next one, and at a return what the kernel gave. */
interface Passed {
  readonly word: Term;
  readonly next: Term;
  readonly result: Term | undefined;
}

const pointee = (word: Term): Place => inMemory(provided(word, word, WHY.nullPointer));

/** Past `most` elements, one more says that the rest are missing. */
function bounded(element: Type, address: Term, length: Term, most: number): Value {
  const pieces = [
    { size: most * element.size, place: inMemory(address) },
    { size: element.size, place: absent(WHY.onlyFirst(most)) },
  ];
  const place: Place = { kind: "pieces", pieces };
  return { type: arrayOf(element, undefined), place, length: least(length, constant(most + 1)) };
}

function texts({ word }: Passed): Value {
  let length = constant(MOST_TEXTS + 1);
  for (let index = MOST_TEXTS - 1; index >= 0; index--) {
    length = select(load(offsetBy(word, index * WORD_BYTES)), length, constant(index));
  }
  return bounded(TEXT, word, select(word, length, ZERO), MOST_TEXTS);
}

function socketAddress(word: Term): Value {
  const at = (offset: number): Place => inMemory(provided(word, offsetBy(word, offset), WHY.nullPointer));
  const familySize = SOCKET_ADDRESS.tag!.size;
  const pieces = [
    { size: familySize, place: at(0) },
    { size: 1, place: at(familySize + 1) },
    { size: 1, place: at(familySize) },
    { size: LONGEST_SOCKET_PATH, place: at(familySize) },
  ];
  return { type: SOCKET_ADDRESS, place: { kind: "pieces", pieces } };
}

/** Memory that the kernel writes: only an address at the entry, and missing after a failure. */
function output(valueOf: (word: Term, length: Term) => Value): (passed: Passed) => Value {
  return ({ word, next, result }) =>
    result
      ? valueOf(provided(isZero(isNegative(result)), word, WHY.callFailed), least(result, next))
      : computed(VOID_POINTER, word);
}

/** The kinds that are shown by what they point to. */
const FOLLOWED_KINDS: Record<string, (passed: Passed) => Value> = {
  sent: ({ word, next }) => computed(BUFFER, word, next),
  gathered: ({ word, next }) => bounded(BUFFER, word, next, MOST_BUFFERS),
  texts,
  span: ({ word }) => ({ type: STRUCTURES.timespec, place: pointee(word) }),
  peer: ({ word }) => socketAddress(word),
  filled: output((word, length) => computed(BUFFER, word, length)),
  filledText: output((word) => computed(TEXT, word)),
  pair: output((word) => ({ type: arrayOf(INT, 2), place: inMemory(word) })),
  peerFound: output(socketAddress),
};

interface Parameter {
  readonly name: string;
  /** Of its word. */
  readonly type: Type;
  readonly follow?: ((passed: Passed) => Value) | undefined;
}

function parameterOf(text: string): Parameter {
  const [name = "", kind] = text.replace("*", "").split(":");
  const [type, follow] = [PLAIN_KINDS[kind ?? "int"], FOLLOWED_KINDS[kind ?? "int"]];
  if (follow) return { name, type: VOID_POINTER, follow };
  if (!type) throw new Error(`the parameter ${text} is of no known kind`);
  return { name, type: !text.startsWith("*") ? type : kind ? pointerTo(type) : VOID_POINTER };
}

export class Signature {
  /** Undefined where they are not known. */
  readonly parameters: readonly Parameter[] | undefined;
  readonly result: Type;

  constructor(
    readonly name: string,
    list: string,
    result: string,
  ) {
    this.parameters = list === "..." ? undefined : (list.match(/\S+/g) ?? []).map(parameterOf);
    this.result = result === "" ? LONG : parameterOf(result).type;
  }

  /** Each word as its parameter's type has it: callers leave anything in the upper half of an int. */
  numbers(words: readonly Term[]): Term[] {
    return words.map((word, index) => {
      const type = this.parameters?.[index]?.type;
      return type && isIntegral(type) ? extended(word, type.size * BYTE_BITS, type.signed) : word;
    });
  }

  values(words: readonly Term[], result?: Term): Variable[] {
    const numbers = this.numbers(words);
    return (this.parameters ?? []).map(({ name, type, follow }, index) => {
      const word = words[index]!;
      return {
        name,
        ...(follow?.({ word, next: numbers[index + 1] ?? ZERO, result }) ?? { type, place: inWord(word) }),
      };
    });
  }
}

/** By number. Each has the one after the last, unless a number is written before it. */
export function readSignatures(table: string): Map<number, Signature> {
  let number = -1;
  return new Map(
    Array.from(table.matchAll(/(?:(\d+) )?(\w+)\((.*?)\)(\S*)/g), ([, stated, name, list, result]) => {
      number = stated === undefined ? number + 1 : Number(stated);
      return [number, new Signature(name!, list!, result!)];
    }),
  );
}
