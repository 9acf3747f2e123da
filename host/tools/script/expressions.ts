// Gives an expression its meaning at one probe.

import { sizeOf as sizeOfValue } from "../../compile/expression/access.js";
import { RESERVED_NAMES } from "../../compile/expression/builtins.js";
import { type Comparator, equalsName } from "../../compile/expression/compare.js";
import { floatLiteral } from "../../compile/expression/names.js";
import { cast as castInC } from "../../compile/expression/operators.js";
import { isZero } from "../../compile/expression/terms.js";
import { UNSIGNED_LONG } from "../../compile/expression/types.js";
import { binary as binaryTerm } from "../../model/arithmetic.js";
import { ONE, ZERO } from "../../model/term.js";
import { linkedType, type Type } from "../../model/type.js";
import { addressOf, dereferenced, indexed, member, method } from "./access.js";
import { ACTION_NAMES, refuseUnsupportedAction } from "./actions.js";
import { AGGREGATING_FUNCTIONS } from "./aggregations.js";
import { assignment } from "./assignments.js";
import { BUILTINS, CONSTANTS, PROBE_ID_NAMES, probeId, refuseKernelVariable, target } from "./builtins.js";
import type { Context } from "./context.js";
import { elementOf, valueOfElement } from "./elements.js";
import { errors } from "./errors.js";
import type { TextOperand } from "./instructions.js";
import { withKeptText } from "./kept-texts.js";
import {
  arithmetic,
  chosen,
  coerced,
  compared,
  converted,
  isComparison,
  prefixed,
  readApart,
  truth,
  truthValue,
} from "./operators.js";
import { completed, sourceName } from "./source-values.js";
import { isSpeculate } from "./speculation.js";
import { bytesOf } from "./strings.js";
import { SUBROUTINES } from "./subroutines.js";
import type { IntegerLiteral, DNode, Inline, NodeOf, Position } from "./syntax.js";
import { textAt } from "./texts.js";
import { passed, translated, translatedMember } from "./translators.js";
import { isUnknown, numberOf, requireNumber, requireOperands, stringOf, type Typed } from "./typed.js";
import {
  isCharPointer,
  isCompound,
  isOpaque,
  isText,
  literalType,
  memberNamed,
  sizeOf,
  typeToHoldAll,
  UNKNOWN,
} from "./types.js";
import { Variables } from "./variables.js";

function integer(literal: IntegerLiteral, at: Position): Typed {
  const type = literalType(literal);
  if (!type) throw errors.tooLarge(at);
  return numberOf(at, type, literal.value);
}

/** As in DTrace, an argument stands for a number or for a name. Other text can only be meant as a string. */
function macro({ name, isQuoted, at }: NodeOf<"macro">, context: Context): Typed {
  const { macros, hasTarget } = context.shared;
  if (name === "target") {
    if (!hasTarget) throw errors.noProcess(at, "$target");
    const pid = target(context, at);
    return isQuoted
      ? stringOf(at, context.compute([context.bits(pid)], String, { givesText: true }) as TextOperand)
      : pid;
  }
  const text = macros.text(name, isQuoted, at);
  if (text === undefined && !RESERVED_NAMES.includes(name)) throw errors.unknownMacro(at, name);
  if (text === undefined) return sourceName(context, `$${name}`, at);
  const [, sign, digits] = /^([-+]?)(0x[\da-f]+|0[0-7]*|[1-9]\d*)$/i.exec(text) ?? [];
  if (!isQuoted && digits !== undefined) {
    const value = BigInt(digits.replace(/^0(?=[0-7])/, "0o"));
    const number = integer({ value, isDecimal: !digits.startsWith("0"), isUnsigned: false, isLong: false }, at);
    return sign === "-" ? prefixed(context, "-", number, at) : number;
  }
  if (isQuoted || !/^[a-z_]\w*$/i.test(text)) return stringOf(at, bytesOf(text));
  return context.check({ kind: "name", scope: "global", name: text, at });
}

function isNameOfProgram(node: DNode, { shared, parameters }: Context): node is NodeOf<"name"> {
  if (node.kind !== "name" || node.scope !== "global" || shared.variables.find(node.scope, node.name)) return false;
  return ![parameters, shared.inlines, BUILTINS, shared.types.enumerators, CONSTANTS].some((names) =>
    names.has(node.name),
  );
}

