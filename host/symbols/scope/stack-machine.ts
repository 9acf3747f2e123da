// Runs a DWARF expression on terms in place of numbers. A branch that depends on the hit becomes a `select`.

import { binary, isNegative, select, unary } from "../../model/arithmetic.js";
import { WORD } from "../../model/record-layout.js";
import { type BinaryOperator, constant, missing, ONE, type Term, ZERO } from "../../model/term.js";
import { inMemory, OPTIMIZED_OUT, type Place } from "../../model/value.js";
import { REGISTER } from "../../x86/index.js";
import { AT, ATE, OP } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import { decodeExpression, type DwarfExpression, type Operation } from "../dwarf/operations.js";
import { WHY } from "../errors.js";
import { bytesOf, inBytes, inRegister, loadBytes, lowBits, offsetBy, registerWord, shifted } from "./places.js";

/** `generic` is DWARF's untyped word, which divides and compares as signed. */
interface NumberType {
  readonly kind: "generic" | "signed" | "unsigned" | "float";
  readonly size: number;
}

interface Operand {
  readonly type: NumberType;
  /** An integer is extended to the whole word as its type says. Missing where the type is wider than that. */
  readonly term: Term;
  /** Where a wider value is. It can be the result, but nothing can be computed from it. */
  readonly wide?: Place;
}

const GENERIC: NumberType = { kind: "generic", size: WORD };
const SIGN_EXTENSIONS = { 1: "signExtend8", 2: "signExtend16", 4: "signExtend32" } as const;

function generic(term: Term): Operand {
  return { type: GENERIC, term };
}

function numberType(die: Die | undefined): NumberType {
  if (!die) return GENERIC;
  const [encoding, size] = [die.number(AT.encoding), die.number(AT.byteSize) ?? 0];
  if (encoding === ATE.signed || encoding === ATE.signedChar) return { kind: "signed", size };
  const isInteger = [ATE.unsigned, ATE.unsignedChar, ATE.boolean, ATE.utf].some((it) => it === encoding);
  // Decimal and complex numbers can be moved but not computed with, as can floats of an unknown size.
  return { kind: isInteger ? "unsigned" : "float", size: isInteger || encoding === ATE.float ? size : -size };
}

/** Takes the low bits of `term` as a value of `type`. */
function typed(type: NumberType, term: Term): Operand {
  const size = Math.abs(type.size);
  if (size > WORD || size === 0) return { type, term: missing(WHY.wideArithmetic) };
  const extension = type.kind === "signed" && (size === 1 || size === 2 || size === 4) && SIGN_EXTENSIONS[size];
  return { type, term: extension ? unary(extension, term) : lowBits(term, 8 * size) };
}

function asDouble({ type, term }: Operand): Term {
  if (type.size === 4) return unary("f32ToF64", term);
  return type.size === WORD ? term : missing(WHY.wideArithmetic);
}

function fromDouble(type: NumberType, term: Term): Operand {
  if (type.size === 4) return { type, term: unary("f64ToF32", term) };
  return { type, term: type.size === WORD ? term : missing(WHY.wideArithmetic) };
}

const not = (truth: Term): Term => binary("xor", truth, ONE);

function integerToFloat({ type: from, term }: Operand, to: NumberType): Operand {
  const fromSigned = (word: Term): Term =>
    asDouble({ type: to, term: unary(to.size === 4 ? "signedToF32" : "signedToF64", word) });
  if (from.kind === "signed" || from.size < WORD) return fromDouble(to, fromSigned(term));
  // Halved so that it fits a signed word. Keeping the lost bit keeps the rounding.
  const half = fromSigned(binary("or", shifted(term, -1), lowBits(term, 1)));
  return fromDouble(to, select(isNegative(term), binary("addF64", half, half), fromSigned(term)));
}

