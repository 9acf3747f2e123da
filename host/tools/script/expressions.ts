// Gives an expression its meaning at one probe.

import { RESERVED_NAMES } from "../../compile/expression/builtins.js";
import { ACTION_NAMES, refuseUnsupportedAction } from "./actions.js";
import { AGGREGATING_FUNCTIONS } from "./aggregations.js";
import { assignment } from "./assignments.js";
import { argument, BUILTINS, CONSTANTS, PROCESS_MEMBERS, refuseKernelVariable } from "./builtins.js";
import type { Context } from "./context.js";
import { elementOf, valueOfElement } from "./elements.js";
import { errors } from "./errors.js";
import { loaded } from "./memory.js";
import { arithmetic, chosen, coerced, compared, converted, isComparison, logical, prefixed } from "./operators.js";
import { isOfSource, sourceName, sourceOperation, suitsProgram } from "./source-values.js";
import { stringOfValue, SUBROUTINES } from "./subroutines.js";
import type { IntegerLiteral, DNode, NodeOf, Position } from "./syntax.js";
import { constantInteger, constantOf, integerRun, requireOperands, type Eval, stringRun, type Typed } from "./typed.js";
import { CHAR, INT, isText, literalType, LONG, sizeOf, SOURCE, STRING, type DType, UNSIGNED_LONG } from "./types.js";
import { bytesOf } from "./strings.js";
import { Variables } from "./variables.js";

function integer(literal: IntegerLiteral, at: Position): Typed {
  const type = literalType(literal);
  if (!type) throw errors.tooLarge(at);
  return constantOf(at, type, literal.value);
}

/** As in DTrace, an argument stands for a number or for a name. Other text can only be meant as a string. */
function macro({ name, isQuoted, at }: NodeOf<"macro">, context: Context): Typed {
  const { macros, hasTarget } = context.shared;
  if (name === "target") {
    if (!hasTarget) throw errors.noProcess(at, "$target");
    const target: Eval<bigint> = (hit) => BigInt(hit.processes.run.pids[0]!);
    return isQuoted
      ? { at, type: STRING, make: () => (hit) => String(target(hit)) }
      : { at, type: INT, make: () => target };
  }
  const text = macros.text(name, isQuoted, at);
  if (text === undefined && !RESERVED_NAMES.includes(name)) throw errors.unknownMacro(at, name);
  if (text === undefined) return sourceName(context, `$${name}`, at);
  const [, sign, digits] = /^([-+]?)(0x[\da-f]+|0[0-7]*|[1-9]\d*)$/i.exec(text) ?? [];
  if (!isQuoted && digits !== undefined) {
    const value = BigInt(digits.replace(/^0(?=[0-7])/, "0o"));
    const number = integer({ value, isDecimal: !digits.startsWith("0"), isUnsigned: false, isLong: false }, at);
    return sign === "-" ? prefixed("-", number, at) : number;
  }
  if (isQuoted || !/^[a-z_]\w*$/i.test(text)) return constantOf(at, STRING, bytesOf(text));
  return context.check({ kind: "name", scope: "global", name: text, at });
}

function named({ scope, name, at }: NodeOf<"name">, context: Context): Typed {
  const { inlines, types, variables } = context.shared;
  const known = (): string[] => [...variables.all.map((it) => it.name), ...BUILTINS.keys()];
  if (scope !== "global") throw errors.unknownName(at, Variables.spell(scope, name), known());
  const inline = inlines.get(name);
  if (inline) return { ...coerced(context.check(inline.value), types.of(inline)), at };
  const builtin = BUILTINS.get(name);
  if (builtin) return builtin(context, at);
  const constant = types.enumerators.get(name) ?? CONSTANTS.get(name);
  if (constant !== undefined) return constantOf(at, INT, BigInt(constant));
  refuseKernelVariable(name, at);
  if (!context.collector) throw errors.unknownName(at, name, known());
  return sourceName(context, name, at);
}

const isGlobalName = (node: DNode, name: string): boolean =>
  node.kind === "name" && node.scope === "global" && node.name === name;

function dereferenced(context: Context, pointer: Typed, at: Position): Typed {
  const { type } = pointer;
  if (type.kind === "source" || ("target" in type && type.target.kind === "source")) {
    return sourceOperation(context, [pointer], (text) => `(*${text})`, at);
  }
  if (!("target" in type)) throw errors.wrongType(pointer.at, "a pointer", type.name, "cast it, as in *(int *)arg0");
  return loaded(context, pointer, type.target, at);
}

function member({ operand, operator, name, at }: NodeOf<"member">, context: Context): Typed {
  if (isGlobalName(operand, "curpsinfo")) {
    const builtin = PROCESS_MEMBERS.get(name);
    if (!builtin) throw errors.kernelData(at, `curpsinfo->${name}`);
    return builtin(context, at);
  }
  const whole = context.check(operand);
  context.mention(name, at);
  if (isOfSource(whole.type)) return sourceOperation(context, [whole], (text) => `${text}${operator}${name}`, at);
  const struct = whole.type.kind === "pointer" ? whole.type.target : whole.type;
  const found = struct.kind === "struct" ? struct.members.get(name) : undefined;
  if (!found) throw errors.noMember(at, struct.name, name);
  const address = arithmetic(
    "+",
    converted(whole.address && struct === whole.type ? whole.address : whole, LONG),
    constantOf(at, INT, BigInt(found.offset)),
    at,
  );
  return loaded(context, address, found.type, at);
}

