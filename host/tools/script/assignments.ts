// Assigning a script's own variables, and its own memory.

import { decayed } from "../../compile/expression/access.js";
import { wordAt } from "../../compile/expression/places.js";
import { integerOf } from "../../compile/expression/scalars.js";
import { extended, shiftedLeft } from "../../compile/expression/terms.js";
import { BYTE_BITS, INT, isWide } from "../../compile/expression/types.js";
import { binary } from "../../model/arithmetic.js";
import { constant, plus } from "../../model/term.js";
import type { Member, Type } from "../../model/type.js";
import { inMemory } from "../../model/value.js";
import { memberIn } from "./access.js";
import type { Context } from "./context.js";
import { type Element, elementOf, keepInMemory, textOfPointer, valueOfElement, variableOf } from "./elements.js";
import { errors } from "./errors.js";
import { termOf, type TextOperand } from "./instructions.js";
import { keepText, keepTextsIn } from "./kept-texts.js";
import { storeWhole, storeWords } from "./memory.js";
import { arithmetic, coerced } from "./operators.js";
import { untilZero } from "./strings.js";
import type { Arithmetic, NodeOf, Position } from "./syntax.js";
import { isString, lenientText } from "./texts.js";
import { isUnknown, numberOf, stringOf, type Typed } from "./typed.js";
import { CHAR, isCompound, isText, isTextPointer, memberNamed, STRING, UNKNOWN } from "./types.js";

type Assignment = NodeOf<"assign"> | NodeOf<"step">;

/** The type of an undeclared variable that is assigned this. */
function typeToHold(value: Typed): Type {
  const { type } = value;
  if (isText(type)) return type;
  if (isString(value)) return STRING;
  return type.kind === "array" && type.size > 0 ? type : decayed(value).type;
}

function learn(context: Context, { variable }: Element, value: Typed, at: Position): void {
  const { shared, scope } = context;
  if (isUnknown(value) && !scope) shared.fromProgram.add(at);
  context.awaitsTypes ||= shared.fromProgram.has(at);
  if (!context.isFinal && variable.learn(typeToHold(value), scope !== undefined, shared.fromProgram.has(at)))
    shared.hasLearnt = true;
}

function setElement(context: Context, { variable, keys }: Element, given: Typed): Typed {
  const { type } = variable;
  const value = context.settled(coerced(context, given, type));
  const text = isTextPointer(type) ? lenientText(context, value) : undefined;
  context.emit({ kind: "set", variable, keys, from: isText(type) ? value.text! : context.bits(value) });
  if (text !== undefined) context.emit({ kind: "set", variable: textOfPointer(context, variable), keys, from: text });
  return {
    ...value,
    ...(text !== undefined && { text }),
    ...(context.waitsFor(variable) && { type: UNKNOWN }),
  };
}

function storeInMemory(context: Context, target: Typed, given: Typed): Typed {
  const { type, place, at } = target;
  if (isUnknown(target)) return (storeWords(context, context.long(target), [context.long(given)], type.size), target);
  if (place.kind !== "memory" || isWide(type)) throw errors.notAssignable(at);
  const address = context.word(place.address);
  if (isCompound(type)) {
    storeWhole(context, address, target, given);
    keepTextsIn(context, address, given);
    return target;
  }
  const value = context.settled(coerced(context, given, type));
  storeWords(context, address, [context.bits(value)], type.size);
  if (isTextPointer(type)) keepText(context, address, lenientText(context, value));
  return value;
}

/** The bytes that hold it are read, changed and written back. */
function storeBits(context: Context, whole: Typed, { type, offset, bits }: Member, given: Typed): Typed {
  if (whole.place.kind !== "memory") throw errors.notAssignable(whole.at);
  const { shift, size } = bits!;
  const word = termOf(context.bits(coerced(context, given, type)));
  const [address, length] = [context.word(plus(whole.place.address, offset)), Math.ceil((shift + size) / BYTE_BITS)];
  const others = binary(
    "and",
    wordAt(inMemory(termOf(address)), length),
    constant(~(((1n << BigInt(size)) - 1n) << BigInt(shift))),
  );
  storeWords(
    context,
    address,
    [context.word(binary("or", others, shiftedLeft(extended(word, size, false), shift)))],
    length,
  );
  return {
    at: given.at,
    type,
    place: { kind: "word", term: extended(word, size, type.kind === "integer" && type.signed) },
  };
}

interface Target {
  read(): Typed;
  write(value: Typed): Typed;
}

/** Its address is worked out once, since that may have effects. */
function targetInMemory(context: Context, typed: Typed): Target {
  const { place } = typed;
  const target = place.kind === "memory" ? { ...typed, place: inMemory(termOf(context.word(place.address))) } : typed;
  return { read: () => target, write: (value) => storeInMemory(context, target, value) };
}

/** A zero ends the string there, and a character in place of its zero makes it longer. */
function characterOf(context: Context, string: Element, node: NodeOf<"index">): Target {
  const { strsize } = context.shared.options;
  const index = context.long(context.check(node.keys[0]!));
  const replace = (text: string, where: bigint, code: bigint): string => {
    const bytes = Buffer.from(text.length < strsize ? `${text}\0` : text, "latin1");
    bytes[Number(where)] = Number(BigInt.asUintN(BYTE_BITS, code));
    return untilZero(bytes);
  };
  const write = (given: Typed): Typed => {
    const character = context.settled(coerced(context, given, CHAR));
    const old = valueOfElement(context, string, node.at).text!;
    const text = context.compute([old, index, context.word(integerOf(character))], replace, { givesText: true });
    setElement(context, string, stringOf(node.at, text as TextOperand));
    return character;
  };
  const read = (): never => {
    throw errors.notAssignable(node.at);
  };
  return { read, write };
}

export function memberTarget(context: Context, holder: Typed, name: string, at = holder.at): Target {
  const { whole, member } = memberIn(context, holder, name, at);
  const field = memberNamed(whole.type, name);
  return field?.bits
    ? { read: () => member, write: (value) => storeBits(context, whole, field, value) }
    : targetInMemory(context, member);
}

function targetOf(context: Context, { target, at }: Assignment): Target {
  const element = elementOf(target, context);
  if (element) {
    const { variable } = element;
    const write = (value: Typed): Typed => {
      learn(context, element, value, at);
      if (!variable.root.isInMemory && !isCompound(variable.type)) return setElement(context, element, value);
      keepInMemory(context, variable);
      return storeInMemory(context, valueOfElement(context, element, at), value);
    };
    return { read: () => valueOfElement(context, element, at), write };
  }
  const string = target.kind === "index" ? variableOf(target.operand, context) : undefined;
  if (target.kind === "index" && string?.type === STRING && !string.root.isInMemory)
    return characterOf(context, elementOf(target.operand, context)!, target);
  if (target.kind === "name" || target.kind === "sourceName") throw errors.notAssignable(target.at);
  if (target.kind !== "member") return targetInMemory(context, context.check(target));
  return memberTarget(context, context.check(target.operand), target.name, target.at);
}

export function assignment(node: Assignment, context: Context): Typed {
  const { at } = node;
  const target = targetOf(context, node);
  if (node.operator === "=") return { ...target.write(context.check(node.operand)), at };
  const old = context.settled(target.read());
  const [operator, operand] =
    node.kind === "step"
      ? [node.operator[0], numberOf(at, INT, 1)]
      : [node.operator.slice(0, -1), context.check(node.operand)];
  const result = target.write(arithmetic(context, operator as Arithmetic, old, operand, at));
  return { ...(node.kind === "step" && node.isPostfix ? old : result), at };
}