function floatToInteger(operand: Operand, to: NumberType): Operand {
  const value = asDouble(operand);
  const small = unary("f64ToSigned", value);
  if (to.kind === "signed" || to.size < WORD) return typed(to, small);
  const topBit = constant(1n << 63n);
  const lowest = unary("signedToF64", topBit);
  const large = binary("xor", unary("f64ToSigned", binary("addF64", value, lowest)), topBit);
  return typed(to, select(binary("equal", small, topBit), large, small));
}

function convert(operand: Operand, to: NumberType): Operand {
  if (operand.type.kind === "float")
    return to.kind === "float" ? fromDouble(to, asDouble(operand)) : floatToInteger(operand, to);
  return to.kind === "float" ? integerToFloat(operand, to) : typed(to, operand.term);
}

function reinterpret(operand: Operand, to: NumberType): Operand {
  return { ...typed(to, operand.term), wide: operand.wide };
}

/** Undefined where `code` is no operation on one value. */
function applyUnary(code: number, { type, term }: Operand): Operand | undefined {
  if (code !== OP.neg && code !== OP.abs && code !== OP.not) return undefined;
  if (type.kind === "float") {
    const signBit = 8 * type.size - 1;
    if (type.size <= 0 || code === OP.not) return { type, term: missing(WHY.wideArithmetic) };
    return typed(type, code === OP.neg ? binary("xor", term, shifted(ONE, signBit)) : lowBits(term, signBit));
  }
  const negated = binary("subtract", ZERO, term);
  if (code === OP.abs) return typed(type, type.kind === "unsigned" ? term : select(isNegative(term), negated, term));
  return typed(type, code === OP.neg ? negated : binary("xor", term, constant(-1)));
}

function compare(code: number, left: Operand, right: Operand): Term {
  const isFloat = left.type.kind === "float";
  const [a, b] = isFloat ? [asDouble(left), asDouble(right)] : [left.term, right.term];
  if (code === OP.eq || code === OP.ne) {
    const equal = binary(isFloat ? "equalF64" : "equal", a, b);
    return code === OP.eq ? equal : not(equal);
  }
  const [low, high] = code === OP.lt || code === OP.le ? [a, b] : [b, a];
  const strict = code === OP.lt || code === OP.gt;
  if (isFloat) return binary(strict ? "lessF64" : "lessOrEqualF64", low, high);
  const less = left.type.kind === "unsigned" ? "lessUnsigned" : "lessSigned";
  return strict ? binary(less, low, high) : not(binary(less, high, low));
}

/** A term's shift takes its count modulo 64, and DWARF's does not. */
function shift(code: number, { type, term }: Operand, count: Term): Term {
  const inRange = binary("lessUnsigned", count, constant(8 * WORD));
  if (code === OP.shl) return select(inRange, binary("shiftLeft", term, count), ZERO);
  if (code === OP.shr) return select(inRange, binary("shiftRightUnsigned", lowBits(term, 8 * type.size), count), ZERO);
  const signed = typed({ kind: "signed", size: type.size }, term).term;
  return binary("shiftRightSigned", signed, select(inRange, count, constant(8 * WORD - 1)));
}

// prettier-ignore
const FLOAT_OPERATORS: Partial<Record<number, BinaryOperator>> = {
  [OP.plus]: "addF64", [OP.minus]: "subtractF64", [OP.mul]: "multiplyF64", [OP.div]: "divideF64",
};
// prettier-ignore
const INTEGER_OPERATORS: Partial<Record<number, BinaryOperator>> = {
  [OP.plus]: "add", [OP.minus]: "subtract", [OP.mul]: "multiply", [OP.and]: "and", [OP.or]: "or", [OP.xor]: "xor",
};