/** `nodes` are in brackets after its name. */
function inlined(context: Context, inline: Inline, nodes: readonly DNode[], at: Position): Typed {
  const { types } = context.shared;
  if (nodes.length !== inline.parameters.length) throw errors.keyCount(at, inline.name, inline.parameters.length);
  const parameters = new Map(
    inline.parameters.map((it, index) => [it.name, passed(context, context.check(nodes[index]!), types.of(it))]),
  );
  const value = context.withParameters(parameters, () => context.check(inline.value));
  return { ...cast(context, value, types.of(inline), coerced), at };
}

function index(node: NodeOf<"index">, context: Context): Typed {
  const { operand, keys, at } = node;
  const isName = operand.kind === "name" && operand.scope === "global" && !context.parameters.has(operand.name);
  const inline = isName ? context.shared.inlines.get(operand.name) : undefined;
  return inline?.parameters.length ? inlined(context, inline, keys, at) : indexed(context, node);
}

function named({ scope, name, at }: NodeOf<"name">, context: Context, expected?: Type): Typed {
  const { inlines, types, variables } = context.shared;
  const known = (): string[] => [...variables.all.flatMap((it) => (it.whole ? [] : [it.name])), ...BUILTINS.keys()];
  if (scope !== "global") throw errors.unknownName(at, Variables.spell(scope, name), known());
  const parameter = context.parameters.get(name);
  if (parameter) return { ...parameter, at };
  const inline = inlines.get(name);
  if (inline) return inlined(context, inline, [], at);
  const builtin = BUILTINS.get(name);
  if (builtin) return builtin(context, at);
  const constant = types.enumerators.get(name) ?? CONSTANTS.get(name);
  if (constant !== undefined) return numberOf(at, typeToHoldAll([BigInt(constant)]), constant);
  if (!context.isInProgram && PROBE_ID_NAMES.includes(name)) return probeId(context, at);
  refuseKernelVariable(name, at);
  if (!context.isInProgram) throw errors.unknownName(at, name, known());
  return sourceName(context, name, at, expected);
}

function unary({ operator, operand, at }: NodeOf<"unary">, context: Context): Typed {
  if (operator === "&") return addressOf(context, operand, at);
  if (operator === "*" && operand.kind === "unary" && operand.operator === "&") return context.check(operand.operand);
  const value = context.check(operand);
  if (operator === "*") return dereferenced(context, value, at);
  return operator === "!" ? truthValue(at, isZero(truth(context, value))) : prefixed(context, operator, value, at);
}

/** The right side may be a name that has its meaning from the left, such as an enumerator. */
function comparison(context: Context, operator: Comparator, left: Typed, { right, at }: NodeOf<"binary">): Typed {
  if (!isNameOfProgram(right, context)) return compared(context, operator, left, context.check(right), at);
  const isEquality = operator === "==" || operator === "!=";
  const holds = isEquality && context.scope && !isUnknown(left) && equalsName(context.scope.language, left, right.name);
  if (holds) return truthValue(at, operator === "==" ? holds : isZero(holds));
  return compared(
    context,
    operator,
    left,
    context.check(right, () => named(right, context, left.type)),
    at,
  );
}

function binary(node: NodeOf<"binary">, context: Context): Typed {
  const { operator, at } = node;
  const left = context.check(node.left);
  const truthOfRight = (): Typed => truthValue(at, truth(context, context.check(node.right)));
  switch (operator) {
    case "&&":
      return chosen(context, truth(context, left), [truthOfRight, () => truthValue(at, ZERO)], at);
    case "||":
      return chosen(context, truth(context, left), [() => truthValue(at, ONE), truthOfRight], at);
    case "^^": {
      const [a, b] = readApart(context, truthValue(at, truth(context, left)), truthOfRight());
      return truthValue(at, binaryTerm("xor", truth(context, a), truth(context, b)));
    }
    case ",":
      context.settled(left);
      return context.check(node.right);
    default:
      return isComparison(operator)
        ? comparison(context, operator, left, node)
        : arithmetic(context, operator, left, context.check(node.right), at);
  }
}

