// Decodes an agent expression, and checks all that can be seen without running it. Jumps go only forwards, so it ends.

import { Malformed } from "../errors.js";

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

export type Operation = keyof typeof OPERATIONS;

const BY_OPCODE = new Map<number, Operation>(
  Object.entries(OPERATIONS).map(([name, [opcode]]) => [opcode, name as Operation]),
);

export interface Instruction {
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

export function decodeBytecode(bytes: Buffer): Instruction[] {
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