/** Undefined where `code` is no operation on two such values. */
function applyBinary(code: number, left: Operand, right: Operand): Operand | undefined {
  const { type } = left;
  if (code >= OP.eq && code <= OP.ne) return generic(compare(code, left, right));
  if (type.kind === "float") {
    const operator = FLOAT_OPERATORS[code];
    return operator && fromDouble(type, binary(operator, asDouble(left), asDouble(right)));
  }
  if (code === OP.shl || code === OP.shr || code === OP.shra) return typed(type, shift(code, left, right.term));
  let operator = INTEGER_OPERATORS[code];
  if (code === OP.div) operator = type.kind === "unsigned" ? "divideUnsigned" : "divideSigned";
  if (code === OP.mod) operator = type.kind === "signed" ? "remainderSigned" : "remainderUnsigned";
  return operator && typed(type, binary(operator, left.term, right.term));
}

// Runs a DWARF expression on terms in place of numbers. A branch that depends on the hit becomes a `select`.

/** What an expression may ask about its site. */
export interface DwarfContext {
  readonly pc: Term;
  readonly bias: Term;
  /** The site is the first instruction of its function. */
  readonly isEntry: boolean;
  /** Where the array is whose bounds are being worked out. */
  readonly objectAddress?: Term | undefined;
  frameAddress(): Term;
  frameBase(): Term;
  threadLocal(offset: Term): Term;
  /** The place of another variable, or of a nameless value that the compiler describes as one. */
  placeOf(die: Die): Place;
  valueOf(die: Die): Term;
}

/** Counts the steps on all paths. Only a loop, or a hostile nest of branches, needs more. */
const MOST_STEPS = 2000;

function failed(why: string): Operand {
  return generic(missing(why));
}

function operandIn(place: Place, type: NumberType): Operand {
  const size = Math.abs(type.size);
  if (size > WORD) return { type, term: missing(WHY.wideArithmetic), wide: place };
  return typed(type, place.kind === "word" ? place.term : bytesOf(place, 0, size));
}

export function valueAtEntry(term: Term, { isEntry }: Pick<DwarfContext, "isEntry">): Term {
  if (isEntry) return term;
  return term.op === "register" || term.op === "vector" ? { op: "atEntry", value: term } : missing(OPTIMIZED_OUT);
}

class StackMachine {
  #steps = 0;

  constructor(
    private readonly expression: DwarfExpression,
    private readonly site: DwarfContext,
  ) {}

  run(from: number, stack: Operand[]): Operand {
    const { operations } = this.expression;
    for (let index = from, operation; (operation = operations[index]);) {
      if (++this.#steps > MOST_STEPS) return failed(WHY.loop);
      if (operation.code !== OP.bra && operation.code !== OP.skip) {
        if (!this.#step(operation, stack, operations[++index])) return failed(WHY.operation(operation.code));
        continue;
      }
      const destination = operation.end + operation.number;
      const target = operations.filter((it) => it.start < destination).length;
      const condition = operation.code === OP.skip ? constant(1) : (stack.pop()?.term ?? missing(OPTIMIZED_OUT));
      if (condition.op === "missing") return generic(condition);
      if (condition.op !== "constant") return this.#fork(condition, target, index + 1, stack);
      index = condition.value === 0n ? index + 1 : target;
    }
    return stack.at(-1) ?? failed(OPTIMIZED_OUT);
  }

  #fork(condition: Term, taken: number, notTaken: number, stack: Operand[]): Operand {
    const [then, otherwise] = [this.run(taken, [...stack]), this.run(notTaken, stack)];
    if (this.#steps > MOST_STEPS) return failed(WHY.loop);
    return { type: then.type, term: select(condition, then.term, otherwise.term) };
  }

  /** False where the operation is unknown, or the stack is too short for it. */
  #step(operation: Operation, stack: Operand[], next: Operation | undefined): boolean {
    const { code } = operation;
    if (code === OP.nop) return true;
    const pushed = this.#produce(operation, next) ?? this.#pick(operation, stack);
    if (pushed) return stack.push(pushed) > 0;
    const top = stack.pop();
    if (!top || code === OP.drop) return top !== undefined;
    const changed = this.#transform(operation, top);
    if (changed) return stack.push(changed) > 0;
    const second = stack.pop();
    if (!second) return false;
    if (code === OP.swap) return stack.push(top, second) > 0;
    if (code === OP.rot) return stack.push(top, ...stack.splice(-1), second) > 0;
    const result = applyBinary(code, second, top);
    return result !== undefined && stack.push(result) > 0;
  }

  #pick({ code, number }: Operation, stack: readonly Operand[]): Operand | undefined {
    if (code === OP.dup) return stack.at(-1);
    if (code === OP.over) return stack.at(-2);
    return code === OP.pick ? stack.at(-1 - number) : undefined;
  }

