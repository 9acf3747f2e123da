// Naming and reading a script's own variables.

import { viewOf } from "../../model/view.js";
import { reasons } from "../../compile/expression/errors.js";
import { wordsAt } from "../../compile/expression/places.js";
import { provided } from "../../compile/expression/terms.js";
import { BYTE_BITS, LONG, WORD_BITS } from "../../compile/expression/types.js";
import { hex } from "../../model/address.js";
import { binary } from "../../model/arithmetic.js";
import { constant } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { inMemory } from "../../model/value.js";
import type { Context } from "./context.js";
import { errors } from "./errors.js";
import type { DHit } from "./hit.js";
import { type Operand, termOf, type TextOperand, type WordOperand } from "./instructions.js";
import { chosen, coerced, truth } from "./operators.js";
import type { DNode, Position } from "./syntax.js";
import { isString, printedType, textOf } from "./texts.js";
import { isUnknown, requireNumber, stringOf, type Typed, wordOf } from "./typed.js";
import { isCharArray, isCompound, isText, isTextPointer, STRING, UNKNOWN } from "./types.js";
import type { DValue } from "./values.js";
import { LARGEST_VARIABLE } from "./variable-store.js";
import type { DVariable } from "./variables.js";

const LARGEST_KEY = 1024;

/** A scalar, or an element of an array. */
export interface Element {
  readonly variable: DVariable;
  readonly keys: readonly Operand[];
}

/** Keys must agree with the first that were given: in number, and in which are strings. */
export function agreeingKeys(
  context: Context,
  keys: readonly Typed[],
  known: readonly Type[],
  name: string,
  at: Position,
): Typed[] {
  if (keys.length !== known.length) throw errors.keyCount(at, name, known.length);
  return keys.map((key, index) => {
    const type = known[index]!;
    if (type === UNKNOWN || (isText(type) && isTextPointer(key.type))) return key;
    return isText(type)
      ? coerced(context, key, type)
      : coerced(
          context,
          key,
          requireNumber(key).type.kind === "integer" && key.type.size === LONG.size ? key.type : LONG,
        );
  });
}

const isAssociative = ({ keyTypes }: DVariable): boolean => keyTypes?.length !== 0;

/** Members that share bytes cannot each be a variable. */
const canBeSplit = (type: Type): boolean =>
  type.kind === "struct"
    ? !viewOf(type) && type.members.every(({ bits, name, base }) => !bits && name !== "" && !base)
    : type.kind === "array" && !isCharArray(type);

/** Undefined where the node is something else. It emits nothing. */
export function variableOf(node: DNode, context: Context): DVariable | undefined {
  const { variables, types } = context.shared;
  if (node.kind === "name")
    return node.scope === "global" && context.parameters.has(node.name)
      ? undefined
      : variables.find(node.scope, node.name);
  if (node.kind !== "index" && (node.kind !== "member" || node.operator !== ".")) return undefined;
  const whole = variableOf(node.operand, context);
  if (!whole) return undefined;
  if (node.kind === "index" && node.operand.kind === "name" && isAssociative(whole)) return whole;
  const { type } = whole;
  if (whole.root.isInMemory || !canBeSplit(type)) return undefined;
  if (node.kind === "index")
    return type.kind === "array" ? variables.partOf(whole, "[]", types.held(type.element)) : undefined;
  const member = type.kind === "struct" ? type.members.find(({ name }) => name === node.name) : undefined;
  return member && variables.partOf(whole, `.${node.name}`, types.held(member.type));
}

const lowBits = (count: number): bigint => (1n << BigInt(count)) - 1n;

/** A mask of all its bits but the padding, which may hold anything. */
function bitsInUse(type: Type): bigint {
  const shifted = (mask: bigint, bytes: number, bits = 0): bigint => mask << BigInt(bytes * BYTE_BITS + bits);
  const union = (masks: readonly bigint[]): bigint => masks.reduce((all, mask) => all | mask, 0n);
  if (type.kind === "array" && type.element.size > 0) {
    const { element, size } = type;
    const mask = bitsInUse(element);
    return union(Array.from({ length: size / element.size }, (_, index) => shifted(mask, index * element.size)));
  }
  if (type.kind !== "struct" && type.kind !== "union") return lowBits(type.size * BYTE_BITS);
  if (type.members.some(({ virtualBaseSlot }) => virtualBaseSlot !== undefined)) return lowBits(type.size * BYTE_BITS);
  return union(
    type.members.map(({ type, offset, bits }) =>
      shifted(bits ? lowBits(bits.size) : bitsInUse(type), offset, bits?.shift),
    ),
  );
}

/** A struct is a key by the bytes of its members. */
function asKey(context: Context, { type, place, at }: Typed): Typed {
  if (type.size > LARGEST_KEY) throw errors.wrongType(at, `a key of ${LARGEST_KEY} bytes or fewer`, type.name);
  context.shared.madeByHost.add(at);
  const mask = bitsInUse(type) || lowBits(type.size * BYTE_BITS);
  const words = wordsAt(place, type.size).map((term, index) =>
    context.word(binary("and", term, constant(BigInt.asUintN(WORD_BITS, mask >> BigInt(index * WORD_BITS))))),
  );
  return stringOf(
    at,
    context.compute(words, (...values: bigint[]) => values.join(), { givesText: true }) as TextOperand,
  );
}

