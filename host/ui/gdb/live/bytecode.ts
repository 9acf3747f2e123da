// Decodes an agent expression, and checks all that can be seen without running it. Jumps go only forwards, so it ends.

import { MAX_TERM_SIZE } from "../../../compile/expression/bind.js";
import { both, expandedSize, extended, isZero, ONE, ZERO } from "../../../compile/expression/terms.js";
import { binary, select } from "../../../model/arithmetic.js";
import { onceEach } from "../../../model/memo.js";
import {
  type BinaryOperator,
  constant,
  load,
  missing,
  operands,
  type Term,
  type WordSize,
} from "../../../model/term.js";
import { Malformed } from "../format/hex.js";
import { PC, REGISTERS } from "../format/registers.js";

const MAX_BYTECODE_SIZE = 4096;

/** By name: the opcode, and the bytes of the operand. Floating point and `printf` are not among what GDB sends here. */
// prettier-ignore
const OPERATIONS = {
  add: [0x02, 0], sub: [0x03, 0], mul: [0x04, 0], div_signed: [0x05, 0], div_unsigned: [0x06, 0],
  rem_signed: [0x07, 0], rem_unsigned: [0x08, 0], lsh: [0x09, 0], rsh_signed: [0x0a, 0], rsh_unsigned: [0x0b, 0],
  trace: [0x0c, 0], trace_quick: [0x0d, 1], log_not: [0x0e, 0], bit_and: [0x0f, 0], bit_or: [0x10, 0],
  bit_xor: [0x11, 0], bit_not: [0x12, 0], equal: [0x13, 0], less_signed: [0x14, 0], less_unsigned: [0x15, 0],
  ext: [0x16, 1], ref8: [0x17, 0], ref16: [0x18, 0], ref32: [0x19, 0], ref64: [0x1a, 0], if_goto: [0x20, 2],
  goto: [0x21, 2], const8: [0x22, 1], const16: [0x23, 2], const32: [0x24, 4], const64: [0x25, 8], reg: [0x26, 2],
  end: [0x27, 0], dup: [0x28, 0], pop: [0x29, 0], zero_ext: [0x2a, 1], swap: [0x2b, 0], getv: [0x2c, 2],
  setv: [0x2d, 2], tracev: [0x2e, 2], tracenz: [0x2f, 0], trace16: [0x30, 2], pick: [0x32, 1], rot: [0x33, 0],
} as const;

type Operation = keyof typeof OPERATIONS;

const BY_OPCODE = new Map<number, Operation>(
  Object.entries(OPERATIONS).map(([name, [opcode]]) => [opcode, name as Operation]),
);

interface Instruction {
  readonly operation: Operation;
  readonly operand: bigint;
  /** Indexes of instructions; one past the last stands for the end. A taken `if_goto` goes to the second. */
  readonly next: readonly number[];
  /** The first instruction that every path from this one comes to. */
  readonly join: number;
}

function commonJoin(a: number, b: number, joins: readonly number[]): number {
  while (a !== b) {
    if (a < b) a = joins[a]!;
    else b = joins[b]!;
  }
  return a;
}

function decodeBytecode(bytes: Buffer): Instruction[] {
  if (bytes.length > MAX_BYTECODE_SIZE) throw new Malformed(`bytecode may have ${MAX_BYTECODE_SIZE} bytes`);
  const decoded: { operation: Operation; operand: bigint }[] = [];
  const indexAt = new Map<number, number>();
  for (let at = 0; at < bytes.length;) {
    indexAt.set(at, decoded.length);
    const operation = BY_OPCODE.get(bytes[at]!);
    if (!operation) throw new Malformed(`bytecode 0x${bytes.toString("hex", at, at + 1)} is not supported`);
    const end = at + 1 + OPERATIONS[operation][1];
    if (end > bytes.length) throw new Malformed("the bytecode ends within an instruction");
    decoded.push({ operation, operand: BigInt(`0x0${bytes.toString("hex", at + 1, end)}`) });
    at = end;
  }
  if (decoded.at(-1)?.operation !== "end") throw new Malformed("the bytecode lacks its `end`");

  const nexts = decoded.map(({ operation, operand }, index) => {
    if (operation !== "goto" && operation !== "if_goto") return [operation === "end" ? decoded.length : index + 1];
    const target = indexAt.get(Number(operand));
    if (target === undefined || target <= index) throw new Malformed("a jump must go forwards, to an instruction");
    return operation === "goto" ? [target] : [index + 1, target];
  });
  const joins = new Array<number>(decoded.length).fill(decoded.length);
  for (let index = decoded.length - 1; index >= 0; index--)
    joins[index] = nexts[index]!.reduce((a, b) => commonJoin(a, b, joins));
  return decoded.map((instruction, index) => ({ ...instruction, next: nexts[index]!, join: joins[index]! }));
}

// Runs an agent expression with terms on its stack in place of numbers. Both ways of a branch are run as far as where
// they join, and there become `select` terms.

const MAX_STACK = 100;
/** A probe keeps a word of the program's stack for each level. */
const MAX_DEPTH = 256;
/** Branches that do not nest can make the same instructions run many times. */
const MAX_STEPS = 20_000;

