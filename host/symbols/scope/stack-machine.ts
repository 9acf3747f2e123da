// Runs a DWARF expression on terms in place of numbers. A branch that depends on the hit becomes a `select`.

import { select } from "../../model/arithmetic.js";
import { WORD } from "../../model/record-layout.js";
import { constant, missing, type Term } from "../../model/term.js";
import { OPTIMIZED_OUT, type Place } from "../../model/value.js";
import { REGISTER } from "../../x86/index.js";
import { OP } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import { decodeExpression, type Expression, type Operation } from "../dwarf/operations.js";
import { WHY } from "../errors.js";
import {
  applyBinary,
  applyUnary,
  convert,
  generic,
  type NumberType,
  numberType,
  type Operand,
  reinterpret,
  typed,
} from "./operands.js";
import { bytesOf, inBytes, inMemory, inRegister, loadBytes, offsetBy, registerWord } from "./places.js";

/** What an expression may ask about its site. */
export interface Surroundings {
  readonly pc: Term;
  readonly bias: Term;
  /** The site is the first instruction of its function. */
  readonly isEntry: boolean;
  frameAddress(): Term;
  frameBase(): Term;
  threadLocal(offset: Term): Term;
  /** Of another variable, or of a nameless value that the compiler describes as one. */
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

export function valueAtEntry(term: Term, { isEntry }: Pick<Surroundings, "isEntry">): Term {
  if (isEntry) return term;
  return term.op === "register" || term.op === "vector" ? { op: "atEntry", value: term } : missing(OPTIMIZED_OUT);
}

class StackMachine {
  #steps = 0;

  constructor(
    private readonly expression: Expression,
    private readonly site: Surroundings,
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
export function compute(expression: Expression, site: Surroundings): Operand {
  return new StackMachine(expression, site).run(0, []);
}