  /** The operations that take nothing from the stack. */
  #produce({ code, number, value, bytes }: Operation, next: Operation | undefined): Operand | undefined {
    const { site } = this;
    switch (code) {
      case OP.constu:
        return generic(constant(value));
      case OP.addr:
        if (next?.code === OP.formTlsAddress) return generic(constant(value));
        // A linker leaves zero for a variable that it has discarded.
        return value === 0n ? failed(OPTIMIZED_OUT) : generic(offsetBy(site.bias, value));
      case OP.bregx:
        return generic(offsetBy(number === REGISTER.rip ? site.pc : registerWord(number), value));
      case OP.fbreg:
        return generic(offsetBy(site.frameBase(), value));
      case OP.callFrameCfa:
        return generic(site.frameAddress());
      case OP.pushObjectAddress:
        return generic(site.objectAddress ?? missing(OPTIMIZED_OUT));
      case OP.constType:
        return operandIn(inBytes(bytes ?? new Uint8Array(), 0), this.#type(number));
      case OP.regvalType:
        return this.#register(Number(value), this.#type(number));
      case OP.entryValue:
        return this.#entryValue(bytes);
      case OP.gnuParameterRef:
        return failed(WHY.onlyCallerKnows);
      case OP.gnuVariableValue: {
        const variable = this.expression.unit?.findDie(number);
        return variable ? generic(site.valueOf(variable)) : failed(OPTIMIZED_OUT);
      }
      default:
        return undefined;
    }
  }

  /** The operations that replace the top of the stack. */
  #transform({ code, number, value }: Operation, top: Operand): Operand | undefined {
    switch (code) {
      case OP.deref:
        return generic(loadBytes(top.term, WORD));
      case OP.derefSize:
        return generic(loadBytes(top.term, number));
      case OP.derefType:
        return operandIn(inMemory(top.term), this.#type(number));
      case OP.plusUconst:
        return typed(top.type, offsetBy(top.term, value));
      case OP.convert:
        return convert(top, this.#type(number));
      case OP.reinterpret:
        return reinterpret(top, this.#type(number));
      case OP.formTlsAddress:
        return generic(this.site.threadLocal(top.term));
      default:
        return applyUnary(code, top);
    }
  }

  #type(offset: number): NumberType {
    const { unit } = this.expression;
    return numberType(offset === 0 ? undefined : unit?.findDie(unit.offset + offset));
  }

  #register(number: number, type: NumberType, when?: (term: Term) => Term): Operand {
    return operandIn(inRegister(number, Math.abs(type.size), when), type);
  }

  #entryValue(bytes: Buffer | undefined): Operand {
    const { unit } = this.expression;
    if (!bytes || !unit) return failed(OPTIMIZED_OUT);
    const inner = decodeExpression(bytes, unit);
    const only = inner.operations.length === 1 ? inner.operations[0] : undefined;
    const when = (term: Term): Term => valueAtEntry(term, this.site);
    if (only?.code === OP.regx) return this.#register(only.number, numberType(undefined), when);
    if (only?.code === OP.regvalType) return this.#register(Number(only.value), this.#type(only.number), when);
    return this.site.isEntry ? compute(inner, this.site) : failed(WHY.memoryAtEntry);
  }
}

/** What is on top of the stack when the expression ends. */
export function compute(expression: DwarfExpression, site: DwarfContext): Operand {
  return new StackMachine(expression, site).run(0, []);
}