function indexed({ operand, keys, at }: NodeOf<"index">, context: Context): Typed {
  const index = context.check(keys[0]!);
  if (isGlobalName(operand, "args") && index.constant !== undefined)
    return argument(Number(constantInteger(index)))(context, at);
  const whole = context.check(operand);
  if (keys.length > 1) throw errors.wrongType(operand.at, "an associative array", whole.type.name);
  if (isOfSource(whole.type)) return sourceOperation(context, [whole, index], (a, b) => `${a}[${b}]`, at);
  if (!isText(whole.type)) return dereferenced(context, arithmetic("+", whole, index, at), at);
  const make = (): Eval => {
    const [text, position] = [stringRun(whole), integerRun(index)];
    return (hit) => BigInt.asIntN(8, BigInt(text(hit).charCodeAt(Number(position(hit))) || 0));
  };
  return { at, type: CHAR, make };
}

function unary({ operator, operand, at }: NodeOf<"unary">, context: Context): Typed {
  const value = context.check(operand);
  if (operator === "*") return dereferenced(context, value, at);
  if (operator === "&" && value.address) return value.address;
  if (operator !== "!" && suitsProgram([value]))
    return sourceOperation(context, [value], (text) => `(${operator}${text})`, at);
  if (operator === "&") throw errors.wrongType(at, "a value in memory", value.type.name);
  return prefixed(operator, value, at);
}

function binary({ operator, at, ...node }: NodeOf<"binary">, context: Context): Typed {
  const left = context.check(node.left);
  if (operator === "&&" || operator === "||" || operator === "^^") {
    return logical(
      operator,
      left,
      context.branch(undefined, () => context.check(node.right)),
      at,
    );
  }
  const right = context.check(node.right);
  if (operator === ",") {
    const make = (): Eval => {
      const [first, second] = [left.make(), right.make()];
      return (hit) => (first(hit), second(hit));
    };
    return { at, type: right.type, make };
  }
  if (suitsProgram([left, right])) {
    const result = sourceOperation(context, [left, right], (a, b) => `(${a} ${operator} ${b})`, at);
    return isComparison(operator) ? converted(result, INT) : result;
  }
  return isComparison(operator) ? compared(operator, left, right, at) : arithmetic(operator, left, right, at);
}

function cast(context: Context, operand: Typed, type: DType, at: Position): Typed {
  if (type.kind === "string") return stringOfValue(context, operand);
  if (type.kind === "source") return sourceOperation(context, [operand], (text) => `((${type.name})${text})`, at);
  if (type.kind === "struct") throw errors.wrongType(at, "a number or a pointer", type.name);
  return type.kind === "void" ? { ...operand, type } : converted(operand, type, at);
}

function size(context: Context, type: DType, at: Position): Typed {
  if (type.kind === "source")
    return converted(
      sourceOperation(context, [], () => `sizeof(${type.name})`, at),
      UNSIGNED_LONG,
    );
  return constantOf(at, UNSIGNED_LONG, BigInt(isText(type) ? context.shared.options.strsize : sizeOf(type, at)));
}

function call(node: NodeOf<"call">, context: Context): Typed {
  const { name, at } = node;
  const subroutine = SUBROUTINES.get(name);
  if (!subroutine) {
    refuseUnsupportedAction(name, at);
    if (AGGREGATING_FUNCTIONS.has(name)) throw errors.onlyAggregating(at, name);
    if (ACTION_NAMES.some((it) => it === name)) throw errors.notAValue(at, name);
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
  if (element) return valueOfElement(context, element, at);
  switch (node.kind) {
    case "integer":
      return integer(node, at);
    case "float":
      return constantOf(at, SOURCE, node.value);
    case "string":
      return constantOf(at, STRING, node.value.split("\0")[0]!);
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
      const condition = context.check(node.condition);
      const [then, otherwise] = [node.then, node.otherwise].map((it) =>
        context.branch(undefined, () => context.check(it)),
      );
      return chosen(condition, then!, otherwise!, at);
    }
    case "member":
      return member(node, context);
    case "index":
      return indexed(node, context);
    case "call":
      return call(node, context);
    case "cast":
      return cast(context, context.check(node.operand), types.resolve(node.type), at);
    case "sizeof": {
      const operand = context.check(node.operand);
      if (operand.type.kind !== "source") return size(context, operand.type, at);
      return sourceOperation(context, [operand], (text) => `sizeof(${text})`, at);
    }
    case "sizeofType":
      return size(context, types.resolve(node.type), at);
    case "offsetof": {
      const type = types.resolve(node.type);
      const found = type.kind === "struct" ? type.members.get(node.name) : undefined;
      if (!found) throw errors.noMember(at, type.name, node.name);
      return constantOf(at, UNSIGNED_LONG, BigInt(found.offset));
    }
    case "assign":
    case "step":
      return assignment(node, context);
  }
}