// prettier-ignore
const BINARY: Partial<Record<Operation, BinaryOperator>> = {
  add: "add", sub: "subtract", mul: "multiply", div_signed: "divideSigned", div_unsigned: "divideUnsigned",
  rem_signed: "remainderSigned", rem_unsigned: "remainderUnsigned", lsh: "shiftLeft", rsh_signed: "shiftRightSigned",
  rsh_unsigned: "shiftRightUnsigned", bit_and: "and", bit_or: "or", bit_xor: "xor", equal: "equal",
  less_signed: "lessSigned", less_unsigned: "lessUnsigned",
};
const LOAD_SIZES: Partial<Record<Operation, WordSize>> = { ref8: 1, ref16: 2, ref32: 4, ref64: 8 };

/** What an expression does besides computing. It does each at hits where `guard` holds. */
export interface Effects {
  readonly pc: Term;
  read(variable: number): Term;
  /** Gives the new value. */
  write(variable: number, value: Term, guard: Term): Term;
  /** Gives a term that is 0, and does what evaluating `value` still has to do. */
  drop(value: Term): Term;
  /** A condition has no frame to record in. */
  recordVariable?(variable: number, top: Term | undefined, guard: Term): void;
  recordMemory?(kind: "bytes" | "text", address: Term, size: Term, guard: Term): void;
}

const depthOf: (term: Term) => number = onceEach((term) => 1 + Math.max(0, ...operands(term).map(depthOf)));

function checked(term: Term): Term {
  if (depthOf(term) > MAX_DEPTH || expandedSize(term) > MAX_TERM_SIZE)
    throw new Malformed("the bytecode is too complex");
  return term;
}

class Translator {
  #steps = 0;

  constructor(
    private readonly code: readonly Instruction[],
    private readonly effects: Effects,
  ) {}

  /** The bottom of `stack` is not the expression's own: it gathers what is dropped from just above it. */
  run(from: number, until: number, stack: Term[], guard: Term): Term[] {
    for (let index = from; index !== until;) {
      if (++this.#steps > MAX_STEPS) throw new Malformed("the bytecode is too complex");
      const instruction = this.code[index]!;
      const { operation, next, join } = instruction;
      if (operation === "if_goto") {
        const condition = checked(take(stack, 1)[0]!);
        const taken = this.run(next[1]!, join, [...stack], checked(both(guard, condition)));
        const other = this.run(next[0]!, join, stack, checked(both(guard, isZero(condition))));
        if (taken.length !== other.length) throw new Malformed("two ways of a branch leave different stacks");
        stack = taken.map((term, at) => (term === other[at] ? term : checked(select(condition, term, other[at]!))));
      } else {
        stack.push(...this.#resultsOf(instruction, stack, guard).map(checked));
        if (stack.length - 1 > MAX_STACK) throw new Malformed(`the bytecode's stack may hold ${MAX_STACK} words`);
      }
      index = join;
    }
    return stack;
  }

  #resultsOf({ operation, operand }: Instruction, stack: Term[], guard: Term): Term[] {
    const { effects } = this;
    const number = Number(operand);
    const top = (): Term => take(stack, 1)[0]!;
    const topTwo = (): [Term, Term] => take(stack, 2) as [Term, Term];
    const [operator, size] = [BINARY[operation], LOAD_SIZES[operation]];
    if (operator) return [binary(operator, ...topTwo())];
    if (size) return [load(top(), size)];
    switch (operation) {
      case "log_not":
        return [isZero(top())];
      case "bit_not":
        return [binary("xor", top(), constant(-1))];
      case "ext":
      case "zero_ext":
        if (number === 0) throw new Malformed("a number cannot be extended from no bits");
        return [extended(top(), number, operation === "ext")];
      case "reg":
        return [this.#register(number)];
      case "dup":
      case "pick": {
        const kept = take(stack, number + 1);
        return [...kept, kept[0]!];
      }
      case "swap":
        return topTwo().reverse();
      case "rot": {
        const [a, b, c] = take(stack, 3);
        return [c!, a!, b!];
      }
      case "pop": {
        const dropped = effects.drop(top());
        return [binary("add", stack.pop()!, dropped)];
      }
      case "getv":
        return [effects.read(number)];
      case "setv":
        return [effects.write(number, top(), guard)];
      case "tracev":
        return (effects.recordVariable?.(number, stack.at(-1), guard), []);
      case "trace":
      case "tracenz": {
        const [address, length] = topTwo();
        return (effects.recordMemory?.(operation === "trace" ? "bytes" : "text", address, length, guard), []);
      }
      case "trace_quick":
      case "trace16": {
        const address = top();
        return (effects.recordMemory?.("bytes", address, constant(operand), guard), [address]);
      }
      default:
        return operation.startsWith("const") ? [constant(operand)] : [];
    }
  }

  #register(number: number): Term {
    const register = REGISTERS[number];
    if (!register) throw new Malformed(`there is no register ${number}`);
    return register === PC ? this.effects.pc : (register.terms[0] ?? missing(`$${register.name} cannot be read`));
  }
}

function take(stack: Term[], count: number): Term[] {
  if (count >= stack.length) throw new Malformed("the bytecode takes more from its stack than it has put there");
  return stack.splice(-count);
}

/** Gives the expression's value, if it leaves one. */
export function translate(bytes: Buffer, effects: Effects): Term | undefined {
  const code = decodeBytecode(bytes);
  const [dropped, ...values] = new Translator(code, effects).run(0, code.length, [ZERO], ONE);
  return values.length > 0 ? binary("add", dropped!, values.at(-1)!) : undefined;
}
