// What each instruction computes, coarsely enough that two copies of one piece of source compare equal.

import iced = require("iced-x86");
import { type CodeRange, type CodeSource, visitCode } from "./decode.js";

const { FlowControl, Mnemonic, OpKind, Register } = iced;

export interface Operation {
  readonly address: number;
  /** Undefined for moves, branches and padding, which differ between copies as registers and layout do. */
  readonly name: string | undefined;
  /** A call or a store, which an optimiser neither repeats nor drops. */
  readonly hasEffect: boolean;
  /** Arithmetic on each lane of a vector. */
  readonly isPacked: boolean;
  /** It stores a whole vector register, outside the stack frame. */
  readonly storesVector: boolean;
  readonly callee: number | undefined;
}

const MOVES = /^(V?mov|Push|Pop$|Nop|Xchg|Endbr|Int3|Cdq|Cqo|Cwd|Vzero)/i;
const ADDS = /^(Add|Sub|Inc|Dec|Lea)$/;
const COMPARES = /^(Cmp|Test)$/;
const PACKED = /^V?(p(add|sub|mul|madd|cmp|min|max|sll|srl|sra|and|or|xor|avg|abs|sad)|(add|sub|mul|div|min|max|sqrt|fn?m\w+)p[sd]$)/i;
const VECTOR_BYTES = 16;

function operationOf(instruction: iced.Instruction, address: number): Operation {
  const { flowControl, op0Kind, op1Kind, opCount, memoryBase } = instruction;
  const mnemonic = Mnemonic[instruction.mnemonic];
  const callee = instruction.isCallNear ? Number(instruction.nearBranchTarget) : undefined;
  const isCall = callee !== undefined || instruction.isCallNearIndirect;
  const isStore =
    op0Kind === OpKind.Memory && opCount > 1 && memoryBase !== Register.RSP && !COMPARES.test(mnemonic);
  const clears =
    /xor/i.test(mnemonic) && op1Kind === OpKind.Register && instruction.op1Register === instruction.opRegister(opCount > 2 ? 2 : 0);
  const computed = ADDS.test(mnemonic) ? "add" : COMPARES.test(mnemonic) ? "compare" : mnemonic;
  const isIdle = flowControl !== FlowControl.Next || clears || MOVES.test(mnemonic) || instruction.op0Register === Register.RSP;
  return {
    address,
    name: isCall ? `call ${callee}` : isStore ? "store" : isIdle ? undefined : computed,
    hasEffect: isCall || isStore,
    isPacked: !clears && PACKED.test(mnemonic),
    storesVector: isStore && iced.MemorySizeExt.size(instruction.memorySize) >= VECTOR_BYTES,
    callee,
  };
}

export function operationsIn(code: CodeSource, range: CodeRange): Operation[] {
  const operations: Operation[] = [];
  visitCode(code, range, (it, address) => operations.push(operationOf(it, address)) > 0);
  return operations;
}
