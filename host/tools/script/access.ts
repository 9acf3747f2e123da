// The operators that lead from one value to another: . -> [] * & and a method's call.

import * as C from "../../compile/expression/access.js";
import { EMPTINESS_METHODS, LENGTH_METHODS, MEMBERSHIP_METHODS } from "../../compile/expression/bind.js";
import { anyMemberOf, dynamicMethod } from "../../compile/expression/dynamic.js";
import { itemsOf, referent } from "../../compile/expression/layout.js";
import { stringLiteral } from "../../compile/expression/names.js";
import { integerOf } from "../../compile/expression/scalars.js";
import { holdsItem, lookedUp, searchable } from "../../compile/expression/search.js";
import { isZero } from "../../compile/expression/terms.js";
import { packageMember } from "../../compile/expression/names.js";
import { BYTE_BITS, UNSIGNED_LONG, WORD_BITS } from "../../compile/expression/types.js";
import { operandOf } from "../../compile/expression/views.js";
import type { Value } from "../../model/value.js";
import { argument, PROCESS_MEMBERS } from "./builtins.js";
import type { Context } from "./context.js";
import { keepInMemory, variableOf } from "./elements.js";
import { errors } from "./errors.js";
import type { WordOperand } from "./instructions.js";
import { converted, truthValue } from "./operators.js";
import { ofProgram, sourceName, withTarget } from "./source-values.js";
import type { DNode, NodeOf, Position } from "./syntax.js";
import { lengthOf } from "./texts.js";
import { constantOf, constantString, isUnknown, requireNumber, requireOperands, type Typed, wordOf } from "./typed.js";
import { CHAR, isText } from "./types.js";

const isGlobalName = (node: DNode, name: string): boolean =>
  node.kind === "name" && node.scope === "global" && node.name === name;

const found = (value: Value, at: Position): Typed => ({ ...referent(value), at });

export function dereferenced(context: Context, operand: Typed, at: Position): Typed {
  const pointer = withTarget(context, operand);
  return isUnknown(pointer) ? context.unknown(at, pointer) : found(C.dereferenced(pointer), at);
}

/** A variable of the script moves into memory once its address is taken. */
export function addressOf(context: Context, node: DNode, at: Position): Typed {
  const variable = variableOf(node, context);
  if (variable) keepInMemory(context, variable);
  const value = context.check(node);
  return isUnknown(value) ? context.unknown(at, value) : found(C.addressOf(value), at);
}

/** The member, and the struct that it is in. `given` is that struct, or a pointer to it. */
export function memberIn(context: Context, given: Typed, name: string, at: Position): { whole: Typed; member: Typed } {
  const holder = withTarget(context, given);
  if (isUnknown(holder)) return { whole: holder, member: context.unknown(at, holder) };
  const whole = found(C.throughPointers(holder), at);
  return {
    whole,
    member: found(anyMemberOf(holder, name, context.scope && { global: (it) => context.scope!.whole.global(it) }), at),
  };
}

export function member(context: Context, node: NodeOf<"member">): Typed {
  const { operand, name, at } = node;
  if (isGlobalName(operand, "curpsinfo")) {
    const builtin = PROCESS_MEMBERS.get(name);
    if (!builtin) throw errors.kernelData(at, `curpsinfo->${name}`);
    return builtin(context, at);
  }
  const mayBePackage =
    context.scope &&
    operand.kind === "name" &&
    node.operator === "." &&
    !variableOf(operand, context) &&
    !context.parameters.has(operand.name);
  const global = mayBePackage ? packageMember(context.scope.whole, operand.name, name) : undefined;
  return global ? ofProgram(context, name, global, at) : memberIn(context, context.check(operand), name, at).member;
}

const characterAt = (text: string, index: bigint): bigint =>
  BigInt.asUintN(WORD_BITS, BigInt.asIntN(BYTE_BITS, BigInt(text.charCodeAt(Number(index)) || 0)));

/** DTrace's names for registers that every processor has. */
const REGISTER_ALIASES: Record<string, string> = { PC: "rip", SP: "rsp", FP: "rbp", R0: "rax", R1: "rdx" };

function userRegister(context: Context, key: DNode): Typed {
  const [, name = ""] = (key.kind === "name" && /^(?:R|REG)_(\w+)$/.exec(key.name)) || [];
  const register = REGISTER_ALIASES[name] ?? name.toLowerCase();
  if (!/^r(ip|[sb]p|[a-d]x|[sd]i|[89]|1[0-5])$/.test(register)) throw errors.noRegister(key.at);
  return converted(sourceName(context, `$${register}`, key.at), UNSIGNED_LONG);
}

/** The program searches a container, so it must know a text beforehand. */
const soughtKey = (key: Typed): Value =>
  isText(key.type) ? stringLiteral(Buffer.from(constantString(key), "latin1")) : requireNumber(key);

export function indexed(context: Context, { operand, keys, at }: NodeOf<"index">): Typed {
  const number = isGlobalName(operand, "args")
    ? constantOf(context.block(() => context.check(keys[0]!))[1])
    : undefined;
  if (number !== undefined) return argument(Number(number))(context, at);
  if (isGlobalName(operand, "uregs") && context.isInProgram) return userRegister(context, keys[0]!);
  const whole = withTarget(context, context.check(operand));
  if (keys.length > 1) throw errors.wrongType(operand.at, "an associative array", whole.type.name);
  const isPlainPointer = whole.type.kind === "pointer" && !itemsOf(whole);
  const container = isPlainPointer ? undefined : C.through(whole, itemsOf);
  const key = context.check(keys[0]!);
  if (container) return found(lookedUp(container, soughtKey(key)), at);
  if (isUnknown(whole) && isText(key.type)) return context.unknown(at, whole);
  const index = withTarget(context, requireNumber(key));
  if (isText(whole.type))
    return wordOf(at, CHAR, context.compute([whole.text!, context.long(index)], characterAt) as WordOperand);
  if (isUnknown(whole)) return context.unknown(at, whole, index);
  const language = whole.type.kind === "pointer" && context.scope ? context.scope.language : "c";
  return found(C.indexed(C.indexable(language, whole), index), at);
}

/** What a tracepoint's expressions know of a container, and the methods that a printer gives. */
export function method(context: Context, node: NodeOf<"method">): Typed {
  const { name, at } = node;
  const object = withTarget(context, context.check(node.operand));
  const isMembership = MEMBERSHIP_METHODS.includes(name);
  if (!isMembership && node.operands.length > 0) throw errors.unknownMethod(at, name);
  requireOperands(node, Number(isMembership));
  const key = node.operands[0] && context.check(node.operands[0]);
  if (isUnknown(object)) return context.unknown(at, object, ...(key && !isText(key.type) ? [key] : []));
  if (key) {
    const items = searchable(C.containerIn(object));
    if (!items) throw errors.wrongType(object.at, "a container", object.type.name);
    return truthValue(at, holdsItem(items, soughtKey(key)));
  }
  // A script computes with a result, so it takes the text that lies in the program.
  const dynamic = (): Value | undefined => {
    const result = dynamicMethod(object, name, {});
    return result && operandOf(result);
  };
  const own = C.methodOf(object, name) ?? dynamic();
  if (own) return found(own, at);
  if (![...LENGTH_METHODS, ...EMPTINESS_METHODS].includes(name)) throw errors.unknownMethod(at, name);
  const length = isText(object.type)
    ? wordOf(at, UNSIGNED_LONG, lengthOf(context, object.text!))
    : found(C.lengthOf(object), at);
  return LENGTH_METHODS.includes(name) ? length : truthValue(at, isZero(integerOf(length)));
}