function explicitly(context: Context, operand: Typed, type: Type): Typed {
  const { at } = operand;
  if (isText(type)) return stringOf(at, textAt(context, operand));
  if (isText(operand.type) && isCharPointer(type)) return coerced(context, operand, type);
  if (type.kind === "void") return { ...context.settled(operand), type };
  return { ...castInC(isCompound(type) ? operand : requireNumber(operand), type), at };
}

/** A pointer to a type that the script does not know needs no site until it is followed. */
function cast(context: Context, operand: Typed, written: Type, convert: typeof coerced): Typed {
  const needsSite =
    isOpaque(written) ||
    (context.scope &&
      operand.type.kind === "pointer" &&
      written.kind === "pointer" &&
      linkedType(operand.type.target).kind === "struct");
  const type = needsSite ? completed(context, written, operand.at) : written;
  if (type === UNKNOWN || (isUnknown(operand) && isCompound(type))) return context.unknown(operand.at, operand);
  return isCompound(type) ? explicitly(context, operand, type) : convert(context, operand, type);
}

function size(context: Context, written: Type, at: Position): Typed {
  const type = context.shared.types.stored(isOpaque(written) ? completed(context, written, at) : written);
  return type === UNKNOWN
    ? converted(context.unknown(at), UNSIGNED_LONG)
    : numberOf(at, UNSIGNED_LONG, sizeOf(type, at));
}

function offsetOf({ type: written, name, at }: NodeOf<"offsetof">, context: Context): Typed {
  const type = completed(context, context.shared.types.resolve(written), at);
  if (type === UNKNOWN) return converted(context.unknown(at), UNSIGNED_LONG);
  const found = memberNamed(type, name);
  if (!found || found.bits) throw errors.noMember(at, type.name, name);
  return numberOf(at, UNSIGNED_LONG, found.offset);
}

function call(node: NodeOf<"call">, context: Context): Typed {
  const { name, at } = node;
  const subroutine = SUBROUTINES.get(name);
  if (!subroutine) {
    refuseUnsupportedAction(name, at);
    if (AGGREGATING_FUNCTIONS.has(name)) throw errors.onlyAggregating(at, name);
    if (isSpeculate(node) || ACTION_NAMES.some((it) => it === name)) throw errors.notAValue(at, name);
    throw errors.unknownFunction(at, name, [...SUBROUTINES.keys(), ...AGGREGATING_FUNCTIONS.keys(), ...ACTION_NAMES]);
  }
  requireOperands(node, subroutine.least, subroutine.most);
  return subroutine.check(
    context,
    node.operands.map((it) => context.check(it)),
    at,
  );
}

export function meaningOf(node: DNode, context: Context): Typed {
  const { at } = node;
  const { types } = context.shared;
  const element = elementOf(node, context);
  if (element) return withKeptText(context, valueOfElement(context, element, at));
  switch (node.kind) {
    case "integer":
      return integer(node, at);
    case "float":
      return { ...floatLiteral(node.value, false), at };
    case "string":
      return stringOf(at, node.value.split("\0")[0]!);
    case "macro":
      return macro(node, context);
    case "name":
      return named(node, context);
    case "sourceName":
      return sourceName(context, node.name, at);
    case "aggregation":
      throw errors.aggregationAsValue(at, node.name);
    case "unary":
      return unary(node, context);
    case "binary":
      return binary(node, context);
    case "conditional": {
      const condition = truth(context, context.check(node.condition));
      return chosen(context, condition, [() => context.check(node.then), () => context.check(node.otherwise)], at);
    }
    case "member":
      return node.operand.kind === "xlate"
        ? translatedMember(context, node.operand, node)
        : withKeptText(context, member(context, node));
    case "method":
      return method(context, node);
    case "xlate":
      return translated(context, node);
    case "index":
      return withKeptText(context, index(node, context));
    case "call":
      return call(node, context);
    case "cast":
      return { ...cast(context, context.check(node.operand), types.resolve(node.type), explicitly), at };
    case "sizeof": {
      if (node.operand.kind === "string") return numberOf(at, UNSIGNED_LONG, node.operand.value.length + 1);
      const [, operand] = context.block(() => context.check(node.operand));
      return operand.length ? { ...sizeOfValue(operand), at } : size(context, operand.type, at);
    }
    case "sizeofType":
      return size(context, types.resolve(node.type), at);
    case "offsetof":
      return offsetOf(node, context);
    case "assign":
    case "step":
      return assignment(node, context);
  }
}