/** A null `char *` has the key that it has in an aggregation. An enum goes by its name where another use gives a string. */
function keyAt(context: Context, { scope, textKeys, keyTypes }: DVariable, index: number, key: Typed): Typed {
  const { at, type } = key;
  if (isString(key)) {
    context.shared.hasLearnt ||= !textKeys.has(index);
    textKeys.add(index);
    return key;
  }
  const known = keyTypes?.[index];
  if (isTextPointer(type) && (!known || known === UNKNOWN || isText(known))) {
    const branches = [() => stringOf(at, textOf(context, key)), () => stringOf(at, hex(0n))] as const;
    return chosen(context, truth(context, key), branches, at);
  }
  if ((type.kind === "enum" || isUnknown(key)) && textKeys.has(index)) return stringOf(at, textOf(context, key));
  // No site is asked about a global array, which the host keeps in any case.
  if (isUnknown(key) && (scope === "global" || context.isMadeByHost(at))) {
    // At a site, each word of a struct takes a local.
    context.memoryUsed += LARGEST_KEY;
    // A global's key must stay known to the program, which may mirror the array.
    if (scope === "global") return key;
    return wordOf(at, UNKNOWN, context.compute([context.bits(key)], (word: bigint) => word) as WordOperand);
  }
  return isCompound(type) && type.kind !== "array" ? asKey(context, key) : key;
}

function associativeKeys(context: Context, variable: DVariable, nodes: readonly DNode[], at: Position): Operand[] {
  const given = nodes.map((node, index) => {
    const declared = variable.hasDeclaredKeys && variable.keyTypes![index];
    const key = keyAt(context, variable, index, context.settled(context.check(node)));
    return declared && declared !== UNKNOWN ? coerced(context, key, declared) : key;
  });
  variable.keyTypes ??= given.map(printedType);
  return agreeingKeys(context, given, variable.keyTypes, variable.name, at).map((key) => {
    if (isString(key)) return textOf(context, key);
    return key.type.kind === "float" ? context.bits(key) : context.long(key);
  });
}

/** For a node that `variableOf` knows. */
function keysOf(node: DNode, context: Context): Operand[] {
  const variable = variableOf(node, context)!;
  if (node.kind === "member") return keysOf(node.operand, context);
  if (node.kind !== "index") return associativeKeys(context, variable, [], node.at);
  if (!variable.whole) return associativeKeys(context, variable, node.keys, node.at);
  const { type } = variable.whole;
  if (node.keys.length > 1) throw errors.wrongType(node.at, "an associative array", type.name);
  const [keys, index] = [keysOf(node.operand, context), termOf(context.long(context.check(node.keys[0]!)))];
  const isWithin = binary("lessUnsigned", index, constant(type.kind === "array" ? type.length! : 0));
  return [...keys, context.word(provided(isWithin, index, reasons.outOfRange), variable.name)];
}

/** Works its keys out, once. Undefined where the node is no variable. */
export function elementOf(node: DNode, context: Context): Element | undefined {
  const variable = variableOf(node, context);
  return variable && { variable, keys: keysOf(node, context) };
}

export function keepInMemory({ shared }: Context, { root }: DVariable): void {
  shared.hasLearnt ||= !root.isInMemory;
  root.isInMemory = true;
}

/** The variable that holds the text of a `char *` of the program, as it was when the pointer was assigned. */
export const textOfPointer = ({ shared }: Context, variable: DVariable): DVariable =>
  shared.variables.partOf(variable, " as text", STRING);

function read(context: Context, variable: DVariable, keys: readonly Operand[]): Operand {
  if (variable.constant !== undefined && context.isInProgram) return variable.constant;
  const to = context.local(isText(variable.type));
  context.emit({ kind: "get", to, variable, keys });
  return to;
}

function inOwnMemory(context: Context, { variable, keys }: Element, at: Position): Typed {
  const { types, store } = context.shared;
  const type = types.stored(variable.type);
  if (type.size > LARGEST_VARIABLE) throw errors.variableTooLarge(at, LARGEST_VARIABLE);
  keepInMemory(context, variable);
  const run = (hit: DHit, ...values: DValue[]): DValue => store.addressOf(hit, variable, values, type.size);
  // A large one may not fit in the firing's scratch space.
  const address = context.call({
    operands: keys,
    run,
    nature: "varying",
    mayFault: variable.scope !== "global" || keys.length > 0,
  });
  context.variableAddresses.add(address.offset);
  return { at, type, place: inMemory(termOf(address)) };
}

export function valueOfElement(context: Context, element: Element, at: Position): Typed {
  const { variable, keys } = element;
  const { type } = variable;
  if (variable.root.isInMemory || isCompound(type)) return inOwnMemory(context, element, at);
  const value = read(context, variable, keys);
  if (isText(type)) return stringOf(at, value as TextOperand, type);
  const word = wordOf(at, type, value as WordOperand);
  if (context.waitsFor(variable)) return { ...word, type: UNKNOWN };
  return isTextPointer(type)
    ? { ...word, text: read(context, textOfPointer(context, variable), keys) as TextOperand }
    : word;
}
